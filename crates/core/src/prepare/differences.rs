//! Describes how the settings of a baseline and a candidate differ, as lines such as "threads: 1 → 4".
//!
//! A failure lists these lines, since a changed setting may be the cause of a slowdown. They also decide whether the
//! two sides are the same, so every setting that can affect a time must be here.

use itertools::Itertools;

use crate::launcher::WorkerSpec;
use crate::model::DType;
use crate::profile::{MixEntry, Phase, ProfileSpec, Scenario, Setup};

/// Joins `items` with commas, or returns `if_none` if there are none.
fn listed<Item: ToString>(items: impl IntoIterator<Item = Item>, if_none: &str) -> String {
    let text = items.into_iter().map(|item| item.to_string()).join(", ");
    if text.is_empty() { if_none.to_owned() } else { text }
}

/// Returns the key and the value, as text, of everything but the model that a worker's time can depend on.
///
/// `Setup` is taken apart without `..`, so that a new field does not compile until it has been considered here.
pub fn settings(spec: &ProfileSpec) -> [(&'static str, String); 17] {
    let Setup {
        method,
        device,
        inputs,
        inputs_from: _,
        dimensions,
        optional_dimensions,
        // The archive that a package was compiled from takes no part in a timed run.
        compiled_from: _,
        dtype,
        threads: _,
        allocator,
        tf32,
        cudnn_benchmark,
        custom_ops,
        seed,
        onnx,
        // This limit only ends a run that would take too long.
        longest_generation: _,
        found_contents: _,
        process: _,
        scenario: Scenario { mix, files: _, generate, carry, load },
    } = &spec.settings.setup;
    let drawn = |mixed: &MixEntry| {
        let values = mixed.values.iter().sorted().map(|(name, value)| format!("{name} {value}")).join(" ");
        if mixed.weight == 1 { values } else { format!("{values} ×{}", mixed.weight) }
    };
    // The prefill is the same however many steps follow it.
    let lengths = generate.map(|generation| match generation.phase {
        Phase::Prefill => format!("prompt {}", generation.prompt),
        Phase::Decode => format!("prompt {}, tokens {}", generation.prompt, generation.tokens),
    });
    let inputs = inputs
        .iter()
        .flatten()
        .map(|(name, input)| name.iter().map(|name| format!("{name}=")).chain([input.to_string()]).join(""));
    let point = spec.model().point().unwrap_or(dimensions);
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

/// Returns a line for each setting that differs, as "key: the baseline's → the candidate's".
pub fn of_settings(baseline: &ProfileSpec, candidate: &ProfileSpec) -> Vec<String> {
    let pairs = settings(baseline).into_iter().zip(settings(candidate)).filter(|(old, new)| old != new);
    let mut differences: Vec<String> = pairs.map(|((key, old), (_, new))| format!("{key}: {old} → {new}")).collect();
    let inputs = |spec: &ProfileSpec| {
        let of_mix = spec.scenario().mix.iter().map(|mixed| mixed.inputs.clone());
        [spec.settings.setup.inputs.clone()].into_iter().chain(of_mix).dedup().collect_vec()
    };
    // The text of a long list of inputs is abridged, and so may hide a difference.
    let is_listed = differences.iter().any(|line| line.starts_with("inputs:") || line.starts_with("mix:"));
    if inputs(baseline) != inputs(candidate) && !is_listed {
        differences.push("inputs: some of those within a long list or a mix".to_owned());
    }
    if baseline.model().code_name() != candidate.model().code_name() {
        differences.insert(0, format!("model: {} → {}", baseline.model(), candidate.model()));
    }
    differences
}

/// Returns the line for `dtype` alone, which is all that can differ for a baseline that is only a file.
pub fn of_dtype(baseline: Option<DType>, candidate: Option<DType>) -> Option<String> {
    (baseline != candidate)
        .then(|| format!("dtype: {} → {}", listed(baseline, "as saved"), listed(candidate, "as saved")))
}

/// Returns a line if both sides are ONNX models, and run on different releases of ONNX Runtime.
pub fn of_onnx_runtime(baseline: &WorkerSpec, candidate: &WorkerSpec) -> Option<String> {
    let old = baseline.setup.onnx.release();
    let new = candidate.setup.onnx.release();
    (baseline.runs_onnx() && candidate.runs_onnx() && old != new).then(|| format!("ONNX Runtime: {old} → {new}"))
}
