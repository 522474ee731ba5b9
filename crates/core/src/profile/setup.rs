//! The part of a profile's settings that a worker process needs in order to load and run the model. The controller
//! sends a `Setup` to each worker, and keeps the rest of the `Settings`, which say how to sample and to judge. A few
//! fields have no key in the file, and are filled in by the harness.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::inputs::{Contents, Input, NamedInput};
use super::onnx::OnnxSettings;
use super::scenario::Scenario;
use super::sweep::SweepPoint;
use crate::model::DType;

/// The time that one generation may take by default. A median needs about a dozen generations, and an automatic
/// `max_time` is at most 10 minutes.
pub const LONGEST_GENERATION: Duration = Duration::from_secs(60);

/// What a worker needs to know to run a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The method of the model that is called.
    pub method: String,
    pub device: DeviceChoice,
    /// The inputs that the profile gives. If it gives none, those in the model's file are used.
    pub inputs: Option<Vec<NamedInput>>,
    /// The model that this one is compared with, whose inputs are used if this one has none. No key sets this.
    pub inputs_from: Option<PathBuf>,
    /// The variables of the sweep or mix that no input names, which an ONNX graph must have as symbolic dimensions.
    pub dimensions: SweepPoint,
    /// The variables that the graph may have as dimensions but need not, because their `at` tables already give them an
    /// effect.
    pub optional_dimensions: SweepPoint,
    /// For an AOTInductor package, the archive that it was compiled from.
    pub compiled_from: Option<PathBuf>,
    /// The floating-point type that the model is converted to.
    pub dtype: Option<DType>,
    /// The number of threads for each operator. `None` stands for all the CPUs that are allowed.
    pub threads: Option<usize>,
    pub allocator: Allocator,
    pub tf32: Option<bool>,
    pub cudnn_benchmark: Option<bool>,
    /// The shared libraries of operators to load before the model.
    pub custom_ops: Vec<PathBuf>,
    pub seed: u64,
    pub onnx: OnnxSettings,
    pub scenario: Scenario,
    /// The time that one generation may take, from `max_time` and `timeout`. No key sets this.
    pub longest_generation: Duration,
    /// For each variant, the values of the inputs that the profile leaves open, once a trial run has found them. No key
    /// sets this.
    pub found_contents: Vec<Vec<Contents>>,
    /// The number of this worker process within its measurement, from 0. No key sets this.
    pub process: usize,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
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
        }
    }
}

impl Setup {
    /// Returns the files that a worker reads besides the model.
    pub fn files(&self) -> Vec<PathBuf> {
        self.clone().files_mut().into_iter().map(std::mem::take).collect()
    }

    /// Returns the same paths as `files`, so that they can be pointed at another revision's copies.
    pub fn files_mut(&mut self) -> Vec<&mut PathBuf> {
        let of_mix = self.scenario.mix.iter_mut().flat_map(|mixed| &mut mixed.inputs);
        let inputs = self.inputs.iter_mut().chain(of_mix).flatten().flat_map(|(_, input)| input.leaves_mut());
        let paths = inputs.filter_map(|input| if let Input::File { path, .. } = input { Some(path) } else { None });
        let paths = paths.chain(&mut self.custom_ops).chain(self.scenario.files.values_mut().flatten());
        paths.chain(&mut self.compiled_from).collect()
    }

    /// Returns whether any input asks for a particular memory layout.
    pub fn has_layouts(&self) -> bool {
        let of_mix = self.scenario.mix.iter().flat_map(|mixed| &mixed.inputs);
        self.inputs.iter().chain(of_mix).flatten().any(|(_, input)| input.has_layout())
    }

    pub fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(allowed_cpus)
    }

    /// Returns the seed for the random numbers that a model draws by itself. It is the same for the candidate and the
    /// baseline, and differs from one process to the next.
    pub fn runtime_seed(&self) -> u64 {
        crate::util::hash::hash((self.seed, self.process))
    }
}

/// Returns the number of CPUs that this process may use, given its affinity and its cgroup's quota.
pub fn allowed_cpus() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The device that a profile asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum DeviceChoice {
    #[default]
    Cpu,
    Cuda(usize),
    Mps,
    Auto,
}

impl fmt::Display for DeviceChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cuda(index) => write!(formatter, "cuda:{index}"),
            other => formatter.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

/// How a worker's memory allocator treats freed memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Allocator {
    /// The system's allocator is used, but a comparison keeps its freed memory if the candidate and the baseline pay
    /// alike for page faults.
    #[default]
    Auto,
    /// Freed memory is kept for reuse, so that runs meet no page faults.
    Steady,
    /// The system's allocator is left as it is.
    System,
}
