//! Reasons to doubt a profile's figures.

use super::NOTICEABLE_WAIT;
use crate::display::{duration, joined, percent, plural};
use crate::gate::Findings;
use crate::profile::Profile;
use crate::report;

/// Unsynchronised timings diverge when they are under this part of the synchronised ones.
const DIVERGENT: f64 = 0.8;

pub fn warnings(findings: &Findings, profile: &Profile, summary: &report::Profile) -> Vec<String> {
    let structure = &findings.inspection.structure;
    let mut warnings = [findings.loaded.warnings.as_slice(), &structure.warnings].concat();
    warnings.extend(structure.without_layers.iter().map(|reason| format!("there are no layer figures: {reason}")));
    if let Some(Err(reason)) = findings.scale(profile) {
        warnings.push(format!("time limits apply unscaled: {reason}"));
    }
    if let Some(macs) =
        findings.counts.layer_macs.get("").filter(|macs| profile.settings.count && macs.exact().is_none())
    {
        warnings.push(format!(
            "FLOPs are not counted, because there is no formula for {}; see `ignore_ops`",
            joined(&macs.uncounted, ", ")
        ));
    }
    if findings.samples.processes.iter().any(|process| !process.warmed_up.settled) {
        warnings.push("timings were still falling when warm-up gave up; set `warmup` to a number of runs".to_owned());
    }
    if let Some(line) = findings.printed.lines().last() {
        warnings.push(format!("the model or libtorch printed: {}", line.chars().take(200).collect::<String>()));
    }
    warnings.extend(busy(findings, summary));
    if let (Some(early), Some(whole)) = (&summary.unsynchronised_ns, &summary.total.latency_ns)
        && early.p50 < DIVERGENT * whole.p50
    {
        let (early, whole) = (duration(early.p50), duration(whole.p50));
        warnings.push(format!("a timer without synchronisation would read {early}, while the device works for {whole}; only the latter is gated"));
    }
    warnings
}

fn busy(findings: &Findings, summary: &report::Profile) -> Vec<String> {
    let Some(contention) = &summary.contention else { return Vec::new() };
    let runs = findings.samples.plain_runs().count();
    let waiting = contention.waited_ns / findings.samples.plain_runs().map(|run| run.wall).sum::<f64>();
    let preemptions = plural(contention.preemptions as usize, "preemption");
    let busy = match contention.disturbed_runs {
        all if all == runs => {
            Some("the machine was busy: every run waited for a CPU, and these figures include the wait".to_owned())
        }
        some if some * 10 > runs => Some(format!(
            "the machine was busy: {some} of {runs} runs waited for a CPU and were left out ({preemptions})"
        )),
        0 if waiting > NOTICEABLE_WAIT && summary.threads == 1 && summary.device == "cpu" => Some(format!(
            "the machine was busy: {} of the wall time went on waiting for a CPU, and is not counted ({preemptions})",
            percent(waiting)
        )),
        _ => None,
    };
    let throttled = (contention.throttled_ns > 0.0)
        .then(|| format!("the CPU quota throttled this job for {}", duration(contention.throttled_ns)));
    busy.into_iter().chain(throttled).collect()
}
