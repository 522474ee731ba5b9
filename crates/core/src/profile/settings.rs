//! The settings of a profile: their types, their defaults, and how each key is read.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::build::{Build, PythonEnvironment};
use super::calibration::Calibration;
use super::dtype::DType;
use super::inputs::{Contents, Input, NamedInput};
use super::node::{Node, Read, Value};
use super::onnx::OnnxSettings;
use super::scenario::Scenario;
use super::sweep::SweepPoint;
use super::units;
use crate::quantity::Fraction;
use crate::util::display::did_you_mean;

const MAX_RUNS: u64 = 1_000_000;
/// A median takes about a dozen generations, and an automatic `max_time` is at most 10 minutes.
const LONGEST_GENERATION: Duration = Duration::from_secs(60);
const MAX_WAIT: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelSource {
    File(PathBuf),
    /// Any name that is not registered as a routine.
    Rust(String),
    Routine(RoutineCall),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoutineCall {
    pub name: String,
    pub point: SweepPoint,
    /// The variables that would change nothing unless the routine reads them.
    pub must_read: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum DeviceChoice {
    #[default]
    Cpu,
    Cuda(usize),
    Mps,
    Auto,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Allocator {
    /// The system's, except that a comparison keeps its freed memory if the two sides pay alike for page faults.
    #[default]
    Auto,
    Steady,
    System,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fallback {
    #[default]
    Fail,
    Skip,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Baseline {
    File(PathBuf),
    Git(String),
    Dir(PathBuf),
    /// Of the same file.
    Profile(String),
}

/// What a profile was called at the base, where that cannot be worked out.
#[derive(Clone, Debug, PartialEq)]
pub enum EarlierName {
    Was(String),
    /// The profile is new.
    None,
}

/// What a worker needs to know to run a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub method: String,
    pub device: DeviceChoice,
    pub inputs: Option<Vec<NamedInput>>,
    /// The model that it is compared with, whose inputs serve if it has none. No key sets this.
    pub inputs_from: Option<PathBuf>,
    /// The variables of the sweep or mix that no input names, which an ONNX graph must have as symbolic dimensions.
    pub dimensions: SweepPoint,
    /// Those that it may have or not, because their `at` tables give them an effect already.
    pub optional_dimensions: SweepPoint,
    pub compiled_from: Option<PathBuf>,
    pub dtype: Option<DType>,
    /// `None` is all of them.
    pub threads: Option<usize>,
    pub allocator: Allocator,
    pub tf32: Option<bool>,
    pub cudnn_benchmark: Option<bool>,
    pub custom_ops: Vec<PathBuf>,
    pub seed: u64,
    pub onnx: OnnxSettings,
    pub scenario: Scenario,
    /// The time that one generation may take, from `max_time` and `timeout`. No key sets this.
    pub longest_generation: Duration,
    /// For each variant, the values of the inputs that the profile leaves open, once a trial run has found them. No key sets this.
    pub found_contents: Vec<Vec<Contents>>,
    /// Which process of a measurement this is, from 0. No key sets this.
    pub process: usize,
}

/// Where a field is an `Option` of a number, `None` is "auto".
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub model: Option<ModelSource>,
    pub build: Option<Build>,
    pub environment: Option<PythonEnvironment>,
    pub renamed_from: Option<EarlierName>,
    pub setup: Setup,
    /// `None` is as the test was built.
    pub cargo_profile: Option<String>,
    pub machines: Option<Vec<String>>,
    pub if_unavailable: Fallback,
    pub warmup: Option<usize>,
    pub samples: Option<usize>,
    pub confidence: Fraction,
    pub max_time: Option<Duration>,
    pub timeout: Duration,
    pub inconclusive: Fallback,
    pub baseline: Option<Baseline>,
    pub min_effect: Fraction,
    pub calibration: Option<Calibration>,
    pub count: bool,
    pub ignore_ops: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            build: None,
            environment: None,
            renamed_from: None,
            setup: Setup {
                method: "forward".to_owned(),
                device: DeviceChoice::Cpu,
                inputs: None,
                inputs_from: None,
                dimensions: SweepPoint::new(),
                optional_dimensions: SweepPoint::new(),
                compiled_from: None,
                dtype: None,
                threads: Some(1),
                allocator: Allocator::Auto,
                tf32: None,
                cudnn_benchmark: None,
                custom_ops: Vec::new(),
                seed: 0,
                onnx: OnnxSettings::default(),
                scenario: Scenario::default(),
                longest_generation: LONGEST_GENERATION,
                found_contents: Vec::new(),
                process: 0,
            },
            cargo_profile: None,
            machines: None,
            if_unavailable: Fallback::Fail,
            warmup: None,
            samples: None,
            confidence: Fraction(0.99),
            max_time: None,
            timeout: Duration::from_secs(300),
            inconclusive: Fallback::Fail,
            baseline: None,
            min_effect: Fraction(0.005),
            calibration: None,
            count: true,
            ignore_ops: Vec::new(),
        }
    }
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cuda(index) => write!(formatter, "cuda:{index}"),
            other => formatter.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

impl fmt::Display for ModelSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => crate::util::files::shortened(path).display().fmt(formatter),
            Self::Rust(name) => write!(formatter, "the Rust model `{name}`"),
            Self::Routine(call) => write!(formatter, "the routine `{}`", call.name),
        }
    }
}

