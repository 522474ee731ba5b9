//! What this crate knows about ONNX's operators. Each is either in a family that has a formula for its
//! multiply-accumulates (MACs), or listed as having none, or unknown. Each also has a kind, which is the name that
//! reports and budgets use for it. All the functions here are pure.

mod attributes;
mod families;
mod formulas;
mod kinds;
mod without_macs;

pub use attributes::attributes;
pub use families::{Family, Formula, family};
pub use formulas::{Shapes, macs};
pub use kinds::{kind, name};
pub use without_macs::{has_no_macs, only_moves};
