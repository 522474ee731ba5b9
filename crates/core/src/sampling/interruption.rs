//! Why sampling ended before its cases were decided.

use std::fmt;

use crate::profile::Load;
use crate::util::display;

/// Why sampling ended before its cases were decided.
#[derive(Debug)]
pub enum Interruption {
    /// The model is too slow for its load. That is a verdict on the model, and not an error.
    Overloaded(Overloaded),
    /// A worker failed, crashed or ran out of time.
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Interruption {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

/// Recording and benchmarks reach no verdicts, so for them an overload is an error too.
impl From<Interruption> for anyhow::Error {
    fn from(interruption: Interruption) -> Self {
        match interruption {
            Interruption::Overloaded(overloaded) => Self::msg(overloaded),
            Interruption::Failed(error) => error,
        }
    }
}

/// Two processes could not keep up with the `rate`, so the queue would grow for ever.
#[derive(Clone, Copy, Debug)]
pub struct Overloaded {
    pub load: Load,
    /// The requests a second that it can serve.
    pub capacity: f64,
}

impl fmt::Display for Overloaded {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (rate, callers) =
            (display::number(self.load.rate.unwrap_or(0.0)), display::plural(self.load.concurrency, "caller"));
        write!(
            formatter,
            "cannot sustain {rate} requests a second: with {callers} it serves at most {}",
            display::number(self.capacity)
        )
    }
}
