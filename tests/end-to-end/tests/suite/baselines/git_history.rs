//! A git baseline is the model as it was at the merge base. These tests check how that commit is found in full, shallow
//! and partial clones, and how a file is read from it through filters, links and LFS.

use latency_budget::report::Verdict;

use crate::support::stand_in_models::*;
use crate::support::*;

const SETTINGS: &str = "input_shape = [2048, 16]\ntotal.output_error = '0%'\n";

/// The branch `work` has a heavy model, where the merge base had a light one under another path. `main` has since
/// moved on to a heavy one too, so only a comparison with the merge base fails.
fn repository(prepare: impl Fn(&Project)) -> Project {
    let project = Project::without_libtorch(&format!("[profile.m]\nmodel = 'old/m.onnx'\n{SETTINGS}"));
    project.write(".gitignore", "out\nlock\nclone\n");
    project.write("old/m.onnx", light_model());
    project.git("init -qb main");
    prepare(&project);
    project.commit();
    project.git("branch work");
    project.git("rm -qr old");
    project.write("old/m.onnx", heavy_model());
    project.commit();
    project.git("checkout -q work");
    project.git("rm -qr old");
    project.write("new/m.onnx", heavy_model());
    let table = |name| format!("[profile.{name}]\nmodel = 'new/m.onnx'\nbaseline = {{ git = 'main' }}\n{SETTINGS}");
    project.write("profiles.toml", table("m") + &table("added"));
    project.commit();
    project
}

#[test]
fn git_gives_the_model_at_the_merge_base_under_its_old_path() {
    let project = repository(|_| ());
    let run = project.run(&[]);
    assert_eq!(
        [run.case(OUTPUT_CASE).verdict, run.case("added::total::output_error").verdict],
        [Verdict::Fail, Verdict::Skipped]
    );
    assert_contains(&run.stdout, "`added` is new since main (merge base ");
    project.git("diff --quiet HEAD");
    assert!(!project.path("old").exists());
    project.run(&["m::", "--baseline-rev", "nowhere"]).assert_error(OUTPUT_CASE, "no merge base with nowhere");

    project.git("clone -q --depth 1 --no-local . clone");
    let shallow = project.run(&["m::", "--profiles", "clone/profiles.toml", "--baseline-rev", "origin/main"]);
    shallow.assert_error(OUTPUT_CASE, "run `git fetch --unshallow origin +main:refs/remotes/origin/main`");
    project.git("-C clone fetch -q --unshallow origin +main:refs/remotes/origin/main");
    project
        .run(&["m::", "--profiles", "clone/profiles.toml", "--baseline-rev", "origin/main"])
        .assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_shallow_clone_that_may_hide_the_merge_base_is_an_error() {
    let table = format!("[profile.m]\nmodel = 'm.onnx'\nbaseline = {{ git = 'origin/main' }}\n{SETTINGS}");
    let project = Project::without_libtorch(&table).on_a_branch(|project| project.write("m.onnx", light_model()));
    // `main` goes on from the tip of `work`, and then merges a branch from their first commit.
    let commit = |message: &str| project.git(&format!("commit -q --allow-empty -m {message}"));
    project.git("branch old");
    commit("on-work");
    project.git("checkout -qB main");
    for message in ["one", "two", "three", "four"] {
        commit(message);
    }
    project.git("checkout -q old");
    commit("on-old");
    project.git("checkout -q main");
    project.git("merge -q --no-edit old");
    project.git("clone -q --depth 3 --no-single-branch --no-local --branch work . clone");
    let run = || project.run(&["--profiles", "clone/profiles.toml"]);
    run().assert_error(OUTPUT_CASE, "too shallow to be sure of the merge base");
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
        project.write(".git/info/attributes", "*.onnx filter=packed\n");
        project.git("config filter.packed.clean gzip\t-n");
        project.git("config filter.packed.smudge gunzip");
    });
    project.run(&["m::"]).assert_over_budget(OUTPUT_CASE);
}

