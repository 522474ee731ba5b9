//! Describes what one worker is to run: a program, a model and its settings. `prepare` makes one for the candidate and
//! one for the baseline.

use std::rc::Rc;

use crate::backend::python::{self, ImportStep};
use crate::backend::routine;
use crate::executable::Executable;
use crate::profile::{Allocator, DeviceChoice, ModelSource, Setup};

/// The candidate or the baseline, ready to be started. Each has a worker process to itself.
#[derive(Clone, Debug)]
pub struct WorkerSpec {
    pub executable: Executable,
    pub model: ModelSource,
    pub setup: Setup,
    /// Whether address randomisation is off, as it is for two sides that run one executable. Where its code happens to
    /// lie moves a short model's time by some percent.
    pub fixed_addresses: bool,
    /// What a Python worker imports before it is copied, so that its copies need not.
    pub imports: Rc<[ImportStep]>,
}

/// The variable that names the folder in which `torch.compile` keeps what it has compiled. Without it, that is within
/// the temporary folder, of which each worker has its own.
pub const COMPILER_CACHE_VARIABLE: &str = "TORCHINDUCTOR_CACHE_DIR";

impl WorkerSpec {
    pub fn new(executable: Executable, model: ModelSource, setup: Setup) -> Self {
        Self { executable, model, setup, fixed_addresses: false, imports: Rc::default() }
    }

    pub fn runs_python(&self) -> bool {
        self.model.python().is_some()
    }

    pub fn runs_onnx(&self) -> bool {
        self.model.file().is_some_and(crate::formats::onnx::is_onnx)
    }

    /// Whether it can get ready beside another side without the two holding each other up much.
    pub fn keeps_to_one_cpu(&self) -> bool {
        self.setup.thread_count() == 1 && self.setup.device == DeviceChoice::Cpu
    }

    /// Returns the variables that its worker must start with.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        // libtorch uses mimalloc on aarch64, and Rust code may use it anywhere. mimalloc reads this as it loads.
        let keeps_pages =
            (self.setup.allocator == Allocator::Steady).then(|| ("MIMALLOC_PURGE_DELAY", "-1".to_owned()));
        let of_the_back_end = match self.runs_python() {
            true => python::environment(&self.setup),
            false => routine::environment(&self.model, &self.setup),
        };
        of_the_back_end.into_iter().chain(keeps_pages).collect()
    }

    /// Whether the two workers are alike until they load their models.
    pub fn starts_like(&self, other: &Self) -> bool {
        (&self.executable, self.fixed_addresses, &self.imports, self.environment())
            == (&other.executable, other.fixed_addresses, &other.imports, other.environment())
    }
}
