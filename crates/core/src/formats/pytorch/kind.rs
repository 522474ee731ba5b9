//! Tells which of PyTorch's formats a model file is in. It goes by the content, since the formats share the endings
//! `.pt` and `.pt2`. A file that cannot be run, such as a state dict or a Git LFS pointer, gets an error that says what
//! it is and what to do.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::formats::zip_file::{entry_names, open_zip, verify_every_checksum};

const HOW_TO_SAVE: &str =
    "Load it in Python and save it with torch.export.save(torch.export.export(model.eval(), inputs), \"model.pt2\")";

/// The formats that libtorch can run.
pub enum FileKind {
    TorchScript,
    /// A `torch.export` archive.
    Export,
    /// An AOTInductor package.
    Compiled,
}

/// Returns the file's format, or an error that says why it is no model that can be run.
pub fn identify(path: &Path) -> Result<FileKind> {
    let metadata = path.metadata()?;
    ensure!(
        !metadata.is_dir(),
        "it is a directory; name the .pt2 or TorchScript file. For a Hugging Face folder: {HOW_TO_SAVE}"
    );
    ensure!(metadata.is_file(), "it is not a regular file");
    let mut head = Vec::new();
    File::open(path)?.take(64).read_to_end(&mut head)?;
    match head.as_slice() {
        [] => bail!("it is empty; export or download it again"),
        [b'P', b'K', ..] => identify_archive(path),
        _ if head.starts_with(crate::util::files::LFS_POINTER) => {
            bail!("it is a Git LFS pointer, not the model; run `git lfs pull`")
        }
        // A safetensors file begins with the length of its JSON header, in eight bytes.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => {
            bail!("it is a safetensors file, which holds weights but no graph. {HOW_TO_SAVE}")
        }
        // A pickle begins with the PROTO opcode and the number of its protocol.
        [0x80, 2..=5, ..] => bail!("it is a pickle from torch.save, which only Python can run. {HOW_TO_SAVE}"),
        _ => bail!("it is neither a torch.export archive nor TorchScript, nor ONNX"),
    }
}

/// Verifies the checksums of a TorchScript file or an AOTInductor package, which libtorch reads by itself without doing
/// so. A `torch.export` archive passes, since its entries are verified as they are read. So does a file of no known
/// format, which loading will report.
pub fn check_for_damage(path: &Path) -> Result<()> {
    match identify(path) {
        Ok(FileKind::TorchScript | FileKind::Compiled) => verify_every_checksum(path),
        Ok(FileKind::Export) | Err(_) => Ok(()),
    }
}

/// Tells the format of a zip file from the names of its entries.
fn identify_archive(path: &Path) -> Result<FileKind> {
    let mut archive = open_zip(path)?;
    let names = entry_names(&archive);
    let find = |ending: &str| names.iter().find(|name| name.ends_with(ending));
    if names.iter().any(|name| name.contains("data/aotinductor/")) {
        Ok(FileKind::Compiled)
    } else if find("archive_format").is_some() {
        Ok(FileKind::Export)
    } else if find("/constants.pkl").is_some() {
        Ok(FileKind::TorchScript)
    } else if find("serialized_exported_program.json").is_some() {
        bail!("it was exported by PyTorch 2.7 or older; export it again with 2.9 or newer")
    } else if let Some(pickle) = find("/data.pkl") {
        let mut head = Vec::new();
        archive.by_name(pickle)?.take(4096).read_to_end(&mut head)?;
        let is_module = String::from_utf8_lossy(&head).contains("_parameters");
        let what = if is_module {
            "a pickled module, which only Python can run"
        } else {
            "a state_dict, which holds weights but no graph"
        };
        bail!("it is from torch.save: {what}. {HOW_TO_SAVE}")
    } else {
        bail!("it is a zip archive, but neither a torch.export archive nor TorchScript")
    }
}
