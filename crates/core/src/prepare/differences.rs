//! How the settings of a baseline and a model differ, as "key: baseline's → model's".

use itertools::Itertools;

use crate::launcher::WorkerSpec;
use crate::profile::{DType, Mixed, ModelSource, Phase, ProfileSpec, Scenario, Setup};

fn listed<Item: ToString>(items: impl IntoIterator<Item = Item>, if_none: &str) -> String {
    let text = items.into_iter().map(|item| item.to_string()).join(", ");
    if text.is_empty() { if_none.to_owned() } else { text }
}

/// Everything that a worker's time can depend on, but for the model itself.
fn settings(spec: &ProfileSpec) -> [(&'static str, String); 17] {
    let Setup {
        method,
        device,
        inputs,
        inputs_from: _,
        dimensions,
        optional_dimensions,
        // It is no part of a timed run.
        compiled_from: _,
        dtype,
        threads: _,
        allocator,
        tf32,
        cudnn_benchmark,
        custom_ops,
        seed,
        onnx,
        // It only ends a run that would take too long.
        longest_generation: _,
        found_contents: _,
        process: _,
        scenario: Scenario { mix, files: _, generate, carry, load },
    } = &spec.settings.setup;
    let drawn = |mixed: &Mixed| {
        let values = mixed.values.iter().sorted().map(|(name, value)| format!("{name} {value}")).join(" ");
        if mixed.weight == 1 { values } else { format!("{values} ×{}", mixed.weight) }
    };
    // The prefill is the same however many steps follow it.
    let lengths = generate.map(|it| match it.phase {
        Phase::Prefill => format!("prompt {}", it.prompt),
        Phase::Decode => format!("prompt {}, tokens {}", it.prompt, it.tokens),
    });
    let inputs = inputs
        .iter()
        .flatten()
        .map(|(name, input)| name.iter().map(|it| format!("{it}=")).chain([input.to_string()]).join(""));
    let point = if let ModelSource::Routine(call) = spec.model() { &call.point } else { dimensions };
    let point = point.iter().chain(optional_dimensions).sorted().map(|(name, value)| format!("{name} {value}"));
    [
        ("dtype", listed(dtype, "as saved")),
        ("inputs", listed(inputs, "its own")),
        ("sweep", listed(point, "none")),
        ("threads", spec.settings.setup.thread_count().to_string()),
        ("device", device.to_string()),
        ("method", method.clone()),
        ("cargo_profile", listed(&spec.settings.cargo_profile, "as the test was built")),
        ("allocator", format!("{allocator:?}").to_lowercase()),
        ("tf32", listed(tf32, "not set")),
        ("cudnn_benchmark", listed(cudnn_benchmark, "not set")),
        (
            "custom_ops",
            listed(custom_ops.iter().map(|path| crate::util::files::shortened(path).display().to_string()), "none"),
        ),
        ("onnx", onnx.to_string()),
        ("seed", seed.to_string()),
        ("mix", listed(mix.iter().map(drawn), "none")),
        ("generate", listed(lengths, "none")),
        ("carry", listed(carry.iter().map(|(input, output)| format!("{input} = {output}")), "none")),
        ("load", listed(load, "none")),
    ]
}

pub fn of_settings(baseline: &ProfileSpec, model: &ProfileSpec) -> Vec<String> {
    let pairs = settings(baseline).into_iter().zip(settings(model)).filter(|(then, now)| then != now);
    let mut differences: Vec<String> = pairs.map(|((key, then), (_, now))| format!("{key}: {then} → {now}")).collect();
    let inputs = |spec: &ProfileSpec| {
        let of_mix = spec.scenario().mix.iter().map(|mixed| mixed.inputs.clone());
        [spec.settings.setup.inputs.clone()].into_iter().chain(of_mix).dedup().collect_vec()
    };
    if inputs(baseline) != inputs(model)
        && !differences.iter().any(|it| it.starts_with("inputs:") || it.starts_with("mix:"))
    {
        differences.push("inputs: some of those within a long list or a mix".to_owned());
    }
    if baseline.model().rust_name() != model.model().rust_name() {
        differences.insert(0, format!("model: {} → {}", baseline.model(), model.model()));
    }
    differences
}

pub fn of_dtype(baseline: Option<DType>, model: Option<DType>) -> Option<String> {
    (baseline != model).then(|| format!("dtype: {} → {}", listed(baseline, "as saved"), listed(model, "as saved")))
}

pub fn of_onnx_runtime(baseline: &WorkerSpec, model: &WorkerSpec) -> Option<String> {
    let (then, now) = (baseline.setup.onnx.release(), model.setup.onnx.release());
    (baseline.runs_onnx() && model.runs_onnx() && then != now).then(|| format!("ONNX Runtime: {then} → {now}"))
}
