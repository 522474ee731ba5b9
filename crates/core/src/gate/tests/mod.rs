//! Tests of the gate's verdicts, on a machine whose timings are scripted. They are exact, and take no real time.
//!
//! Each test writes a function that gives the milliseconds of a model's three layers in any run, and checks a profile
//! against it. This file has the helpers that they share.

mod absolute_limits;
mod blamed_layers;
mod budget_matching;
mod misleading_samples;
mod mixes_and_generations;
mod reported_figures;
mod sampling_effort;
mod slowdowns;
mod verdicts_under_load;

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;

use crate::backend::{Backends, Instrumentation};
use crate::cache::Cache;
use crate::gate::{Checked, Gate};
use crate::launcher::Launcher;
use crate::launcher::scripted::{ScriptedMachine, ScriptedRun, When};
use crate::plan::{Everything, Plan};
use crate::prepare::BaselineResolver;
use crate::profile::{self, ParseOptions, Source};
use crate::protocol::{PerSide, Threading};
use crate::report::Verdict::{self, *};
use crate::sampling::FirstRun;
use crate::{record, report};

const STEADY: [f64; 3] = [1.0, 3.99, 0.01];
/// Any file that exists will do for a scripted baseline.
const BASELINE: &str = "baseline = 'Cargo.toml'";

impl ScriptedMachine {
    /// Calls `act` for a profile named `m`, with `body` in its table from line 3 on. Under `generate`, it is the
    /// decoding profile.
    fn with_gate<T>(&self, body: &str, act: impl FnOnce(&Gate, &Plan) -> T) -> T {
        let text = format!("[profile.m]\nmodel = 'm.pt'\n{body}");
        let source = Source::decode(Path::new("profiles.toml"), text.as_bytes()).unwrap();
        let (specs, cache) =
            (profile::parse(&source, ParseOptions::default()).unwrap(), Cache::new(Path::new("unused")));
        let plan = Plan::new(specs.last().unwrap().clone());
        let backends = Backends::default();
        let gate = Gate::new(BaselineResolver::new(self, &backends, &cache, &source, &specs, None, |_| ()));
        act(&Gate { html: Some("target/latency/report.html".to_owned()), ..gate }, &plan)
    }

    fn check(&self, body: &str) -> Checked {
        self.with_gate(body, |gate, plan| gate.check(plan, gate.prepare(plan, &Everything), &Everything, &|_| ()))
    }
}

fn verdicts(checked: &Checked) -> Vec<Verdict> {
    checked.cases.iter().map(|case| case.verdict).collect()
}

/// Returns a factor within ±3%, which differs for every run, process and side.
fn jitter(when: When) -> f64 {
    let hash = crate::util::hash::hash((when.run, when.process, when.baseline));
    0.97 + 0.06 * hash as f64 / u64::MAX as f64
}

fn noisy(layers: impl Fn(When) -> [f64; 3] + 'static) -> ScriptedMachine {
    ScriptedMachine::new(move |when| layers(when).map(|millis| millis * jitter(when)))
}

fn calibration(time: &str) -> String {
    format!("calibration = {{ time = '{time}', workload = 1, torch = '2.15.0+cpu' }}")
}
