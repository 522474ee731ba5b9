//! Puts the result of a bisection into words: the text that the command prints, and the phrases that the page shares
//! with it.

use crate::report::bisection::{Bisection, Commit, SearchedProfile, SkippedCommit, Step};
use crate::report::types::Verdict;
use crate::util::display::{layers_name, percent, plural, printable, range, signed_percent};
use crate::util::git_history::short_id;

impl Step {
    /// Returns text such as "+5.1% (4.2% to 5.9%)".
    pub fn size(&self) -> String {
        let Some(interval) = self.comparison.as_ref().and_then(|it| it.interval.as_ref()) else {
            return "unchanged".to_owned();
        };
        let [lower, upper] = [interval.lower, interval.upper].map(|end| end.map(signed_percent));
        format!("{} ({})", signed_percent(self.slowdown()), range(lower, upper))
    }

    /// Names the layer that added most time, with its cause and its line.
    pub fn worst_layer(&self) -> Option<String> {
        let layer = self.comparison.as_ref()?.changes.first().filter(|layer| layer.added_ns > 0.0)?;
        let source = layer.source.as_ref().map(|source| format!(", at {source}")).unwrap_or_default();
        Some(printable(&format!("{}: {}{source}", layers_name(&layer.name, &layer.layers), layer.cause.as_ref()?)))
    }
}

impl Bisection {
    /// Returns a commit's short id and its subject.
    pub fn title(&self, commit: &str) -> String {
        printable(&format!("{} {}", short_id(commit), self.commits[self.position(commit)].subject))
    }

    /// Names the commits of a step, as in "9786bab12 Add a head" or "9786bab12..1e35d0174 (8 commits)".
    pub fn commits_of(&self, step: &Step) -> String {
        match self.position(&step.to) - self.position(&step.from) {
            1 => self.title(&step.to),
            count => format!("{}..{} ({})", short_id(&step.from), short_id(&step.to), plural(count, "commit")),
        }
    }

    /// Sums up one profile in a sentence that follows its name.
    pub fn conclusion(&self, profile: &SearchedProfile) -> String {
        if let Some(error) = &profile.error {
            return format!("could not be searched: {error}");
        }
        let limit = percent(self.min_slowdown);
        let found = match self.culprits_of(profile).count() {
            0 => format!("no single commit was found to make it {limit} slower"),
            count => format!("{} made it more than {limit} slower", plural(count, "commit")),
        };
        let overall = profile.steps.iter().map(|step| 1.0 + step.slowdown()).product::<f64>() - 1.0;
        let effort = format!(
            "{} in {}",
            plural(self.commits.len() - 1, "commit"),
            plural(profile.timed_comparisons, "timed comparison")
        );
        let is_skipped = |end: &Commit| profile.skipped.iter().any(|skipped| skipped.commit == end.commit);
        let ends = [(self.commits.first(), "good"), (self.commits.last(), "bad")].into_iter();
        let unsearched: String = ends
            .filter(|(end, _)| end.is_some_and(is_skipped))
            .map(|(_, name)| format!(". The {name} commit cannot be built, so that end of the range was not searched"))
            .collect();
        format!("{found}. It changed by {} in all, over {effort}{unsearched}", signed_percent(overall))
    }

    /// Returns what the command prints at its end.
    pub fn text(&self) -> String {
        let mut lines = Vec::new();
        for profile in &self.profiles {
            lines.push(format!("{}: {}", profile.name, self.conclusion(profile)));
            for (culprit, step) in self.culprits_of(profile) {
                lines.push(format!("\n  {}\n    slower by   {}", self.title(&culprit.commit), step.size()));
                let others = culprit.range.iter().filter(|commit| **commit != culprit.commit);
                lines.extend(others.map(|commit| format!("    or else     {}, which was skipped", self.title(commit))));
                lines.extend(step.worst_layer().map(|layer| format!("    layer       {layer}")));
                let differences = step.comparison.iter().flat_map(|comparison| &comparison.differences);
                lines.extend(differences.map(|difference| format!("    differs     {}", printable(difference))));
            }
            for whole in &profile.spread {
                lines.push(format!("\n  {} is spread over small steps in {}:", whole.size(), self.commits_of(whole)));
                let steps = self.steps_within(profile, whole).filter(|step| step.comparison.is_some());
                lines.extend(
                    steps.map(|step| format!("    {:>7}  {}", signed_percent(step.slowdown()), self.commits_of(step))),
                );
            }
            for step in profile.steps.iter().filter(|step| step.verdict == Verdict::Inconclusive) {
                lines.push(format!(
                    "\n  undecided: {} reads {}, even after more sampling",
                    self.commits_of(step),
                    step.size()
                ));
            }
            for SkippedCommit { commit, reason } in &profile.skipped {
                lines.push(format!("\n  skipped {}\n    {}", self.title(commit), reason.replace('\n', "\n    ")));
            }
            lines.push(String::new());
        }
        lines.join("\n")
    }
}
