//! Compares one architecture with PyTorch's record of it, in a process of its own.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

use crate::support::pytorch_comparison::{LayerDifferences, count, output_differences};
use crate::support::pytorch_records::RecordedModel;
use crate::support::root;

/// Makes this program compare the architecture that follows, and print the result as JSON.
pub const CHILD_FLAG: &str = "--as-child";

pub const OUTPUTS: &str = "outputs";
pub const NAMES: &str = "layer names";
pub const MACS: &str = "MACs";
pub const DETAILS: &str = "parameters, calls and types";
pub const ASPECTS: [&str; 4] = [OUTPUTS, NAMES, MACS, DETAILS];

/// The differences in each aspect, and why the total MACs could not be compared, if so.
pub type Compared = (BTreeMap<String, Vec<String>>, Option<String>);

pub enum Outcome {
    /// PyTorch itself cannot export, save, load and run it.
    Refused(String),
    Failed(String),
    Compared(Compared),
}

pub fn folder() -> PathBuf {
    root().join("zoo/architectures")
}

pub fn read(file: &str) -> Option<Value> {
    serde_json::from_slice(&std::fs::read(folder().join(file)).ok()?).ok()
}

pub fn is_draft(name: &str) -> bool {
    read(&format!("{name}.export.json")).is_some_and(|export| export["exporter"] == "draft_export")
}

/// Compares in a child process, whose crash does not end the check, and which can be given the libraries that custom
/// operators link.
pub fn compare(name: &str) -> Outcome {
    let Some(export) = read(&format!("{name}.export.json")) else {
        return Outcome::Failed("it has not been exported".to_owned());
    };
    if let Some(refusal) = export["refusal"].as_str() {
        return Outcome::Refused(refusal.to_owned());
    }
    let mut child = Command::new(env::current_exe().unwrap());
    if let Some(libraries) = export["library_path"].as_str() {
        child.env("LD_LIBRARY_PATH", libraries);
    }
    let output = child.args([CHILD_FLAG, name]).output().unwrap();
    match serde_json::from_slice(&output.stdout) {
        Ok(Ok(compared)) if output.status.success() => Outcome::Compared(compared),
        Ok(Err(error)) => Outcome::Failed(error),
        _ => Outcome::Failed(format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr))),
    }
}

pub fn compare_in_this_process(name: &str) -> Result<Compared, String> {
    let export = read(&format!("{name}.export.json")).unwrap();
    let mut model = RecordedModel::formats_of(&folder(), name).remove(0);
    if let Some(libraries) = export.get("custom_ops") {
        model.settings += &format!("custom_ops = {libraries}\n");
    }
    let outputs = output_differences(&model)?;
    let run = count(std::slice::from_ref(&model));
    if !run.green {
        return Err(run.stdout + &run.stderr);
    }
    let ours = run.profile("m0");
    let LayerDifferences { names, macs, details, uncounted } = LayerDifferences::between(ours, &model);
    let remark = (!uncounted.is_empty()).then(|| {
        let here = if ours.total.macs.is_none() { ", and there is no total here either" } else { "" };
        format!("PyTorch's counter has no formula for {}{here}", uncounted.join(", "))
    });
    let aspects = [(OUTPUTS, outputs), (NAMES, names), (MACS, macs), (DETAILS, details)];
    Ok((aspects.map(|(aspect, differences)| (aspect.to_owned(), differences)).into(), remark))
}
