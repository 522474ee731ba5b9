//! A file that is the wrong kind, cannot be run or is past a limit is refused with the cause and the fix.

use std::fs;
use std::io::{Read, Write};

use crate::support::array_files::npy;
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
    for (name, bytes, _) in &written {
        project.write(name, bytes);
    }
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
    for (index, cause) in causes.iter().enumerate() {
        run.assert_error(&format!("m{index}::layer::*::p50"), cause);
    }
    assert!(!run.case("good::total::macs").failed);
    project.write("profiles.toml", "[profile.m0]\nmodel = 'empty'\nlayers.'f*' = '1s'");
    project.run(&["first"]).assert_error("m0::layer::f*::p50", "it is empty");
    assert!(!project.run(&["--exact", "m0::layer::first::p50"]).green, "a case behind a pattern must not vanish");
}

/// Asserts that each archive is refused with its cause.
fn assert_each_is_refused(archives: &[(Vec<u8>, &str)]) {
    let project = Project::new("");
    let mut profiles = String::new();
    for (index, (archive, _)) in archives.iter().enumerate() {
        project.write(&format!("m{index}.pt2"), archive);
        profiles += &format!("[profile.m{index}]\nmodel = 'm{index}.pt2'\ntotal.params = '1P'\n");
    }
    project.write("profiles.toml", profiles);
    let run = project.run(&[]);
    for (index, (_, cause)) in archives.iter().enumerate() {
        run.assert_error(&format!("m{index}::total::params"), cause);
    }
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
    let edits = [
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
    ];
    assert_each_is_refused(&edits.map(|(entry, from, to, cause)| (edited("stack.pt2", entry, from, to), cause)));
}

/// Overwrites a field in each of an archive's records that begin with `signature`.
fn with_field(mut archive: Vec<u8>, signature: &[u8], offset: usize, field: &[u8]) -> Vec<u8> {
    let records: Vec<usize> = (0..archive.len()).filter(|at| archive[*at..].starts_with(signature)).collect();
    assert!(!records.is_empty());
    for at in &records {
        archive[at + offset..][..field.len()].copy_from_slice(field);
    }
    archive
}

#[test]
fn an_archive_that_claims_to_be_past_a_limit_is_refused() {
    let read = |name| fs::read(fixture(name)).unwrap();
    let each_entry_takes = |archive, bytes: u32| with_field(archive, b"PK\x01\x02", 24, &bytes.to_le_bytes());
    let mut many = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for index in 0..70 {
        many.start_file(index.to_string(), zip::write::SimpleFileOptions::default()).unwrap();
    }
    let nodes = format!("\"nodes\": [{}", "{\"target\": 0}, ".repeat(1_000_000));

    assert_each_is_refused(&[
        (with_field(read("state_dict.pt"), b"PK\x06\x06", 32, &200_001_u64.to_le_bytes()), "limit of 200,000 entries"),
        (
            each_entry_takes(many.finish().unwrap().into_inner(), 4_000_000_000),
            "unpacks to more than the limit of 256 GiB",
        ),
        (each_entry_takes(read("stack.pt2"), 2_000_000_000), "model.json is larger than the limit of 1 GiB"),
        (edited("stack.pt2", "models/model.json", "\"nodes\": [", &nodes), "limit of 1,000,000 nodes"),
    ]);
}

#[test]
fn an_array_past_the_limit_is_refused_on_its_header() {
    let project = Project::new(&profile("m", "stack.pt2", "inputs = [{ file = 'huge.npy' }]"));
    project.write("huge.npy", npy("100000, 100000", &[]));
    project.run(&[]).assert_error("m::runs", "larger than the limit for inputs");
}
