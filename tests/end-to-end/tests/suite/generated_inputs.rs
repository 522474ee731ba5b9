//! Where a profile leaves an input's values open, the harness generates ones that suit what the model does with it: an
//! index, a mask or a length. A model that draws its own numbers follows the `seed`. Both back ends behave alike.

use latency_budget::internals::{InProcess, Instrumentation, onnx};

use crate::support::*;

const STEPS: f64 = 24.0;

/// The numbers of each output. These fixtures return their inputs first.
fn outputs(file: &str, inputs: &str) -> Vec<Vec<f64>> {
    let _lock = in_process_lock();
    let folder = fixture("purposes");
    if file.ends_with(".onnx") {
        return onnx::InProcess::load(&folder, &format!("model = '{file}'")).unwrap().outputs().unwrap();
    }
    let mut model = InProcess::load(&folder, &format!("model = '{file}'\ninputs = [{inputs}]")).unwrap();
    let numbers = |tensor: &latency_budget::tch::Tensor| Vec::<f64>::try_from(tensor.reshape([-1])).unwrap();
    model.outputs(Instrumentation::Plain).unwrap().iter().map(numbers).collect()
}

#[test]
fn an_index_covers_its_table_a_mask_hides_nothing_and_a_length_is_whole() {
    let tokens = "{ shape = [2, 24], dtype = 'int64' },".repeat(3);
    let inputs = format!("{tokens} {{ shape = [2, 24], dtype = 'bool' }}, {{ shape = [2], dtype = 'int64' }}");
    for file in ["tagger.pt2", "tagger.decomposed.pt2", "tagger.scripted.pt", "tagger.onnx", "tagger.legacy.onnx"] {
        let [words, segments, seen, hidden, counts, _] = &outputs(file, &inputs)[..] else { panic!("{file}") };
        let (least, most) = (words.iter().copied().fold(300.0, f64::min), words.iter().copied().fold(0.0, f64::max));
        assert!(least < 75.0 && (225.0..300.0).contains(&most), "{file}: {words:?}");
        assert_eq!([segments, seen, hidden], [&[0.0; 48], &[1.0; 48], &[0.0; 48]], "{file}");
        assert_eq!(counts, &[STEPS; 2], "{file}");
    }
}

#[test]
fn a_padding_mask_hides_nothing() {
    for file in ["padded.pt2", "padded.onnx", "padded.legacy.onnx"] {
        assert_eq!(
            outputs(file, "{ shape = [2, 24, 4] }, { shape = [2, 24], dtype = 'bool' }")[0],
            [0.0; 48],
            "{file}"
        );
    }
}

#[test]
fn a_recurrent_layer_runs_all_of_its_steps() {
    for file in ["packed.traced.pt", "packed.legacy.onnx"] {
        assert_eq!(outputs(file, "{ shape = [2, 24, 4] }, { shape = [2], dtype = 'int64' }")[0], [STEPS; 2], "{file}");
    }
}

#[test]
fn each_length_of_a_mix_is_its_own_and_a_trial_run_is_not_the_first_run() {
    let inputs = "inputs = [{ shape = [2, 'steps', 4] }, { shape = [2], dtype = 'int64' }]";
    let budgets = "total = { latency = '1s', first_run = '10s' }\nconfidence = 0.5";
    let run = run(&profile("m", "purposes/packed.traced.pt", &format!("mix.steps = [5, 9]\n{inputs}\n{budgets}")));
    assert_contains(run.assert_green().profile("m").outputs.as_deref().unwrap(), "2×9×4");
}

/// A profile of a speech model, whose second input sets how long its output is.
fn voice(name: &str, file: &str, stretch: &str, rest: &str) -> String {
    let inputs = format!("inputs = [{{ shape = [1, 4] }}, {stretch}]");
    profile(name, &format!("purposes/{file}"), &format!("{inputs}\ntotal.macs = '1G'\n{rest}"))
}

const VOICES: [&str; 2] = ["voice.onnx", "voice.scripted.pt"];

#[test]
fn a_value_that_steers_the_work_is_asked_for_with_a_line_that_then_runs() {
    for file in VOICES {
        let asked = run(&voice("m", file, "{ name = 'stretch', shape = [1] }", ""));
        asked.assert_error("m::total::macs", "depends on the values of `stretch` (through");
        let line = asked.case("m::total::macs").message.lines().find(|line| line.contains("{ name")).unwrap();
        let answered = run(&voice("m", file, line.trim().trim_end_matches(','), "")).assert_green();
        assert_eq!(answered.profile("m").warnings, [""; 0]);
    }
}

#[test]
fn a_model_that_draws_its_own_numbers_follows_the_seed() {
    for file in VOICES {
        let compared = "baseline.profile = 'first'\ntotal.output_error = '0%'";
        let tables = [("first", ""), ("again", compared), ("other", "seed = 1")];
        let run = run(&tables.map(|(name, rest)| voice(name, file, "{ values = [2] }", rest)).concat()).assert_green();
        let [first, again, other] = tables.map(|(name, _)| run.profile(name).total.macs.unwrap());
        assert!(first == again && first != other, "{file}: {first} {again} {other}");
    }
}
