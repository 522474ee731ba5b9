//! libtest's filters, applied before anything is loaded.

use super::arguments::Libtest;
use crate::plan::{CaseId, NameTemplate, Plan, Selection};
use crate::profile::Pattern;

impl Libtest {
    fn matches(&self, filter: &str, name: &str) -> bool {
        if self.exact { name == filter } else { name.contains(filter) }
    }

    pub fn includes_name(&self, name: &str) -> bool {
        let named = self.filters.is_empty() || self.filters.iter().any(|filter| self.matches(filter, name));
        self.runs_cases() && named && !self.skip.iter().any(|filter| self.matches(filter, name))
    }

    /// No case is a benchmark, and only nextest's list has ignored ones.
    pub fn runs_cases(&self) -> bool {
        !self.bench && (!self.ignored || self.is_from_nextest())
    }

    /// Recording adds budgets, so any profile could gain a matching case. A filter that names some
    /// profile is taken to mean that one, which spares measuring the others.
    pub fn plans_to_record<'a>(&self, plans: &'a [Plan]) -> Vec<&'a Plan> {
        let names = |filter: &String, plan: &Plan| {
            let prefix = format!("{}::", plan.spec.name);
            prefix.contains(filter) || filter.starts_with(&prefix)
        };
        let is_general = |filter: &String| !plans.iter().any(|plan| names(filter, plan));
        let wanted = |plan: &&Plan| {
            let skipped =
                !self.exact && self.skip.iter().any(|filter| format!("{}::", plan.spec.name).contains(filter));
            !skipped
                && (self.filters.is_empty()
                    || self.filters.iter().any(|filter| is_general(filter) || names(filter, plan)))
        };
        plans.iter().filter(wanted).collect()
    }

    /// Whether `filter` could match `before + layer + after` for some layer.
    fn could_match(&self, filter: &str, before: &str, after: &str) -> bool {
        if self.exact {
            return filter.strip_prefix(before).is_some_and(|rest| rest.ends_with(after));
        }
        // What the filter has left after overlapping each end must fit in a name. That is taken to
        // have no colons, or no filter would rule anything out, unless the filter shows where it begins.
        let cuts = |text: &'_ str| (0..=text.len()).filter(|at| text.is_char_boundary(*at)).collect::<Vec<_>>();
        let fits_rest =
            |rest: &str| cuts(rest).into_iter().any(|at| !rest[..at].contains(':') && after.starts_with(&rest[at..]));
        let fits =
            |(start, rest): (&str, &str)| before.ends_with(start) && (start.ends_with("layer::") || fits_rest(rest));
        before.contains(filter)
            || after.contains(filter)
            || cuts(filter).into_iter().any(|at| fits(filter.split_at(at)))
    }
}

impl Selection for Libtest {
    fn includes(&self, case: &CaseId) -> bool {
        self.includes_name(&case.to_string())
    }

    fn may_include(&self, case: &CaseId) -> bool {
        let Some(NameTemplate { before, after, .. }) = case.template() else { return self.includes(case) };
        let skipped = !self.exact && self.skip.iter().any(|filter| before.contains(filter) || after.contains(filter));
        let named =
            self.filters.is_empty() || self.filters.iter().any(|filter| self.could_match(filter, &before, &after));
        self.runs_cases() && named && !skipped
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
