//! An ONNX model's layers come from the names of its nodes. These tests check their times where ONNX Runtime fuses
//! kernels or runs a subgraph.

use super::*;

#[test]
fn a_fused_layer_is_shown_with_its_host_and_a_budget_on_it_says_where_its_time_went() {
    let budgets =
        "layers = { 'stem.1' = '1s', 'blocks.0.bn' = '1s', 'stem.*' = '1s' }\nops.relu = '1s'\ntotal.memory = '1GB'";
    let project = Project::without_libtorch(&(table("new", "net", budgets) + &table("old", "net.legacy", budgets)));
    let run = project.run_command(project.command(&["--table"]).env("COLUMNS", "200"));
    for name in ["new", "old"] {
        run.assert_error(&format!("{name}::layer::stem.1::p50"), "fused into `stem.0`, where its time went");
        run.assert_error(&format!("{name}::op::relu::p50"), "fused into `conv2d`, `depthwise_conv2d`");
        run.assert_error(&format!("{name}::total::memory"), "does not tell what one run allocates");
        assert!(!run.case(&format!("{name}::layer::stem.0::p50")).failed);
        let layer = |layer: &str| run.profile(name).layers.iter().find(|it| it.name == layer).unwrap();
        assert_eq!(layer("stem.0").fused_with, ["stem.1"]);
        assert_eq!([layer("blocks").calls, layer("blocks.1").calls, layer("mixer").params.unwrap()], [0, 1, 272]);
    }
    run.assert_error("new::layer::blocks.0.bn::p50", "fused into `blocks.0.conv_1`");
    run.assert_error("old::layer::blocks.0.bn::p50", "may fold a batch norm");
    assert_contains(&run.stdout, "Fused with");
    assert_contains(&project.read("out/report.html"), "also does the work of ");
    assert_contains(run.profile("new").layers.last().unwrap().source.as_ref().unwrap(), "onnx_fixtures.py:");
}

#[test]
fn without_optimisation_every_layer_has_its_own_kernels() {
    let run = run_without_libtorch(&table("m", "net.legacy", "onnx.optimization = 'none'\nlayers.'**.relu' = '1s'"))
        .assert_green();
    assert_eq!(run.case_names(), ["m::layer::blocks.0.relu::p50", "m::layer::blocks.1.relu::p50"]);
    assert!(
        run.profile("m")
            .layers
            .iter()
            .all(|it| it.fused_with.is_empty() && (it.calls == 2) == it.name.ends_with("relu"))
    );
}

#[test]
fn a_subgraph_counts_once_for_each_time_that_it_runs() {
    let inputs = "inputs = [{ name = 'trips', value = 50 }, { name = 'flag', value = false }]\n";
    let run =
        run_without_libtorch(&table("m", "control_flow", &format!("{inputs}layers = {{ rnn = '1s', then = '1s' }}")));
    run.assert_error("m::layer::then::p50", "never called with these inputs");
    let (profile, product) = (run.profile("m"), 64 * 64 * 64);
    let layers: Vec<_> =
        profile.layers.iter().map(|layer| (layer.name.as_str(), layer.macs.unwrap() / product)).collect();
    assert_eq!(layers, [("rnn", 50), ("rnn.cell", 50), ("else", 1)]);
    assert_eq!(profile.total.params, Some(64 * 64));
    assert!(!profile.warnings.concat().contains("random"));
    let at_random = "inputs = [{ name = 'trips', shape = [], range = [0, 3] }, { name = 'flag', value = false }]";
    let run = run_without_libtorch(&(table("open", "control_flow", "") + &table("m", "control_flow", at_random)));
    run.assert_error("open::runs", "`trips`, `flag` (through Loop, If)");
    run.assert_warning("m", "(through Loop), and those are random");
}

#[test]
fn a_graph_without_names_has_operators_and_says_why_it_has_no_layers() {
    let run =
        run_without_libtorch(&table("m", "unnamed", "input_shape = [3, 4]\nlayers.'*' = '1s'\nops.matmul = '1s'"));
    assert_eq!(run.failures(), ["m::layer::*::p50"]);
    run.assert_error("m::layer::*::p50", "its nodes have no names");
    let ops: Vec<_> = run.profile("m").ops.iter().map(|op| (op.kind.as_str(), op.macs.unwrap())).collect();
    assert_eq!(ops, [("linear", 3 * 4 * 6), ("matmul", 6 * 3 * 6)]);
}

#[test]
fn budgets_are_recorded_with_a_calibration_and_exported() {
    let project = Project::without_libtorch(&table("m", "heavy/convs", "samples = 40"));
    project.run(&["--record", "--headroom", "1900%"]).assert_green();
    assert_contains(&project.read("profiles.toml"), "workload = 3, onnxruntime = \"1.");
    let run =
        project.run(&["--export", "csv,junit,markdown,trace,tensorboard,bencher,github-benchmark"]).assert_green();
    assert!(run.case_names().contains(&"m::layer::middle::p50") && run.profile("m").calibration_ns.is_some());
    assert!(run.profile("m").spans.iter().any(|span| span.operator && span.name == "conv2d"));
}
