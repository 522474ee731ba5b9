//! From samples to intervals and verdicts, and the loop that asks for them. It knows no units, no
//! clock and nothing else of this crate. docs/method.md has the same steps in words.

mod distributions;
mod independent;
mod interval;
mod noise;
mod schedule;
mod sequential;
mod statistic;
mod verdict;

pub use interval::Interval;
pub use noise::{Noise, spread};
pub use schedule::{Costs, Round, Spent, Stopping};
pub use sequential::{Design, Question, Sampler, sample_sequentially};
pub use statistic::{Statistic, median};
pub use verdict::{Assessment, Check, Decision};
