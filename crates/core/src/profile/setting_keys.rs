//! How each plain key of a profile, such as `threads` or `baseline`, is read into `Settings`. `SETTINGS` has one line
//! for each key, and is also the list from which the JSON Schema and the suggestions for misspelt keys are made. To add
//! a setting, give it a field, a line here, an arm in `schema.rs` and a row in `docs/reference/profiles.md`.

use std::path::Path;
use std::time::Duration;

use super::build::{Build, PythonEnvironment};
use super::calibration::Calibration;
use super::model_source::{ModelSource, PythonCall};
use super::node::{Node, Read, Value};
use super::onnx::OnnxSettings;
use super::settings::{Baseline, EarlierName, Fallback, Settings};
use super::setup::{Allocator, DeviceChoice};
use super::units;
use crate::model::DType;
use crate::quantity::Fraction;
use crate::util::display::did_you_mean;

const MAX_RUNS: u64 = 1_000_000;

const MAX_WAIT: Duration = Duration::from_secs(30 * 24 * 3600);

/// Reads one key's value into the settings. The path is the profile file's folder, which relative paths start from.
type Reader = fn(&mut Settings, &Node, &Path) -> Read<()>;

/// Makes an entry of `SETTINGS` from a key, the field that it sets, and an expression that reads its value.
macro_rules! setting {
    ($key:literal, $($field:ident).+, |$node:ident, $folder:pat_param| $value:expr) => {
        ($key, |settings, $node, $folder| {
            settings.$($field).+ = $value;
            Ok(())
        })
    };
}

pub const FALLBACKS: &[(&str, Fallback)] = &[("fail", Fallback::Fail), ("skip", Fallback::Skip)];

pub const ALLOCATORS: &[(&str, Allocator)] =
    &[("auto", Allocator::Auto), ("steady", Allocator::Steady), ("system", Allocator::System)];

/// Every key that can be read by itself. The inputs, the `sweep` and the scenario depend on one another, so `runs.rs`
/// reads those.
pub const SETTINGS: &[(&str, Reader)] = &[
    setting!("model", model, |node, folder| Some(model(node, folder)?)),
    setting!("build", build, |node, folder| node.unless_false(|| Build::read(node, folder))?),
    setting!("environment", environment, |node, _| node.unless_false(|| PythonEnvironment::read(node))?),
    setting!("renamed_from", renamed_from, |node, _| Some(earlier_name(node)?)),
    setting!("compiled_from", setup.compiled_from, |node, folder| node.unless_false(|| node.path(folder))?),
    setting!("method", setup.method, |node, _| node.text()?.to_owned()),
    setting!("device", setup.device, |node, _| device(node)?),
    setting!("machines", machines, |node, _| Some(machines(node)?)),
    setting!("if_unavailable", if_unavailable, |node, _| node.choice(FALLBACKS)?),
    setting!("dtype", setup.dtype, |node, _| Some(float_dtype(node)?)),
    setting!("threads", setup.threads, |node, _| whole_or(node, "all", 1, 4096)?),
    setting!("warmup", warmup, |node, _| whole_or(node, "auto", 0, MAX_RUNS)?),
    setting!("samples", samples, |node, _| whole_or(node, "auto", 1, MAX_RUNS)?),
    setting!("confidence", confidence, |node, _| Fraction(confidence(node)?)),
    setting!("max_time", max_time, |node, _| (!node.is_word("auto")).then(|| wait(node)).transpose()?),
    setting!("timeout", timeout, |node, _| wait(node)?),
    setting!("inconclusive", inconclusive, |node, _| node.choice(FALLBACKS)?),
    setting!("allocator", setup.allocator, |node, _| node.choice(ALLOCATORS)?),
    setting!("baseline", baseline, |node, folder| node.unless_false(|| baseline(node, folder))?),
    setting!("since", since, |node, _| node.unless_false(|| since(node))?),
    setting!("min_effect", min_effect, |node, _| min_effect(node)?),
    setting!("calibration", calibration, |node, _| node.unless_false(|| Calibration::read(node))?),
    setting!("count", count, |node, _| node.flag()?),
    setting!("tf32", setup.tf32, |node, _| Some(node.flag()?)),
    setting!("cudnn_benchmark", setup.cudnn_benchmark, |node, _| Some(node.flag()?)),
    setting!("ignore_ops", ignore_ops, |node, _| strings(node)?),
    setting!("custom_ops", setup.custom_ops, |node, folder| node.each(|item| item.path(folder))?),
    setting!("onnx", setup.onnx, |node, _| OnnxSettings::read(node)?),
    setting!("cargo_profile", cargo_profile, |node, _| Some(cargo_profile(node)?)),
    setting!("seed", setup.seed, |node, _| node.whole(0, i64::MAX as u64)?),
];

fn strings(node: &Node) -> Read<Vec<String>> {
    node.each(|item| item.text().map(str::to_owned))
}

