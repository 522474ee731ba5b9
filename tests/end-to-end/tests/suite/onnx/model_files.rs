//! An ONNX file that cannot be run is refused with the cause and the fix, and so is one whose external data is missing
//! or out of place.

use std::os::unix::fs::symlink;

use super::*;

const POINTER: &str = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 64\n";

#[test]
fn a_bad_file_gets_the_cause_and_the_fix() {
    let (project, model) = (Project::without_libtorch(""), std::fs::read(fixture("onnx/net.legacy.onnx")).unwrap());
    for name in ["newer_opset", "custom_op"] {
        project.copy_fixture(&format!("onnx/{name}.onnx"), &format!("{name}/m.onnx"));
    }
    project.copy_fixture("onnx/data_above.onnx", "above/m.onnx");
    project.write("data", [0; 64]);
    project.write("empty/m.onnx", "");
    project.write("pointer/m.onnx", POINTER);
    project.write("cut/m.onnx", &model[..model.len() / 2]);
    project.write("newer_ir/m.onnx", [&[0x08, 30], &model[2..]].concat());
    for name in ["missing", "short", "data_pointer", "linked"] {
        project.copy_fixture("onnx/data_beside.onnx", &format!("{name}/m.onnx"));
    }
    project.write("short/data", [0; 63]);
    project.write("data_pointer/data", POINTER);
    symlink("../data", project.path("linked/data")).unwrap();
    let causes = [
        ("empty", "it is empty"),
        ("pointer", "run `git lfs pull`"),
        ("cut", "truncated or damaged"),
        ("newer_opset", "it uses opset 99, and ONNX Runtime"),
        ("newer_ir", "it has IR version 30, and ONNX Runtime"),
        ("custom_op", "no operator `acme:Double`; list the library that defines it in `custom_ops`"),
        ("missing", "its external data `data` is missing"),
        ("short", "has 63 bytes, and the model needs 64"),
        ("data_pointer", "`data` is a Git LFS pointer"),
        ("above", "`../data` lies outside the model's folder"),
        ("linked", "`data` lies outside the model's folder"),
        ("gone", "No such file"),
    ];
    project.write(
        "profiles.toml",
        causes.map(|(name, _)| format!("[profile.{name}]\nmodel = '{name}/m.onnx'\n")).concat(),
    );
    let run = project.run(&[]);
    for (name, cause) in &causes {
        run.assert_error(&format!("{name}::runs"), cause);
    }
}

#[test]
fn a_model_is_known_by_its_content_and_may_be_linked_as_a_hubs_cache_does() {
    let project = Project::without_libtorch("[profile.m]\nmodel = 'snapshot/model'\ntotal.macs = 16");
    project.copy_fixture("onnx/data_beside.onnx", "blobs/1");
    project.write("blobs/2", [0; 64]);
    project.write("snapshot/README", "");
    symlink("../blobs/1", project.path("snapshot/model")).unwrap();
    symlink("../blobs/2", project.path("snapshot/data")).unwrap();
    assert_eq!(project.run(&[]).assert_green().profile("m").format.as_deref(), Some("onnx"));
}

#[test]
fn an_optional_output_may_be_empty() {
    let run = run_without_libtorch(&table("m", "empty_optional", "")).assert_green();
    assert_contains(&run.profile("m").outputs.as_ref().unwrap().to_lowercase(), "none");
}
