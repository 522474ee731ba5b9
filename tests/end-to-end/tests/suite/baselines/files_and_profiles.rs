//! A baseline can be a model file, the same path in another folder, or another profile. Each runs under the settings
//! that belong to it.

use latency_budget::report::Verdict;

use crate::support::*;

const SETTINGS: &str = "input_shape = [128, 128]\nsamples = 40\ntotal.slowdown = '200%'\n";
const CASE: &str = "m::total::slowdown";

#[test]
fn a_regression_is_ranked_by_layer_across_formats_and_structures() {
    let rest = format!(
        "{SETTINGS}baseline = '{}'\nlayers.'**'.slowdown = '900%'\nops.matmul.slowdown = '200%'",
        fixture("stack.pt2").display()
    );
    let run = run(&profile("m", "stack_grown.scripted.pt", &rest));
    assert_eq!(run.failures(), [CASE, "m::layer::middle::slowdown", "m::op::matmul::slowdown"]);
    assert_contains(&run.case(CASE).message, " middle: matmul is called 100 times, not 1");
    assert_contains(&run.case(CASE).message, "\n  new layers    last.1\n");
    assert_eq!(run.case("m::layer::last.1::slowdown").verdict, Verdict::Skipped);
}

#[test]
fn a_folder_serves_the_same_relative_path_or_fails() {
    let project = Project::new(&format!("[profile.m]\nmodel = 'models/m.pt'\n{SETTINGS}total.macs = '1G'"));
    project.copy_fixture("stack.scripted.pt", "models/m.pt");
    project.run(&["--baseline-dir", "base"]).assert_error(CASE, "the baseline base/models/m.pt does not exist");
    project.run(&["--baseline-dir", "."]).assert_error(CASE, "leads to the model itself");
    project.write("base/models/m.pt", "");
    let broken = project.run(&["--baseline-dir", "base"]);
    broken.assert_error(CASE, "the baseline: cannot load base/models/m.pt: it is empty");
    assert_eq!(broken.failures(), [CASE]);
    project.copy_fixture("stack_heavy.scripted.pt", "base/models/m.pt");
    assert!(project.run(&["--baseline-dir", "base"]).assert_green().case(CASE).estimate < Some(-0.5));
}

#[test]
fn another_profile_runs_under_its_own_settings_whatever_the_command_line_says() {
    let table = |name, rest: &str| {
        profile(name, "stack.scripted.pt", &format!("input_shape = ['rows', 128]\nsamples = 40\n{rest}"))
    };
    let project = Project::new(
        &(table("m", "sweep.rows = [1024]\nbaseline = { profile = 'base' }\ntotal.slowdown = '200%'")
            + &table("base", "sweep.rows = [8, 1024]\nat.rows_1024.input_shape = [1, 128]")
            + &table("stray", "sweep.rows = [3]\nbaseline = { profile = 'base' }\ntotal.slowdown = '200%'")),
    );
    let run = project.run(&["slowdown", "--baseline-rev", "nowhere"]);
    let case = run.case("m::rows_1024::total::slowdown");
    assert_eq!(case.verdict, Verdict::Fail);
    assert_contains(
        &case.message,
        "differs       inputs: 1×128 → 1024×128\n  baseline      the profile `base::rows_1024`",
    );
    run.assert_error("stray::rows_3::total::slowdown", "name one of base::rows_8, base::rows_1024");
}

#[test]
fn a_baseline_that_is_the_model_itself_is_an_error_and_an_unused_one_gets_a_warning() {
    let model = "stack.scripted.pt";
    let against =
        |name, rest: &str| profile(name, model, &format!("baseline = '{}'\n{rest}", fixture(model).display()));
    let run = run(&(against("file", SETTINGS)
        + &profile("own", model, &format!("baseline.profile = 'own'\n{SETTINGS}"))
        + &against("unused", "input_shape = [128, 128]\ntotal.macs = '1G'")));
    for it in ["file", "own"] {
        run.assert_error(&format!("{it}::total::slowdown"), "names the model itself");
    }
    run.assert_warning("unused", "no budget that uses one");
}

#[test]
fn a_baseline_file_runs_as_it_was_saved_unless_its_folder_has_a_profile_that_casts_it() {
    let table = "[profile.m]\nmodel = 'm.pt'\ndtype = 'bfloat16'\ninput_shape = [8, 128]\nsamples = 40\ntotal.slowdown = '100000%'\n";
    let project = Project::new(&format!("{table}baseline = 'base/m.pt'"));
    for name in ["m.pt", "base/m.pt"] {
        project.copy_fixture("stack.scripted.pt", name);
    }
    for flags in [&[][..], &["--baseline-dir", "base"]] {
        let run = project.run(flags).assert_green();
        assert_eq!(run.comparison("m").differences, ["dtype: as saved → bfloat16"]);
    }
    project.write("base/profiles.toml", table);
    assert!(project.run(&["--baseline-dir", "base"]).assert_green().is_unchanged("m"));
}
