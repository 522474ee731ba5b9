//! Weights that are constants on one side and inputs of the graph on the other. The operators stay as they were, or only
//! their kernels change, so nothing in the calls themselves says why they are slower.

use itertools::Itertools;

use super::cause::{Cause, Reach};
use crate::model::Inspection;
use crate::util::display::{abridged, exact, printable};

/// How the line that `difference` makes begins.
pub const LABEL: &str = "weights that are inputs of the graph:";

fn names(side: &Inspection) -> Vec<&str> {
    side.weight_inputs.iter().map(|weight| &*weight.name).unique().collect()
}

/// For the list of what differs between two sides. It says nothing if both have some, since their numbers then only
/// follow the sizes of the models.
pub fn difference(baseline: &Inspection, model: &Inspection) -> Option<String> {
    let (then, now) = (names(baseline), names(model));
    let [before, after] = [&then, &now].map(|names| exact(names.len() as u64));
    match (then.is_empty(), now.is_empty()) {
        (true, false) => Some(format!(
            "{LABEL} {before} → {after} ({}), which the runtime cannot prepare in advance",
            printable(&abridged(now))
        )),
        (false, true) => Some(format!("{LABEL} {before} → {after}")),
        _ => None,
    }
}

/// Puts it before the rest of a layer's `cause`, if the layer reads such weights on only one side.
pub fn put_first<'a>(cause: Cause<'a>, had_some: bool, has_some: bool) -> Cause<'a> {
    let gist = match (had_some, has_some) {
        (false, true) => "its weights became inputs of the graph",
        (true, false) => "its weights are no longer inputs of the graph",
        _ => return cause,
    };
    let text = if cause.is_other_work { format!("{gist}; {}", cause.text) } else { gist.to_owned() };
    Cause { gist: gist.to_owned(), text, origin: None, reach: Reach::Model, ..cause }
}