impl ModelSource {
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// What the test's `main` calls it.
    pub fn rust_name(&self) -> Option<&str> {
        match self {
            Self::File(_) => None,
            Self::Rust(name) | Self::Routine(RoutineCall { name, .. }) => Some(name),
        }
    }
}

impl Settings {
    /// Its `setup`, with the limit that follows from its other settings.
    pub fn setup_for_a_worker(&self) -> Setup {
        Setup {
            longest_generation: self.max_time.unwrap_or(LONGEST_GENERATION).min(self.timeout),
            ..self.setup.clone()
        }
    }
}

impl Setup {
    /// Those that it reads besides the model.
    pub fn files(&self) -> Vec<PathBuf> {
        self.clone().files_mut().into_iter().map(std::mem::take).collect()
    }

    pub fn files_mut(&mut self) -> Vec<&mut PathBuf> {
        let of_mix = self.scenario.mix.iter_mut().flat_map(|mixed| &mut mixed.inputs);
        let inputs = self.inputs.iter_mut().chain(of_mix).flatten().flat_map(|(_, input)| input.leaves_mut());
        let paths = inputs.filter_map(|input| if let Input::File { path, .. } = input { Some(path) } else { None });
        let paths = paths.chain(&mut self.custom_ops).chain(self.scenario.files.values_mut().flatten());
        paths.chain(&mut self.compiled_from).collect()
    }

    pub fn has_layouts(&self) -> bool {
        let of_mix = self.scenario.mix.iter().flat_map(|mixed| &mixed.inputs);
        self.inputs.iter().chain(of_mix).flatten().any(|(_, input)| input.has_layout())
    }

    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(allowed_cpus)
    }
}

/// Respects affinity and the cgroup's quota.
pub fn allowed_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

type Reader = fn(&mut Settings, &Node, &Path) -> Read<()>;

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

/// Every setting but the inputs, the `sweep` and the scenario, which are read together.
pub const SETTINGS: &[(&str, Reader)] = &[
    setting!("model", model, |node, folder| Some(model(node, folder)?)),
    setting!("build", build, |node, folder| (!node.is_false()).then(|| Build::read(node, folder)).transpose()?),
    setting!("environment", environment, |node, _| (!node.is_false())
        .then(|| PythonEnvironment::read(node))
        .transpose()?),
    setting!("renamed_from", renamed_from, |node, _| Some(earlier_name(node)?)),
    setting!("compiled_from", setup.compiled_from, |node, folder| (!node.is_false())
        .then(|| node.path(folder))
        .transpose()?),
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
    setting!("baseline", baseline, |node, folder| (!node.is_false()).then(|| baseline(node, folder)).transpose()?),
    setting!("min_effect", min_effect, |node, _| min_effect(node)?),
    setting!("calibration", calibration, |node, _| (!node.is_false()).then(|| Calibration::read(node)).transpose()?),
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
        Value::Table(table) if !table.is_empty() => {
            Ok(ModelSource::Rust(node.table_of(&["rust"])?[0].node.text()?.to_owned()))
        }
        _ => Err(node.expected("a file, or { rust = \"NAME\" }")),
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
    if dtype.is_float() && dtype.bytes() > 1.0 {
        Ok(dtype)
    } else {
        Err(node.expected("float32, float16, bfloat16 or float64"))
    }
}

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

fn cargo_profile(node: &Node) -> Read<String> {
    let is_allowed = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_');
    match node.text()? {
        "debug" => Err(node.problem("Cargo calls this profile `dev`")),
        name if !name.is_empty() && name.chars().all(is_allowed) => Ok(name.to_owned()),
        _ => Err(node.expected("the name of a Cargo profile, like \"release\"")),
    }
}
