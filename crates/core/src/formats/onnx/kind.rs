//! What the core must know of ONNX files, with or without the feature that runs them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub const FORMAT: &str = "onnx";

/// By its content, or by its name where that is missing or is nothing else's.
pub fn is_onnx(path: &Path) -> bool {
    let mut head = Vec::new();
    // Opening a pipe would block.
    let _ = path.is_file().then(|| File::open(path).and_then(|file| file.take(9).read_to_end(&mut head)));
    match head[..] {
        // An archive of PyTorch's, and a safetensors file.
        [b'P', b'K', ..] | [_, _, _, _, 0, 0, 0, 0, b'{'] => false,
        // The IR version, and then one of the fields that can follow it.
        [0x08, 1..=32, 0x12 | 0x1a | 0x22 | 0x28 | 0x32 | 0x3a, ..] => true,
        _ => path.extension().is_some_and(|it| it.eq_ignore_ascii_case("onnx") || it == "ort"),
    }
}
