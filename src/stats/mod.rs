//! From samples to intervals and verdicts, and the loop that asks for them. It knows no units, no
//! clock and nothing else of this crate. docs/method.md has the same steps in words.

mod bounded;
mod distributions;
mod independent;
mod interval;
mod moods;
mod noise;
mod queue;
mod round;
mod schedule;
mod sequential;
mod spells;
mod statistic;
mod terms;
mod trend;
mod verdict;

pub use bounded::View;
pub use interval::Interval;
pub use noise::{Noise, spread};
pub use queue::{Congestion, Services};
pub use round::{Costs, Round, Spent};
pub use schedule::OpenCase;
pub use sequential::{Sampler, sample_sequentially};
pub use spells::assumed_spell;
pub use statistic::{Statistic, median};
pub use terms::{Design, Question, Stopping, Terms};
pub use trend::Trend;
pub use verdict::{Assessment, Check, Decision};
