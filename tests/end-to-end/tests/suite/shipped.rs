//! The archives that teams ship: quantised, looping, without weights, and of unusual types and sizes.

use latency_budget::tch::{Kind, Tensor};
use latency_budget::unstable::{InProcess, Instrumentation};

use crate::parity::check;
use crate::references::IN_PROCESS;
use crate::support::*;

fn shipped(file: &str, rest: &str) -> Finished {
    run(&profile("m", &format!("shipped/{file}"), rest))
}

/// Of a layer that ran.
fn calls_and_macs(run: &Finished, name: &str) -> Option<(u64, u64)> {
    let layer = run.profile("m").layers.iter().find(|layer| layer.name == name)?;
    Some((layer.calls, layer.macs?))
}

fn outputs(settings: &str) -> Vec<Tensor> {
    InProcess::load(&fixture("shipped"), settings).unwrap().outputs(Instrumentation::Plain).unwrap()
}

#[test]
fn they_return_what_python_does() {
    let _alone = IN_PROCESS.lock();
    check(&fixture("shipped/outputs"), false);
}

#[test]
fn layers_behind_slices_and_sizes_of_several_symbols_agree_with_pytorch() {
    let _alone = IN_PROCESS.lock();
    check(&fixture("shipped/layers"), true);
}

#[test]
fn a_quantised_layer_has_the_float_ones_macs_and_its_own_conversions() {
    for file in ["pt2e.pt2", "pt2e.decomposed.pt2", "pt2e_dynamic.pt2"] {
        let run = shipped(&format!("outputs/{file}"), "total.macs = 2048\nlayers.2 = '1s'").assert_green();
        run.assert_warning("m", "the reference form of a quantised model");
        assert_eq!(
            ["0", "3"].map(|name| calls_and_macs(&run, name)),
            [Some((1, 64 * 27)), Some((1, 16 * 20))],
            "{file}"
        );
        let spans = &run.profile("m").spans;
        let first_layer = spans.iter().position(|span| span.name == "0");
        assert!(first_layer < spans.iter().position(|span| span.name.contains("quantize")), "{file}");
    }
}

#[test]
fn a_layer_in_a_loop_counts_each_turn() {
    for file in ["looping.pt2", "looping.strict.pt2", "looping.decomposed.pt2"] {
        let run = shipped(&format!("outputs/{file}"), "layers.'repeated.fc' = '1s'").assert_green();
        let found = ["repeated.fc", "scanned.fc", "nested.fc", "never.fc"].map(|name| calls_and_macs(&run, name));
        assert_eq!(found, [Some((5, 5 * 48)), Some((3, 3 * 16)), Some((6, 6 * 16)), None], "{file}");
        assert_eq!(run.profile("m").total.macs, Some(5 * 48 + 9 * 16), "{file}");
        assert!(!run.stdout.contains("printed"), "a value outlived its run: {}", run.stdout);
        assert_eq!(calls_and_macs(&run, "repeated.act"), file.contains("strict").then_some((5, 0)), "{file}");
    }
}

#[test]
fn a_size_that_follows_from_others_is_checked_against_them() {
    let with = |mask: u32, grid: u32| {
        let shapes =
            format!("{{ shape = [{mask}, 1] }}, {{ shape = [7, 4] }}, {{ shape = [2, 4] }}, {{ shape = [{grid}] }}");
        shipped("layers/masked.pt2", &format!("inputs = [{shapes}]\ntotal.macs = 1000"))
    };
    assert_eq!(with(9, 14).assert_green().profile("m").total.macs, Some(9 * 16 + 14 * 4));
    with(8, 14)
        .assert_error("m::total::macs", "dimension 0 of `mask` is 8, but must be 9 to agree with dimension 0 of `");
    with(9, 15).assert_error("m::total::macs", "dimension 0 of `grid` is 15, but must be 14");
}

