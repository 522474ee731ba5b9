//! Which threads do a model's work, which decides what a wait for a CPU means.

use serde::{Deserialize, Serialize};

use crate::backend::Model;
use crate::quantity::{Fraction, Nanos};

/// A wait whose effect cannot be told disturbs a run if it is more than both of these. Waking a
/// thread pool takes some microseconds even on an idle machine.
const TOLERATED_PART: Fraction = Fraction(0.05);
pub const TOLERATED_TIME: Nanos = Nanos::micros(100.0);

/// The longest doubtful wait that leaves a run undisturbed.
pub fn tolerated_in(run: Nanos) -> Nanos {
    TOLERATED_TIME.max(run * TOLERATED_PART)
}

/// Which threads do a model's work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Threading {
    /// The one that is timed.
    #[default]
    Single,
    /// A runtime's pool, or an accelerator.
    Pool,
    /// Whichever the user's code starts, which only each run can tell.
    Own,
}

impl Threading {
    pub fn of(model: &dyn Model, threads: usize) -> Self {
        match threads {
            _ if model.is_asynchronous() => Self::Pool,
            _ if model.structure().kind.is_rust_code() => Self::Own,
            1 => Self::Single,
            _ => Self::Pool,
        }
    }
}
