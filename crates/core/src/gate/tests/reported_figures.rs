//! Tests of what the report and the summary say of a mix, a generation and a queue.

use super::*;
use crate::report::summary::summary;
use crate::report::{Profile, Report};

const MIX: &str = "mix.seq = [16, 16, 16, 256]\ninput_shape = ['seq']";

fn profile_and_summary(checked: Checked) -> (Profile, String) {
    let mut report = Report::default();
    checked.add_to(&mut report);
    (report.profiles[0].clone(), summary(&report, &report.profiles[0]))
}

fn by_length() -> ScriptedMachine {
    ScriptedMachine::new(|when| [[4.0, 50.0][when.input.variant], 0.0, 0.0])
}

#[test]
fn under_a_mix_the_counted_input_has_times_of_its_own() {
    let profile = by_length().check(&format!("{MIX}\nsamples = 200\ntotal = '1s'")).profile.unwrap();
    let (counted, stem) = (profile.counted_run.as_ref().unwrap(), profile.layer("stem").unwrap());
    assert_eq!((&*counted.name, 4 * counted.runs), ("seq 256", profile.samples));
    assert_eq!([counted.latency_ns.as_ref().map(|it| it.p50), stem.counted_run_ns], [Some(50e6); 2]);
    assert_eq!([profile.median(), stem.median()], [Some(4e6); 2]);
    assert_eq!(ScriptedMachine::new(|_| STEADY).check("total = '1s'").profile.unwrap().counted_run, None);
}

#[test]
fn each_input_has_the_percentile_that_failed_however_few_its_runs() {
    let profile = by_length().check(&format!("{MIX}\nsamples = 40\ntotal.latency.p99_9 = '8ms'")).profile.unwrap();
    let tails: Vec<_> = profile.by_input.iter().map(|input| (input.latency_ns.p99, input.latency_ns.p99_9)).collect();
    assert_eq!(tails, [(None, Some(4e6)), (None, Some(50e6))]);
}

#[test]
fn a_generation_speaks_of_tokens() {
    let script = ScriptedMachine::new(|_| [10.0, 0.0, 0.0]);
    let checked =
        script.check("generate = { prompt = 32, tokens = 4 }\ntotal = { latency = '1ms', throughput = 4000 }");
    assert!(checked.cases[0].message.starts_with("m::decode takes 10 ms for each token, 900% over"));
    let throughput = checked.cases[1].message.clone();
    assert!(throughput.starts_with("m::decode generates 400 tokens/s, 90% under its 4 k tokens/s budget"));
    let (_, summary) = profile_and_summary(checked);
    assert!(summary.contains("per token: median 10 ms") && summary.contains("400 tokens/s"), "{summary}");
    assert!(!(throughput + &summary).contains("items"));
}

#[test]
fn the_runs_that_are_kept_have_every_step_and_the_histogram_has_every_run() {
    let script = ScriptedMachine::new(|when| [1.0 + when.input.step as f64, 0.0, 0.0]);
    let checked = script.check("generate = { prompt = 32, tokens = 4 }\nsamples = 1600\ntotal = '1s'");
    let profile = checked.profile.unwrap();
    assert_eq!(profile.histogram.unwrap().runs.iter().sum::<usize>(), 1600);
    let kept = profile.runs.iter().filter(|run| !run.warmup).counts_by(|run| run.time_ns as u64);
    assert!(kept.len() == 4 && kept.values().sum::<usize>() == 1000 && kept.values().all(|runs| *runs > 200));
    let counted = profile.counted_run.unwrap();
    assert_eq!((&*counted.name, counted.latency_ns.unwrap().p50), ("the last token", 4e6));
}

#[test]
fn a_queue_that_keeps_up_has_one_rate_whatever_the_luck_of_its_arrivals() {
    let script = ScriptedMachine::new(|_| [1.0, 0.0, 0.0]);
    let (profile, summary) = profile_and_summary(script.check("load.rate = 100\nsamples = 100\ntotal = '1s'"));
    let load = profile.load.unwrap();
    let arrived = load.arrival_rate.unwrap();
    assert!(arrived > 105.0 && (0.98..=1.0).contains(&(load.achieved_rate / arrived)), "{load:?}");
    // Each request has four items.
    assert_eq!((load.sustained_rate, profile.total.throughput), (Some(100.0), Some(400.0)));
    assert!(summary.contains("keeps up with 100 requests a second, and could serve up to 1 k\n  waiting"), "{summary}");
}
