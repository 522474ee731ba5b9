//! The harness's part of `cargo latency bisect`. It has `bisect` search each selected profile's history, saves the result
//! and prints it. A slower commit is the answer to a question, and no failure.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::invocation::Invocation;
use super::output;
use super::progress::Progress;
use crate::bisect::{Observer, Request, search_profile};
use crate::gate::{Checked, Gate, Prepared};
use crate::plan::{Everything, Plan};
use crate::profile::ProfileSpec;
use crate::report::bisection::{Bisection, Commit, SearchedProfile};
use crate::util::display::did_you_mean;
use crate::util::git::Git;

/// Searches the commits from `good` to `bad`, and returns whether every profile could be searched.
pub fn bisect(invocation: &Invocation, good: &str, bad: &str) -> Result<bool> {
    let Invocation { arguments, gate, empty_report, .. } = invocation;
    let folder = arguments.report_folder();
    let specs = selected_profiles(invocation)?;
    let commits = commits(&gate.resolver.git()?, good, bad)?;
    Bisection::clear(&folder)?;
    let request = Request { commits: &commits, min_slowdown: arguments.min_slowdown, machine: &empty_report.machine };
    let progress = Progress::new(1);

    let (mut profiles, mut culprits) = (Vec::new(), Vec::new());
    for spec in specs {
        if let Some(reason) = gate.resolver.why_skipped(spec) {
            eprintln!("{}: skipped, because {reason}", spec.name);
            continue;
        }
        let (profile, guilty) = search_profile(gate, spec, &request, &progress).unwrap_or_else(|error| {
            let error = Some(format!("{error:#}"));
            (SearchedProfile { name: spec.name.clone(), error, ..SearchedProfile::default() }, Vec::new())
        });
        profiles.push(profile);
        culprits.extend(guilty);
    }
    ensure!(!profiles.is_empty(), "every profile was skipped, so nothing was searched");

    let skipped = profiles.iter().flat_map(|profile| &profile.skipped).map(|it| it.commit.clone()).unique().collect();
    let (min_slowdown, machine) = (arguments.min_slowdown.0, empty_report.machine.clone());
    let bisection = Bisection { culprits, skipped, min_slowdown, machine, commits, profiles };
    output::print_line(arguments, &format!("\n{}", bisection.text()));
    progress.finish(|| bisection.save(&folder))?;
    output::print_line(arguments, &output::where_reports_are(arguments));
    Ok(bisection.profiles.iter().all(|profile| profile.error.is_none()))
}

/// A profile's name stands for all the points of its sweep.
fn selected_profiles<'a>(invocation: &'a Invocation) -> Result<Vec<&'a ProfileSpec>> {
    let specs = invocation.plans.iter().map(|plan| &plan.spec);
    let Some(name) = &invocation.arguments.bisect_profile else { return Ok(specs.collect()) };
    let selected =
        specs.clone().filter(|spec| spec.name == *name || spec.name.starts_with(&format!("{name}::"))).collect_vec();
    ensure!(!selected.is_empty(), "there is no profile `{name}`{}", did_you_mean(name, specs.map(|spec| &*spec.name)));
    Ok(selected)
}

fn commits(git: &Git, good: &str, bad: &str) -> Result<Vec<Commit>> {
    let (first, last) = (git.commit(good)?, git.commit(bad)?);
    ensure!(first != last, "`{good}` and `{bad}` are the same commit, so there is nothing between them");
    let ids = git.commits_from(&first, &last)?;
    if ids.last() != Some(&last) {
        bail!(
            "`{good}` is not in the history of `{bad}`; give the older commit first, and in a shallow clone run `git fetch --unshallow`"
        );
    }
    ids.into_iter().map(|commit| Ok(Commit { subject: git.subject(&commit)?, commit })).collect()
}

impl Observer for Progress {
    fn say(&self, line: &str) {
        eprintln!("{line}");
    }

    fn check(&self, name: &str, gate: &Gate, plan: &Plan, prepared: Prepared) -> Result<Checked> {
        self.measure_and_clear(name, |stage| gate.check(plan, Ok(prepared), &Everything, stage))
    }
}
