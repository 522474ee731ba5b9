//! From samples to intervals and verdicts, and the loop that asks for them. It knows no units, no
//! clock and nothing else of this crate. docs/verdicts.md has the same steps in words.

mod absolute;
mod assessment;
mod bounded;
mod bursts;
mod noise;
pub mod paired;
mod queue;
mod round;
mod schedule;
mod sequential;
mod statistic;
mod terms;
mod trend;

pub use absolute::Check;
pub use assessment::{Assessment, Decision, Interval};
pub use bounded::View;
pub use bursts::{aged_process, assumed_burst, longest_burst_below};
pub use noise::Noise;
pub use queue::{Congestion, Services};
pub use round::{Costs, Round, Spent};
pub use schedule::{OpenCase, USUAL_TIME};
pub use sequential::{Conclusion, Sampler, sample_sequentially};
pub use statistic::{Statistic, median};
pub use terms::{Design, Question, Stopping, Terms};
pub use trend::Trend;
