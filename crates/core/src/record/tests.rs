//! Tests recording from end to end, on scripted timings and real profile files. The main property is that whatever is
//! recorded then passes the gate, however the file was written before.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::limits::propose;
use super::survey::measure;
use super::write::write;
use crate::backend::Backends;
use crate::cache::Cache;
use crate::gate::Gate;
use crate::launcher::scripted::{ScriptedMachine, When};
use crate::plan::{Everything, Plan};
use crate::prepare::BaselineResolver;
use crate::profile::{self, NewMachine, ParseOptions, ProfileSpec, Settings, Source};

const PLAIN_LAYERS: [&str; 3] = ["stem", "block.big", "block.tiny"];

/// A model of three layers, with the milliseconds that each takes.
#[derive(Clone, Copy, Debug)]
struct ScriptedModel {
    layers: [&'static str; 3],
    millis: [f64; 3],
}

impl ScriptedModel {
    const PLAIN: Self = Self { layers: PLAIN_LAYERS, millis: [10.0, 30.0, 5.0] };

    /// Each input of a mix takes longer than the last, and so does each step of a generation. Runs vary by 2%.
    /// The model's parameters are the microseconds of its first run.
    fn machine(self) -> ScriptedMachine {
        let mut machine = ScriptedMachine::new(move |when: When| {
            let jitter = ((7 * when.run + 3 * when.process) % 10) as f64 / 10.0;
            let size = (1 + when.input.variant) as f64 + 0.1 * when.input.step as f64;
            self.millis.map(|millis| millis * size * (1.0 + 0.02 * jitter))
        });
        machine.layers = self.layers;
        machine
    }
}

/// A profile file on disk, and the `--machine` that it is used with.
struct ProfileFile {
    folder: tempfile::TempDir,
    machine: Option<&'static str>,
}

impl ProfileFile {
    fn new(text: &str, machine: Option<&'static str>) -> Self {
        let file = Self { folder: tempfile::tempdir().unwrap(), machine };
        std::fs::write(file.folder.path().join("profiles.toml"), text).unwrap();
        file
    }

    fn source(&self) -> Source {
        Source::read(&self.folder.path().join("profiles.toml")).unwrap()
    }

    fn options(&self) -> ParseOptions<'static> {
        ParseOptions { machine: self.machine, new_machine: NewMachine::Allow, ..ParseOptions::default() }
    }

    fn specs(&self) -> Vec<ProfileSpec> {
        profile::parse(&self.source(), self.options()).unwrap()
    }

    fn with_gate<T>(&self, machine: &ScriptedMachine, act: impl FnOnce(&Gate, &[Plan]) -> T) -> T {
        let source = self.source();
        let specs = self.specs();
        let backends = Backends::default();
        let cache = Cache::new(Path::new("unused"));
        let gate = Gate::new(BaselineResolver::new(machine, &backends, &cache, &source, &specs, self.machine, |_| ()));
        act(&gate, &specs.iter().cloned().map(Plan::new).collect_vec())
    }

    /// Records every profile, and returns the names of the cases that were written.
    fn record(&self, machine: &ScriptedMachine) -> Result<Vec<String>> {
        self.with_gate(machine, |gate, plans| {
            let mut proposals = Vec::new();
            for plan in plans {
                let measured = measure(gate, plan, gate.resolver.candidate(&plan.spec).unwrap().0, &|_| ())?;
                proposals.push(propose(&plan.spec, &measured, &Everything, None)?);
            }
            write(gate.resolver.source, self.options(), &proposals)?;
            let cases = proposals
                .iter()
                .flat_map(|proposal| proposal.budgets.iter().map(|budget| budget.id(proposal.spec).to_string()));
            Ok(cases.collect())
        })
    }

    /// Runs the gate, and returns the messages of the cases that fail.
    fn failures(&self, machine: &ScriptedMachine) -> Vec<String> {
        self.with_gate(machine, |gate, plans| {
            let check = |plan| gate.check(plan, gate.prepare(plan, &Everything), &Everything, &|_| ()).cases;
            plans.iter().flat_map(check).filter(|case| case.failed).map(|case| case.message).collect()
        })
    }

    /// Returns all that decides how each point runs. A scripted worker takes any inputs, so its verdicts cannot show
    /// whether recording changed these.
    fn settings(&self) -> Vec<(String, Settings)> {
        self.specs().into_iter().map(|spec| (spec.name, Settings { calibration: None, ..spec.settings })).collect()
    }
}