fn earlier_name(node: &Node) -> Read<EarlierName> {
    match &node.value {
        Value::Text(name) => Ok(EarlierName::Was(name.trim().to_owned())),
        _ if node.is_false() => Ok(EarlierName::None),
        _ => Err(node.expected("the profile's old name, or false for a new profile")),
    }
}

fn machines(node: &Node) -> Read<Vec<String>> {
    let labels = strings(node)?;
    if labels.is_empty() { Err(node.problem("with no machines, the profile could never run")) } else { Ok(labels) }
}

fn model(node: &Node, folder: &Path) -> Read<ModelSource> {
    match &node.value {
        Value::Text(_) => Ok(ModelSource::File(node.path(folder)?)),
        Value::Table(table) if !table.is_empty() => match node.table_of(&["python", "folder", "rust"])? {
            [entry] if entry.key == "rust" => Ok(ModelSource::Rust(entry.node.text()?.to_owned())),
            _ => PythonCall::read(node, folder).map(ModelSource::Python),
        },
        _ => Err(node.expected("a file, { python = \"FILE:FUNCTION\" } or { rust = \"NAME\" }")),
    }
}

fn device(node: &Node) -> Read<DeviceChoice> {
    let name = node.text()?.trim().to_lowercase();
    let index = name.strip_prefix("cuda:").and_then(|index| index.parse::<u8>().ok());
    match (name.as_str(), index) {
        ("cpu", _) => Ok(DeviceChoice::Cpu),
        ("cuda", _) => Ok(DeviceChoice::Cuda(0)),
        (_, Some(index)) => Ok(DeviceChoice::Cuda(index.into())),
        ("mps", _) => Ok(DeviceChoice::Mps),
        ("auto", _) => Ok(DeviceChoice::Auto),
        _ => {
            let nearest = did_you_mean(&name.replace("gpu", "cuda"), ["cpu", "cuda", "mps", "auto"]);
            Err(node.problem(format!("`{name}` is not a device (cpu, cuda, cuda:N, mps, auto){nearest}")))
        }
    }
}

fn float_dtype(node: &Node) -> Read<DType> {
    let dtype = DType::read(node)?;
    if dtype.is_float() && dtype.size() > 1 {
        Ok(dtype)
    } else {
        Err(node.expected("float32, float16, bfloat16 or float64"))
    }
}

/// Reads a whole number from `least` to `most`, or returns `None` if the value is `word`, such as "auto".
fn whole_or(node: &Node, word: &str, least: u64, most: u64) -> Read<Option<usize>> {
    if node.is_word(word) {
        return Ok(None);
    }
    let number = node
        .whole(least, most)
        .map_err(|_| node.expected(&format!("\"{word}\" or a whole number from {least} to {most}")))?;
    Ok(Some(number as usize))
}

fn confidence(node: &Node) -> Read<f64> {
    let value = node.number().or_else(|_| node.quantity(units::percentage));
    value
        .ok()
        .filter(|value| (0.5..=0.999_999).contains(value))
        .ok_or_else(|| node.expected("a number from 0.5 to 0.999999"))
}

/// Reads a time limit for the harness itself, such as `timeout`.
fn wait(node: &Node) -> Read<Duration> {
    let duration = Duration::from_nanos(node.time()?.0.ceil() as u64);
    if duration <= MAX_WAIT { Ok(duration) } else { Err(node.problem("this is longer than the limit of 30 days")) }
}

fn min_effect(node: &Node) -> Read<Fraction> {
    let value = node.quantity(units::percentage)?;
    if (0.0..=1.0).contains(&value) { Ok(Fraction(value)) } else { Err(node.expected("a percentage from 0% to 100%")) }
}

fn baseline(node: &Node, folder: &Path) -> Read<Baseline> {
    if let Value::Text(_) = node.value {
        return Ok(Baseline::File(node.path(folder)?));
    }
    match node.table_of(&["git", "dir", "profile"])? {
        [entry] if entry.key == "git" => Ok(Baseline::Git(entry.node.text()?.to_owned())),
        [entry] if entry.key == "profile" => Ok(Baseline::Profile(entry.node.text()?.to_owned())),
        [entry] => Ok(Baseline::Dir(entry.node.path(folder)?)),
        _ => Err(node.problem("a baseline is a file, { git = \"REV\" }, { dir = \"DIR\" } or { profile = \"NAME\" }")),
    }
}

fn since(node: &Node) -> Read<String> {
    match node.text()?.trim() {
        "" => Err(node.expected("a revision, or a pattern of tags like \"v*\"")),
        revision => Ok(revision.to_owned()),
    }
}

fn cargo_profile(node: &Node) -> Read<String> {
    let is_allowed = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_');
    match node.text()? {
        "debug" => Err(node.problem("Cargo calls this profile `dev`")),
        name if !name.is_empty() && name.chars().all(is_allowed) => Ok(name.to_owned()),
        _ => Err(node.expected("the name of a Cargo profile, like \"release\"")),
    }
}
