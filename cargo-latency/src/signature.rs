//! Checks the `--input` flags against the arguments that the model's `forward` takes. This runs before the long first
//! build, so that a wrong name or a missing input is reported at once, with the flags that would fit.

use std::path::Path;

use anyhow::{Result, bail};
use latency_budget_core::formats::pytorch::{ForwardArgument, ForwardSignature};

use crate::input::Input;

/// Fails if `inputs` cannot be the model's arguments. A file whose signature cannot be read passes, and the harness
/// judges it later.
pub fn check(model: &Path, inputs: &[Input]) -> Result<()> {
    let Some(signature) = ForwardSignature::read(model) else { return Ok(()) };
    let Some(problem) = first_problem(&signature.arguments, inputs) else { return Ok(()) };
    let names: Vec<&str> = signature.arguments.iter().map(|argument| argument.name.as_str()).collect();
    let advice = advice(&signature);
    bail!("the inputs do not fit {}, which takes ({}): {problem}\n  {advice}", model.display(), names.join(", "))
}

/// Matches `inputs` to `arguments` as Python does, and describes the first thing that does not fit.
fn first_problem(arguments: &[ForwardArgument], inputs: &[Input]) -> Option<String> {
    let positional_count = inputs.iter().filter(|input| input.name().is_none()).count();
    let given_names: Vec<&str> = inputs.iter().filter_map(Input::name).collect();
    let remaining = arguments.get(positional_count..).unwrap_or_default();
    let is_unknown = |name: &str| remaining.iter().all(|argument| argument.name != name);
    let is_missing = |argument: &&ForwardArgument| argument.is_required && !given_names.contains(&&*argument.name);
    if let Some(name) = given_names.iter().find(|name| is_unknown(name)) {
        Some(format!("it has no input `{name}` left to give"))
    } else if let Some(argument) = remaining.iter().find(is_missing) {
        Some(format!("`{}` is missing", argument.name))
    } else {
        (positional_count > arguments.len()).then(|| "there are too many".to_owned())
    }
}

/// Says which flags would fit the model.
fn advice(signature: &ForwardSignature) -> String {
    let wanted = || signature.arguments.iter().filter(|argument| argument.is_required || signature.has_examples);
    if let Some(other) = wanted().find(|argument| !matches!(&*argument.type_name, "Tensor" | "Optional[Tensor]")) {
        return format!(
            "`{0}` is a {1}, so give it as a whole entry, like --input '{{ name = \"{0}\", value = ... }}'",
            other.name, other.type_name
        );
    }
    let flags: Vec<String> = wanted().map(|argument| format!("--input {}=SHAPE[:DTYPE]", argument.name)).collect();
    let alternative = if signature.has_examples { ", or none to use the archive's own" } else { "" };
    format!("give {}, as in 1x64:int64{alternative}", flags.join(" "))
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
