//! Paired comparison with real models, and the places that a baseline can come from.

use latency_budget::report::Verdict;

use crate::support::*;

const BUDGETS: &str = "input_shape = [128, 128]\ntotal.slowdown = '200%'\n";
const CASE: &str = "m::total::slowdown";

/// `main` had the light model under another path, and has since moved on to a heavy one.
fn repository(prepare: impl Fn(&Project)) -> Project {
    let project = Project::new(&format!("[profile.m]\nmodel = 'old/m.pt'\n{BUDGETS}"));
    project.write(".gitignore", "out\nlock\nclone\n");
    project.copy("stack.scripted.pt", "old/m.pt");
    project.git("init -qb main");
    prepare(&project);
    project.commit();
    project.git("branch work");
    project.git("rm -qr old");
    project.copy("stack_heavy.scripted.pt", "old/m.pt");
    project.commit();
    project.git("checkout -q work");
    project.git("rm -qr old");
    project.copy("stack_heavy.scripted.pt", "new/m.pt");
    let table = |name| format!("[profile.{name}]\nmodel = 'new/m.pt'\nbaseline = {{ git = 'main' }}\n{BUDGETS}");
    project.write("profiles.toml", table("m") + &table("added"));
    project.commit();
    project
}

#[test]
fn a_regression_is_ranked_by_layer_across_formats_and_structures() {
    let rest = format!(
        "{BUDGETS}baseline = '{}'\nlayers.'**'.slowdown = '900%'\nops.matmul.slowdown = '200%'",
        fixture("stack.pt2").display()
    );
    let run = run(&profile("m", "stack_grown.scripted.pt", &rest));
    assert_eq!(run.failures(), [CASE, "m::layer::middle::slowdown", "m::op::matmul::slowdown"]);
    assert_contains(&run.case(CASE).message, " middle: matmul is called 100 times, not 1");
    assert_contains(&run.case(CASE).message, "\n  new layers    last.1\n");
    assert_eq!(run.case("m::layer::last.1::slowdown").verdict, Verdict::Skipped);
}

#[test]
fn git_gives_the_model_at_the_merge_base_under_its_old_path() {
    let project = repository(|_| ());
    let run = project.run(&[]);
    assert_eq!([run.case(CASE).verdict, run.case("added::total::slowdown").verdict], [Verdict::Fail, Verdict::Skipped]);
    assert_contains(&run.stdout, "`added` is new since main (merge base ");
    project.git("diff --quiet HEAD");
    assert!(!project.path("old").exists());
    project.run(&["m::", "--baseline-rev", "nowhere"]).assert_error(CASE, "no merge base with nowhere");

    project.git("clone -q --depth 1 --no-local . clone");
    let shallow = project.run(&["m::", "--profiles", "clone/profiles.toml", "--baseline-rev", "origin/main"]);
    shallow.assert_error(CASE, "run `git fetch --unshallow origin +main:refs/remotes/origin/main`");
    project.git("-C clone fetch -q --unshallow origin +main:refs/remotes/origin/main");
    assert_eq!(
        project.run(&["m::", "--profiles", "clone/profiles.toml", "--baseline-rev", "origin/main"]).case(CASE).verdict,
        Verdict::Fail
    );
}

#[test]
fn a_shallow_clone_that_may_hide_the_merge_base_is_an_error() {
    let table = format!("[profile.m]\nmodel = 'm.pt'\nbaseline = {{ git = 'origin/main' }}\n{BUDGETS}");
    let project = Project::on_a_branch(&table, |project| project.copy("stack.scripted.pt", "m.pt"));
    // `main` goes on from the tip of `work`, and then merges a branch from their first commit.
    let commits = |count| (0..count).map(|index| format!("commit -q --allow-empty -m {index}"));
    let steps = |words: &str| words.split(';').map(str::to_owned).collect::<Vec<_>>();
    let history = steps("branch old").into_iter().chain(commits(1)).chain(steps("checkout -qB main")).chain(commits(4));
    let merge = steps("checkout -q old;commit -q --allow-empty -m side;checkout -q main;merge -q --no-edit old");
    history.chain(merge).for_each(|step| drop(project.git(&step)));
    project.git("clone -q --depth 3 --no-single-branch --no-local --branch work . clone");
    let run = || project.run(&["--profiles", "clone/profiles.toml"]);
    run().assert_error(CASE, "too shallow to be sure of the merge base");
    // No merge base is later than a branch's tip.
    project.git("-C clone checkout -q origin/main");
    project.git("-C clone update-ref refs/remotes/origin/main HEAD^2");
    assert!(!run().assert_green().stdout.contains("shallow"));
    project.git("-C clone checkout -q work");
    project.git("-C clone fetch -q --unshallow");
    assert!(!run().assert_green().stdout.contains("shallow"));
}

#[test]
fn a_file_of_the_base_goes_through_the_filters_of_a_checkout() {
    let project = repository(|project| {
        project.write(".git/info/attributes", "*.pt filter=packed\n");
        project.git("config filter.packed.clean gzip\t-n");
        project.git("config filter.packed.smudge gunzip");
    });
    assert_eq!(project.run(&["m::"]).case(CASE).verdict, Verdict::Fail);
}

