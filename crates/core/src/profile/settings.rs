//! The settings of one profile, with their defaults: everything in its table except the budgets. The part that a worker
//! needs is the `Setup`, and the rest tells the controller how to build, sample and judge. Most fields are named for
//! their keys, which `setting_keys.rs` reads and `docs/reference/profiles.md` describes.

use std::path::PathBuf;
use std::time::Duration;

use super::accepted::Accepted;
use super::build::{Build, PythonEnvironment};
use super::calibration::Calibration;
use super::model_source::ModelSource;
use super::setup::{LONGEST_GENERATION, Setup};
use crate::quantity::Fraction;

/// What becomes of a case that cannot be run here, or that is left undecided.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Fallback {
    #[default]
    Fail,
    Skip,
}

/// What the candidate is compared with.
#[derive(Clone, Debug, PartialEq)]
pub enum Baseline {
    /// The baseline is this model file.
    File(PathBuf),
    /// The baseline is the same profile at the merge base with this revision.
    Git(String),
    /// The baseline is the file at the model's relative path under this folder.
    Dir(PathBuf),
    /// The baseline is this other profile of the same file.
    Profile(String),
}

/// What a profile was called at the merge base, where the harness cannot work that out.
#[derive(Clone, Debug, PartialEq)]
pub enum EarlierName {
    Was(String),
    /// The profile is new.
    None,
}

/// The settings of one profile at one point of its sweep, with every override applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The model is `None` only while the file is being read, since a profile without one is refused.
    pub model: Option<ModelSource>,
    pub build: Option<Build>,
    pub environment: Option<PythonEnvironment>,
    pub renamed_from: Option<EarlierName>,
    pub setup: Setup,
    /// The Cargo profile to build workers with. With `None`, the workers are the test as it was built.
    pub cargo_profile: Option<String>,
    /// The `--machine` labels on which the profile exists. With `None`, it exists everywhere.
    pub machines: Option<Vec<String>>,
    /// What to do if the profile's device is missing.
    pub if_unavailable: Fallback,
    /// The number of warm-up runs, or `None` for "auto".
    pub warmup: Option<usize>,
    /// The number of timed runs, or `None` for "auto".
    pub samples: Option<usize>,
    pub confidence: Fraction,
    /// How long sampling may go on, or `None` for "auto".
    pub max_time: Option<Duration>,
    /// The longest wait for a build, an installation, a model to load or a single run.
    pub timeout: Duration,
    /// What to do with a case that sampling leaves undecided.
    pub inconclusive: Fallback,
    pub baseline: Option<Baseline>,
    /// The revision, or the pattern of tags, that `drift` is measured against.
    pub since: Option<String>,
    /// All the profile's entries, including those that are for other points of its sweep.
    pub accepted: Vec<Accepted>,
    /// The part of the total time that a layer or an operator must add before its `slowdown` can fail.
    pub min_effect: Fraction,
    pub calibration: Option<Calibration>,
    /// Whether MACs and FLOPs are counted.
    pub count: bool,
    /// The operators that count as zero MACs although they have no formula.
    pub ignore_ops: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            model: None,
            build: None,
            environment: None,
            renamed_from: None,
            setup: Setup::default(),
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
            since: None,
            accepted: Vec::new(),
            min_effect: Fraction(0.005),
            calibration: None,
            count: true,
            ignore_ops: Vec::new(),
        }
    }
}

impl Settings {
    /// Returns the `setup`, with the time limit for a generation that follows from `max_time` and `timeout`.
    pub fn setup_for_a_worker(&self) -> Setup {
        Setup {
            longest_generation: self.max_time.unwrap_or(LONGEST_GENERATION).min(self.timeout),
            ..self.setup.clone()
        }
    }
}
