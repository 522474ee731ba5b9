//! Joins the reports of a run's shards into one, for `cargo latency merge`. A shard that is missing, repeated or from
//! another commit becomes a failed case, so that a CI job which never ran cannot leave the gate green.

use std::collections::HashSet;

use itertools::Itertools;

use super::types::{Case, Profile, Report, Shard, VERSION, Verdict};

impl Report {
    /// Returns one report with the profiles and the cases of all the `shards`.
    pub(crate) fn merge(mut shards: Vec<Report>) -> Report {
        shards.sort_by_key(|report| report.shard.as_ref().map(|shard| shard.index));
        let mut problems = missing_or_repeated(&shards);
        problems.extend(from_different_runs(&shards));
        let mut merged = Report { version: VERSION, ..Report::default() };
        let mut profiles = HashSet::new();
        let mut cases = HashSet::new();
        for (position, shard) in shards.into_iter().enumerate() {
            if position == 0 {
                merged.machine = shard.machine.clone();
                merged.file = shard.file;
                merged.gate_changes = shard.gate_changes;
                merged.provenance = shard.provenance;
            }
            let other_machine = (shard.machine != merged.machine).then_some(shard.machine);
            let unseen = shard.profiles.into_iter().filter(|profile| profiles.insert(profile.name.clone()));
            merged.profiles.extend(unseen.map(|profile| Profile { machine: other_machine.clone(), ..profile }));
            // A repeated case is kept only if it failed.
            merged.cases.extend(shard.cases.into_iter().filter(|case| cases.insert(case.name.clone()) || case.failed));
        }
        let all_skipped = (problems.is_empty() && merged.verdict() == Verdict::Skipped)
            .then(|| "every case was skipped, so nothing was checked".to_owned());
        let failure = |message| Case { name: "shards".to_owned(), message, failed: true, ..Case::default() };
        merged.cases.extend(problems.into_iter().chain(all_skipped).map(failure));
        merged
    }
}

/// Returns which shard `report` is. A run without `--shard` is the first shard of one.
fn shard_of(report: &Report) -> Shard {
    report.shard.clone().unwrap_or(Shard { index: 1, count: 1 })
}

/// Returns a message if the reports are from different commits, or else from different profile files.
fn from_different_runs(reports: &[Report]) -> Option<String> {
    let disagreement = |what: &str, origin: fn(&Report) -> String| {
        (!reports.iter().map(origin).all_equal()).then(|| {
            let describe = |report: &Report| format!("shard {} is from {}", shard_of(report).index, origin(report));
            let origins = reports.iter().map(describe).join("; ");
            format!("the shards are from different {what}, so run them again: {origins}")
        })
    };
    disagreement("commits", describe_commit).or_else(|| disagreement("profile files", describe_profile_file))
}

fn describe_commit(report: &Report) -> String {
    report.provenance.as_ref().and_then(|provenance| provenance.revision()).unwrap_or("no known commit".to_owned())
}

fn describe_profile_file(report: &Report) -> String {
    let provenance = report.provenance.as_ref();
    let hash = provenance.and_then(|provenance| provenance.profiles_hash.as_deref()).unwrap_or("unknown");
    // Outside a repository, the same file's path depends on where each shard ran.
    let in_repository = provenance.is_none_or(|provenance| provenance.commit.is_some());
    let name = report.file.as_deref().filter(|_| in_repository).unwrap_or("a file");
    format!("{name} with the hash {}", hash.chars().take(12).collect::<String>())
}

/// Returns a message for each shard that is not there exactly once.
fn missing_or_repeated(reports: &[Report]) -> Vec<String> {
    let shards = reports.iter().map(shard_of).collect_vec();
    let count = shards.first().map_or(1, |shard| shard.count);
    if shards.iter().any(|shard| shard.count != count) {
        let splits = shards.iter().map(|shard| format!("{}/{}", shard.index, shard.count)).join(", ");
        return vec![format!("the reports are from different splits: {splits}")];
    }
    let problem = |index| match shards.iter().filter(|shard| shard.index == index).count() {
        0 => Some(format!("shard {index}/{count} is missing")),
        1 => None,
        _ => Some(format!("shard {index}/{count} is repeated")),
    };
    // A damaged report could have a huge count, and the first hundred missing shards say enough.
    (1..=count.min(shards.len() + 100)).filter_map(problem).collect()
}
