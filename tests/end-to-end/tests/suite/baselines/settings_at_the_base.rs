//! A git baseline runs with the settings and inputs that the base had, and is not run at all if nothing differs.
//! tests/adoption shows that it also has the base's code.

use crate::support::array_files::safetensors_of_zeros;
use crate::support::*;

const CASE: &str = "m::total::slowdown";
const PROFILE: &str = "[profile.m]\nmodel = 'm.pt'\ninput_shape = [2, 128]\nsamples = 40\nbaseline = { git = 'main' }\ntotal.slowdown = '200%'\n";

fn repository() -> Project {
    Project::new(PROFILE).on_a_branch(|project| project.copy_fixture("stack.scripted.pt", "m.pt"))
}

#[test]
fn a_failure_lists_the_settings_and_inputs_that_differ() {
    let project = repository();
    project.replace("profiles.toml", "[2, 128]", "[1024, 128]\ndtype = 'float64'");
    let run = project.run(&[]);
    run.assert_over_budget(CASE);
    assert_contains(&run.case(CASE).message, "dtype: as saved → float64\n  differs       inputs: 2×128 → 1024×128\n");
    run.assert_warning("m", "other shapes than the baseline's, float64 1024×128 against float32 2×128");
}

#[test]
fn with_nothing_changed_nothing_is_timed_and_the_report_says_what_was_checked() {
    let project = repository();
    project.write("README.md", "Words.");
    project.commit();
    let provenance = project.run(&[]).report.provenance.unwrap();
    assert_eq!((provenance.commit.unwrap() + "\n", provenance.dirty), (project.git("rev-parse HEAD"), Some(false)));

    project.replace(
        "profiles.toml",
        "'200%'",
        "'0.001%'\ntotal.output_error = '0%'\nlayers.'*'.slowdown = '0.001%'\nmax_time = '1s'",
    );
    let run = project.run(&[]).assert_green();
    assert_eq!((run.case_names().len(), run.profile("m").samples), (5, 0));
    assert_contains(&run.case(CASE).message, "has the same model, settings and code as main (merge base ");
    assert_contains(&run.stdout, "baseline not run: main");
    let edited = run.report.provenance.unwrap();
    assert!(
        edited.dirty == Some(true) && edited.profiles_hash != provenance.profiles_hash && edited.time.ends_with('Z')
    );
}

#[test]
fn an_input_file_is_the_bases_unless_git_ignores_it() {
    let with_input = |path: &'static str| {
        let table = PROFILE.replace("input_shape = [2, 128]", &format!("inputs = [{{ file = '{path}' }}]"));
        let project = Project::new(&table).on_a_branch(|project| {
            project.copy_fixture("stack.scripted.pt", "m.pt");
            project.write(path, safetensors_of_zeros(2, 128));
        });
        project.write(path, safetensors_of_zeros(1024, 128));
        project.run(&[])
    };
    let tracked = with_input("x.safetensors");
    tracked.assert_over_budget(CASE);
    assert_contains(&tracked.case(CASE).message, "the contents of x.safetensors");
    with_input("made/x.safetensors").assert_green().assert_warning("m", "both sides use this one");
}

#[test]
fn a_new_point_of_a_sweep_is_not_held_to_the_inputs_of_another() {
    let project = repository();
    project.replace("profiles.toml", "[2, 128]", "['rows', 128]\nsweep.rows = [2, 1024]");
    assert!(project.run(&[]).assert_green().is_unchanged("m::rows_1024"));
}

#[test]
fn another_locked_tch_is_never_taken_for_no_change() {
    let lock_file = |version| format!("[[package]]\nname = 'torch-sys'\nversion = '{version}'\n");
    let project = Project::new(PROFILE).on_a_branch(|project| {
        project.copy_fixture("stack.scripted.pt", "m.pt");
        project.write("Cargo.lock", lock_file("0.24.0"));
    });
    project.write("Cargo.lock", lock_file("0.27.0"));
    project.run(&[]).assert_error(CASE, "it needs a worker of its own, for tch: 0.24.0 → 0.27.0");
}