/// Each entry has the lines that say how a profile runs, and a key that its `at` table may have.
const WAYS_TO_RUN: &[(&str, Option<&str>)] = &[
    ("model = 'm.pt'", None),
    ("model = 'm.pt'\nsweep.batch = [1, 8]\ninput_shape = ['batch']", Some("batch_8")),
    ("model = 'm.pt'\nmix.seq = [16, 16, 64]\ninput_shape = ['seq']", None),
    ("model = 'm.pt'\ngenerate = { prompt = 4, tokens = 3 }", Some("decode")),
    ("model = 'm.pt'\nsweep.n = [4]\ngenerate = { prompt = 'n', tokens = 2 }", Some("n_4::prefill")),
    ("model = 'm.pt'\nsweep.callers = [2]\nload.concurrency = 'callers'", Some("callers_2")),
    ("model = 'm.onnx'\nsweep.batch = [1, 8]", Some("batch_1")),
    ("model = 'm.onnx'\nsweep = { batch = [2], 'past.length' = [0, 4] }", Some("batch_2::past.length_4")),
    ("model = 'm.onnx'\nsweep.batch = [2]\nmix.seq = [4, 8]", Some("batch_2")),
    ("model = 'm.onnx'\nsweep.batch = [2]\ngenerate = { prompt = 4, tokens = 2 }", Some("batch_2::decode")),
];

/// A table may hold one line from each of these lists before it is recorded. No model meets these limits, except the
/// pattern's, which recording leaves alone. `LAYER` stands for the first layer's name.
const EARLIER_LINES: [&[&str]; 3] = [
    &[
        "total = '1ns'",
        "total.latency = { mean = '1ns', median = '1ns' }",
        "total = { throughput = 1e9, params = 1 }",
        "total = { first_run = '1ns', load_time = '1ns' }",
        "total.latency = false",
    ],
    &["layers = false", "layers.LAYER = '1ns'", "layers = { LAYER = { params = 1 } }", "layers.'**' = '10h'"],
    &[
        "seed = 3",
        "samples = 120",
        "calibration = false",
        "calibration = { time = '2ms', workload = 1, torch = '2.15.0' }",
    ],
];

/// Most of these names are awkward to write as TOML keys, or look like the keys of budgets.
const LAYER_NAMES: &[[&str; 3]] = &[
    PLAIN_LAYERS,
    ["0", "1.0", "1.1"],
    ["latency", "total.macs", "total.p50"],
    ["a", "a.params", "a.latency"],
    ["it's \"quoted\"", "é = [1] # x", "back\\slash\nnew line"],
    ["conv", "conv*", "con?"],
    ["Service::embed", "/encoder/Add", " spaced . out "],
];

fn earlier_lines() -> impl Strategy<Value = Vec<&'static str>> {
    EARLIER_LINES.map(select).prop_flat_map(|lines| subsequence(lines.to_vec(), 0..=2))
}

fn models() -> impl Strategy<Value = ScriptedModel> {
    let millis = select(&[[10.0, 30.0, 5.0], [0.0, 60.0, 20.0], [0.0004, 99.9, 7.0], [900.0, 500.0, 700.0]][..]);
    (select(LAYER_NAMES), millis).prop_map(|(layers, millis)| ScriptedModel { layers, millis })
}

/// Generates the text of a file with earlier lines in `[defaults]`, in the profile, and in its `at` and `machine`
/// tables.
fn profile_files(model: ScriptedModel) -> impl Strategy<Value = String> {
    let tables = [(); 5].map(|()| earlier_lines());
    (select(WAYS_TO_RUN), tables).prop_map(move |((way, at), tables)| {
        // No layer is timed under load, and so many runs of a model of seconds take longer than a profile may.
        let times_layers = |line: &str| line.starts_with("layers") && line.ends_with('\'');
        let is_slow = model.millis.iter().sum::<f64>() > 1000.0;
        let can_be_met =
            |line: &&str| !(way.contains("load.") && times_layers(line) || is_slow && line.starts_with("samples"));
        let [defaults, own, own_at, machine, machine_at] =
            tables.map(|lines| lines.into_iter().filter(can_be_met).join("\n"));
        let mut text =
            format!("[defaults]\n{defaults}\n[profile.m]\n{way}\n{own}\n[profile.m.machine.ci]\n{machine}\n");
        if let Some(at) = at {
            text += &format!("[profile.m.at.'{at}']\n{own_at}\n[profile.m.machine.ci.at.'{at}']\n{machine_at}\n");
        }
        text.replace("LAYER", &toml_edit::Key::new(model.layers[0]).to_string())
    })
}

