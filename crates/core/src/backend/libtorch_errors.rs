//! Cuts libtorch's error messages down to their cause. They come with C++ backtraces and TorchScript tracebacks that
//! run to dozens of lines. This is in the core, and not in the libtorch back end, because a routine can call libtorch
//! too and then panics with the same messages.

use std::sync::LazyLock;

use regex_lite::Regex;

/// Returns `message` without its C++ backtrace, and with a short form of the error for a missing kernel. Any text that
/// follows the backtrace is kept.
pub fn without_backtrace(message: &str) -> String {
    // A failed `enforce`, such as the allocator's, has frames without a heading, and begins with its place in the C++.
    const FRAMES: &str = r"\n+(Exception raised from |frame #0: |C\+\+ CapturedTraceback:).*(\n(frame #\d|#\d|C\+\+ Captured|<omitting ).*)*\n?";
    const ALLOCATOR: &str = r"(Internal torch error: )?\[enforce fail at .*? DefaultCPUAllocator: ";
    static CLUTTER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("{FRAMES}|{ALLOCATOR}")).expect("it is valid"));

    // The error for a missing kernel is followed by a line for each of some forty dispatch keys.
    const NO_KERNEL: &str =
        r"Could not run '([^']+)' with arguments from the '(\w+)' backend\..*(\n+\w+: .*registered at .*)*";
    static MISSING_KERNEL: LazyLock<Regex> = LazyLock::new(|| Regex::new(NO_KERNEL).expect("it is valid"));
    const OTHER_DEVICE: &str = "If the export chose it for another device, export the model on this one";

    let message = CLUTTER.replace_all(message, "");
    let short_form = format!("this libtorch has no kernel of `$1` for $2 tensors. {OTHER_DEVICE}");
    MISSING_KERNEL.replace_all(&message, short_form).into_owned()
}

/// Returns the part of an error that says what went wrong. TorchScript puts that last, below tracebacks of its
/// serialised code.
pub fn cause_of(message: &str) -> String {
    let message = without_backtrace(message);
    let message = message.trim();
    if let Some(unknown) = message.lines().find_map(|line| line.strip_prefix("Unknown builtin op: ")) {
        let name = unknown.trim_end_matches('.');
        return format!(
            "it needs the operator `{name}`; list the library that defines it in `custom_ops`. If it is defined in Python, trace the model with its function called directly"
        );
    }
    let names_an_exception =
        |line: &&str| line.split_once(": ").is_some_and(|(kind, _)| kind.ends_with("Error") && !kind.contains(' '));
    let cause =
        message.contains("Traceback of TorchScript").then(|| message.lines().rfind(names_an_exception)).flatten();
    cause
        .map_or(message, |line| &message[message.rfind(line).unwrap_or(0)..])
        .trim_start_matches("builtins.")
        .to_owned()
}

/// Returns the cause in the message of a panic. tch unwraps libtorch's errors, which quotes them and escapes their line
/// breaks.
pub fn cause_of_panic(message: &str) -> String {
    let Some((before, quoted)) = message.strip_suffix("\")").and_then(|rest| rest.split_once("Torch(\"")) else {
        return cause_of(&message.replace("\\n", "\n"));
    };
    let before = before.trim_start_matches("called `Result::unwrap()` on an `Err` value: ");
    format!("{before}{}", cause_of(&quoted.replace("\\n", "\n").replace("\\\"", "\"")))
}

/// Returns the text of an error and its causes, without any backtrace that a runtime left in it.
pub fn describe_error(error: &anyhow::Error) -> String {
    without_backtrace(&format!("{error:#}"))
}
