//! An ONNX model's inputs come from its graph, from the profile or from files. Those that do not fit are answered with
//! what the graph takes.

use latency_budget::internals::onnx::InProcess;

use super::*;
use crate::support::array_files::npy_with_header;

fn encoder(name: &str, rest: &str) -> String {
    profile(name, "../../../models/encoder.onnx", &format!("total.macs = '1G'\n{rest}"))
}

#[test]
fn a_symbolic_dimension_is_set_by_a_sweep_or_by_one_input() {
    let tables = [
        encoder("swept", "sweep.length = [8, 24]"),
        encoder("named", "inputs = [{ name = 'attention_mask', shape = [1, 12], fill = 1 }]"),
        encoder("by_position", "input_shape = [1, 10]"),
    ];
    let run = run_without_libtorch(&tables.concat()).assert_green();
    let length = |profile: &latency_budget::report::Profile| profile.layers[0].output_shape.as_ref().unwrap()[1];
    assert_eq!(run.report.profiles.iter().map(length).collect::<Vec<_>>(), [8, 24, 12, 10]);
}

#[test]
fn inputs_that_do_not_fit_are_answered_with_what_the_graph_takes() {
    let mistakes = [
        ("", "nothing gives the size of `length` in `input_ids`"),
        ("sweep.lenght = [8]", "`lenght`, of the `sweep` or `mix`, changes nothing; did you mean `length`?"),
        ("input_shape = [1, 8]\nsweep.length = [9]", "`length`, of the `sweep` or `mix`, changes nothing"),
        ("inputs = [{ name = 'input_id', shape = [1, 8] }]", "did you mean `input_ids`?"),
        ("input_shape = [2, 8]", "`input_ids` cannot be 2×8\n  expects  input_ids: int64 1×length, attention_mask"),
        ("inputs = [{ shape = [1, 8], dtype = 'int32' }]", "cannot be int32"),
        ("inputs = [{ shape = [1, 8], fill = 0.5 }]", "int64 cannot hold 0.5"),
        ("inputs = [{ shape = [1, 8] }, { shape = [1, 8] }, { shape = [1] }]", "too many"),
        ("inputs = [{ values = [[1.5, 2]] }]", "int64 cannot hold 1.5"),
        ("inputs = [{ list = [] }]", "is a tensor"),
        ("inputs = [{ shape = [1, 8], layout = 'transposed' }]", "takes only contiguous inputs"),
        ("input_shape = [1, 8]\ncompiled_from = 'm.pt2'", "`compiled_from` is for an AOTInductor package"),
        ("inputs = [{ shape = [1, 8], fill = 999 }]", "the model failed"),
        ("sweep.length = [2000000000]", "more than the limit of 16 GiB"),
        ("input_shape = [1, 8]\ndtype = 'float16'", "`dtype` cannot cast an ONNX model"),
        ("input_shape = [1, 8]\nmethod = 'encode'", "`method` applies to TorchScript only"),
    ];
    let tables = mistakes.iter().enumerate().map(|(index, (rest, _))| encoder(&format!("m{index}"), rest));
    let run = run_without_libtorch(&tables.collect::<String>());
    assert_eq!(run.case_names().len(), mistakes.len());
    for (case, (_, cause)) in run.case_names().iter().zip(mistakes) {
        run.assert_error(case, cause);
    }
}

/// A `.npy` file of 2×3 elements. `type_and_order` is the rest of its header.
fn npy(type_and_order: &str, data: impl Iterator<Item = u8>) -> Vec<u8> {
    npy_with_header(&format!("{type_and_order}, 'shape': (2, 3)"), &data.collect::<Vec<_>>())
}

#[test]
fn a_file_is_read_in_either_order_and_given_the_graphs_type() {
    let _lock = in_process_lock();
    let project = Project::without_libtorch("");
    project.copy_fixture("onnx/identity.onnx", "m.onnx");
    let doubles = || (0..6).flat_map(|it| f64::from(it).to_le_bytes());
    let outputs = |file: Vec<u8>| {
        project.write("x.npy", file);
        InProcess::load(&project.path(""), "model = 'm.onnx'\ninputs = [{ file = 'x.npy' }]")?.outputs()
    };
    assert_eq!(outputs(npy("'descr': '<f8', 'fortran_order': False", doubles())).unwrap(), [[0., 1., 2., 3., 4., 5.]]);
    assert_eq!(outputs(npy("'descr': '|u1', 'fortran_order': True", 0..6)).unwrap(), [[0., 2., 4., 1., 3., 5.]]);
    let error = outputs(npy("'descr': '<f8', 'fortran_order': False", doubles().skip(1))).unwrap_err();
    assert_contains(&format!("{error:#}"), "it is truncated");
}

#[test]
fn a_classifiers_labels_and_map_of_probabilities_are_compared() {
    let table = |(name, file, limit): (&str, &str, &str)| {
        let baseline = format!("baseline = '{}'", fixture("purposes/classifier.onnx").display());
        let rest = format!("{baseline}\ninputs = [{{ values = [[9, 0]] }}]\ntotal.output_error = '{limit}'");
        profile(name, &format!("purposes/classifier_{file}.onnx"), &rest)
    };
    let tables = [("within", "retrained", "51%"), ("over", "retrained", "49%"), ("relabelled", "relabelled", "99%")];
    let run = run_without_libtorch(&tables.map(table).concat());
    // The first score goes from 18 to 27.
    assert_eq!(run.failures(), ["over::total::output_error", "relabelled::total::output_error"]);
    assert_contains(&run.case("relabelled::total::output_error").message, "other text");
}

#[test]
fn a_cache_whose_head_size_is_symbolic_generates() {
    let rest = "generate = { prompt = 3, tokens = 2 }\ntotal.macs = '1M'";
    let run = run_without_libtorch(&profile("m", "purposes/symbolic_head_size.onnx", rest)).assert_green();
    assert_contains(run.profile("m::decode").outputs.as_deref().unwrap(), "1×1×5×16");
}
