//! Tells an ONNX file from the other kinds of model file, by its first bytes. The answer decides which back end gets
//! the file, or which feature an error asks for.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The name of this format in a model's `Structure` and in reports.
pub const FORMAT: &str = "onnx";

/// Returns whether `path` is an ONNX model. Its content decides. If the file is missing, or its content is of no known
/// format, its extension decides.
pub fn is_onnx(path: &Path) -> bool {
    let mut head = Vec::new();
    // Opening a pipe would block.
    let _ = path.is_file().then(|| File::open(path).and_then(|file| file.take(9).read_to_end(&mut head)));
    match head[..] {
        // These are the starts of a zip archive, as PyTorch writes, and of a safetensors file.
        [b'P', b'K', ..] | [_, _, _, _, 0, 0, 0, 0, b'{'] => false,
        // An ONNX file starts with its IR version, and then has one of the fields that can follow that.
        [0x08, 1..=32, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a, ..] => true,
        _ => path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx") || extension == "ort"),
    }
}
