//! Joins the reports of a run's shards.

use std::collections::HashSet;

use itertools::Itertools;

use super::{Case, Report, Verdict};

impl Report {
    /// One report, in which a missing, repeated or stale shard is a failed case.
    pub(crate) fn merge(mut shards: Vec<Report>) -> Report {
        shards.sort_by_key(|report| report.shard.as_ref().map(|shard| shard.index));
        let problems = [problems(&shards), of_other_runs(&shards)].concat();
        let mut merged = Report { version: super::VERSION, ..Report::default() };
        let (mut profiles, mut cases) = (HashSet::new(), HashSet::new());
        for (position, shard) in shards.into_iter().enumerate() {
            if position == 0 {
                (merged.machine, merged.file, merged.provenance) =
                    (shard.machine.clone(), shard.file, shard.provenance);
            }
            let elsewhere = (shard.machine != merged.machine).then_some(shard.machine);
            let unseen = shard.profiles.into_iter().filter(|profile| profiles.insert(profile.name.clone()));
            merged.profiles.extend(unseen.map(|profile| super::Profile { machine: elsewhere.clone(), ..profile }));
            merged.cases.extend(shard.cases.into_iter().filter(|case| cases.insert(case.name.clone()) || case.failed));
        }
        let nothing = (problems.is_empty() && merged.verdict() == Verdict::Skipped)
            .then(|| "every case was skipped, so nothing was checked".to_owned());
        let failure = |message| Case { name: "shards".to_owned(), message, failed: true, ..Case::default() };
        merged.cases.extend(problems.into_iter().chain(nothing).map(failure));
        merged
    }
}

fn of_other_runs(reports: &[Report]) -> Vec<String> {
    let revision = |report: &Report| {
        report.provenance.as_ref().and_then(|it| it.revision()).unwrap_or("no known commit".to_owned())
    };
    let file = |report: &Report| {
        let hash = report.provenance.as_ref().and_then(|it| it.profiles_hash.as_deref()).unwrap_or("unknown");
        // Outside a repository, one file's path depends on where each shard ran.
        let in_repository = report.provenance.as_ref().is_none_or(|it| it.commit.is_some());
        let name = report.file.as_deref().filter(|_| in_repository).unwrap_or("a file");
        format!("{name} with the hash {}", hash.chars().take(12).collect::<String>())
    };
    let disagreement = |what: &str, of: &dyn Fn(&Report) -> String| {
        let own = |report: &Report| {
            format!("shard {} is from {}", report.shard.as_ref().map_or(1, |it| it.index), of(report))
        };
        (!reports.iter().map(of).all_equal()).then(|| {
            format!("the shards are from different {what}, so run them again: {}", reports.iter().map(own).join("; "))
        })
    };
    Vec::from_iter(disagreement("commits", &revision).or_else(|| disagreement("profile files", &file)))
}

fn problems(reports: &[Report]) -> Vec<String> {
    // A run without --shard is the one shard of one.
    let shards: Vec<(usize, usize)> =
        reports.iter().map(|report| report.shard.as_ref().map_or((1, 1), |shard| (shard.index, shard.count))).collect();
    let count = shards.first().map_or(1, |(_, count)| *count);
    if shards.iter().any(|(_, other)| *other != count) {
        return vec![format!(
            "the reports are from different splits: {}",
            shards.iter().map(|(index, count)| format!("{index}/{count}")).join(", ")
        )];
    }
    let problem = |index| match shards.iter().filter(|shard| shard.0 == index).count() {
        0 => Some(format!("shard {index}/{count} is missing")),
        1 => None,
        _ => Some(format!("shard {index}/{count} is repeated")),
    };
    // Beyond this the count is damaged, and the first few missing shards say enough.
    (1..=count.min(shards.len() + 100)).filter_map(problem).collect()
}
