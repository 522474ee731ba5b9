//! A PyTorch model runs on the inputs that its profile describes, or on those that its archive holds. Inputs that do
//! not fit are shown beside what the model expects.

use crate::support::*;

/// Runs the profiles `m0`, `m1` and so on, which are counted and not timed.
fn count(models: &[(&str, &str)]) -> FinishedRun {
    run(&numbered_profiles(models.iter().map(|(model, settings)| (model, format!("total.params = '1P'\n{settings}")))))
}

#[test]
fn files_fills_and_ranges_steer_a_branch() {
    let file = |name: &str, key: &str| {
        format!("inputs = [{{ file = '{}'{key} }}, {{ name = 'steps', value = 2 }}]", fixture(name).display())
    };
    let model = "parity/branches.scripted.pt";
    let run = count(&[
        (model, &file("ones.npy", "")),
        (model, &file("signs.npz", ", key = 'minus'")),
        (model, "inputs = [{ shape = [1, 4], range = [-2, -1] }]"),
        (model, "input_shape = [1, 4]\nmethod = 'encode'"),
        ("wrapped.pt2", "inputs = [{ shape = [2, 4], fill = 1 }]"),
        ("wrapped.pt2", "inputs = [{ shape = [2, 4], fill = -1 }]"),
    ])
    .assert_green();
    let layers = |name| {
        run.profile(name)
            .layers
            .iter()
            .map(|layer| format!("{} {}", layer.name, layer.calls))
            .collect::<Vec<_>>()
            .join(", ")
    };
    assert_eq!(
        ["m0", "m1", "m2", "m3"].map(layers),
        ["step 2, positive 1", "step 2, negative 1", "step 3, negative 1", "step 1"]
    );
    assert_eq!(
        ["m4", "m5"].map(layers),
        ["quiet 1, half_precision 1, yes 1", "quiet 1, half_precision 1, no 0, no.0 1, no.1 1"]
    );
    run.assert_warning("m2", "depends on its input's values");
    assert!(["m0", "m3", "m4"].iter().all(|name| run.profile(name).warnings.is_empty()));
}

#[test]
fn an_export_runs_on_its_own_inputs_other_sizes_other_types_and_another_device() {
    let run = count(&[
        ("parity/nested_inputs.pt2", ""),
        (
            "parity/symbolic.pt2",
            "inputs = [{ shape = [10, 4], range = [-1, 1] }, { name = 'longer', shape = [11, 4] }]",
        ),
        ("other_device.pt2", "inputs = [{ shape = [4, 4], range = [-1, 1] }, { shape = [5, 4] }]"),
        ("parity/encoder.pt2", "dtype = 'bfloat16'"),
        ("parity/convolutions.traced.pt", "input_shape = [2, 3, 8, 8]\ndtype = 'float64'"),
        ("linear.frozen.pt", "input_shape = [1, 2]\ndtype = 'float64'"),
    ])
    .assert_green();
    let outputs: Vec<&str> = run.report.profiles.iter().map(|profile| profile.outputs.as_deref().unwrap()).collect();
    let symbolic = ["[float32 5×8, float32 29, float32 10×4]", "[float32 2×8, float32 11, float32 4×4]"];
    assert_eq!(outputs, ["[float32 3×4]", symbolic[0], symbolic[1], "[bfloat16 1×2]", "float64 2×2", "float64 1×3"]);
}

#[test]
fn an_export_from_a_gpu_runs_on_its_own_inputs_and_keeps_its_views_when_it_is_cast() {
    let run = count(&[("gpu.pt2", ""), ("gpu.pt2", "dtype = 'float64'")]).assert_green();
    // The example has three values that are not zero, and they are written through a view.
    let outputs: Vec<&str> = run.report.profiles.iter().map(|profile| profile.outputs.as_deref().unwrap()).collect();
    assert_eq!(outputs, ["[int64 3×2, float32 1×4]", "[int64 3×2, float64 1×4]"]);
}

#[test]
fn example_inputs_that_cannot_be_read_are_warned_of_with_the_cause() {
    let project = Project::new("[profile.m]\nmodel = 'm.pt2'\ntotal.params = '1P'");
    let mut whole = zip::ZipArchive::new(std::fs::File::open(fixture("stack.pt2")).unwrap()).unwrap();
    let mut damaged = zip::ZipWriter::new(std::fs::File::create(project.path("m.pt2")).unwrap());
    for index in 0..whole.len() {
        let entry = whole.by_index_raw(index).unwrap();
        if !entry.name().unwrap().contains("sample_inputs") {
            damaged.raw_copy_file(entry).unwrap();
        }
    }
    damaged.finish().unwrap();
    project.run(&[]).assert_warning("m", "the archive lacks data/sample_inputs/model.pt");
}

#[test]
fn inputs_that_do_not_fit_are_shown_beside_what_is_expected() {
    let tokens = |length, mask| {
        format!("inputs = [{{ shape = [1, {length}], dtype = 'int64' }}, {{ shape = [1, {mask}], dtype = 'int64' }}]")
    };
    let (encoder, branches) = ("parity/encoder.pt2", "parity/branches.scripted.pt");
    let cases: [(&str, &str, &str); 11] = [
        (encoder, &tokens(600, 600), "dimension 1 of `input_ids` is 600, outside the exported range (1 to 512)"),
        (encoder, &tokens(8, 9), "must be 8 to agree with dimension 1 of `input_ids`"),
        (
            encoder,
            "input_shape = [1, 8]",
            "expects  input_ids: int64 1×(1 to 512), attention_mask: int64 1×(1 to 512)\n  got      float32 1×8",
        ),
        (encoder, "inputs = [{ name = 'input_id', shape = [1] }]", "did you mean `input_ids`?"),
        (encoder, "method = 'encode'", "TorchScript only"),
        ("parity/symbolic.pt2", "inputs = [{ shape = [5, 4] }, { shape = [6, 4] }]", "(4 to 64 in steps of 2)"),
        (branches, "input_shape = [1, 5]", "expects  x: Tensor, steps: int = 3\n  got      float32 1×5"),
        (branches, "", "needs `input_shape` or `inputs`"),
        (branches, "method = 'encod'", "no method `encod`; it has: "),
        (
            branches,
            &format!("inputs = [{{ file = '{}' }}]", fixture("signs.npz").display()),
            "add a `key` to choose among plus, minus",
        ),
        ("two_layer", "", "did you mean `two_layers`?"),
    ];
    let run = count(&cases.map(|(model, inputs, _)| (model, inputs)));
    for (index, (.., cause)) in cases.iter().enumerate() {
        run.assert_error(&format!("m{index}::total::params"), cause);
    }
}

#[test]
fn doubtful_models_get_a_warning() {
    let run = count(&[
        ("training.traced.pt", "input_shape = [1, 4]"),
        ("denormal.scripted.pt", "input_shape = [1, 8]"),
        ("misbehaves.scripted.pt", "inputs = [{ shape = [1] }, { value = 'overflow' }]"),
        ("parity/convolutions.traced.pt", "input_shape = [2, 3, 8, 8]"),
    ])
    .assert_green();
    run.assert_warning("m0", "training mode");
    run.assert_warning("m1", "the weights of 0 are full of denormal numbers");
    run.assert_warning("m2", "NaN or infinity");
    assert_eq!(run.profile("m3").warnings, [""; 0]);
}
