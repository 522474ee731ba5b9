//! The measurements that worker processes have collected for one profile, and the figures that can be read from it.
//!
//! Nothing here starts a process or reads a clock. `sampling` fills these types, and verdicts and reports read them.

mod calibration;
mod counted_run;
mod drive;
mod input_groups;
mod measured;
mod operator_times;
mod page_faults;
mod pairs;
mod series;
mod served;
mod store;
mod trends;

pub use calibration::Unscaled;
pub use counted_run::CountedRuns;
pub use drive::Drive;
pub use input_groups::Group;
pub use measured::Measured;
pub use operator_times::OperatorTimes;
pub use series::Series;
pub use store::{ProcessSamples, Samples};
pub use trends::Trends;
