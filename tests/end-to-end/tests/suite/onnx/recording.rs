//! `--record` and `at` tables work for a graph whose symbolic dimensions come from a `sweep`.

use super::*;

fn encoder(name: &str, rest: &str) -> String {
    profile(name, "../../../models/encoder.onnx", rest)
}

fn lengths(run: &FinishedRun) -> Vec<i64> {
    run.report.profiles.iter().map(|profile| profile.layers[0].output_shape.as_ref().unwrap()[1]).collect()
}

#[test]
fn a_recorded_sweep_still_gives_the_dimensions_their_sizes() {
    let project = Project::without_libtorch(&encoder("m", "sweep.length = [8]\nlayers = false"));
    project.run(&["--record", "--headroom", "1900%"]).assert_green();
    assert_contains(&project.read("profiles.toml"), "[profile.m.at.length_8]\ncalibration = ");
    assert_eq!(lengths(&project.run(&[]).assert_green()), [8]);
}

#[test]
fn a_variable_whose_points_have_settings_is_a_dimension_if_the_graph_leaves_it_open() {
    let tables = [
        ("open", "sweep.length = [8, 12]\nat.length_12.seed = 1"),
        ("given", "sweep.length = [9, 10]\nat.length_10.input_shape = [1, 20]"),
        ("absent", "sweep = { length = [5], variant = [1] }\nat.'length_5::variant_1'.seed = 1"),
    ];
    let tables = tables.map(|(name, rest)| encoder(name, &format!("total.macs = '1G'\n{rest}")));
    assert_eq!(lengths(&run_without_libtorch(&tables.concat()).assert_green()), [8, 12, 9, 20, 5]);
}
