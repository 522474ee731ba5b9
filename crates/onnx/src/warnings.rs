//! Reasons to doubt the figures of an ONNX model.

use std::collections::BTreeSet;

use anyhow::Result;
use latency_budget_core::backend::run_warnings;
use latency_budget_core::profile::OnnxSettings;
use latency_budget_core::quantity::{Fraction, Nanos};
use latency_budget_core::util::display::{abridged, plural, printable};

use super::calls::Known;
use super::graph::{Graph, Layers};
use super::ops;
use super::runtime::Api;
use super::timing::Profile;

pub fn about_version() -> Result<Option<String>> {
    let api = Api::get()?;
    Ok((!api.can_profile_a_run()).then(|| {
        format!(
            "ONNX Runtime {} cannot profile a single run, so each one that times the layers takes a new session and \
             verdicts take longer; raise `max_time`, or use 1.25 or later",
            api.version
        )
    }))
}

/// The runtime takes any key, and ignores one that it does not know. Those of providers are put together as it runs.
pub fn about_settings(settings: &OnnxSettings) -> Result<Vec<String>> {
    let api = Api::get()?;
    let keys: Vec<&String> = settings.config.keys().filter(|key| !key.starts_with("ep.")).collect();
    let Some(library) = (!keys.is_empty()).then(|| super::file::map(&api.path).ok()).flatten() else {
        return Ok(Vec::new());
    };
    let is_known = |key: &&String| {
        let key = format!("{key}\0");
        // SAFETY: both lengths are right. The standard library's search is slow in a debug build.
        !unsafe { libc::memmem(library.as_ptr().cast(), library.len(), key.as_ptr().cast(), key.len()) }.is_null()
    };
    let warn = |key| {
        format!("ONNX Runtime {} does not seem to know `{key}`, of `onnx.config`, and would ignore it", api.version)
    };
    Ok(keys.into_iter().filter(|key| !is_known(key)).map(warn).collect())
}

pub fn about_placement(profile: &Profile, device: &str) -> Option<String> {
    let on_cpu = profile.events.iter().filter(|event| event.provider == "CPUExecutionProvider");
    let names: BTreeSet<String> = on_cpu.map(|event| printable(&event.name)).collect();
    (device != "cpu" && !names.is_empty()).then(|| {
        format!("ONNX Runtime placed {} on the CPU, not on {device}: {}", plural(names.len(), "node"), abridged(&names))
    })
}

/// `kernels` are those of the profile's events.
pub fn about_origins(known: Known, profile: &Profile, kernels: &[Option<usize>]) -> Option<String> {
    let lost =
        || profile.events.iter().zip(kernels).filter(|(_, kernel)| known.is_lost(**kernel)).map(|(event, _)| event);
    let whole: Nanos = profile.events.iter().filter(|event| event.parent.is_none()).map(|event| event.length).sum();
    let part = (lost().map(|event| event.length).sum::<Nanos>() / whole).0;
    run_warnings::lost_kernels(Fraction(part), lost().map(|event| &*event.name).collect())
}

/// Why no layer's figures can be trusted, if a kernel that may have MACs leads back to no node.
pub fn about_lost_products(known: Known, kernels: &[Option<usize>]) -> Option<String> {
    let lost = kernels
        .iter()
        .filter(|kernel| known.is_lost(**kernel))
        .flatten()
        .map(|kernel| &known.kernels.graph.nodes[*kernel]);
    let names: BTreeSet<String> =
        lost.filter(|node| !ops::is_free(node)).map(|node| printable(&node.proto.name)).collect();
    (!names.is_empty()).then(|| {
        format!(
            "some of its optimised kernels lead back to no node ({}); set a lower `onnx.optimization`",
            abridged(&names)
        )
    })
}

pub fn about_file(graph: &Graph, layers: &Layers) -> impl Iterator<Item = String> {
    let is_blocked = graph.nodes.iter().any(|node| node.proto.domain == "com.microsoft.nchwc");
    let optimised = is_blocked.then(|| {
        "ONNX Runtime has already optimised this file for one CPU, so convolutions are under the names of their activations, \
         and counts include padding; gate the file that it was made from"
            .to_owned()
    });
    let unplaced = (!layers.unplaced.is_empty()).then(|| {
        format!(
            "the file does not say which layers these products belong to, so each is listed as one, and its real layer lacks it: {}",
            abridged(&layers.unplaced)
        )
    });
    optimised.into_iter().chain(unplaced)
}

#[test]
fn nodes_that_a_gpu_leaves_to_the_cpu_are_named() {
    let event = |name: &str, provider: &str| super::timing::Event {
        name: name.into(),
        provider: provider.into(),
        ..Default::default()
    };
    let events = vec![event("conv", "CUDAExecutionProvider"), event("nms", "CPUExecutionProvider")];
    let profile = Profile { events, ..Profile::default() };
    assert_eq!(
        about_placement(&profile, "cuda:0").unwrap(),
        "ONNX Runtime placed 1 node on the CPU, not on cuda:0: nms"
    );
    assert_eq!(about_placement(&profile, "cpu"), None);
}
