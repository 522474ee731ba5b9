//! Property tests that damage a `torch.export` archive at random, and then load and run it. They change values in its
//! JSON, or bytes anywhere in the file. Whatever the damage, the outcome must be a run or an error that names the stage
//! which failed, and never a crash.

use std::io::{Cursor, Read, Write};
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::internals::{InProcess, Instrumentation};

const ARCHIVES: &[&str] =
    &["stack.pt2", "wrapped.pt2", "parity/nested_inputs.pt2", "parity/stateful.decomposed.pt2", "parity/symbolic.pt2"];

/// A change to one of the values in a JSON document, which the first index picks.
#[derive(Clone, Debug)]
enum Edit {
    Replace(Index, Value),
    /// Replaces the value with another that has the same key, so that the document usually still parses.
    Borrow(Index, Index),
    Remove(Index),
}

fn edits() -> impl Strategy<Value = Edit> {
    let numbers = [0, 1, -1, 7, 99, i64::MAX, i64::MIN].map(Value::from);
    let others = [json!(null), json!(true), json!(""), json!("é;,."), json!([]), json!({})];
    prop_oneof![
        (any::<Index>(), select([&numbers[..], &others].concat())).prop_map(|(at, value)| Edit::Replace(at, value)),
        any::<(Index, Index)>().prop_map(|(at, from)| Edit::Borrow(at, from)),
        any::<Index>().prop_map(Edit::Remove),
    ]
}

/// Adds the JSON pointer of everything within `value` to `found`.
fn pointers(value: &Value, at: &str, found: &mut Vec<String>) {
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        Value::Object(entries) => entries.iter().map(|(key, item)| (key.clone(), item)).collect(),
        _ => Vec::new(),
    };
    for (key, child) in children {
        let pointer = format!("{at}/{key}");
        pointers(child, &pointer, found);
        found.push(pointer);
    }
}

impl Edit {
    fn apply(&self, document: &mut Value) -> Option<()> {
        let mut all = Vec::new();
        pointers(document, "", &mut all);
        let (Self::Replace(at, _) | Self::Borrow(at, _) | Self::Remove(at)) = self;
        let pointer = (!all.is_empty()).then(|| at.get(&all))?;
        let (parent, key) = pointer.rsplit_once('/')?;
        match self {
            Self::Replace(_, value) => *document.pointer_mut(pointer)? = value.clone(),
            Self::Borrow(_, from) => {
                let alike: Vec<&String> =
                    all.iter().filter(|other| other.ends_with(&pointer[parent.len()..])).collect();
                *document.pointer_mut(pointer)? = document.pointer(from.get::<&String>(&alike))?.clone();
            }
            Self::Remove(_) => match document.pointer_mut(parent)? {
                Value::Array(items) => drop(items.remove(key.parse().ok()?)),
                parent => drop(parent.as_object_mut()?.remove(key)),
            },
        }
        Some(())
    }
}

fn original(archive: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/end-to-end/fixtures").join(archive)).unwrap()
}

/// Returns the bytes of a fixture, with the `edits` applied to the JSON file whose name ends with `entry`.
fn edited(archive: &str, entry: &str, edits: &[Edit]) -> Vec<u8> {
    let mut source = zip::ZipArchive::new(Cursor::new(original(archive))).unwrap();
    let mut copy = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..source.len() {
        let mut file = source.by_index(index).unwrap();
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).unwrap();
        let name = file.name().unwrap().into_owned();
        if name.ends_with(entry) {
            let mut document = serde_json::from_slice(&bytes).unwrap();
            edits.iter().for_each(|edit| _ = edit.apply(&mut document));
            bytes = serde_json::to_vec(&document).unwrap();
        }
        let stored = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        copy.start_file(name, stored).unwrap();
        copy.write_all(&bytes).unwrap();
    }
    copy.finish().unwrap().into_inner()
}

fn run(archive: &[u8]) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("model.pt2"), archive)?;
    InProcess::load(folder.path(), "model = 'model.pt2'\nallocator = 'system'")?
        .outputs(Instrumentation::Plain)
        .map(drop)
}

fn assert_runs_or_is_explained(archive: &[u8]) {
    const STAGES: [&str; 4] =
        ["cannot load", "the archive has no example inputs", "the inputs do not fit", "the model failed"];
    if let Err(error) = run(archive) {
        assert!(STAGES.iter().any(|stage| error.to_string().starts_with(stage)), "{error:#}");
    }
}

#[test]
fn the_archives_run_before_they_are_changed() {
    ARCHIVES.iter().for_each(|archive| run(&edited(archive, "models/model.json", &[])).unwrap());
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_changed_graph_or_index_runs_or_is_explained(
        archive in select(ARCHIVES),
        entry in prop_oneof![4 => Just("models/model.json"), 1 => Just("weights_config.json")],
        edits in prop::collection::vec(edits(), 1..3),
    ) {
        assert_runs_or_is_explained(&edited(archive, entry, &edits));
    }

    #[test]
    fn an_archive_with_changed_bytes_runs_or_is_explained(
        archive in select(ARCHIVES),
        changes in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        let mut bytes = original(archive);
        changes.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        assert_runs_or_is_explained(&bytes);
    }
}
