//! Turns timing samples into confidence intervals and decisions, and says how much more to sample.
//!
//! `sequential` has the sampling loop, and is the place to start reading. It asks `schedule` for a round of runs, and
//! then makes an interim analysis: `paired` judges a comparison with a baseline, and `absolute` judges a limit that has
//! no baseline. Both build on `confidence_sequence`, whose intervals stay valid however often they are checked.
//! `docs/internals/statistics.md` has the same method in words, and the symbols in these files are those of that page.
//!
//! This folder knows no units and reads no clock. It must import nothing else of the crate, because `tests/simulation`
//! compiles it on its own to measure its error rates.

mod absolute;
mod assessment;
mod bursts;
mod confidence_sequence;
mod design;
mod disturbed;
mod noise;
pub mod paired;
mod queue;
mod risk;
mod round;
mod schedule;
mod sequential;
mod statistic;
mod trend;

pub use absolute::AbsoluteLimit;
pub use assessment::{Assessment, Decision, Interval};
pub use bursts::{assumed_burst_length, long_process_without_baseline, max_burst_length_beyond};
pub use design::{CaseSpec, SequentialTest, StoppingRule};
pub use disturbed::DisturbedRunView;
pub use noise::Noise;
pub use queue::{Congestion, ServiceTimes};
pub use risk::AnalysisTerms;
pub use round::{Costs, Round, Spent};
pub use schedule::{OpenCase, USUAL_TIME};
pub use sequential::{Conclusion, Sampler, sample_sequentially};
pub use statistic::{Statistic, median};
pub use trend::Trend;
