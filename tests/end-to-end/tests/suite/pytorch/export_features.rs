//! The features of torch.export that production models use: quantisation, loops, archives without weights, unusual
//! types and sizes that follow from other sizes. What cannot be run is refused with advice that works.

use latency_budget::internals::{InProcess, Instrumentation};
use latency_budget::report::Profile;
use latency_budget::tch::{Kind, Tensor};

use crate::support::array_files::npy_with_header;
use crate::support::pytorch_comparison::{assert_layers_agree, assert_outputs_agree};
use crate::support::*;

/// Runs the profiles `m0`, `m1` and so on, for files of fixtures/shipped that each have their settings.
fn run_each(models: &[(&str, &str)]) -> FinishedRun {
    run(&numbered_profiles(models.iter().map(|(file, settings)| (format!("shipped/{file}"), settings))))
}

/// Returns `None` unless the layer ran.
fn calls_and_macs(profile: &Profile, layer: &str) -> Option<(u64, u64)> {
    let layer = profile.layers.iter().find(|it| it.name == layer)?;
    Some((layer.calls, layer.macs?))
}

/// Runs a model of fixtures/shipped in this process.
fn first_output(settings: &str) -> Tensor {
    let _lock = in_process_lock();
    InProcess::load(&fixture("shipped"), settings).unwrap().outputs(Instrumentation::Plain).unwrap().remove(0)
}

#[test]
fn quantised_looping_and_narrow_models_return_what_python_does() {
    assert_outputs_agree(&fixture("shipped/outputs"));
}

#[test]
fn layers_behind_slices_and_sizes_of_several_symbols_agree_with_pytorch() {
    assert_outputs_agree(&fixture("shipped/layers"));
    assert_layers_agree(&[fixture("shipped/layers")]);
}

#[test]
fn a_quantised_layer_has_the_float_ones_macs_and_its_own_conversions() {
    let files = ["outputs/pt2e.pt2", "outputs/pt2e.decomposed.pt2", "outputs/pt2e_dynamic.pt2"];
    let run = run_each(&files.map(|file| (file, "total.macs = 2048\nlayers.2 = '1s'"))).assert_green();
    for (file, profile) in files.iter().zip(&run.report.profiles) {
        run.assert_warning(&profile.name, "the reference form of a quantised model");
        let found = ["0", "3"].map(|layer| calls_and_macs(profile, layer));
        assert_eq!(found, [Some((1, 64 * 27)), Some((1, 16 * 20))], "{file}");
        let first_layer = profile.spans.iter().position(|span| span.name == "0");
        assert!(first_layer < profile.spans.iter().position(|span| span.name.contains("quantize")), "{file}");
    }
}

#[test]
fn a_layer_in_a_loop_counts_each_turn() {
    let files = ["outputs/looping.pt2", "outputs/looping.strict.pt2", "outputs/looping.decomposed.pt2"];
    let run = run_each(&files.map(|file| (file, "layers.'repeated.fc' = '1s'"))).assert_green();
    assert!(!run.stdout.contains("printed"), "a value outlived its run: {}", run.stdout);
    for (file, profile) in files.iter().zip(&run.report.profiles) {
        let found = ["repeated.fc", "scanned.fc", "nested.fc", "never.fc"].map(|layer| calls_and_macs(profile, layer));
        assert_eq!(found, [Some((5, 5 * 48)), Some((3, 3 * 16)), Some((6, 6 * 16)), None], "{file}");
        assert_eq!(profile.total.macs, Some(5 * 48 + 9 * 16), "{file}");
        assert_eq!(calls_and_macs(profile, "repeated.act"), file.contains("strict").then_some((5, 0)), "{file}");
    }
}

#[test]
fn a_size_that_follows_from_others_is_checked_against_them() {
    let settings = [(9, 14), (8, 14), (9, 15)].map(|(mask, grid)| {
        let shapes =
            format!("{{ shape = [{mask}, 1] }}, {{ shape = [7, 4] }}, {{ shape = [2, 4] }}, {{ shape = [{grid}] }}");
        format!("inputs = [{shapes}]\ntotal.macs = 1000")
    });
    let run = run_each(&settings.each_ref().map(|settings| ("layers/masked.pt2", settings.as_str())));
    assert_eq!(run.profile("m0").total.macs, Some(9 * 16 + 14 * 4));
    assert_eq!(run.failures(), ["m1::total::macs", "m2::total::macs"]);
    run.assert_error("m1::total::macs", "dimension 0 of `mask` is 8, but must be 9 to agree with dimension 0 of `");
    run.assert_error("m2::total::macs", "dimension 0 of `grid` is 15, but must be 14");
}

