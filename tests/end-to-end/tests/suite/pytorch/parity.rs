//! A model has the same outputs, layers, parameters and FLOPs here as PyTorch itself recorded of it, in every format
//! and from every version.

use std::collections::BTreeMap;

use latency_budget::internals::{InProcess, Instrumentation};
use latency_budget::tch::{Kind, Tensor};

use crate::support::pytorch_comparison::{assert_layers_agree, assert_outputs_agree};
use crate::support::*;

#[test]
fn every_format_of_the_fixtures_agrees_with_pytorch() {
    assert_outputs_agree(&fixture("parity"));
    assert_layers_agree(&[fixture("parity")]);
}

#[test]
fn archives_of_other_versions_agree_with_their_pytorch() {
    let versions = ["2.8.0", "2.9.1", "2.10.0", "2.11.0", "2.16.0"];
    let folders = versions.map(|version| root().join("tests/end-to-end/other-versions").join(version));
    for folder in &folders {
        assert_outputs_agree(folder);
    }
    assert_layers_agree(&folders);
}

#[test]
fn the_wrappers_of_an_export_take_effect() {
    let _lock = in_process_lock();
    for file in ["wrapped.pt2", "wrapped.decomposed.pt2"] {
        let settings = |fill| format!("model = '{file}'\ninputs = [{{ shape = [2, 4], fill = {fill} }}]");
        let outputs = InProcess::load(&fixture(""), &settings(1)).unwrap().outputs(Instrumentation::Plain).unwrap();
        assert_eq!(outputs.iter().map(Tensor::kind).collect::<Vec<_>>(), [Kind::Float, Kind::BFloat16]);
    }
}

#[test]
fn operator_kinds_are_the_same_in_every_format() {
    let formats = ["scripted.pt", "traced.pt", "pt2"];
    let settings = "input_shape = [2, 3, 8, 8]\ntotal.macs = '1G'";
    let models = formats.map(|format| (format!("parity/convolutions.{format}"), settings));
    let run = run(&numbered_profiles(models)).assert_green();
    let expected = [
        ("batch_norm", 1),
        ("conv2d", 1),
        ("conv_transpose2d", 1),
        ("depthwise_conv2d", 1),
        ("linear", 1),
        ("matmul", 1),
        ("mean", 1),
        ("relu", 2),
        ("t", 1),
    ];
    for profile in &run.report.profiles {
        assert_eq!(
            profile.ops.iter().map(|op| (op.kind.as_str(), op.calls)).collect::<BTreeMap<_, _>>(),
            expected.into()
        );
        assert_eq!(profile.ops[0].shapes[0].input_shapes, [vec![2, 3, 8, 8], vec![8, 3, 3, 3], vec![8]]);
    }
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_agrees_with_pytorch() {
    assert_outputs_agree(&root().join("zoo"));
    assert_layers_agree(&[root().join("zoo")]);
    let resnet = run(&profile("m", "../../../zoo/resnet18.pt2", "total.macs = '2G'")).assert_green();
    assert_eq!(
        (resnet.profile("m").total.macs, resnet.profile("m").total.params),
        (Some(1_814_073_344), Some(11_689_512))
    );
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_detector_is_gated_layer_by_layer_with_custom_operators() {
    let zoo = root().join("zoo");
    let libraries = std::fs::read_dir(zoo.join("torchvision")).unwrap().map(|entry| entry.unwrap().path());
    let libraries: Vec<_> = libraries
        .filter(|path| {
            path.extension().is_some_and(|it| it == "so")
                && path.file_name().unwrap().to_str().unwrap().starts_with("_C")
        })
        .collect();
    let rest = "sweep.batch = [2]\ninputs = [{ list = [{ shape = [3, 320, 320], range = [0, 1] }], repeat = 'batch' }]\n\
                total.macs = '100G'\nlayers = { '*' = '60s', 'roi_heads.box_roi_pool' = '60s' }\nops.nms = '60s'";
    let project = Project::new(&profile(
        "m",
        "../../../zoo/detector.scripted.pt",
        &format!("custom_ops = {libraries:?}\n{rest}"),
    ));
    let run = project.run_command(project.command(&[]).env("LD_LIBRARY_PATH", zoo.join("pytorch/lib"))).assert_green();
    assert!(
        ["backbone", "rpn", "roi_heads"]
            .iter()
            .all(|layer| run.case(&format!("m::batch_2::layer::{layer}::p50")).estimate > Some(1e4))
    );
    run.assert_warning("m::batch_2", "depends on its input's values");
}
