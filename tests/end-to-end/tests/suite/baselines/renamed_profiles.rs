//! A pull request cannot escape its comparison by renaming a profile or moving it to another file. The harness follows
//! the profile where it can tell which one it was, and asks where it cannot.

use latency_budget::report::Verdict;

use crate::support::stand_in_models::*;
use crate::support::*;

fn table(name: &str, model: &str) -> String {
    format!("[profile.{name}]\nmodel = '{model}'\nbaseline.git = 'main'\ntotal.output_error = '0%'\n")
}

/// The base has the one profile `m`, with a light model.
fn repository() -> Project {
    Project::without_libtorch(&table("m", "m.onnx")).on_a_branch(|project| project.write("m.onnx", light_model()))
}

#[test]
fn a_profile_is_followed_to_another_name_and_another_file_but_a_copy_is_new() {
    let project = repository();
    project.write("m.onnx", heavy_model());
    project.write("profiles.toml", table("m", "m.onnx") + &table("copy", "m.onnx"));
    assert_eq!(project.run(&[]).case("copy::total::output_error").verdict, Verdict::Skipped);

    project.write("profiles.toml", table("renamed", "m.onnx"));
    assert_contains(&project.run(&[]).case("renamed::total::output_error").message, "it was the profile `m`");

    project.git("rm -qf profiles.toml");
    for name in ["m", "renamed"] {
        project.write("ci/budgets.toml", table(name, "../m.onnx"));
        let run = project.run(&["--profiles", "ci/budgets.toml"]);
        assert_eq!(run.report.cases[0].verdict, Verdict::Fail);
        assert_contains(&run.report.cases[0].message, "it was in profiles.toml");
    }
}

#[test]
fn a_profile_that_is_renamed_with_its_file_is_followed_or_asked_about() {
    let project = repository();
    project.git("rm -q m.onnx");
    project.write("a.onnx", heavy_model());
    project.write("b.onnx", heavy_model());
    let (a, b) = (table("a", "a.onnx"), table("b", "b.onnx"));
    let verdicts = |profiles: &str| {
        project.write("profiles.toml", profiles);
        project.run(&[]).report.cases.iter().map(|case| case.verdict).collect::<Vec<_>>()
    };
    assert_eq!(verdicts(&a), [Verdict::Fail]);
    assert_eq!(verdicts(&format!("{a}{b}")), [Verdict::Error; 2]);
    project.run(&[]).assert_error("b::total::output_error", "give it `renamed_from = \"m\"`");
    assert_eq!(verdicts(&format!("{a}{b}renamed_from = 'm'")), [Verdict::Skipped, Verdict::Fail]);
    assert_eq!(verdicts(&format!("{a}{b}renamed_from = false")), [Verdict::Fail, Verdict::Skipped]);
    assert_eq!(verdicts(&format!("{a}renamed_from = 'misspelt'")), [Verdict::Error]);
}