#[test]
fn an_archive_without_weights_runs_on_seeded_ones_and_says_so() {
    let files = ["meta.pt2", "fake.pt2"];
    let run =
        run_each(&files.map(|file| (file, "total = { latency = '1s', macs = 240, params = 178 }"))).assert_green();
    for (file, profile) in files.iter().zip(&run.report.profiles) {
        run.assert_warning(&profile.name, "the archive has no weights");
        run.assert_warning(&profile.name, "no example inputs that can be read here, so it runs on seeded values");
        assert_eq!((profile.total.macs, profile.total.params), (Some(240), Some(178)));
        let [first, again, other] = [0, 0, 1].map(|seed| first_output(&format!("model = '{file}'\nseed = {seed}")));
        assert!(first.equal(&again) && !first.equal(&other), "{file}");
        assert!((1e-3..1e3).contains(&first.abs().max().double_value(&[])), "{file}");
    }
}

#[test]
fn unsigned_and_8_bit_inputs_can_be_generated_read_and_compared() {
    let sum = |count: u32, scale: f64| {
        let count = format!("{{ shape = [3], dtype = 'uint16', fill = {count} }}");
        let inputs = format!("inputs = [{count}, {{ shape = [3], dtype = 'float8_e4m3fn', fill = {scale} }}]");
        first_output(&format!("model = 'outputs/narrow.pt2'\n{inputs}")).sum(Kind::Double).double_value(&[])
    };
    assert!((sum(40_000, 1.5) - sum(0, 0.0) - 3.0 * 40_001.5).abs() < 0.1);

    let read = "inputs = [{ file = 'x.npy' }]\nbaseline.profile = 'random'\ntotal.output_error = '0%'";
    let tables = [
        profile("narrow", "shipped/outputs/narrow.pt2", "total.latency = '1s'"),
        profile("random", "shipped/unsigned.pt2", "inputs = [{ shape = [3], dtype = 'uint32', range = [0, 9] }]"),
        profile("read", "shipped/unsigned.pt2", read),
    ];
    let project = Project::new(&tables.concat());
    let header = "'descr': '<u4', 'fortran_order': False, 'shape': (3,)";
    project.write("x.npy", npy_with_header(header, &1_u32.to_le_bytes().repeat(3)));
    assert_eq!(project.run(&[]).assert_green().profile("read").outputs.as_deref(), Some("[uint16 3]"));
}

#[test]
fn an_input_lies_in_memory_as_its_layout_says() {
    // An elementwise operator keeps the order of its operand.
    let strides =
        |input: &str| first_output(&format!("model = 'mended/python_op.traced.pt'\ninputs = [{{ {input} }}]")).stride();
    assert_eq!(strides("shape = [2, 3, 4, 5], layout = 'channels_last'"), [60, 1, 15, 3]);
    assert_eq!(strides("shape = [2, 3, 4], fill = 1, layout = [2, 0, 1]"), [3, 1, 6]);
    assert_eq!(strides("file = 'mended/vmap.safetensors', key = 'input0', layout = 'transposed'"), [1, 3]);

    let impossible = run_each(&[
        ("meta.pt2", "inputs = [{ shape = [2, 3], layout = 'channels_last' }]"),
        ("meta.pt2", "inputs = [{ shape = [2, 3], layout = [1, 1] }]"),
    ]);
    impossible.assert_refused("2 dimensions cannot be channels_last");
    impossible.assert_refused("each dimension once");
}

#[test]
fn what_is_refused_runs_once_its_advice_is_followed() {
    let advice = [
        ("torchao.pt2", "program = program.run_decompositions({})"),
        ("vmap.pt2", "program = program.run_decompositions({})"),
        (
            "prefix_sums.pt2",
            "combine_mode=\"generic\", and before saving, call program = program.run_decompositions({})",
        ),
        ("python_op.pt2", "program.run_decompositions({OPERATOR: FUNCTION})"),
        ("python_op.traced.pt", "trace the model with its function called directly"),
        ("optimized.pt", "save the result of torch.jit.freeze instead"),
    ];
    let refused =
        run(&numbered_profiles(advice.map(|(file, _)| (format!("shipped/refused/{file}"), "total.params = '1P'"))));
    for (index, (_, advice)) in advice.iter().enumerate() {
        refused.assert_error(&format!("m{index}::total::params"), advice);
    }
    assert_mended_models_run("mended", &["torchao", "torchao_grouped", "torchao_float8"]);
}

#[test]
fn newest_libtorch_also_runs_torchaos_dynamic_quantisation() {
    assert_mended_models_run("mended/newest", &["torchao_dynamic"]);
}

/// The folder holds refused models that were exported again as the advice says. All must return what Python does, and
/// those that torchao quantised must have the MACs of their float layer.
fn assert_mended_models_run(folder: &str, quantised: &[&str]) {
    assert_outputs_agree(&fixture(&format!("shipped/{folder}")));
    let models =
        quantised.iter().map(|name| (format!("shipped/{folder}/{name}.functional.pt2"), "layers.0.macs = 512"));
    let run = run(&numbered_profiles(models)).assert_green();
    for (name, profile) in quantised.iter().zip(&run.report.profiles) {
        assert_eq!(calls_and_macs(profile, "0"), Some((1, 512)), "{name}");
    }
}
