//! The operators that have no multiply-accumulates by definition.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::family::only_prepares_weights;
use crate::model::Operator;

/// The lists are in the manual, so that the two cannot differ.
const PAGE: &str = include_str!("../../docs/operators-without-macs.md");

/// Whole names, and the beginnings of those that the page ends with `*`.
static LISTED: LazyLock<(HashSet<&str>, Vec<&str>)> = LazyLock::new(|| {
    let names =
        PAGE.split("```").skip(1).step_by(2).flat_map(|block| block.trim_start_matches("text").split_whitespace());
    let (prefixes, whole): (Vec<&str>, Vec<&str>) = names.partition(|name| name.ends_with('*'));
    (whole.into_iter().collect(), prefixes.into_iter().map(|prefix| prefix.trim_end_matches('*')).collect())
});

pub fn is_free(operator: &Operator) -> bool {
    let stem = operator.stem();
    let listed = |name: &str| LISTED.0.contains(name) || LISTED.1.iter().any(|prefix| name.starts_with(prefix));
    match operator.namespace() {
        _ if operator.elementwise => true,
        "aten" | "prims" | "quantized" | "_quantized" | "quantized_decomposed" | "mkldnn" | "onednn" => {
            listed(stem) || stem.strip_suffix("_copy").is_some_and(listed) || only_prepares_weights(stem)
        }
        namespace => listed(&format!("{namespace}::{stem}")),
    }
}
