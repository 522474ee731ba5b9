//! Lists of operators by name.

use std::collections::HashSet;

use super::CallSignature;

/// PyTorch's own, which mean the same by a name. Another library's `linear` may be anything.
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

/// Stems, in which one `*` may stand for anything. Outside `SHARED_NAMESPACES` they follow their namespace.
pub struct Names {
    whole: HashSet<&'static str>,
    around_a_star: Vec<(&'static str, &'static str)>,
}

impl Names {
    pub fn new(lists: impl IntoIterator<Item = &'static str>) -> Self {
        let names = lists.into_iter().flat_map(str::split_whitespace);
        let (patterns, whole): (Vec<_>, Vec<_>) = names.partition(|name| name.contains('*'));
        let around_a_star = patterns.into_iter().filter_map(|pattern| pattern.split_once('*')).collect();
        Self { whole: whole.into_iter().collect(), around_a_star }
    }

    /// `name` is a `listed_name`.
    pub fn contains(&self, name: &str) -> bool {
        // A pattern without a namespace says nothing of another library's operators.
        let matches = |(start, end): &(&str, &str)| {
            name.starts_with(start) && name.ends_with(end) && start.contains("::") == name.contains("::")
        };
        self.whole.contains(name) || self.around_a_star.iter().any(matches)
    }
}

pub fn listed_name(operator: &CallSignature) -> String {
    match operator.namespace() {
        namespace if SHARED_NAMESPACES.contains(&namespace) => operator.stem().to_owned(),
        namespace => format!("{namespace}::{}", operator.stem()),
    }
}
