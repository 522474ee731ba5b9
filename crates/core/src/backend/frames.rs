//! Finds the line of the user's Python that an operator came from. Exporters store a Python stack with each node, and
//! the line that matters is the innermost one outside PyTorch itself. Failure messages use it to point at the code that
//! got slower.

use crate::model::SourceLine;

/// The file of `torch.jit.trace`. The frames outside it belong to the script that asked for the trace, and not to the
/// model.
const TRACER: &str = "torch/jit/_trace.py";

/// Reads the `stack_trace` of an exported node, which has `File "PATH", line N, in NAME` for each frame, outermost
/// first.
pub fn of_export(stack: &str) -> Option<SourceLine> {
    first_outside_pytorch(stack.lines().rev().filter_map(|line| {
        let (file, rest) = line.trim_start().strip_prefix("File \"")?.rsplit_once("\", line ")?;
        Some((file, rest.split(',').next()?.parse().ok()?))
    }))
}

/// Reads the stack of a TorchScript node, which has a line `PATH(N): NAME` for each frame, innermost first.
pub fn of_torchscript(frames: &str) -> Option<SourceLine> {
    first_outside_pytorch(frames.lines().filter_map(|line| {
        let (place, _function) = line.rsplit_once("): ")?;
        let (file, number) = place.rsplit_once('(')?;
        Some((file, number.parse().ok()?))
    }))
}

/// Returns the first of the `frames`, which are innermost first, that is in the user's own code.
fn first_outside_pytorch<'a>(frames: impl Iterator<Item = (&'a str, u32)>) -> Option<SourceLine> {
    let frames = frames.map(|(file, line)| SourceLine::new(&file.replace('\\', "/"), line));
    let is_generated = |file: &str| file.is_empty() || file.starts_with('<');
    let mut within_the_model = frames.take_while(|frame| !frame.file.ends_with(TRACER));
    within_the_model.find(|frame| !is_generated(&frame.file) && !is_pytorch(&frame.file))
}

/// Returns whether `file` is part of PyTorch, whether that is installed or built from source. A folder called `torch`
/// is not enough to tell, since a user's own folder may have that name.
fn is_pytorch(file: &str) -> bool {
    let parts: Vec<&str> = file.split('/').collect();
    parts.windows(2).any(|pair| match pair {
        ["site-packages" | "dist-packages" | "pytorch", "torch"] => true,
        ["torch", inner] => ["nn", "ao", "jit", "fx", "export", "functional.py", "_tensor.py"].contains(inner),
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINEAR: &str = "/venv/site-packages/torch/nn/modules/linear.py";

    #[test]
    fn the_innermost_frame_outside_pytorch_is_the_source() {
        let stack = |inner: &str| {
            let frames = [("/a/net.py", 14), (inner, 8), (LINEAR, 134), ("<eval_with_key>.3", 5)];
            frames.map(|(file, line)| format!("  File \"{file}\", line {line}, in forward\n    f(x)\n")).concat()
        };
        for (inner, expected) in [
            ("/home/torch/block.py", "/home/torch/block.py:8"),
            (r"C:\work\block.py", "C:/work/block.py:8"),
            ("/src/torch/nn/functional.py", "/a/net.py:14"),
        ] {
            assert_eq!(of_export(&stack(inner)).unwrap().to_string(), expected);
        }
        assert_eq!(of_export("File \"a.py\", line many"), None);
    }

    #[test]
    fn the_script_that_traced_a_model_is_not_its_source() {
        let outer = "/venv/site-packages/torch/jit/_trace.py(707): trace\n/a/export.py(24): <module>\n";
        assert_eq!(of_torchscript(&format!("{LINEAR}(134): forward\n{outer}")), None);
        let frames = format!("{LINEAR}(134): forward\n/a (copy)/net.py(8): forward\n{outer}");
        assert_eq!(of_torchscript(&frames), Some(SourceLine::new("/a (copy)/net.py", 8)));
    }
}
