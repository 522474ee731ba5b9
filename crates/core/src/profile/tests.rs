//! Checks what the parser makes of whole profile files: their settings, budgets, overrides and scenarios, and the line
//! and the cause that it gives for each mistake.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use proptest::prelude::*;

use super::*;
use crate::model::{Metric, Subject};
use crate::stats::Statistic;

fn parse_bytes(bytes: &[u8], machine: Option<&str>) -> Result<Vec<ProfileSpec>> {
    parse(
        &Source::decode(Path::new("/project/profiles.toml"), bytes)?,
        ParseOptions { machine, registered: &[("r", RustKind::Routine), ("f", RustKind::Model)], ..Default::default() },
    )
}

/// Parses `body` as the rest of a profile that has a model. Its first line is line 3.
fn parse_body(body: &str, machine: Option<&str>) -> Result<Vec<ProfileSpec>> {
    parse_bytes(format!("[profile.m]\nmodel = 'm.pt'\n{body}").as_bytes(), machine)
}

fn profile(body: &str) -> ProfileSpec {
    parse_body(body, None).unwrap().remove(0)
}

fn limits(profile: &ProfileSpec) -> Vec<(String, f64)> {
    let limit = |((subject, metric), limit): (&(Subject, Metric), &Option<Limit>)| {
        Some((format!("{subject}::{}", metric.label()), limit.as_ref()?.value.number()))
    };
    profile.budgets.iter().filter_map(limit).collect()
}

fn named(pairs: &[(&str, f64)]) -> Vec<(String, f64)> {
    pairs.iter().map(|(name, value)| (name.to_string(), *value)).collect()
}

#[test]
fn settings_and_budgets_are_read() {
    let profile = profile(
        r#"device = "cuda:1"
        threads = "all"
        samples = 50
        max_time = "2m"
        baseline = { dir = "old" }
        calibration = { time = "412us", workload = 1, torch = "2.15.0" }
        total = { latency = { p50 = "60ms", p95 = "90ms" }, flops = "3.7G", memory = "1KiB", throughput = 20 }
        ops.conv2d = { share = "95%" }
        [profile.m.layers]
        conv1 = "4ms"
        "layer*" = { macs = "116M", slowdown = "25%" }"#,
    );
    let settings = &profile.settings;
    assert_eq!(profile.model(), &ModelSource::File("/project/m.pt".into()));
    assert_eq!((settings.setup.device, settings.setup.threads), (DeviceChoice::Cuda(1), None));
    assert_eq!((settings.samples, settings.max_time), (Some(50), Some(Duration::from_secs(120))));
    assert_eq!(settings.baseline, Some(Baseline::Dir("/project/old".into())));
    assert_eq!(settings.calibration.as_ref().unwrap().time.0, 412e3);
    let expected = [
        ("total::p50", 60e6),
        ("total::p95", 90e6),
        ("total::flops", 3.7e9),
        ("total::memory", 1024.0),
        ("total::throughput", 20.0),
        ("op::conv2d::share", 0.95),
        ("layer::conv1::p50", 4e6),
        ("layer::layer*::macs", 116e6),
        ("layer::layer*::slowdown", 0.25),
    ];
    assert_eq!(limits(&profile), named(&expected));
    assert_eq!(profile.budgets[&(Subject::Total, Metric::Latency(Statistic::P95))].unwrap().line, 9);
}

