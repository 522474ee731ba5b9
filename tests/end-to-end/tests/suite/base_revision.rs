//! A git baseline has the base's own settings and inputs. scripts/check-base-builds covers its code.

use latency_budget::report::Verdict;

use crate::support::*;

const CASE: &str = "m::total::slowdown";
const TABLE: &str =
    "[profile.m]\nmodel = 'm.pt'\ninput_shape = [2, 128]\nbaseline = { git = 'main' }\ntotal.slowdown = '200%'\n";

fn repository(profiles: &str) -> Project {
    Project::on_a_branch(profiles, |project| project.copy("stack_heavy.scripted.pt", "m.pt"))
}

#[test]
fn a_failure_lists_the_settings_and_inputs_that_differ() {
    let project = repository(TABLE);
    project.replace("profiles.toml", "[2, 128]", "[1024, 128]\ndtype = 'float64'");
    let run = project.run(&[]);
    assert_eq!(run.case(CASE).verdict, Verdict::Fail);
    assert_contains(&run.case(CASE).message, "dtype: as saved → float64\n  differs       inputs: 2×128 → 1024×128\n");
    run.assert_warning("m", "other shapes than the baseline's, float64 1024×128 against float32 2×128");
}

#[test]
fn with_nothing_changed_nothing_is_timed_and_the_report_says_what_was_checked() {
    let project = repository(TABLE);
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
    assert_eq!((run.names().len(), run.profile("m").samples), (5, 0));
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
        let table = TABLE.replace("input_shape = [2, 128]", &format!("inputs = [{{ file = '{path}' }}]"));
        let project = Project::on_a_branch(&table, |project| {
            project.copy("stack_heavy.scripted.pt", "m.pt");
            project.write(path, zeros(2));
        });
        project.write(path, zeros(1024));
        project.run(&[])
    };
    let tracked = with_input("x.safetensors");
    assert_eq!(tracked.case(CASE).verdict, Verdict::Fail);
    assert_contains(&tracked.case(CASE).message, "the contents of x.safetensors");
    with_input("made/x.safetensors").assert_green().assert_warning("m", "both sides use this one");
}

/// A safetensors file.
pub fn zeros(rows: usize) -> Vec<u8> {
    let bytes = rows * 128 * 4;
    let header = format!(r#"{{"x":{{"dtype":"F32","shape":[{rows},128],"data_offsets":[0,{bytes}]}}}}"#);
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &vec![0; bytes]].concat()
}

#[test]
fn a_profile_is_followed_to_another_name_and_another_file_but_a_copy_is_new() {
    let project = repository(TABLE);
    let larger = |name: &str| TABLE.replace("profile.m", &format!("profile.{name}")).replace("[2,", "[1024,");
    project.write("profiles.toml", TABLE.to_owned() + &larger("copy"));
    assert_eq!(project.run(&[]).case("copy::total::slowdown").verdict, Verdict::Skipped);

    project.write("profiles.toml", larger("renamed"));
    assert_contains(&project.run(&[]).case("renamed::total::slowdown").message, "it was the profile `m`");

    project.git("rm -qf profiles.toml");
    for name in ["m", "renamed"] {
        project.write("ci/budgets.toml", larger(name).replace("m.pt", "../m.pt"));
        let run = project.run(&["--profiles", "ci/budgets.toml"]);
        assert_eq!(run.report.cases[0].verdict, Verdict::Fail);
        assert_contains(&run.report.cases[0].message, "it was in profiles.toml");
    }
}

#[test]
fn a_profile_that_is_renamed_with_its_file_is_followed_or_asked_about() {
    let project = Project::on_a_branch(TABLE, |project| project.copy("stack.scripted.pt", "m.pt"));
    let table =
        |name: &str| TABLE.replace("profile.m", &format!("profile.{name}")).replace("m.pt", &format!("{name}.pt"));
    project.git("rm -q m.pt");
    ["a.pt", "b.pt"].iter().for_each(|name| project.copy("stack_heavy.scripted.pt", name));
    let verdicts = |profiles: String| {
        project.write("profiles.toml", profiles);
        project.run(&[]).report.cases.iter().map(|case| case.verdict).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(table("a")), [Verdict::Fail]);
    assert_eq!(verdicts(table("a") + &table("b")), [Verdict::Error; 2]);
    project.run(&[]).assert_error("b::total::slowdown", "give it `renamed_from = \"m\"`");
    assert_eq!(verdicts(table("a") + &table("b") + "renamed_from = 'm'"), [Verdict::Skipped, Verdict::Fail]);
    assert_eq!(verdicts(table("a") + &table("b") + "renamed_from = false"), [Verdict::Fail, Verdict::Skipped]);
    assert_eq!(verdicts(table("a") + "renamed_from = 'misspelt'"), [Verdict::Error]);
}

#[test]
fn a_partial_clone_that_cannot_fetch_is_given_a_command_that_works() {
    let project =
        Project::on_a_branch(&TABLE.replace("'main'", "'origin/main'"), |it| it.copy("stack.scripted.pt", "m.pt"));
    project.copy("stack_heavy.scripted.pt", "m.pt");
    project.replace("profiles.toml", "200%", "201%");
    project.commit();
    project.git("config uploadpack.allowFilter true");
    project.git("clone -q --no-local --filter=blob:none . clone");
    let offline =
        || project.finish(project.command(&["--profiles", "clone/profiles.toml"]).env("GIT_ALLOW_PROTOCOL", "none"));
    offline().assert_error(CASE, "run `git fetch --refetch --no-filter origin`");
    project.git("-C clone fetch -q --refetch --no-filter origin");
    assert_eq!(offline().case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_commit_that_is_its_own_base_says_so() {
    let project = repository(TABLE);
    project.run(&[]).assert_green().assert_warning("m", "this commit was compared with itself");
    project.git("commit -q --allow-empty -m later");
    assert!(!project.run(&[]).assert_green().stdout.contains("itself"));
}

#[test]
fn a_new_point_of_a_sweep_is_not_held_to_the_inputs_of_another() {
    let project = repository(TABLE);
    project.replace("profiles.toml", "[2, 128]", "['rows', 128]\nsweep.rows = [2, 1024]");
    assert!(project.run(&[]).assert_green().profile("m::rows_1024").same_as.is_some());
}

#[test]
fn before_the_first_commit_there_is_nothing_to_compare_with() {
    let project = Project::new(&format!("{TABLE}total.macs = '1G'"));
    project.copy("stack.scripted.pt", "m.pt");
    project.git("init -qb main");
    assert_contains(&project.run(&[]).assert_green().case(CASE).message, "no commits yet");
}

#[test]
fn another_locked_tch_is_never_taken_for_no_change() {
    let lock_file = |version| format!("[[package]]\nname = 'torch-sys'\nversion = '{version}'\n");
    let project = Project::on_a_branch(TABLE, |project| {
        project.copy("stack.scripted.pt", "m.pt");
        project.write("Cargo.lock", lock_file("0.24.0"));
    });
    project.write("Cargo.lock", lock_file("0.27.0"));
    project.run(&[]).assert_error(CASE, "it needs a worker of its own, for tch: 0.24.0 → 0.27.0");
}