#[test]
#[ignore = "needs git 2.40"]
fn a_file_of_the_base_is_read_with_the_attributes_that_it_had_there() {
    let project = repository(|project| {
        project.write(".gitattributes", "*.onnx filter=packed\n");
        project.git("config filter.packed.clean gzip\t-n");
        project.git("config filter.packed.smudge gunzip");
    });
    project.git("rm -q .gitattributes");
    project.run(&["m::"]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_file_behind_a_link_is_not_converted_by_the_links_name() {
    let table = format!("[profile.m]\nmodel = 'current'\nbaseline = {{ git = 'main' }}\n{SETTINGS}");
    let project = Project::without_libtorch(&table).on_a_branch(|project| {
        project.write(".gitattributes", "* text eol=crlf\n*.onnx binary\n");
        project.write("m.onnx", light_model());
        project.symlink("m.onnx", "current");
    });
    project.write("m.onnx", heavy_model());
    project.run(&[]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_routine_at_the_base_is_not_held_to_the_inputs_of_models() {
    let project = repository(|project| {
        let defaults = "[defaults]\ninput_shape = ['rows', 128]\n".to_owned();
        project.write("profiles.toml", defaults + &project.read("profiles.toml") + &routine("other", "stages", ""));
    });
    project.run(&["m::"]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn git_follows_links_within_the_repository_and_no_others() {
    let with_link = |target: &'static str| {
        repository(move |project| {
            std::fs::rename(project.path("old"), project.path("kept")).unwrap();
            project.symlink(target, "old");
        })
    };
    with_link("kept").run(&["m::"]).assert_over_budget(OUTPUT_CASE);
    with_link("../elsewhere").run(&["m::"]).assert_error(OUTPUT_CASE, "old/m.onnx is a link out of the repository");
    with_link("gone").run(&["m::"]).assert_error(OUTPUT_CASE, "old/m.onnx leads to no file");
}

#[test]
#[ignore = "needs git-lfs"]
fn git_reads_through_lfs() {
    let project = repository(|project| {
        project.git("lfs install --local");
        project.git("lfs track *.onnx");
    });
    project.run_command(project.command(&["m::"]).env("GIT_LFS_SKIP_SMUDGE", "1")).assert_over_budget(OUTPUT_CASE);
}

/// A profile whose model is committed.
fn profile_against(revision: &str) -> String {
    format!("[profile.m]\nmodel = 'm.onnx'\nbaseline.git = '{revision}'\n{SETTINGS}")
}

#[test]
fn a_partial_clone_that_cannot_fetch_is_given_a_command_that_works() {
    let project = Project::without_libtorch(&profile_against("origin/main"))
        .on_a_branch(|project| project.write("m.onnx", light_model()));
    project.write("m.onnx", heavy_model());
    project.replace("profiles.toml", "0%", "1%");
    project.commit();
    project.git("config uploadpack.allowFilter true");
    project.git("clone -q --no-local --filter=blob:none . clone");
    let offline = || {
        project.run_command(project.command(&["--profiles", "clone/profiles.toml"]).env("GIT_ALLOW_PROTOCOL", "none"))
    };
    offline().assert_error(OUTPUT_CASE, "run `git fetch --refetch --no-filter origin`");
    project.git("-C clone fetch -q --refetch --no-filter origin");
    offline().assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_commit_that_is_its_own_base_says_so() {
    let project = Project::without_libtorch(&profile_against("main"))
        .on_a_branch(|project| project.write("m.onnx", light_model()));
    project.run(&[]).assert_green().assert_warning("m", "this commit was compared with itself");
    project.git("commit -q --allow-empty -m later");
    assert!(!project.run(&[]).assert_green().stdout.contains("itself"));
}

#[test]
fn before_the_first_commit_there_is_nothing_to_compare_with() {
    let project = Project::without_libtorch(&(profile_against("main") + "total.macs = '1G'"));
    project.write("m.onnx", light_model());
    project.git("init -qb main");
    assert_contains(&project.run(&[]).assert_green().case(OUTPUT_CASE).message, "no commits yet");
}
