//! The harness, started as nextest starts it.

use crate::support::*;

fn take_turn(project: &Project, run: &str, attempt: &str, case: &str) -> Finished {
    let mut command = project.command(&["--exact", case, "--nocapture"]);
    project.finish(command.env("NEXTEST", "1").env("NEXTEST_RUN_ID", run).env("NEXTEST_ATTEMPT", attempt))
}

#[test]
fn cases_share_a_measurement_within_one_attempt_of_one_run() {
    let table = "[profile.m]\nmodel = 'm.pt'\ninput_shape = [128, 128]\nlayers.'*'.macs = '3M'\n";
    let project = Project::new(&format!("{table}{}", profile("other", "stack.pt2", "total.macs = '1G'")));
    project.copy("stack.scripted.pt", "m.pt");
    take_turn(&project, "one", "1", "m::layer::first::macs").assert_green();
    // From here on, any new measurement fails this case.
    project.copy("stack_heavy.scripted.pt", "m.pt");
    let case = "m::layer::middle::macs";
    take_turn(&project, "one", "1", case).assert_green();
    assert_eq!(take_turn(&project, "one", "1", "other::total::macs").assert_green().names().len(), 4);
    let retry = take_turn(&project, "one", "2", case);
    assert_eq!((retry.green, retry.failures(), retry.names().len()), (false, vec![case], 4));
    let next_run = take_turn(&project, "two", "1", case);
    assert_eq!((next_run.green, next_run.names().len()), (false, 3));
    project.write("m.pt", "");
    take_turn(&project, "three", "1", case).assert_refused("it is empty");
}

#[test]
fn a_case_that_will_be_skipped_is_listed_as_ignored() {
    let project = Project::new(
        &(profile("gpu", "stack.pt2", "device = 'cuda:99'\nif_unavailable = 'skip'")
            + &profile("cpu", "stack.pt2", "total.macs = '1G'")),
    );
    let list = |flags: &[&str]| {
        project.finish(project.command(&["--list", "--format", "terse"]).args(flags).env("NEXTEST", "1")).stdout
    };
    assert_eq!([list(&[]), list(&["--ignored"])], ["gpu::runs: test\ncpu::total::macs: test\n", "gpu::runs: test\n"]);
    assert_eq!(
        take_turn(&project, "one", "1", "cpu::total::macs").case("gpu::runs").verdict,
        latency_budget::report::Verdict::Skipped
    );
}
