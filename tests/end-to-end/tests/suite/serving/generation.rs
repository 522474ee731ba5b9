//! Under `generate`, a language model is given a prompt and then decodes token by token on its cache. Prefill and
//! decode are measured as profiles of their own.

use std::collections::HashMap;
use std::path::Path;

use latency_budget::internals::Driven;
use latency_budget::report::Verdict;

use crate::support::*;

const DECODER: &str = "../../../models/decoder.pt2";
const LSTM_STATE: &str = "{ tuple = [{ shape = [1, 1, 16], fill = 0 }], repeat = 2 }";

/// Asserts that a model continues a prompt with the `expected` tokens, which begin with the prompt's own.
/// `model_and_inputs` are the lines of its profile. It generates twice, which shows that its cache is reset.
#[track_caller]
fn assert_generates(folder: &Path, model_and_inputs: &str, prompt_length: usize, expected: &[i64]) {
    let tokens = expected.len() - prompt_length;
    let settings = format!("generate = {{ prompt = {prompt_length}, tokens = {tokens} }}\n{model_and_inputs}");
    let _lock = in_process_lock();
    let mut model = Driven::load(folder, &settings).unwrap();
    assert_eq!([model.text().unwrap(), model.text().unwrap()], [expected; 2], "{settings}");
}

#[test]
fn the_tokens_are_those_of_the_same_model_without_a_cache_in_python() {
    let folder = fixture("serving");
    let expected: HashMap<String, Vec<i64>> =
        serde_json::from_slice(&std::fs::read(folder.join("tokens.json")).unwrap()).unwrap();
    let prompt = "{ file = 'prompt.npy' }";
    for model in [&format!("../{DECODER}"), "decoder.onnx", "one_token.decomposed.pt2", "recomputing.pt2"] {
        assert_generates(&folder, &format!("model = '{model}'\ninputs = [{prompt}]"), 6, &expected["decoder"]);
    }
    let recurrent = format!("model = 'recurrent.scripted.pt'\ninputs = [{prompt}, {LSTM_STATE}]\ncarry.state = 1");
    assert_generates(&folder, &recurrent, 6, &expected["recurrent"]);
}

#[test]
#[ignore = "needs scripts/zoo"]
fn zoo_language_models_from_the_manuals_recipe_generate_what_transformers_does() {
    let folder = root().join("zoo/llm");
    // The full-size model is there only after `scripts/zoo llm`.
    for name in ["tiny", "smol"].into_iter().filter(|name| *name == "tiny" || folder.join("smol.tokens.json").exists())
    {
        let expected: Vec<i64> =
            serde_json::from_slice(&std::fs::read(folder.join(format!("{name}.tokens.json"))).unwrap()).unwrap();
        for format in ["pt2", "onnx"] {
            let settings = format!("model = '{name}.{format}'\ninputs = [{{ file = '{name}.prompt.npy' }}]");
            assert_generates(&folder, &settings, expected.len() - 24, &expected);
        }
    }
}

#[test]
fn each_phase_has_its_layers_operators_and_the_counts_of_its_most_expensive_run() {
    let budgets = "generate = { prompt = 8, tokens = 4 }\nconfidence = 0.5\nsamples = 48\n\
        total = { latency = '1s', throughput = 1 }\nlayers.lm_head = { share = '100%', macs = 1e9 }\nops.linear = '1s'";
    let run = run(&(profile("a", DECODER, budgets) + &profile("b", "serving/decoder.onnx", budgets))).assert_green();
    assert_eq!(run.case_names().len(), 2 * 2 * 5);
    // One token takes the linear layers, and attention in two blocks over so many positions.
    let macs = |positions: u64| 14_336 + 2 * 2 * 32 * positions;
    let expected = [
        ("a::prefill", 8 * macs(1024)),
        ("a::decode", macs(1024)),
        ("b::prefill", 8 * macs(8)),
        ("b::decode", macs(12)),
    ];
    for (name, macs) in expected {
        let (profile, tokens) = (run.profile(name), if name.ends_with("prefill") { 8.0 } else { 1.0 });
        assert_eq!(profile.total.macs, Some(macs), "{name}");
        assert!(
            profile.layers.iter().all(|layer| !layer.name.starts_with('_')),
            "the exporter's own nodes are no layer"
        );
        let in_a_run = profile.total.throughput.unwrap() * profile.total.latency_ns.as_ref().unwrap().p50 / 1e9;
        assert!((in_a_run / tokens - 1.0).abs() < 0.01, "{name}: {in_a_run}");
        let positions: Vec<usize> = profile.by_position.iter().map(|it| it.position).collect();
        assert_eq!(positions, if tokens == 1.0 { vec![8, 9, 10, 11] } else { Vec::new() });
    }
}

