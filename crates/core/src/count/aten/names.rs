//! Matches PyTorch's operators against the lists of names in `family` and `free`. A list leaves out PyTorch's own
//! namespaces and the underscores around a name, so `add` covers `aten::add`, `aten::add_` and `quantized::add`. An
//! operator of any other library must be listed with its namespace.

use std::collections::HashSet;

use super::call::CallSignature;

/// PyTorch's own namespaces, in all of which a name means the same. Another library's `linear` may be anything.
const SHARED_NAMESPACES: [&str; 10] = [
    "aten",
    "prims",
    "quantized",
    "_quantized",
    "quantized_decomposed",
    "onednn",
    "mkldnn",
    "mkl",
    "prepacked",
    "mkldnn_prepacked",
];

/// A set of operator names. A name may have one `*`, which stands for any text.
pub struct Names {
    exact: HashSet<&'static str>,
    /// The text before and after the `*` of each name that has one.
    patterns: Vec<(&'static str, &'static str)>,
}

impl Names {
    /// Each of the `lists` holds names that are separated by white space.
    pub fn new(lists: impl IntoIterator<Item = &'static str>) -> Self {
        let names = lists.into_iter().flat_map(str::split_whitespace);
        let (patterns, exact): (Vec<_>, Vec<_>) = names.partition(|name| name.contains('*'));
        let patterns = patterns.into_iter().filter_map(|pattern| pattern.split_once('*')).collect();
        Self { exact: exact.into_iter().collect(), patterns }
    }

    /// Whether the set has `name`, which must come from [`listed_name`].
    pub fn contains(&self, name: &str) -> bool {
        // A pattern without a namespace says nothing of another library's operators.
        let matches = |(start, end): &(&str, &str)| {
            name.starts_with(start) && name.ends_with(end) && start.contains("::") == name.contains("::")
        };
        self.exact.contains(name) || self.patterns.iter().any(matches)
    }
}

/// Returns the operator's name in the form that the lists use.
pub fn listed_name(operator: &CallSignature) -> String {
    match operator.namespace() {
        namespace if SHARED_NAMESPACES.contains(&namespace) => operator.stem().to_owned(),
        namespace => format!("{namespace}::{}", operator.stem()),
    }
}
