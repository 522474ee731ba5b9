//! The result of a bisection, which is saved as `bisect.json` and drawn as a page. It names the commits that made each
//! profile slower, and has every step of the history that they were found in.

use serde::{Deserialize, Serialize};

use super::types::{Comparison, Machine, Verdict};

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
}

impl Bisection {
    /// Returns the place of a commit in `commits`.
    pub fn position(&self, commit: &str) -> usize {
        self.commits.iter().position(|it| it.commit == commit).unwrap_or_default()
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
}
