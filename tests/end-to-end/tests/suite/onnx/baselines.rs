//! An ONNX model is compared with another from a file, from git or from a `build`, and with the PyTorch model that it
//! was exported from. Its external data goes wherever it goes.

#[cfg(feature = "libtorch")]
use latency_budget::report::Verdict;

use super::*;

const AGAINST_MAIN: &str =
    "baseline = { git = 'main' }\nsamples = 40\nlayers.'*'.slowdown = '300%'\ntotal.output_error = '0%'\n";
const SLOWDOWN_CASE: &str = "m::layer::middle::slowdown";
const OUTPUT_CASE: &str = "m::total::output_error";

fn repository(prepare: impl FnOnce(&Project)) -> Project {
    Project::without_libtorch(&format!("[profile.m]\nmodel = 'net/convs.onnx'\n{AGAINST_MAIN}")).on_a_branch(
        |project| {
            prepare(project);
            project.copy_convolutions("light", "net");
        },
    )
}

/// Changes the weights and not the graph.
fn retrain(project: &Project, data: &str) {
    project.write(data, vec![0x3c; project.path(data).metadata().unwrap().len() as usize]);
}

#[test]
fn a_heavier_convolution_fails_alone_though_it_is_fused_with_its_activation() {
    let project = repository(|_| ());
    assert!(project.run(&[]).assert_green().is_unchanged("m"));
    retrain(&project, "net/convs.onnx.data");
    project.run(&["output_error"]).assert_over_budget(OUTPUT_CASE);
    project.copy_convolutions("heavy", "net");
    let run = project.run(&["layer::"]);
    assert_eq!((run.failures(), run.case_names().len()), (vec![SLOWDOWN_CASE], 3));
    assert_contains(&run.case(SLOWDOWN_CASE).message, "its weight went from 16×16×1×1 to 16×16×9×9");
    assert_contains(&run.case(SLOWDOWN_CASE).message, "onnx_fixtures.py:");
    assert_eq!(run.profile("m").layers[1].fused_with, ["relu"]);
}

#[test]
fn external_data_that_was_never_committed_is_named() {
    let project = repository(|project| project.write(".git/info/exclude", "*.data"));
    project.run(&["output_error"]).assert_error(OUTPUT_CASE, "git does not have net/convs.onnx.data");
}

#[test]
#[ignore = "needs git-lfs"]
fn external_data_comes_through_lfs() {
    let project = repository(|project| {
        project.git("lfs install --local");
        project.git("lfs track *.data *.onnx");
    });
    project.copy_convolutions("heavy", "net");
    project.run(&["output_error"]).assert_over_budget(OUTPUT_CASE);
}

#[test]
fn a_build_keeps_and_restores_external_data_without_being_told_of_it() {
    let build = "build = { command = 'cp net/* made', sources = ['net'] }";
    let profiles = format!("[profile.m]\nmodel = 'made/convs.onnx'\n{build}\n{AGAINST_MAIN}");
    let project = Project::without_libtorch(&profiles)
        .with_empty_python()
        .on_a_branch(|project| project.copy_convolutions("light", "net"));
    assert!(project.run(&["output_error"]).assert_green().is_unchanged("m"));
    retrain(&project, "net/convs.onnx.data");
    project.run(&["output_error"]).assert_over_budget(OUTPUT_CASE);
    project.git("checkout net");
    let restored = project.run(&["output_error"]).assert_green();
    assert!(restored.is_unchanged("m") && !restored.stderr.contains("making"));
}

#[test]
fn weights_that_a_build_only_refers_to_stay_the_users() {
    let build = "build = { command = 'cp net/convs.onnx net/edited.onnx', sources = ['net/convs.onnx'] }";
    let project =
        Project::without_libtorch(&format!("[profile.m]\nmodel = 'net/edited.onnx'\n{build}\n{AGAINST_MAIN}"))
            .with_empty_python()
            .on_a_branch(|project| {
                project.write(".git/info/exclude", "edited.onnx");
                project.copy_convolutions("light", "net");
            });
    project.run(&["output_error"]).assert_green();
    retrain(&project, "net/convs.onnx.data");
    let retrained = project.read("net/convs.onnx.data");
    for sources in ["'net/convs.onnx', 'net/*.data'", "'net/convs.onnx'"] {
        let profiles = format!("[profile.m]\nmodel = 'net/edited.onnx'\n{build}\n{AGAINST_MAIN}");
        project.write("profiles.toml", profiles.replace("'net/convs.onnx'", sources));
        project.run(&["output_error"]).assert_over_budget(OUTPUT_CASE);
        assert!(project.read("net/convs.onnx.data") == retrained);
    }
    project.commit();
    assert!(project.run(&["--baseline-rev", "HEAD", "output_error"]).assert_green().is_unchanged("m"));
}

#[test]
fn a_lost_fusion_is_a_cause() {
    let unfused = "onnx.optimization = 'none'\nsamples = 20\nbaseline.profile = 'fused'\ntotal.slowdown = '10000%'";
    let run = Project::without_libtorch(&(table("fused", "light/convs", "") + &table("m", "light/convs", unfused)))
        .run(&["m::"])
        .assert_green();
    let comparison = run.comparison("m");
    assert_eq!(comparison.differences, ["onnx: optimization all → optimization none"]);
    assert_contains(
        comparison.changes.iter().find(|it| it.name == "relu").unwrap().cause.as_ref().unwrap(),
        "no longer fused into first and middle and last",
    );
}

#[cfg(feature = "libtorch")]
#[test]
fn the_pytorch_model_is_a_baseline_with_its_layers_paired_and_its_outputs_compared() {
    for (file, baseline) in [("net", "net.traced.pt"), ("net.legacy", "net.pt2")] {
        let budgets = "samples = 40\ntotal.output_error = '0.01%'\nlayers.'**'.slowdown = '10000%'";
        let rest = format!("baseline = '{}'\n{budgets}", fixture("onnx").join(baseline).display());
        let run = run(&table("m", file, &rest)).assert_green();
        assert!(run.profile("m").layers.iter().all(|it| it.change.is_some() && it.baseline_name.is_none()), "{file}");
        assert_eq!(run.case("m::layer::blocks.1.conv_1::slowdown").verdict, Verdict::Pass);
    }
}

/// Compares two models of zoo/onnx.
fn compare_in_zoo(name: &str, baseline: &str, rest: &str) -> FinishedRun {
    let [model, baseline] = [name, baseline].map(|name| root().join(format!("zoo/onnx/{name}.onnx")));
    run_without_libtorch(&format!("[profile.m]\nmodel = {model:?}\nbaseline = {baseline:?}\nsamples = 40\n{rest}"))
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_convolution_made_ten_times_heavier_fails_its_own_case_and_no_siblings() {
    let run = compare_in_zoo("resnet18_heavy", "resnet18", "layers.'layer*.*.conv?'.slowdown = '200%'");
    assert_eq!((run.failures(), run.case_names().len()), (vec!["m::layer::layer2.1.conv1::slowdown"], 16));
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_quantised_model_that_is_slower_blames_its_integer_convolutions() {
    let run = compare_in_zoo("mobilenet_v3_small.dynamic", "mobilenet_v3_small", "total.slowdown = '10%'");
    assert_contains(run.case("m::total::slowdown").cause.as_ref().unwrap(), "became ConvInteger");
}
