//! Runs the search for one profile, and turns what it found into that profile's part of the result.

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::repository::{Observer, RepositoryHistory, Request};
use super::search::{Search, Stretch};
use crate::gate::Gate;
use crate::profile::ProfileSpec;
use crate::report::Verdict;
use crate::report::bisection::{GuiltyCommit, SearchedProfile, SkippedCommit};

/// Returns the steps of the profile's history, and the commits that made it slower.
pub fn search_profile<'a>(
    gate: &'a Gate<'a>,
    spec: &'a ProfileSpec,
    request: &'a Request<'a>,
    observer: &'a dyn Observer,
) -> Result<(SearchedProfile, Vec<GuiltyCommit>)> {
    ensure!(
        spec.scenario().rate().is_none(),
        "two commits cannot be paired under a `rate`; give its `load` a `concurrency` alone"
    );
    let mut history = RepositoryHistory::new(gate, spec, request, observer)?;
    let points = history.points.clone();
    let found = Search::new(&mut history, points, request.min_slowdown.0).run()?;
    history.saved.forget();

    let skipped = skipped_commits(&history, request.commits.len());
    let built = history.versions.values().filter(|version| version.is_ok()).count();
    if let Some(SkippedCommit { reason, .. }) = skipped.first() {
        ensure!(
            built >= 2,
            "there are no two commits to compare, since the others cannot be built. The first says: {reason}"
        );
    }
    let guilty = found.stretches.iter().filter(|stretch| history.step(**stretch).verdict == Verdict::Fail);
    let culprits = guilty.map(|stretch| culprit(&history, spec, *stretch)).collect();
    let profile = SearchedProfile {
        name: spec.name.clone(),
        error: None,
        timed_comparisons: history.timed_comparisons,
        steps: found
            .stretches
            .iter()
            .flat_map(|stretch| apart(&history, *stretch))
            .map(|it| history.step(it))
            .collect(),
        spread: found.spread.iter().map(|stretch| history.step(*stretch)).collect(),
        skipped,
    };
    Ok((profile, culprits))
}

/// Splits off the commits at the start of a stretch that have the same model as its older end, so that the change is shown
/// on the commits that can have made it.
fn apart(history: &RepositoryHistory, Stretch { older, newer }: Stretch) -> impl Iterator<Item = Stretch> {
    let last_alike = history.last_like_the_older(Stretch { older, newer });
    [Stretch { older, newer: last_alike }, Stretch { older: last_alike, newer }]
        .into_iter()
        .filter(|it| it.older < it.newer)
}

/// A commit that changes nothing of a model that cannot be built is skipped too.
fn skipped_commits(history: &RepositoryHistory, commits: usize) -> Vec<SkippedCommit> {
    let skipped = |commit: usize| {
        let reason = history.version_at(commit)?.clone().err()?;
        let is_its_own = history.points.contains(&commit);
        let reason = if is_its_own { reason } else { "it has the same model as the commit before it".to_owned() };
        Some(SkippedCommit { commit: history.id(commit).to_owned(), reason })
    };
    (0..commits).filter_map(skipped).collect()
}

fn culprit(history: &RepositoryHistory, spec: &ProfileSpec, stretch: Stretch) -> GuiltyCommit {
    let step = history.step(stretch);
    let suspects = history.points.range(history.last_like_the_older(stretch) + 1..=stretch.newer);
    let range = suspects.map(|commit| history.id(*commit).to_owned()).collect_vec();
    let layer = step.comparison.iter().flat_map(|it| it.changes.first()).find(|layer| layer.added_ns > 0.0);
    let differences = step.comparison.iter().flat_map(|comparison| &comparison.differences);
    let of_the_layer = layer.and_then(|layer| layer.cause.clone()).unwrap_or_default();
    let further = differences.filter(|difference| !of_the_layer.contains(*difference));
    GuiltyCommit {
        commit: step.to.clone(),
        profile: spec.name.clone(),
        slowdown: step.slowdown(),
        layer: layer.map(|layer| layer.name.clone()).unwrap_or_default(),
        cause: [&of_the_layer].into_iter().chain(further).filter(|part| !part.is_empty()).join("; "),
        source: layer.and_then(|layer| layer.source.clone()).unwrap_or_default(),
        range: if range.len() > 1 { range } else { Vec::new() },
    }
}
