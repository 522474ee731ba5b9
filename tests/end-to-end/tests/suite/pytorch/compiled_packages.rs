//! An AOTInductor package gives a total time by itself. With the archive that it was compiled from, it also gives
//! counts, and with kernel profiling the times of its layers. scripts/zoo compiles these packages.

use crate::support::pytorch_comparison::assert_outputs_agree;
use crate::support::*;

const MIXER_MACS: u64 = 256 * 8 * (27 + 72) + 12 * 16 * 24;
const HOW_TO_PROFILE: &str = r#"{"cpp.enable_kernel_profile": True, "trace.provenance_tracking_level": 1}"#;

fn quoted_path(file: &str) -> String {
    format!("'{}'", root().join("zoo/compiled").join(file).display())
}

/// The table of a package and of the archive that is its `source`, both in zoo/compiled.
fn package(name: &str, file: &str, source: &str, rest: &str) -> String {
    format!("[profile.{name}]\nmodel = {}\ncompiled_from = {}\n{rest}\n", quoted_path(file), quoted_path(source))
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_packages_get_their_strides_and_return_what_python_does() {
    assert_outputs_agree(&root().join("zoo/compiled"));
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_package_alone_has_only_a_total_and_says_what_it_lacks() {
    let table = |name: &str, file: &str, shapes: &[&str]| {
        let inputs: Vec<String> = shapes.iter().map(|shape| format!("{{ shape = {shape} }}")).collect();
        let budgets = "total = { latency = '1s', macs = 1 }\nlayers.head = '1s'";
        format!("[profile.{name}]\nmodel = {}\ninputs = [{}]\n{budgets}\n", quoted_path(file), inputs.join(", "))
    };
    let tokens = "[1, 16], dtype = 'int64', fill = 1";
    let run = run(&[
        table("plain", "encoder.compiled.pt2", &[tokens, tokens]),
        table("open", "encoder.compiled.pt2", &["[1, 16], dtype = 'int64'", tokens]),
        table("profiled", "mixer.profiled.pt2", &["[1, 3, 16, 16], layout = 'transposed'", "[12, 16]", "[12, 24]"]),
        table("misfit", "mixer.profiled.pt2", &["[1, 3, 8, 8]", "[12, 16]", "[12, 24]"]),
    ]
    .concat());
    assert!(!run.case("plain::total::p50").failed && !run.case("profiled::total::p50").failed, "{}", run.stdout);
    run.assert_error("open::total::p50", "Give it real ones");
    run.assert_error("plain::total::macs", "`compiled_from`");
    run.assert_error("plain::layer::head::p50", HOW_TO_PROFILE);
    run.assert_error("profiled::layer::head::p50", "`compiled_from`");
    run.assert_warning("profiled", "`layout` has no effect");
    run.assert_error("misfit::total::p50", "float32 1×3×16×16");
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_package_without_profiling_has_its_archives_counts() {
    let budgets = "total.macs = '1G'\nlayers.head = { latency = '1s', macs = '1G', params = '1G' }\nops.linear = '1s'";
    let exported = format!("[profile.exported]\nmodel = {}\ntotal.macs = '1G'\n", quoted_path("encoder.pt2"));
    let run = run(&(exported + &package("m", "encoder.compiled.pt2", "encoder.pt2", budgets)));
    assert_eq!(run.failures(), ["m::layer::head::p50", "m::op::linear::p50"]);
    for case in run.failures() {
        run.assert_error(case, HOW_TO_PROFILE);
    }
    let counts = |name: &str| {
        let profile = run.profile(name);
        let layers: Vec<_> = profile.layers.iter().map(|it| (it.name.clone(), it.macs, it.params)).collect();
        (profile.total.macs.unwrap(), profile.total.params.unwrap(), layers)
    };
    assert_eq!(counts("m"), counts("exported"));
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_profiled_package_has_kernels_and_layer_times() {
    let budgets = "total = { macs = '1G', memory = '1GiB' }\nops.conv2d = '1s'\n\
                   layers = { 'stem.0' = '1s', 'stem.1' = '1s', 'stem.2' = '1s', head = '1s' }";
    let run = Project::new(&package("m", "mixer.profiled.pt2", "mixer.pt2", budgets)).run(&["--table"]);
    assert_eq!(run.failures(), ["m::layer::stem.1::p50"]);
    run.assert_error("m::layer::stem.1::p50", "it was fused into `stem.2`");
    let profile = run.profile("m");
    assert_eq!((profile.total.macs, profile.total.params), (Some(MIXER_MACS), Some(224 + 16 + 584 + 408)));
    let layer = |name: &str| profile.layers.iter().find(|layer| layer.name == name).unwrap();
    assert_eq!((layer("body").macs, &*layer("body").r#type), (Some(256 * 8 * 72), "Conv2d"));
    assert_eq!(layer("stem.2").fused_with, ["stem.1"]);
    assert!(profile.layers.iter().all(|layer| layer.deciles_ns[4] > 0.0));
    let convolutions = profile.ops.iter().find(|op| op.kind == "conv2d").unwrap();
    assert_eq!((convolutions.calls, &*convolutions.shapes[0].name), (2, "aoti_torch_cpu_convolution"));
    for part in ["cpp_fused_", "Sum", "Total"] {
        assert_contains(&run.stdout, part);
    }
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_layer_that_is_fused_away_keeps_its_parameters() {
    let run = run(&package(
        "m",
        "mixer.profiled.pt2",
        "mixer.pt2",
        "layers.'stem.*'.params = 15\nlayers.'stem.0'.params = 224",
    ));
    assert_eq!(run.failures(), ["m::layer::stem.1::params"]);
    assert_eq!(run.case("m::layer::stem.1::params").estimate, Some(16.0));
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_layer_planted_in_a_package_is_named_first() {
    let heavy = package("m", "mixer_heavy.profiled.pt2", "mixer_heavy.pt2", "total.slowdown = '10%'");
    let old = package("old", "mixer.profiled.pt2", "mixer.pt2", "");
    let by_profile = run(&format!("{heavy}baseline.profile = 'old'\n{old}"));
    assert_eq!(by_profile.failures(), ["m::total::slowdown"]);
    let first = &by_profile.comparison("m").changes[0];
    assert!(first.name.starts_with("body.planted"), "{}", by_profile.stdout);

    let by_file = run(&format!("{heavy}baseline = {}", quoted_path("mixer.profiled.pt2")));
    assert!(by_file.case("m::total::slowdown").estimate > Some(0.1), "{}", by_file.stdout);
    by_file.assert_warning("m", "`compiled_from` is the model's alone");
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_archive_that_the_package_is_not_of_is_an_error() {
    let wrong = [
        ("mixer.profiled.pt2", "mixer_heavy.pt2", "only the package has `body.weight`"),
        ("encoder.compiled.pt2", "mixer.pt2", "their inputs differ"),
        ("mixer.profiled.pt2", "mixer_retrained.pt2", "their outputs differ by"),
        ("mixer.profiled.pt2", "mixer.decomposed.pt2", "nodes that the archive lacks"),
        ("mixer.profiled.pt2", "mixer.profiled.pt2", "it is not a torch.export archive"),
        ("mixer.profiled.pt2", "gone.pt2", "No such file"),
        ("mixer.pt2", "mixer.pt2", "`compiled_from` is for an AOTInductor package"),
    ];
    let table =
        |(index, (file, source, _)): (usize, &(&str, &str, &str))| package(&format!("m{index}"), file, source, "");
    let run = run(&wrong.iter().enumerate().map(table).collect::<String>());
    for (index, (.., cause)) in wrong.iter().enumerate() {
        for part in [cause, "`compiled_from`"] {
            run.assert_error(&format!("m{index}::runs"), part);
        }
    }
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_package_gets_its_open_inputs_by_what_its_archive_does_with_them() {
    let inputs = "inputs = [{ shape = [1, 16], dtype = 'int64' }, { shape = [1, 16], dtype = 'int64' }]";
    let run = run(&package("m", "encoder.compiled.pt2", "encoder.pt2", &format!("{inputs}\ntotal.memory = '1GB'")));
    assert!(run.assert_green().case("m::total::memory").estimate > Some(0.0));
}
