//! Explains weights that are constants on one side and inputs of the graph on the other.
//!
//! A runtime can pack or fold constant weights in advance, and cannot do so for inputs. The operators stay as they
//! were, or only their kernels change, so nothing in the calls themselves says why they are slower.

use itertools::Itertools;

use super::cause::{Cause, CauseScope};
use crate::model::{Inspection, Sides};
use crate::util::display::{abridged, exact, printable};

/// The line that `difference` makes begins with this.
pub const LABEL: &str = "weights that are inputs of the graph:";

/// Returns a line for the list of what differs between the two sides, if only one of them has such weights. If both
/// have some, their numbers only follow the sizes of the models.
pub fn difference(models: Sides<&Inspection>) -> Option<String> {
    let Sides { candidate, baseline } =
        models.map(|model| model.weight_inputs.iter().map(|weight| &*weight.name).unique().collect_vec());
    let line = format!("{LABEL} {} → {}", exact(baseline.len() as u64), exact(candidate.len() as u64));
    if baseline.is_empty() == candidate.is_empty() {
        None
    } else if candidate.is_empty() {
        Some(line)
    } else {
        Some(format!("{line} ({}), which the runtime cannot prepare in advance", printable(&abridged(candidate))))
    }
}

/// Makes the weights the first part of a layer's `cause`, if they are inputs of the graph on only one side.
pub fn lead_cause(cause: Cause<'_>, has_weight_inputs: Sides<bool>) -> Cause<'_> {
    let key = match has_weight_inputs {
        Sides { baseline: false, candidate: true } => "its weights became inputs of the graph",
        Sides { baseline: true, candidate: false } => "its weights are no longer inputs of the graph",
        _ => return cause,
    };
    let text = if cause.is_different_work { format!("{key}; {}", cause.text) } else { key.to_owned() };
    Cause { key: key.to_owned(), text, origin: None, scope: CauseScope::WholeModel, ..cause }
}
