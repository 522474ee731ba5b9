//! Tells a model's format from its content, and answers the wrong kind of file with the fix.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::formats::zip_file::{entry_names, open_zip, verify_every_checksum};

const HOW_TO_SAVE: &str =
    "Load it in Python and save it with torch.export.save(torch.export.export(model.eval(), inputs), \"model.pt2\")";

pub enum FileKind {
    TorchScript,
    Export,
    Compiled,
}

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
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => {
            bail!("it is a safetensors file, which holds weights but no graph. {HOW_TO_SAVE}")
        }
        [0x80, 2..=5, ..] => bail!("it is a pickle from torch.save, which only Python can run. {HOW_TO_SAVE}"),
        _ => bail!("it is neither a torch.export archive nor TorchScript, nor ONNX"),
    }
}

/// libtorch reads TorchScript and AOTInductor packages itself, and ignores their checksums. The reader of a
/// torch.export archive checks each entry as it goes, and whatever else is wrong with a file is for loading to say.
pub fn check_for_damage(path: &Path) -> Result<()> {
    match identify(path) {
        Ok(FileKind::TorchScript | FileKind::Compiled) => verify_every_checksum(path),
        Ok(FileKind::Export) | Err(_) => Ok(()),
    }
}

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