#[test]
#[ignore = "needs git 2.40"]
fn a_file_of_the_base_is_read_with_the_attributes_that_it_had_there() {
    let project = repository(|project| {
        project.write(".gitattributes", "*.pt filter=packed\n");
        project.git("config filter.packed.clean gzip\t-n");
        project.git("config filter.packed.smudge gunzip");
    });
    project.git("rm -q .gitattributes");
    assert_eq!(project.run(&["m::"]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_file_behind_a_link_is_not_converted_by_the_links_name() {
    let table = format!("[profile.m]\nmodel = 'current'\nbaseline = {{ git = 'main' }}\n{BUDGETS}");
    let project = Project::on_a_branch(&table, |project| {
        project.write(".gitattributes", "* text eol=crlf\n*.pt binary\n");
        project.copy("stack.scripted.pt", "m.pt");
        std::os::unix::fs::symlink("m.pt", project.path("current")).unwrap();
    });
    project.copy("stack_heavy.scripted.pt", "m.pt");
    assert_eq!(project.run(&[]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn a_routine_at_the_base_is_not_held_to_the_inputs_of_models() {
    let project = repository(|project| {
        let defaults = "[defaults]\ninput_shape = ['rows', 128]\n".to_owned();
        project.write("profiles.toml", defaults + &project.read("profiles.toml") + &routine("other", "stages", ""));
    });
    assert_eq!(project.run(&["m::"]).case(CASE).verdict, Verdict::Fail);
}

#[test]
fn git_follows_links_within_the_repository_and_no_others() {
    let with_link = |target: &'static str| {
        repository(move |project| {
            std::fs::rename(project.path("old"), project.path("kept")).unwrap();
            std::os::unix::fs::symlink(target, project.path("old")).unwrap();
        })
    };
    assert_eq!(with_link("kept").run(&["m::"]).case(CASE).verdict, Verdict::Fail);
    with_link("../elsewhere").run(&["m::"]).assert_error(CASE, "old/m.pt is a link out of the repository");
    with_link("gone").run(&["m::"]).assert_error(CASE, "old/m.pt leads to no file");
}

#[test]
#[ignore = "needs git-lfs"]
fn git_reads_through_lfs() {
    let project = repository(|project| {
        project.git("lfs install --local");
        project.git("lfs track *.pt");
    });
    assert_eq!(
        project.finish(project.command(&["m::"]).env("GIT_LFS_SKIP_SMUDGE", "1")).case(CASE).verdict,
        Verdict::Fail
    );
}

#[test]
fn a_folder_serves_the_same_relative_path_or_fails() {
    let project =
        Project::new(&format!("[profile.m]\nmodel = 'models/m.pt'\nsamples = 40\n{BUDGETS}total.macs = '1G'"));
    project.copy("stack.scripted.pt", "models/m.pt");
    project.run(&["--baseline-dir", "base"]).assert_error(CASE, "the baseline base/models/m.pt does not exist");
    project.run(&["--baseline-dir", "."]).assert_error(CASE, "leads to the model itself");
    project.write("base/models/m.pt", "");
    let broken = project.run(&["--baseline-dir", "base"]);
    broken.assert_error(CASE, "the baseline: cannot load base/models/m.pt: it is empty");
    assert_eq!(broken.failures(), [CASE]);
    project.copy("stack_heavy.scripted.pt", "base/models/m.pt");
    assert!(project.run(&["--baseline-dir", "base"]).assert_green().case(CASE).estimate < Some(-0.5));
}

#[test]
fn another_profile_runs_under_its_own_settings_whatever_the_command_line_says() {
    let table =
        |name, rest: &str| profile(name, "stack_heavy.scripted.pt", &format!("input_shape = ['rows', 128]\n{rest}"));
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
    let run = run(&(against("file", BUDGETS)
        + &profile("own", model, &format!("baseline.profile = 'own'\n{BUDGETS}"))
        + &against("unused", "input_shape = [128, 128]\ntotal.macs = '1G'")));
    ["file", "own"].iter().for_each(|it| run.assert_error(&format!("{it}::total::slowdown"), "names the model itself"));
    run.assert_warning("unused", "no budget that uses one");
}

#[test]
fn a_baseline_file_runs_as_it_was_saved_unless_its_folder_has_a_profile_that_casts_it() {
    let table = "[profile.m]\nmodel = 'm.pt'\ndtype = 'bfloat16'\ninput_shape = [8, 128]\ntotal.slowdown = '100000%'\n";
    let project = Project::new(&format!("{table}baseline = 'base/m.pt'"));
    ["m.pt", "base/m.pt"].iter().for_each(|name| project.copy("stack.scripted.pt", name));
    for flags in [&[][..], &["--baseline-dir", "base"]] {
        let run = project.run(flags).assert_green();
        assert_eq!(run.profile("m").baseline.as_ref().unwrap().differences, ["dtype: as saved → bfloat16"]);
    }
    project.write("base/profiles.toml", table);
    assert!(project.run(&["--baseline-dir", "base"]).assert_green().profile("m").same_as.is_some());
}