#[test]
fn a_model_that_recomputes_its_prompt_fails_decode_and_passes_prefill() {
    let rest = format!(
        "baseline = '{}'\ngenerate = {{ prompt = 1000, tokens = 2 }}\nconfidence = 0.9\nsamples = 40\ntotal = {{ slowdown = '300%', output_error = '0.1%' }}",
        fixture(DECODER).display()
    );
    let run = run(&profile("m", "serving/recomputing.pt2", &rest));
    assert_eq!(run.failures(), ["m::decode::total::slowdown"]);
    assert_contains(&run.case("m::decode::total::slowdown").message, "1×1024×32");
}

#[test]
fn the_two_formats_are_compared_phase_by_phase_on_the_models_text() {
    let generate = "generate = { prompt = 8, tokens = 4 }";
    let compared = "generate = { prompt = 9, tokens = 6 }\nbaseline.profile = 'old'\ntotal.output_error = '0.01%'";
    let run = Project::new(&(profile("old", DECODER, generate) + &profile("new", "serving/decoder.onnx", compared)))
        .run(&["new"]);
    assert_eq!(
        run.assert_green().case_names(),
        ["new::prefill::total::output_error", "new::decode::total::output_error"]
    );
}

#[test]
fn a_cache_that_is_missing_or_too_small_gets_the_fix() {
    let generate = |prompt| format!("generate = {{ prompt = {prompt}, tokens = 30 }}\ntotal.params = 1e9");
    let tables = [
        profile("none", "../../../models/encoder.pt2", &generate(4)),
        profile("none_onnx", "../../../models/encoder.onnx", &generate(4)),
        profile("small", DECODER, &generate(1000)),
        profile("fixed", "serving/one_token.decomposed.pt2", &generate(4)),
        profile("plain", "serving/decoder.onnx", "total.params = 1e9"),
        profile(
            "masked",
            "serving/decoder.onnx",
            &format!("inputs = [{{ name = 'attention_mask', shape = [1, 4] }}]\n{}", generate(4)),
        ),
        profile("no_tokens", "stack.pt2", &generate(4)),
        profile("no_state", "serving/stream.onnx", &format!("inputs = [{{ shape = [4096] }}]\n{}", generate(4))),
    ];
    let run = run(&tables.concat());
    run.assert_error(
        "none::decode::total::params",
        "it has no cache, so a step would see only its own token. Export it with",
    );
    run.assert_error("none_onnx::decode::total::params", "it has no cache");
    run.assert_error(
        "small::decode::total::params",
        "room for 1024 positions, and this takes 1030; export it with max_cache_len=1030",
    );
    run.assert_error("fixed::prefill::total::params", "exactly 1 token at a time; export it with `dynamic_shapes`");
    run.assert_error("plain::total::params", "needs no `inputs` under generate");
    run.assert_error("masked::prefill::total::params", "it makes `attention_mask` to fit each step");
    run.assert_error("no_tokens::prefill::total::params", "no input `input_ids`");
    run.assert_error("no_state::prefill::total::params", "nothing gives `state_in`");
    for name in ["none::prefill", "small::prefill", "fixed::decode"] {
        assert_eq!(run.case(&format!("{name}::total::params")).verdict, Verdict::Pass);
    }
}

#[test]
fn each_phase_is_recorded_in_its_own_table() {
    let project = Project::without_libtorch(&profile(
        "m",
        "serving/decoder.onnx",
        "mix.length = [4, 16]\ngenerate = { prompt = 'length', tokens = 4 }\nlayers = false",
    ));
    project.run(&["--record", "--headroom", "2000%"]).assert_green();
    assert_contains(&project.read("profiles.toml"), "[profile.m.at.decode.total]");
    let run = project.run(&[]).assert_green();
    let positions: Vec<usize> = run.profile("m::decode").by_position.iter().map(|it| it.position).collect();
    assert_eq!(positions, [4, 5, 6, 7, 16, 17, 18, 19]);
}

#[test]
fn a_generation_that_cannot_end_in_time_is_ended_with_the_fix() {
    let table = |name: &str, rest: &str| {
        let settings =
            format!("inputs = [{{ shape = [1, 6], dtype = 'int64' }}, {LSTM_STATE}]\ncarry.state = 1\n{rest}");
        profile(
            name,
            "serving/recurrent.scripted.pt",
            &format!("generate = {{ prompt = 6, tokens = 1_000_000 }}\n{settings}"),
        )
    };
    let profiles =
        table("timed", "max_time = '1s'\ntotal = '1s'") + &table("memory", "timeout = '5s'\ntotal.growth = '1MiB'");
    let run = Project::new(&profiles).run(&["decode"]);
    run.assert_error("timed::decode::total::p50", "`max_time` and `timeout` allow 1 s. Lower `tokens`");
    run.assert_error("memory::decode::total::growth", "one generation would take at least");
}
