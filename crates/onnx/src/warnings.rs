//! The warnings that give a user reason to doubt the figures of an ONNX model. They are about the version and the
//! settings of ONNX Runtime, about the file, and about what a profiled run showed.

use std::collections::BTreeSet;

use anyhow::Result;
use latency_budget_core::backend::run_warnings;
use latency_budget_core::formats::onnx::file;
use latency_budget_core::profile::OnnxSettings;
use latency_budget_core::quantity::{Fraction, Nanos};
use latency_budget_core::util::display::{abridged, plural, printable};

use crate::analysis::Layers;
use crate::graph::Graph;
use crate::kernels::Attributor;
use crate::ops;
use crate::runtime::Api;
use crate::timing::{Event, Timeline};

/// Warns of a release of ONNX Runtime in which timing the layers is slow.
pub fn about_an_old_version() -> Result<Option<String>> {
    let api = Api::get()?;
    Ok((!api.can_profile_a_run()).then(|| {
        format!(
            "ONNX Runtime {} cannot profile a single run, so each one that times the layers takes a new session and \
             verdicts take longer; raise `max_time`, or use 1.25 or later",
            api.version
        )
    }))
}

/// Warns of the keys of `onnx.config` that ONNX Runtime would ignore. It accepts any key without complaint, so a key
/// counts as known if its text occurs in the library's file. The keys of execution providers, which begin with `ep.`,
/// are put together at run time and cannot be checked.
pub fn about_unknown_settings(settings: &OnnxSettings) -> Result<Vec<String>> {
    let api = Api::get()?;
    let keys: Vec<&String> = settings.config.keys().filter(|key| !key.starts_with("ep.")).collect();
    let Some(library) = (!keys.is_empty()).then(|| file::map(&api.path).ok()).flatten() else {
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

/// Warns of the nodes that ran on the CPU although the model was meant for another `device`.
pub fn about_nodes_on_the_cpu(timeline: &Timeline, device: &str) -> Option<String> {
    let on_cpu = timeline.events.iter().filter(|event| event.provider == "CPUExecutionProvider");
    let names: BTreeSet<String> = on_cpu.map(|event| printable(&event.name)).collect();
    (device != "cpu" && !names.is_empty()).then(|| {
        format!("ONNX Runtime placed {} on the CPU, not on {device}: {}", plural(names.len(), "node"), abridged(&names))
    })
}

/// Warns if the kernels that lead back to no node of the file have a noticeable share of the time. `kernels` has the
/// kernel of each event.
pub fn about_untraced_kernels(
    attributor: Attributor,
    timeline: &Timeline,
    kernels: &[Option<usize>],
) -> Option<String> {
    let events = timeline.events.iter().zip(kernels);
    let untraced: Vec<&Event> =
        events.filter(|(_, kernel)| attributor.is_untraced(**kernel)).map(|(event, _)| event).collect();
    let outermost = timeline.events.iter().filter(|event| event.parent.is_none());
    let whole_time: Nanos = outermost.map(|event| event.length).sum();
    let untraced_time: Nanos = untraced.iter().map(|event| event.length).sum();
    let share_of_time = Fraction((untraced_time / whole_time).0);
    run_warnings::untraced_kernels(share_of_time, untraced.iter().map(|event| &*event.name).collect())
}

/// Returns the reason why no layer's figures can be trusted, if a kernel that may have MACs leads back to no node.
pub fn why_layers_are_unreliable(attributor: Attributor, kernels: &[Option<usize>]) -> Option<String> {
    let untraced = kernels.iter().filter(|kernel| attributor.is_untraced(**kernel)).flatten();
    let untraced = untraced.map(|kernel| &attributor.kernels.graph.nodes[*kernel]);
    let names: BTreeSet<String> =
        untraced.filter(|node| !ops::has_no_macs(node)).map(|node| printable(&node.proto.name)).collect();
    (!names.is_empty()).then(|| {
        format!(
            "some of its optimised kernels lead back to no node ({}); set a lower `onnx.optimization`",
            abridged(&names)
        )
    })
}

/// Warns of a file that ONNX Runtime has already optimised, and of matrix products and convolutions whose layers it
/// does not tell.
pub fn about_file(graph: &Graph, layers: &Layers) -> impl Iterator<Item = String> {
    let has_cpu_specific_nodes = graph.nodes.iter().any(|node| node.proto.domain == "com.microsoft.nchwc");
    let optimised = has_cpu_specific_nodes.then(|| {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_that_a_gpu_leaves_to_the_cpu_are_named() {
        let event =
            |name: &str, provider: &str| Event { name: name.into(), provider: provider.into(), ..Default::default() };
        let events = vec![event("conv", "CUDAExecutionProvider"), event("nms", "CPUExecutionProvider")];
        let timeline = Timeline { events, ..Timeline::default() };
        assert_eq!(
            about_nodes_on_the_cpu(&timeline, "cuda:0").unwrap(),
            "ONNX Runtime placed 1 node on the CPU, not on cuda:0: nms"
        );
        assert_eq!(about_nodes_on_the_cpu(&timeline, "cpu"), None);
    }
}
