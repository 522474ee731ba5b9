//! Files that are the wrong kind, cannot be run, or are past a limit.

use std::fs;
use std::io::{Read, Write};

use crate::support::*;

#[test]
fn the_wrong_file_is_answered_with_the_fix_and_the_rest_still_run() {
    let model = fs::read(fixture("stack.pt2")).unwrap();
    let written: [(&str, &[u8], &str); 5] = [
        ("empty", b"", "it is empty"),
        ("truncated", &model[..model.len() / 2], "truncated or damaged"),
        ("pointer", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        ("onnx", b"\x08\x09\x12\x07pytorch", "truncated or damaged"),
        ("text", b"hello", "neither a torch.export archive nor TorchScript"),
    ];
    let committed = [
        ("state_dict.pt", "a state_dict"),
        ("pickled_module.pt", "a pickled module"),
        ("legacy.pt", "a pickle from torch.save"),
        ("weights.safetensors", "a safetensors file"),
        (
            "custom_op.pt2",
            "`torch.ops.acme.double.default`: no loaded library defines it; list the one that does in `custom_ops`",
        ),
        ("custom_op.traced.pt", "`acme::double`; list the library that defines it in `custom_ops`"),
        ("./parity", "it is a directory"),
        ("gone.pt", "No such file"),
    ];
    let project = Project::new("");
    written.iter().for_each(|(name, bytes, _)| project.write(name, bytes));
    let files = written
        .map(|(name, _, cause)| (project.path(name), cause))
        .into_iter()
        .chain(committed.map(|(name, cause)| (fixture(name), cause)));
    let (paths, causes): (Vec<_>, Vec<_>) = files.unzip();
    let tables = paths
        .iter()
        .enumerate()
        .map(|(index, path)| format!("[profile.m{index}]\nmodel = '{}'\nlayers.'*' = '1s'\n", path.display()));
    project.write("profiles.toml", tables.collect::<String>() + &profile("good", "stack.pt2", "total.macs = '1G'"));
    let run = project.run(&[]);
    causes.iter().enumerate().for_each(|(index, cause)| run.assert_error(&format!("m{index}::layer::*::p50"), cause));
    assert!(!run.case("good::total::macs").failed);
    project.write("profiles.toml", "[profile.m0]\nmodel = 'empty'\nlayers.'f*' = '1s'");
    project.run(&["first"]).assert_error("m0::layer::f*::p50", "it is empty");
    assert!(!project.run(&["--exact", "m0::layer::first::p50"]).green, "a case behind a pattern must not vanish");
}

/// A copy of an archive with one entry's text changed.
fn edited(archive: &str, entry: &str, from: &str, to: &str) -> Vec<u8> {
    let mut source = zip::ZipArchive::new(fs::File::open(fixture(archive)).unwrap()).unwrap();
    let mut copy = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for index in 0..source.len() {
        let (mut file, mut bytes) = (source.by_index(index).unwrap(), Vec::new());
        file.read_to_end(&mut bytes).unwrap();
        let name = file.name().unwrap().into_owned();
        if name.ends_with(entry) {
            let text = String::from_utf8(bytes).unwrap();
            assert_contains(&text, from);
            bytes = text.replacen(from, to, 1).into();
        }
        copy.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        copy.write_all(&bytes).unwrap();
    }
    copy.finish().unwrap().into_inner()
}

#[test]
fn an_archive_that_cannot_be_run_is_refused_by_name() {
    let project = Project::new("[profile.m]\nmodel = 'm.pt2'");
    for (entry, from, to, cause) in [
        ("model.json", "\"major\": 8", "\"major\": 9", "export schema 9."),
        ("model.json", "torch.ops.aten.matmul.default", "builtins.divmod", "`builtins.divmod`: it is not supported"),
        (
            "model.json",
            "torch.ops.aten.matmul.default",
            "torch.ops.higher_order.spiral",
            "higher-order operator is not supported",
        ),
        ("model.json", "\"as_tensor\"", "\"as_hologram\"", "as_hologram"),
        ("weights_config.json", "{\"as_int\": 128}", "{\"as_int\": 128000}", "cannot read `first.weight`"),
    ] {
        project.write("m.pt2", edited("stack.pt2", entry, from, to));
        project.run(&[]).assert_error("m::runs", cause);
    }
}

/// Overwrites a field in each of an archive's records that begin with `signature`.
fn claiming(mut archive: Vec<u8>, signature: &[u8], offset: usize, field: &[u8]) -> Vec<u8> {
    let records: Vec<usize> = (0..archive.len()).filter(|at| archive[*at..].starts_with(signature)).collect();
    assert!(!records.is_empty());
    records.iter().for_each(|at| archive[at + offset..][..field.len()].copy_from_slice(field));
    archive
}

#[test]
fn an_archive_past_a_limit_is_refused_on_its_own_word() {
    let read = |name| fs::read(fixture(name)).unwrap();
    let each_entry_takes = |archive, bytes: u32| claiming(archive, b"PK\x01\x02", 24, &bytes.to_le_bytes());
    let mut many = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    (0..70).for_each(|index| many.start_file(index.to_string(), zip::write::SimpleFileOptions::default()).unwrap());
    let nodes = format!("\"nodes\": [{}", "{\"target\": 0}, ".repeat(1_000_000));

    let project = Project::new("[profile.m]\nmodel = 'm.pt2'");
    for (archive, cause) in [
        (claiming(read("state_dict.pt"), b"PK\x06\x06", 32, &200_001_u64.to_le_bytes()), "limit of 200,000 entries"),
        (
            each_entry_takes(many.finish().unwrap().into_inner(), 4_000_000_000),
            "unpacks to more than the limit of 256 GiB",
        ),
        (each_entry_takes(read("stack.pt2"), 2_000_000_000), "model.json is larger than the limit of 1 GiB"),
        (edited("stack.pt2", "models/model.json", "\"nodes\": [", &nodes), "limit of 1,000,000 nodes"),
    ] {
        project.write("m.pt2", archive);
        project.run(&[]).assert_error("m::runs", cause);
    }
}

#[test]
fn an_array_past_the_limit_is_refused_on_its_header() {
    let project = Project::new(&profile("m", "stack.pt2", "inputs = [{ file = 'huge.npy' }]"));
    let header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (100000, 100000)}\n";
    project.write("huge.npy", [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header].concat());
    project.run(&[]).assert_error("m::runs", "larger than the limit for inputs");
}
