//! The results of a run. A [`Report`] holds the measurements of each profile and the verdict on each budget, and is
//! saved as `report.json`. Every other output is made from it: the terminal's tables, the HTML page, GitHub's
//! annotations and the exports. A program can load a stored report and read its figures:
//!
//! ```no_run
//! # fn main() -> Result<(), latency_budget::report::Error> {
//! let report = latency_budget::Report::load("target/latency/report.json")?;
//! let resnet = report.profile("resnet18").expect("a profile of that name");
//! for (class, sum) in resnet.sum_layers_by(|layer| layer.r#type.clone()) {
//!     println!("{class}: {} calls, {:?} ns", sum.calls, sum.time_ns);
//! }
//! # Ok(())
//! # }
//! ```

pub(crate) mod bisection;
mod error;
pub(crate) mod export;
mod failures;
mod files;
pub(crate) mod github;
mod histogram;
mod html;
mod machine;
mod merge;
mod provenance;
mod query;
#[cfg(test)]
mod samples;
pub(crate) mod summary;
pub(crate) mod table;
#[cfg(test)]
mod tests;
mod types;
mod upgrade;
mod views;

pub use error::Error;
pub(crate) use files::{HTML_FILE, clear};
pub(crate) use provenance::hashes_of_files;
pub use query::Sum;
pub use types::*;