/// Each case records and then checks every point, so there are an eighth as many as usual.
fn fewer_cases() -> ProptestConfig {
    let usual = crate::testing::seeded();
    ProptestConfig { cases: usual.cases / 8, ..usual }
}

proptest! {
    #![proptest_config(fewer_cases())]

    #[test]
    fn whatever_is_recorded_then_passes(
        (model, text) in models().prop_flat_map(|model| (Just(model), profile_files(model))),
        machine in select(&[None, Some("ci"), Some("a new one")][..]),
    ) {
        let file = ProfileFile::new(&text, machine);
        let settings = file.settings();
        file.record(&model.machine()).unwrap();
        prop_assert_eq!(file.settings(), settings, "{}", file.source().text);
        prop_assert_eq!(file.failures(&model.machine()), [""; 0], "{}", file.source().text);
    }
}

#[test]
fn the_fewest_samples_that_can_pass_are_recorded_and_one_fewer_is_refused() {
    for (way, fewest) in [("", 9), ("generate = { prompt = 4, tokens = 3 }", 27)] {
        let file =
            |samples| ProfileFile::new(&format!("[profile.m]\nmodel = 'm.pt'\nsamples = {samples}\n{way}"), None);
        let error = file(fewest - 1).record(&ScriptedModel::PLAIN.machine()).unwrap_err().to_string();
        assert!(error.contains(&format!("needs at least {fewest} runs")), "{error}");
        let file = file(fewest);
        file.record(&ScriptedModel::PLAIN.machine()).unwrap();
        assert_eq!(file.failures(&ScriptedModel::PLAIN.machine()), [""; 0]);
    }
}

#[test]
fn a_layer_that_is_named_like_its_parents_budget_gets_an_entry_of_its_own() {
    let model = ScriptedModel { layers: ["a", "a.params", "a.latency"], ..ScriptedModel::PLAIN };
    let file = ProfileFile::new("[profile.m]\nmodel = 'm.pt'\nlayers.a = { params = 1 }\n", None);
    assert!(file.record(&model.machine()).unwrap().iter().any(|case| case == "m::layer::a.params::p50"));
    assert_eq!(file.failures(&model.machine()), [""; 0]);
}

/// This is the profile that `cargo latency init` writes, which is held to a baseline.
const AS_INIT_WRITES: &str = "\
[profile.m]
model = 'm.pt'
baseline = { git = 'main' }

[profile.m.total]
slowdown = '3%'

[profile.m.layers]
'**' = { slowdown = '25%' }
";

#[test]
fn a_profile_that_is_held_to_a_baseline_gains_only_counts_and_is_not_timed() {
    let file = ProfileFile::new(AS_INIT_WRITES, None);
    let machine = ScriptedModel::PLAIN.machine();
    for _ in 0..2 {
        file.record(&machine).unwrap();
        assert_eq!(file.source().text, AS_INIT_WRITES.replace("'3%'\n", "'3%'\nparams = 45_000\n"));
    }
    assert!(machine.runs.borrow().is_empty());
}

#[test]
fn a_profile_that_is_held_to_a_baseline_has_its_time_renewed_and_gains_no_other() {
    let file = ProfileFile::new(&AS_INIT_WRITES.replace("'3%'\n", "'3%'\nlatency = '1ns'\n"), None);
    assert_eq!(file.record(&ScriptedModel::PLAIN.machine()).unwrap(), ["m::total::params", "m::total::p50"]);
    assert!(file.specs()[0].settings.calibration.is_some());
}

#[test]
fn a_comparison_with_another_profile_or_one_that_is_off_leaves_the_times_to_be_recorded() {
    let with_a_sibling = AS_INIT_WRITES.replace("git = 'main'", "profile = 'n'") + "[profile.n]\nmodel = 'm.pt'\n";
    for text in [with_a_sibling, AS_INIT_WRITES.replace("'3%'", "false")] {
        let recorded = ProfileFile::new(&text, None).record(&ScriptedModel::PLAIN.machine()).unwrap();
        assert!(["m::total::p50", "m::layer::stem::p50"].iter().all(|case| recorded.iter().any(|it| it == case)));
    }
}

#[test]
fn a_recorded_first_run_gets_its_processes_beside_a_fixed_number_of_samples() {
    let file = ProfileFile::new("[profile.m]\nmodel = 'm.pt'\nsamples = 20\ntotal.first_run = '1ns'\n", None);
    file.record(&ScriptedModel::PLAIN.machine()).unwrap();
    let machine = ScriptedModel::PLAIN.machine();
    assert_eq!(file.failures(&machine), [""; 0]);
    assert_eq!((machine.first_runs.get(), machine.plain_runs.candidate.get()), (9, 20));
}
