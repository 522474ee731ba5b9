//! The arguments that a model file takes, read without libtorch so that a mistake shows before the long first build.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use zip::ZipArchive;

use crate::input::Input;

const MOST_BYTES: u64 = 1 << 30;

struct Argument {
    name: String,
    /// `Tensor` if it is not known.
    r#type: String,
    is_required: bool,
}

struct Signature {
    arguments: Vec<Argument>,
    has_examples: bool,
}

fn entry(archive: &mut ZipArchive<File>, path: &str, most_bytes: u64) -> Option<String> {
    let has_path = |name: &str| name.split_once('/').is_some_and(|(_, within)| within == path);
    let index = (0..archive.len())
        .find(|index| archive.name_for_index(*index).and_then(Result::ok).is_some_and(|it| has_path(&it)))?;
    let mut bytes = Vec::new();
    archive.by_index(index).ok()?.take(most_bytes).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

fn of_torchscript(archive: &mut ZipArchive<File>) -> Option<Signature> {
    // The pickle begins with the module's class, as `c`, its package and its name, each on a line.
    let pickle = entry(archive, "data.pkl", 4096)?;
    let mut lines = pickle.split_once('c')?.1.lines();
    let (package, class) = (lines.next()?, lines.next()?);
    let code = entry(archive, &format!("code/{}.py", package.replace('.', "/")), MOST_BYTES)?;
    let forward = code.split_once(&format!("def forward(self: {package}.{class}"))?.1.split_once(") -> ")?.0;
    let argument = |line: &str| {
        let (name, rest) = line.trim().trim_end_matches(',').split_once(": ")?;
        Some(Argument { name: name.to_owned(), r#type: rest.to_owned(), is_required: !rest.contains('=') })
    };
    let arguments = forward.strip_prefix(',').unwrap_or_default().lines().filter_map(argument).collect();
    (forward.is_empty() || forward.starts_with(',')).then_some(Signature { arguments, has_examples: false })
}

fn of_export(archive: &mut ZipArchive<File>) -> Option<Signature> {
    let program: serde_json::Value = serde_json::from_str(&entry(archive, "models/model.json", MOST_BYTES)?).ok()?;
    let names = program["graph_module"]["module_call_graph"][0]["signature"]["forward_arg_names"].as_array()?;
    // Those that were constants when it was exported may be left out.
    let argument = |name: &str| Argument { name: name.to_owned(), r#type: "Tensor".to_owned(), is_required: false };
    Some(Signature {
        arguments: names.iter().filter_map(|name| name.as_str().map(argument)).collect(),
        has_examples: true,
    })
}

/// What cannot be read here is left for the harness to judge.
pub fn check(model: &Path, inputs: &[Input]) -> Result<()> {
    let archive = File::open(model).ok().and_then(|file| ZipArchive::new(file).ok());
    let Some(Signature { arguments, has_examples }) =
        archive.and_then(|mut it| of_torchscript(&mut it).or_else(|| of_export(&mut it)))
    else {
        return Ok(());
    };
    let by_position = inputs.iter().filter(|input| input.name().is_none()).count();
    let named = || inputs.iter().filter_map(Input::name);
    let takes = |name: &str| arguments.iter().skip(by_position).any(|argument| argument.name == name);
    let mut required = arguments.iter().skip(by_position).filter(|argument| argument.is_required);
    let problem = if let Some(name) = named().find(|name| !takes(name)) {
        format!("it has no input `{name}` left to give")
    } else if let Some(argument) = required.find(|argument| !named().any(|name| name == argument.name)) {
        format!("`{}` is missing", argument.name)
    } else if by_position > arguments.len() {
        "there are too many".to_owned()
    } else {
        return Ok(());
    };
    let wanted: Vec<&Argument> = arguments.iter().filter(|argument| argument.is_required || has_examples).collect();
    let advice = match wanted.iter().find(|argument| !matches!(&*argument.r#type, "Tensor" | "Optional[Tensor]")) {
        Some(other) => format!(
            "`{0}` is a {1}, so give it as a whole entry, like --input '{{ name = \"{0}\", value = ... }}'",
            other.name, other.r#type
        ),
        None => {
            let flags: Vec<String> =
                wanted.iter().map(|argument| format!("--input {}=SHAPE[:DTYPE]", argument.name)).collect();
            format!(
                "give {}, as in 1x64:int64{}",
                flags.join(" "),
                if has_examples { ", or none to use the archive's own" } else { "" }
            )
        }
    };
    let names: Vec<&str> = arguments.iter().map(|argument| argument.name.as_str()).collect();
    bail!("the inputs do not fit {}, which takes ({}): {problem}\n  {advice}", model.display(), names.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inputs_are_held_to_the_signature_in_the_file() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/end-to-end/fixtures");
        for (model, inputs, cause) in [
            ("stack.scripted.pt", &["128x128"][..], None),
            ("stack.scripted.pt", &[], Some("`x` is missing\n  give --input x=SHAPE[:DTYPE], as")),
            ("stack.scripted.pt", &["1", "2"], Some("too many")),
            ("stack.scripted.pt", &["1", "x=2"], Some("no input `x` left")),
            ("parity/branches.scripted.pt", &["x=1x4:float32"], None),
            ("misbehaves.scripted.pt", &["1"], Some("`how` is a str, so give it as a whole entry")),
            ("parity/encoder.pt2", &[], None),
            ("parity/encoder.pt2", &["ids=1x8"], Some("--input input_ids=SHAPE[:DTYPE] --input attention_mask=")),
            ("ones.npy", &["1"], None),
        ] {
            let inputs: Vec<Input> = inputs.iter().map(|text| Input::parse(text).unwrap()).collect();
            match (check(&fixtures.join(model), &inputs), cause) {
                (Err(error), Some(cause)) => assert!(error.to_string().contains(cause), "{error}"),
                (result, cause) => assert!(result.is_ok() && cause.is_none(), "{model}: {result:?}"),
            }
        }
    }
}