#[test]
fn overrides_apply_in_order_and_metric_by_metric() {
    let body = r#"sweep = { batch = [1, 8] }
        input_shape = ["batch", 3]
        seed = 2
        total = { latency = { p50 = "1ms", p95 = "2ms" }, macs = 10 }
        at.batch_8 = { seed = 3, total = { latency = "8ms", macs = false } }
        machine.big = { seed = 4, at.batch_8 = { seed = 5, total.latency.p95 = false } }
        [defaults]
        seed = 1
        threads = 2
        inputs = [{ value = 1 }]
        total.params = 7"#;
    let seeds =
        |profiles: &[ProfileSpec]| profiles.iter().map(|profile| profile.settings.setup.seed).collect::<Vec<_>>();
    let plain = parse_body(body, None).unwrap();
    assert_eq!(seeds(&plain), [2, 3]);
    assert_eq!(plain[1].name, "m::batch_8");
    assert_eq!(plain[1].settings.setup.threads, Some(2));
    let generated = inputs::Input::Generated { shape: vec![8, 3], dtype: None, contents: inputs::Contents::Random };
    assert_eq!(plain[1].settings.setup.inputs, Some(vec![(None, generated)]));
    assert_eq!(limits(&plain[1]), named(&[("total::params", 7.0), ("total::p50", 8e6), ("total::p95", 2e6)]));

    let big = parse_body(body, Some("big")).unwrap();
    assert_eq!(seeds(&big), [4, 5]);
    assert_eq!(limits(&big[1]), named(&[("total::params", 7.0), ("total::p50", 8e6)]));
}

#[test]
fn a_sweep_makes_every_combination_in_the_order_of_the_file() {
    let profiles =
        parse_body("sweep = { seq = [64, 512], batch = [1, 8] }\ninput_shape = ['batch', 'seq']", None).unwrap();
    let names: Vec<&str> = profiles.iter().map(|profile| profile.name.as_str()).collect();
    assert_eq!(names, ["m::seq_64::batch_1", "m::seq_64::batch_8", "m::seq_512::batch_1", "m::seq_512::batch_8"]);
}