#[test]
fn an_archive_without_weights_runs_on_seeded_ones_and_says_so() {
    let _alone = IN_PROCESS.lock();
    for file in ["meta.pt2", "fake.pt2"] {
        let run = shipped(file, "total = { latency = '1s', macs = 240, params = 178 }").assert_green();
        run.assert_warning("m", "the archive has no weights");
        run.assert_warning("m", "no example inputs that can be read here, so it runs on seeded values");
        assert_eq!((run.profile("m").total.macs, run.profile("m").total.params), (Some(240), Some(178)));
        let [first, again, other] =
            [0, 0, 1].map(|seed| outputs(&format!("model = '{file}'\nseed = {seed}")).remove(0));
        assert!(first.equal(&again) && !first.equal(&other), "{file}");
        assert!((1e-3..1e3).contains(&first.abs().max().double_value(&[])), "{file}");
    }
}

#[test]
fn unsigned_and_8_bit_inputs_can_be_generated_read_and_compared() {
    let _alone = IN_PROCESS.lock();
    let sum = |count: u32, scale: f64| {
        let count = format!("{{ shape = [3], dtype = 'uint16', fill = {count} }}");
        let inputs = format!("inputs = [{count}, {{ shape = [3], dtype = 'float8_e4m3fn', fill = {scale} }}]");
        outputs(&format!("model = 'outputs/narrow.pt2'\n{inputs}")).remove(0).sum(Kind::Double).double_value(&[])
    };
    assert!((sum(40_000, 1.5) - sum(0, 0.0) - 3.0 * 40_001.5).abs() < 0.1);
    shipped("outputs/narrow.pt2", "total.latency = '1s'").assert_green();

    let project = Project::new("");
    project.copy("shipped/unsigned.pt2", "m.pt2");
    let header = b"{'descr': '<u4', 'fortran_order': False, 'shape': (3,)}\n";
    project
        .write("x.npy", [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header, &[1, 0, 0, 0].repeat(3)].concat());
    let random = "[profile.old]\nmodel = 'm.pt2'\ninputs = [{ shape = [3], dtype = 'uint32', range = [0, 9] }]";
    let read = "model = 'm.pt2'\ninputs = [{ file = 'x.npy' }]\nbaseline.profile = 'old'\ntotal.output_error = '0%'";
    project.write("profiles.toml", format!("{random}\n[profile.m]\n{read}"));
    assert_eq!(project.run(&[]).assert_green().profile("m").outputs.as_deref(), Some("[uint16 3]"));
}

#[test]
fn an_input_lies_in_memory_as_its_layout_says() {
    let _alone = IN_PROCESS.lock();
    // An elementwise operator keeps the order of its operand.
    let strides = |input: &str| {
        outputs(&format!("model = 'mended/python_op.traced.pt'\ninputs = [{{ {input} }}]")).remove(0).stride()
    };
    assert_eq!(strides("shape = [2, 3, 4, 5], layout = 'channels_last'"), [60, 1, 15, 3]);
    assert_eq!(strides("shape = [2, 3, 4], fill = 1, layout = [2, 0, 1]"), [3, 1, 6]);
    assert_eq!(strides("file = 'mended/vmap.safetensors', key = 'input0', layout = 'transposed'"), [1, 3]);
    for (layout, cause) in
        [("'channels_last'", "2 dimensions cannot be channels_last"), ("[1, 1]", "each dimension once")]
    {
        shipped("meta.pt2", &format!("inputs = [{{ shape = [2, 3], layout = {layout} }}]")).assert_refused(cause);
    }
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
    let table =
        |(index, (file, _)): (usize, &(&str, _))| profile(&format!("m{index}"), &format!("shipped/refused/{file}"), "");
    let refused = run(&advice.iter().enumerate().map(table).collect::<String>());
    advice.iter().enumerate().for_each(|(index, (_, advice))| refused.assert_error(&format!("m{index}::runs"), advice));

    check_mended("mended", &["torchao", "torchao_grouped", "torchao_float8"]);
}

#[test]
fn newest_libtorch_also_runs_torchaos_dynamic_quantisation() {
    check_mended("mended/newest", &["torchao_dynamic"]);
}

fn check_mended(folder: &str, of_torchao: &[&str]) {
    let _alone = IN_PROCESS.lock();
    check(&fixture(&format!("shipped/{folder}")), false);
    for file in of_torchao {
        let run = shipped(&format!("{folder}/{file}.functional.pt2"), "layers.0.macs = 512").assert_green();
        assert_eq!(calls_and_macs(&run, "0"), Some((1, 512)), "{file}");
    }
}
