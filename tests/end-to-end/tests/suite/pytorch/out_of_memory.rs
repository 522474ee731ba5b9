//! When libtorch cannot allocate, the case's message is one line that says how much was asked for, with no C++
//! backtrace.

use crate::support::*;

/// Indented lines are the harness's own details, such as the profile's line.
fn unindented_lines(message: &str) -> usize {
    message.lines().filter(|line| !line.starts_with("  ")).count()
}

#[test]
fn an_allocation_that_fails_is_one_line_wherever_it_was() {
    let tables = [
        profile("script", "greedy.scripted.pt", "input_shape = [1]"),
        profile("export", "greedy.pt2", ""),
        profile("tch", "allocates", ""),
        profile("weights", "allocates_weights", "input_shape = [1]"),
        routine("routine", "allocating_routine", ""),
        routine("thread", "allocates_and_aborts", ""),
    ];
    let run = run(&tables.concat());
    assert_eq!(run.failures().len(), tables.len());
    for case in &run.report.cases {
        run.assert_error(&case.name, ": can't allocate memory: you tried to allocate 4503599627370496 bytes");
        // What a crashed worker printed is on a line of its own.
        assert_eq!(
            unindented_lines(&case.message),
            if case.name == "thread::runs" { 2 } else { 1 },
            "{}",
            case.message
        );
    }
    for clutter in ["frame #", "enforce fail", "unwrap()"] {
        assert!(!run.stdout.contains(clutter) && !run.stderr.contains(clutter), "{}{}", run.stdout, run.stderr);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_input_that_does_not_fit_in_memory_is_one_line() {
    let project = Project::new(&profile("m", "greedy.scripted.pt", "input_shape = [4_000, 1_000_000]"));
    // An input is at most 16 GiB, so the address space has to be smaller.
    let run = project.run_command(&mut project.command_after("ulimit -v 12000000"));
    // The harness asks for a little more than the input's 16,000,000,000 bytes, to vary its values from run to run.
    run.assert_error("m::runs", "can't allocate memory: you tried to allocate 16000");
    assert_eq!(unindented_lines(&run.case("m::runs").message), 1, "{}", run.stdout);
}
