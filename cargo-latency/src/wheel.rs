//! What the commands do differently in the wheel, which has a harness of its own and no Cargo project.

use std::process::Command;

use latency_budget_core::backend::python::WHEEL;

pub fn is_running() -> bool {
    WHEEL.get().is_some()
}

/// Returns the command that runs the wheel's harness, ready for its flags, or `None` outside the wheel.
pub fn harness() -> Option<Command> {
    let mut command = Command::new(&WHEEL.get()?.interpreter);
    // Unlike `-m`, this keeps the user's modules in the working directory from hiding Python's own.
    command.arg(WHEEL.get()?.extension.package.join("__main__.py")).arg("test");
    Some(command)
}

/// Returns the command that users run the gate with.
pub fn gate() -> &'static str {
    latency_budget_core::harness::test_command().trim_end_matches(" --")
}
