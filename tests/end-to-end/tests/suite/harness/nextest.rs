//! nextest starts the test binary once for each case. These tests start it in the same way, and check that the cases of
//! a profile still share one measurement.

use crate::support::*;

fn run_as_nextest(project: &Project, run_id: &str, attempt: &str, case: &str) -> FinishedRun {
    let mut command = project.command(&["--exact", case, "--nocapture"]);
    project.run_command(command.env("NEXTEST", "1").env("NEXTEST_RUN_ID", run_id).env("NEXTEST_ATTEMPT", attempt))
}

#[test]
fn cases_share_a_measurement_within_one_attempt_of_one_run() {
    let table = "[profile.m]\nmodel = 'net/convs.onnx'\nlayers.'*'.macs = '10M'\n";
    let project =
        Project::without_libtorch(&format!("{table}{}", profile("other", LIGHT_CONVOLUTIONS, "total.macs = '1G'")));
    project.copy_convolutions("light", "net");
    run_as_nextest(&project, "one", "1", "m::layer::first::macs").assert_green();
    // From here on, any new measurement fails this case.
    project.copy_convolutions("heavy", "net");
    let case = "m::layer::middle::macs";
    run_as_nextest(&project, "one", "1", case).assert_green();
    assert_eq!(run_as_nextest(&project, "one", "1", "other::total::macs").assert_green().case_names().len(), 4);
    let retry = run_as_nextest(&project, "one", "2", case);
    assert_eq!((retry.green, retry.failures(), retry.case_names().len()), (false, vec![case], 4));
    let next_run = run_as_nextest(&project, "two", "1", case);
    assert_eq!((next_run.green, next_run.case_names().len()), (false, 3));
    project.write("net/convs.onnx", "");
    run_as_nextest(&project, "three", "1", case).assert_refused("it is empty");
}

#[test]
#[cfg(feature = "libtorch")]
fn a_case_that_will_be_skipped_is_listed_as_ignored() {
    let project = Project::new(
        &(profile("gpu", "stack.pt2", "device = 'cuda:99'\nif_unavailable = 'skip'")
            + &profile("cpu", "stack.pt2", "total.macs = '1G'")),
    );
    let list = |flags: &[&str]| {
        project.run_command(project.command(&["--list", "--format", "terse"]).args(flags).env("NEXTEST", "1")).stdout
    };
    assert_eq!([list(&[]), list(&["--ignored"])], ["gpu::runs: test\ncpu::total::macs: test\n", "gpu::runs: test\n"]);
    assert_eq!(
        run_as_nextest(&project, "one", "1", "cpu::total::macs").case("gpu::runs").verdict,
        latency_budget::report::Verdict::Skipped
    );
}
