//! Makes ONNX Runtime's error messages fit for a user. They come with file names, line numbers and signatures from its
//! C++, which are removed here. The common reasons why a model does not load are also reworded, to say how to fix them.

use std::sync::LazyLock;

use anyhow::anyhow;
use itertools::Itertools;
use latency_budget_core::util::display::printable;
use regex_lite::Regex;

use super::library::LIBRARY_VARIABLE;

/// Matches a file and a line with any function's signature after them, or the prefix of a status within a status.
static CPP_PLACE: LazyLock<Regex> = LazyLock::new(|| {
    let signature = r"[\w:<>&*, ]*::[\w~]+\(.*?\)( const)?( \[with [^\]]*\])? ";
    Regex::new(&format!(r"[\w/.-]+\.(cc|h|cpp):\d+ ({signature})?|\[ONNXRuntimeError\] : \d+ : \w+ : "))
        .expect("it is valid")
});

/// Returns `message` on one line, and without the places in ONNX Runtime's C++.
pub fn without_cpp_places(message: &str) -> String {
    printable(&CPP_PLACE.replace_all(message, "").split_whitespace().join(" "))
}

/// Returns the text of the first group of `pattern`, where that first matches.
fn first_match(pattern: &str, message: &str) -> Option<String> {
    Some(Regex::new(pattern).expect("it is valid").captures(message)?.get(1)?.as_str().to_owned())
}

/// Rewords an error from creating a session, and adds the fix if it is known. `version` is ONNX Runtime's.
pub fn on_loading(error: anyhow::Error, version: &str) -> anyhow::Error {
    let message = error.to_string();
    let message = match message.split_once(" failed:") {
        Some((heading, cause)) if heading.starts_with("Load model") => cause,
        _ => &message,
    };
    let newer = format!("or choose a newer ONNX Runtime with `onnx.version` or {LIBRARY_VARIABLE}");
    if let Some(opset) = first_match(r"Opset (\d+) is under development", message) {
        let newest = first_match(r"till opset (\d+)", message).unwrap_or_default();
        anyhow!(
            "it uses opset {opset}, and ONNX Runtime {version} stops at {newest}; export it with opset_version={newest}, {newer}"
        )
    } else if let Some(ir) = first_match(r"Unsupported model IR version: (\d+)", message) {
        let newest = first_match(r"max supported IR version: (\d+)", message).unwrap_or_default();
        anyhow!(
            "it has IR version {ir}, and ONNX Runtime {version} stops at {newest}; save it with ir_version = {newest}, {newer}"
        )
    } else if let Some(operator) = first_match(r"(\S+)\(-?\d+\) is not a registered function/op", message)
        .or_else(|| first_match(r"No Op registered for (\S+)", message))
    {
        anyhow!(
            "ONNX Runtime {version} has no operator `{}`; list the library that defines it in `custom_ops`, {newer}",
            operator.trim_start_matches(':')
        )
    } else if message.contains("Could not find an implementation") {
        anyhow!("{message}: this device has no kernel for that operator on those types; export the model with others")
    } else if message.starts_with("Exception during initialization") {
        anyhow!("{message}; if that is the optimiser's doing, a lower `onnx.optimization` avoids it")
    } else {
        anyhow!("{}", message.trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_its_place_in_the_runtimes_code_and_keeps_the_rest() {
        let thrown = "failed:/src/core/graph/model.cc:202 onnxruntime::Model::Model(onnx::ModelProto&&, const Logger&) \
                      Unsupported model IR version: 99, max (13)\n";
        let nested =
            "a.h:7 T ort::Parse(view) [with T = long] [ONNXRuntimeError] : 1 : FAIL : axis == 1 (of 2) was false";
        assert_eq!(without_cpp_places(nested), "axis == 1 (of 2) was false");
        assert_eq!(without_cpp_places(thrown), "failed:Unsupported model IR version: 99, max (13)");
        assert_eq!(
            without_cpp_places("Status Message: gather.cc:12 indices\x1b out of bounds"),
            "Status Message: indices\\u{1b} out of bounds"
        );
    }
}
