//! The result of a bisection, which is saved as `bisect.json` and drawn as a page. It names the commits that made each
//! profile slower, and has every step of the history that they were found in.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::files::HTML_FILE;
use super::html;
use super::types::{Comparison, Machine, Verdict};
use crate::util::display::{layers_name, percent, plural, printable, range, signed_percent};
use crate::util::files::write_atomically;
use crate::util::git_history::short_id;

const JSON_FILE: &str = "bisect.json";

#[derive(Serialize)]
pub struct Bisection {
    /// The commits that made a profile slower by `min_slowdown` or more, the oldest first for each profile.
    pub culprits: Vec<GuiltyCommit>,
    /// The commits at which some profile could not be built or run.
    pub skipped: Vec<String>,
    pub min_slowdown: f64,
    pub machine: Machine,
    /// All the commits from the good one to the bad one.
    pub commits: Vec<Commit>,
    pub profiles: Vec<SearchedProfile>,
}

#[derive(Clone, Serialize)]
pub struct Commit {
    pub commit: String,
    /// The first line of its message.
    pub subject: String,
}

#[derive(Serialize)]
pub struct GuiltyCommit {
    pub commit: String,
    pub profile: String,
    pub slowdown: f64,
    /// The layer that added most time, or a pattern for several. It is empty if no layer inside the model stands out.
    pub layer: String,
    pub cause: String,
    /// The `FILE:LINE` of the cause as that commit has it. It is empty if that is not known.
    pub source: String,
    /// If skipped commits come just before it, those and then the commit itself. Any of them may be the one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub range: Vec<String>,
}

/// What the search found of one profile.
#[derive(Default, Serialize)]
pub struct SearchedProfile {
    pub name: String,
    /// Why the profile could not be searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub timed_comparisons: usize,
    /// These cover the history from the first commit that could be built to the last.
    pub steps: Vec<Step>,
    /// The runs of steps that are slower as a whole, although none of their commits is by itself.
    pub spread: Vec<Step>,
    pub skipped: Vec<SkippedCommit>,
}

/// The change from one commit to a later one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub from: String,
    pub to: String,
    /// This is `fail` if `to` is slower by `min_slowdown` or more, and `pass` if it is not.
    pub verdict: Verdict,
    /// This is absent if both commits have the same model, so that nothing was timed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
}

#[derive(Serialize)]
pub struct SkippedCommit {
    pub commit: String,
    pub reason: String,
}

impl Step {
    pub fn slowdown(&self) -> f64 {
        self.comparison.as_ref().map_or(0.0, |comparison| comparison.total.slowdown)
    }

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
    /// Writes `bisect.json` and `report.html` into `folder`.
    pub fn save(&self, folder: &Path) -> Result<()> {
        write_atomically(&folder.join(JSON_FILE), &serde_json::to_vec_pretty(self)?)?;
        write_atomically(&folder.join(HTML_FILE), html::render_bisection(self).as_bytes())
    }

    /// Removes an earlier search's files, so that they are not taken for this one's, and checks that new ones can be
    /// written.
    pub fn clear(folder: &Path) -> Result<()> {
        super::files::remove_reports(folder, [JSON_FILE, HTML_FILE])
    }

    /// Returns the place of a commit in `commits`.
    pub fn position(&self, commit: &str) -> usize {
        self.commits.iter().position(|it| it.commit == commit).unwrap_or_default()
    }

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

    /// Returns the culprits of one profile, each with the step that convicts it.
    pub fn culprits_of<'a>(
        &'a self,
        profile: &'a SearchedProfile,
    ) -> impl Iterator<Item = (&'a GuiltyCommit, &'a Step)> {
        let culprits = self.culprits.iter().filter(|culprit| culprit.profile == profile.name);
        culprits.filter_map(|culprit| Some((culprit, profile.steps.iter().find(|step| step.to == culprit.commit)?)))
    }

    /// Returns the steps that lie within a run of them.
    pub fn steps_within<'a>(&'a self, profile: &'a SearchedProfile, whole: &Step) -> impl Iterator<Item = &'a Step> {
        let within = self.position(&whole.from)..self.position(&whole.to);
        profile.steps.iter().filter(move |step| within.contains(&self.position(&step.from)))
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