#[test]
fn a_routine_takes_its_sweep_and_no_settings_that_are_for_models() {
    let rust =
        |name: &str, body: &str| parse_bytes(format!("[profile.m]\nmodel.rust = '{name}'\n{body}").as_bytes(), None);
    let sweep = "sweep = { words = [4], cores = [2] }\nat.words_4.total = '1s'\nat.cores_2.threads = 2";
    let spec =
        rust("r", &format!("{sweep}\n[defaults]\ninput_shape = ['batch']\ndtype = 'float64'")).unwrap().remove(0);
    let call = RoutineCall { name: "r".into(), point: spec.sweep.clone(), must_read: vec!["words".into()] };
    assert_eq!(spec.model(), &ModelSource::Routine(call));
    assert_eq!(spec.settings.setup, Setup { threads: Some(2), ..Settings::default().setup });

    let cargo_profile = |name, body| rust(name, body).unwrap().remove(0).settings.cargo_profile;
    assert_eq!(cargo_profile("r", "").as_deref(), Some("release"));
    assert_eq!(cargo_profile("r", "cargo_profile = 'fast'").as_deref(), Some("fast"));
    assert_eq!(cargo_profile("f", ""), None);

    for (name, body, cause) in [
        ("r", "input_shape = [1]", "`input_shape` does not apply to a routine"),
        ("r", "compiled_from = 'm.pt2'", "`compiled_from` does not apply to a routine"),
        ("r", "[defaults]\ndevice = 'cuda'", "set device = \"cpu\""),
        ("f", "sweep.words = [4]", "`words` changes nothing"),
    ] {
        let error = rust(name, body).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn machines_decide_where_a_profile_exists() {
    let body = "machines = ['gpu']\n[profile.everywhere]\nmodel = 'm.pt'";
    assert_eq!(parse_body(body, None).unwrap().len(), 1);
    assert_eq!(parse_body(body, Some("gpu")).unwrap().len(), 2);
    let error = parse_body(body, Some("gpus")).unwrap_err().to_string();
    assert!(error.ends_with("never mentions the machine `gpus`; did you mean `gpu`?"), "{error}");
}

#[test]
fn forms_that_people_type_equal_the_clean_one() {
    for (clean, typed) in [
        ("device = 'cpu'", "device = 'CPU'"),
        ("total = '5ms'", "total.latency.median = '5 MS'"),
        ("total.flops = '3.7G'", "total.flops = 3.7e9"),
        ("total.flops = 3700000000", "total.flops = '3,700,000,000'"),
        ("input_shape = [1, 3, 224, 224]", "input_shape = '1x3x224x224'"),
        ("input_shape = [1, 3, 224, 224]", "input_shape = '(1, 3, 224, 224)'"),
        ("input_shape = [5]", "input_shape = '(5,)'"),
        ("dtype = 'float32'", "dtype = 'float'"),
        ("dtype = 'float32'", "dtype = 'f32'"),
        ("dtype = 'float32'", "dtype = 'torch.float32'"),
        ("layers.'layer1.0.conv1' = '2ms'", "layers.layer1.0.conv1 = '2ms'"),
        ("layers.'a.b' = { macs = 5 }", "layers.a.b.macs = 5"),
        ("total.latency = { p99_9 = '2ms' }", "total.latency = { p99.9 = '2ms' }"),
        ("total.latency = { p99_9 = '2ms' }", "total.latency = { 'p99.9' = '2ms' }"),
        ("baseline = 'old/é m.pt'", r"baseline = 'old\é m.pt'"),
        ("baseline = 'old/m.pt'", r#"baseline = "old\\m.pt""#),
    ] {
        assert_eq!(profile(clean), profile(typed), "{typed}");
    }
}

#[test]
fn encodings_and_line_ends_equal_the_clean_file_and_are_written_back() {
    let clean = "[profile.m]\nmodel = 'é.pt'\ntotal = '5 µs'\n";
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let little: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = windows.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [windows.as_bytes(), &little, &big] {
        assert_eq!(parse_bytes(bytes, None).unwrap(), parse_bytes(clean.as_bytes(), None).unwrap());
        let source = Source::decode(Path::new("p"), bytes).unwrap();
        assert_eq!(source.encode(&source.text), bytes);
    }
}

#[test]
fn mistakes_give_the_line_and_the_cause() {
    for (body, cause) in [
        ("thraeds = 1", "unknown key `thraeds`; did you mean `threads`?"),
        ("latency = '1ms'", "put it under the profile's `total`"),
        ("device = 'gpu'", "did you mean `cuda`?"),
        ("allocator = 'stedy'", "did you mean `steady`?"),
        ("threads = 0", "\"all\" or a whole number from 1"),
        ("confidence = 99", "from 0.5"),
        ("total.latency = 5", "needs a unit"),
        ("total.latency = '1,5ms'", "comma"),
        ("total.latency = { p96 = '1ms' }", "did you mean `p90`?"),
        ("total.p95 = '1ms'", "latency = { p95"),
        ("total.flops = '1.8 GMACs'", "belongs under `macs`"),
        ("total.share = '4%'", "cannot be budgeted on the total"),
        ("total.macs = 0", "greater than zero"),
        ("total.latency = '-1ms'", "greater than zero"),
        ("total.macs = inf", "finite"),
        ("total.macs = nan", "finite"),
        ("layers.fc = { share = 40 }", "percent sign"),
        ("layers.fc = { latncy = '1ms' }", "did you mean `latency`?"),
        ("layers.fc = {}", "sets no budget"),
        ("layers = { '**' = '1ms', 'head.*' = false }", "give its exact name"),
        ("layers.block.memory = '1ms'", "quote its whole name: \"block.memory\""),
        ("layers = { a = '1ms', a.b = '1ms' }", "quote the child's name"),
        ("layers.conv* = '1ms'", "put a pattern in quotes"),
        ("threads =\u{a0}1", "no-break space"),
        ("total.macs = “48”", "straight quotes"),
        ("threads = '1'", "the quotes make a string"),
        ("ops.relu = { params = 1 }", "cannot be budgeted on an operator"),
        (r#"baseline = "models\resnet.pt""#, "read as an escape"),
        (r#"baseline = "models\model.pt""#, "forward slashes"),
        ("input_shape = ['batch']", "neither a number nor a variable"),
        ("input_shape = [-1, 3]", "whole number from 1"),
        ("input_shape = [100000, 100000, 100000]", "limit of 16 GiB"),
        ("inputs = [{ list = [{ value = 1 }], repeat = 70000 }]", "limit of 65536"),
        ("inputs = [{ shape = [1], key = 'k' }]", "does not apply"),
        ("inputs = [{ shape = [1], dtype = 'uint8', range = [0, 300] }]", "within the dtype"),
        ("inputs = [{ shap = [1] }]", "did you mean `shape`?"),
        ("inputs = [{ shape = [1, 3, 8, 8], layout = 'NHWC' }]", "is `channels_last`"),
        ("sweep = { batch = [1] }", "`batch` changes nothing"),
        ("sweep = { batch = [1, 1] }", "each value once"),
        ("at.batch_2.seed = 1", "not a value of the profile's `sweep`"),
        ("machine.other.sed = 1", "did you mean `seed`?"),
        ("calibration = { time = '1ms', workload = 6, torch = '2' }", "a workload that this version has"),
        ("calibration = { time = '1ms', workload = 2, torch = '2' }", "unknown key `torch`"),
        ("calibration = { time = '1ms', workload = 1 }", "needs `torch`"),
        ("cargo_profile = 'debug'", "calls this profile `dev`"),
        ("cargo_profile = 'a b'", "the name of a Cargo profile"),
    ] {
        let error = parse_body(body, None).expect_err(body).to_string();
        assert!(error.contains(cause) && error.contains("profiles.toml:3:"), "{body} gave {error}");
    }
}

#[test]
fn every_mistake_is_reported_in_one_run_and_once() {
    let body = "sed = 1\nsweep.n = [1, 2]\ninput_shape = ['n']\ntotal = { latency = 5, macs = 0 }\n[profile.other]";
    let error = parse_body(body, None).unwrap_err().to_string();
    assert!(error.contains("has 4 errors") && error.contains("`other` needs a `model`"), "{error}");
}

#[test]
fn unusable_files_are_refused() {
    let deep = format!("x = {}{}", "[".repeat(500), "]".repeat(500));
    for (bytes, cause) in [
        (&b"# nothing\n"[..], "has no profiles"),
        (b"[profiles.m]", "did you mean `profile`?"),
        (b"\n# caf\xe9", "line 2 is not valid UTF-8"),
        (&vec![b' '; 9 << 20], "larger than the limit"),
        (deep.as_bytes(), "recurs"),
    ] {
        let error = parse_bytes(bytes, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn a_damaged_file_gives_profiles_or_an_error_that_names_it(at in any::<prop::sample::Index>(), cut in 0..9usize, noise in "[]\\[{}=.,'\"\n\\\\é*0-9a-z]{0,4}") {
        let mut text: Vec<char> = include_str!("../../../../profiles.toml").chars().collect();
        let at = at.index(text.len() - cut);
        text.splice(at..at + cut, noise.chars());
        match parse_bytes(String::from_iter(text).as_bytes(), None) {
            Ok(profiles) => prop_assert!(profiles.iter().all(|profile| profile.settings.model.is_some())),
            Err(error) => prop_assert!(error.to_string().contains("profiles.toml")),
        }
    }
}

#[test]
fn a_build_and_a_baseline_profile_are_checked_when_they_are_read() {
    assert_eq!(limits(&profile("total.output_error = '0%'")), named(&[("total::output_error", 0.0)]));
    for (body, cause) in [
        ("build = { sources = ['a'] }", "`build` needs `command`"),
        ("environment = { command = 'make', sources = ['a'] }", "`environment` needs `python`"),
        ("environment = { command = 'make', sources = ['a'], python = '/bin/python' }", "each checkout has its own"),
        ("onnx.version = 1.22", "a release of ONNX Runtime"),
        ("onnx.version = '../1.22'", "a release of ONNX Runtime"),
        ("renamed_from = true", "the profile's old name"),
        ("build = { command = ' ', sources = ['a'] }", "expected a shell command"),
        ("environment = { command = 'make', sources = [], python = 'p' }", "with no sources"),
        ("build = { command = 'make', sources = ['net**'] }", "this is not a pattern"),
        ("build = { command = 'make', sources = ['/a'] }", "a path from this file's folder"),
        ("build = { command = 'make', source = ['a'] }", "did you mean `sources`?"),
        ("baseline = { profile = 'n' }", "this file has no profile `n`; did you mean `m`?"),
        ("total.output_error = '-1%'", "cannot be negative"),
        ("layers.a = { output_error = '1%' }", "cannot be budgeted on a layer"),
    ] {
        let error = parse_body(body, None).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn generate_splits_each_point_into_phases_with_their_own_tables() {
    let body = "sweep.prompt = [8, 128]\ngenerate = { prompt = 'prompt', tokens = 4 }\ntotal = '1ms'\n\
        at = { prompt_128.total = '2ms', decode.total = '3ms', 'prompt_128::decode'.total = '4ms' }";
    let specs = parse_body(body, None).unwrap();
    let points = specs.iter().map(|it| (&*it.name, it.scenario().generate.unwrap().prompt, limits(it)[0].1 / 1e6));
    let expected = [
        ("m::prompt_8::prefill", 8, 1.0),
        ("m::prompt_128::prefill", 128, 2.0),
        ("m::prompt_8::decode", 8, 3.0),
        ("m::prompt_128::decode", 128, 4.0),
    ];
    assert_eq!(points.collect::<Vec<_>>(), expected);
}

#[test]
fn a_mix_has_each_combination_once_with_its_weight() {
    let spec = profile("mix = { seq = [64, 16, 16], batch = [1, 2] }\ninput_shape = ['batch', 'seq']");
    let inputs = |mixed: &MixEntry| (mixed.inputs.as_ref().unwrap()[0].1.to_string(), mixed.weight);
    let expected =
        [("1×16", 2), ("2×16", 2), ("1×64", 1), ("2×64", 1)].map(|(shape, weight)| (shape.to_owned(), weight));
    assert_eq!(spec.scenario().mix.iter().map(inputs).collect::<Vec<_>>(), expected);
}

#[test]
fn a_load_can_follow_a_sweep_and_be_removed() {
    let specs =
        parse_body("sweep.n = [2, 4, 8]\nload = { rate = 'n', concurrency = 'n' }\nat.n_8.load = false", None).unwrap();
    let load = |number: usize| Some(Load { concurrency: number, rate: Some(number as f64) });
    assert_eq!(specs.iter().map(|it| it.scenario().load).collect::<Vec<_>>(), [load(2), load(4), None]);
}

#[test]
fn a_routine_ignores_the_generate_of_the_defaults_and_keeps_their_load() {
    let text = "[defaults]\ngenerate = { prompt = 1, tokens = 1 }\nload.rate = 5\n[profile.m]\nmodel.rust = 'r'";
    let specs = parse_bytes(text.as_bytes(), None).unwrap();
    assert_eq!(specs.iter().map(|it| (&*it.name, it.scenario().rate())).collect::<Vec<_>>(), [("m", Some(5.0))]);
}

#[test]
fn a_scenario_that_cannot_be_measured_is_one_error() {
    let cases = [
        ("generate = { prompt = 1, tokens = 1 }\nload.rate = 1", "would share one cache"),
        ("carry.a = 'b'\nload.concurrency = 2", "cannot share"),
        ("generate.prompt = 4\nat.decode.total = '1s'", "needs both lengths"),
        ("generate = { prompt = 0, tokens = 1 }", "from 1 to"),
        ("generate = { prompt = 1, tokens = 'n' }\nmix.n = [1, 2]", "neither a number nor a variable"),
        ("at.decode.total = '1s'", "or a phase of its `generate`"),
        ("mix.seq = [1, 2]", "`seq` changes nothing"),
        ("mix.seq = []", "at least one value"),
        ("mix.n = [1]\nsweep.n = [1]", "of the `sweep` already"),
        ("load = {}", "needs a `concurrency`"),
        ("load.rate = 0", "a rate is from"),
        ("load.callers = 2", "unknown key `callers`"),
        ("sweep.n = [0]\nload.concurrency = 'n'", "this is 0"),
        ("carry.past.0 = 'present'", "in quotes"),
        ("input_shape = [0, 3]", "from 1 to"),
        ("inputs = [{ files = 'a/***' }]", "no pattern"),
        ("layers.a.growth = '1KiB'", "cannot be budgeted on a layer"),
    ];
    for (body, cause) in cases {
        let error = parse_body(body, None).unwrap_err().to_string();
        assert!(error.contains(cause) && error.contains("has 1 error"), "{body}\n{error}");
    }
}
