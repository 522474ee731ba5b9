//! Applies libtest's filters to the cases before any model is loaded, so that a profile which is not wanted costs
//! nothing.
//!
//! The hard part is a pattern such as `layer.*`. The names of its cases contain the names of layers, which are unknown
//! until the model loads. So the question there is whether any layer at all could give a name that a filter matches.

use super::arguments::Libtest;
use crate::plan::{CaseId, NameTemplate, Plan, Selection};
use crate::profile::Pattern;

impl Libtest {
    /// Returns whether the case of this name is to run.
    pub fn includes_name(&self, name: &str) -> bool {
        let matches = |filter: &String| if self.exact { name == filter } else { name.contains(filter) };
        let is_named = self.filters.is_empty() || self.filters.iter().any(matches);
        self.runs_cases() && is_named && !self.skip.iter().any(matches)
    }

    /// Returns whether these flags let any case run. `--bench` does not, since no case is a benchmark. Nor does
    /// `--ignored`, except under nextest, whose list is the only one that has ignored cases.
    pub fn runs_cases(&self) -> bool {
        !self.bench && (!self.ignored || self.is_from_nextest())
    }

    /// Chooses the profiles that `--record` measures. Recording adds budgets, so any profile could gain a case that
    /// matches. But a filter that names some profile is taken to mean only that one, which spares measuring the others.
    pub fn plans_to_record<'a>(&self, plans: &'a [Plan]) -> Vec<&'a Plan> {
        let prefix_of = |plan: &Plan| format!("{}::", plan.spec.name);
        let names =
            |filter: &str, plan: &Plan| prefix_of(plan).contains(filter) || filter.starts_with(&prefix_of(plan));
        let selects = |filter: &str, plan: &Plan| names(filter, plan) || !plans.iter().any(|any| names(filter, any));
        let is_wanted = |plan: &&Plan| {
            let is_selected = self.filters.is_empty() || self.filters.iter().any(|filter| selects(filter, plan));
            let is_skipped = !self.exact && self.skip.iter().any(|filter| prefix_of(plan).contains(filter));
            is_selected && !is_skipped
        };
        plans.iter().filter(is_wanted).collect()
    }

    /// Returns whether `filter` could match the name `before + layer + after` for some layer.
    fn could_match(&self, filter: &str, before: &str, after: &str) -> bool {
        if self.exact {
            return filter.strip_prefix(before).is_some_and(|rest| rest.ends_with(after));
        }
        if before.contains(filter) || after.contains(filter) {
            return true;
        }
        // Otherwise the filter must be an end of `before`, then some of a layer's name, then a beginning of `after`. A
        // layer's name is taken to have no colons, or no filter would rule anything out. It may have them if the filter
        // shows where it begins.
        let is_layer_then_after =
            |text: &str| splits(text).any(|(layer, end)| !layer.contains(':') && after.starts_with(end));
        splits(filter)
            .any(|(start, rest)| before.ends_with(start) && (start.ends_with("layer::") || is_layer_then_after(rest)))
    }
}

/// Yields every way to cut `text` in two, including those that leave one part empty.
fn splits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    (0..=text.len()).filter_map(|at| text.split_at_checked(at))
}

impl Selection for Libtest {
    fn includes(&self, case: &CaseId) -> bool {
        self.includes_name(&case.to_string())
    }

    fn may_include(&self, case: &CaseId) -> bool {
        let Some(NameTemplate { before, after, .. }) = case.template() else { return self.includes(case) };
        let is_skipped =
            !self.exact && self.skip.iter().any(|filter| before.contains(filter) || after.contains(filter));
        let may_be_named =
            self.filters.is_empty() || self.filters.iter().any(|filter| self.could_match(filter, &before, &after));
        self.runs_cases() && may_be_named && !is_skipped
    }

    fn names_layers_of(&self, case: &CaseId) -> bool {
        let Some(Ok(pattern)) = case.template().map(|template| Pattern::new(template.pattern)) else { return false };
        self.filters.iter().any(|filter| filter.contains("layer::") || pattern.matches(filter))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::harness::arguments::Arguments;

    #[test]
    fn a_pattern_is_ruled_out_only_by_a_filter_that_no_layer_could_meet() {
        let libtest = Arguments::parse_from(["test"]).libtest;
        for (filter, possible) in [
            ("net", true),
            ("conv1", true),
            ("net::layer::conv", true),
            ("conv1::p5", true),
            ("layer::a.b::p50", true),
            ("::p50", true),
            ("net::layer::Service::embed::p50", true),
            ("other::layer::Service::embed", false),
            ("other::layer", false),
            ("net::total", false),
            ("conv1::macs", false),
        ] {
            assert_eq!(libtest.could_match(filter, "net::layer::", "::p50"), possible, "{filter}");
        }
    }
}
