//! Reads the arguments of a model's `forward` method from a TorchScript file or a `torch.export` archive. This needs no
//! libtorch, so the subcommand can reject wrong `--input` flags before the long first build.

use std::io::Read;
use std::path::Path;

use super::export::archive::Archive;
use crate::formats::zip_file::{Zip, entry_names, open_zip};

/// The name of the model's class lies within this many bytes of the start of its pickle.
const PICKLE_HEAD_BYTES: u64 = 4096;
const MAX_CODE_BYTES: u64 = 1 << 30;

/// One argument of `forward`.
pub struct ForwardArgument {
    pub name: String,
    /// The Python type as TorchScript writes it, with any default. It is `Tensor` where the file does not say.
    pub type_name: String,
    pub is_required: bool,
}

/// What a model file says about how to call the model.
pub struct ForwardSignature {
    pub arguments: Vec<ForwardArgument>,
    /// Whether the format stores example inputs, so that the model can run without any being given.
    pub has_examples: bool,
}

impl ForwardSignature {
    /// Returns `None` if the file is of another format, is damaged, or does not name its arguments.
    pub fn read(model: &Path) -> Option<Self> {
        Self::of_torchscript(model).or_else(|| Self::of_export(model))
    }

    /// Finds `def forward` in the source code that TorchScript stores for the model's class.
    fn of_torchscript(model: &Path) -> Option<Self> {
        let mut zip = open_zip(model).ok()?;
        // The pickle begins with the letter `c`, and then has the class's package and its name, each on a line.
        let pickle = read_text(&mut zip, "data.pkl", PICKLE_HEAD_BYTES)?;
        let mut lines = pickle.split_once('c')?.1.lines();
        let package = lines.next()?;
        let class = lines.next()?;

        let code = read_text(&mut zip, &format!("code/{}.py", package.replace('.', "/")), MAX_CODE_BYTES)?;
        let (_, after_self) = code.split_once(&format!("def forward(self: {package}.{class}"))?;
        let (declarations, _) = after_self.split_once(") -> ")?;
        // Any other text than a comma means that this was a class with a longer name.
        let declarations = if declarations.is_empty() { "" } else { declarations.strip_prefix(',')? };
        let parse_argument = |line: &str| {
            let (name, type_name) = line.trim().trim_end_matches(',').split_once(": ")?;
            let is_required = !type_name.contains('=');
            Some(ForwardArgument { name: name.to_owned(), type_name: type_name.to_owned(), is_required })
        };
        Some(Self { arguments: declarations.lines().filter_map(parse_argument).collect(), has_examples: false })
    }

    fn of_export(model: &Path) -> Option<Self> {
        let program = Archive::open(model).ok()?.program().ok()?;
        let names = program.graph_module.root_signature()?.forward_arg_names.clone()?;
        // No argument counts as required, since one that was a constant at export may be left out.
        let argument = |name| ForwardArgument { name, type_name: "Tensor".to_owned(), is_required: false };
        Some(Self { arguments: names.into_iter().map(argument).collect(), has_examples: true })
    }
}

/// Reads up to `max_bytes` of the entry at `path`, which is relative to the archive's one top folder.
fn read_text(zip: &mut Zip, path: &str, max_bytes: u64) -> Option<String> {
    let is_at_path = |name: &String| name.split_once('/').is_some_and(|(_, within)| within == path);
    let name = entry_names(zip).into_iter().find(is_at_path)?;
    let mut bytes = Vec::new();
    zip.by_name(&name).ok()?.take(max_bytes).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
