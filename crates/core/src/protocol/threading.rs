//! Says which threads do a model's work. That decides whether a wait for a CPU can be taken off a run's time, or only
//! makes the run doubtful. "Contention" in docs/internals/method.md has the rules.

use serde::{Deserialize, Serialize};

use crate::backend::Model;
use crate::quantity::{Fraction, Nanos};

/// A wait whose effect cannot be told disturbs a run if it is more than both of these. Waking a
/// thread pool takes some microseconds even on an idle machine.
const TOLERATED_PART: Fraction = Fraction(0.05);
pub const TOLERATED_TIME: Nanos = Nanos::micros(100.0);

/// Returns the longest wait of unknown effect that leaves a run of this length undisturbed.
pub fn tolerated_in(run: Nanos) -> Nanos {
    TOLERATED_TIME.max(run * TOLERATED_PART)
}

/// Which threads do a model's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Threading {
    /// Only the thread that is timed does the work.
    #[default]
    Single,
    /// A runtime's thread pool or an accelerator does the work.
    Pool,
    /// The user's code may start threads of its own, which only each run can tell.
    Own,
}

impl Threading {
    pub fn of(model: &dyn Model, threads: usize) -> Self {
        match threads {
            _ if model.is_asynchronous() => Self::Pool,
            _ if model.structure().kind.is_code() => Self::Own,
            1 => Self::Single,
            _ => Self::Pool,
        }
    }
}
