//! The two ways in which profiling a run can fail. A model with too many kernels for the profiler can still have its
//! total timed, so callers must be able to tell that outcome from any other failure.

use std::fmt;

use latency_budget_core::util::display;

/// The size of the largest profiler's file that is read. An event takes over 100 bytes, so this is reached before ONNX
/// Runtime's own limit of a million events, past which it drops them.
pub const MAX_BYTES: u64 = 96 << 20;

/// The reason why a profiled run gave no timeline.
#[derive(Debug)]
pub enum ProfilerError {
    /// The run worked, but it ran more kernels than the profiler can record.
    TooManyEvents,
    /// The session, the run or the profiler's file failed.
    Failed(anyhow::Error),
}

impl ProfilerError {
    /// Says what was being done when a failure happened.
    pub fn with_context(self, context: &'static str) -> Self {
        match self {
            Self::TooManyEvents => Self::TooManyEvents,
            Self::Failed(error) => Self::Failed(error.context(context)),
        }
    }
}

impl From<anyhow::Error> for ProfilerError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

impl From<std::io::Error> for ProfilerError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.into())
    }
}

impl fmt::Display for ProfilerError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::TooManyEvents => {
                let limit = display::bytes(MAX_BYTES as f64);
                write!(formatter, "one run has more kernels than its profile can hold ({limit}, or about 150,000)")
            }
            Self::Failed(error) => write!(formatter, "{error}"),
        }
    }
}

impl std::error::Error for ProfilerError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::TooManyEvents => None,
            Self::Failed(error) => error.source(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_keeps_its_causes_and_repeats_none() {
        let failure = ProfilerError::from(anyhow::anyhow!("the cause")).with_context("the step");
        assert_eq!(format!("{:#}", anyhow::Error::from(failure)), "the step: the cause");
    }
}
