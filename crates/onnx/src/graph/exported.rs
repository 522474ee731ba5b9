//! What `torch.onnx.export` notes of a graph's constants. A quantiser replaces the constants, and leaves the notes.

use std::collections::{HashMap, HashSet};

use latency_budget_core::formats::onnx::proto::{self, look_up};

#[derive(Default)]
pub struct Exported {
    /// The names of the model's parameters, if the file has them.
    parameters: Option<HashSet<String>>,
    buffers: HashSet<String>,
    /// For each constant that the exporter computed, what from.
    folded: HashMap<String, Vec<String>>,
}

/// Of a Python list of strings.
pub fn items(list: &str) -> Vec<&str> {
    let inner = list.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or_default();
    inner.split(", ").map(|item| item.trim_matches(['\'', '"'])).collect()
}

impl Exported {
    pub fn of(graph: &proto::Graph) -> Self {
        let signature = look_up(&graph.metadata, "pkg.torch.export.ExportedProgram.graph_signature");
        let targets = |kind: &str| {
            let target = |line: &str| Some(line.split_once(kind)?.1.split('\'').next()?.to_owned());
            signature.map(|signature| signature.lines().filter_map(target).collect())
        };
        let folded = graph.intermediates.iter().filter_map(|value| {
            let sources = items(look_up(&value.metadata, "pkg.onnxscript.optimizer.folded_from")?);
            Some((value.name.clone(), sources.into_iter().map(str::to_owned).collect()))
        });
        let (parameters, buffers) = (targets(": PARAMETER target='"), targets(": BUFFER target='").unwrap_or_default());
        Self { parameters, buffers, folded: folded.collect() }
    }

    /// What a constant was computed from, also under the suffixes that a quantiser gives it.
    fn sources(&self, constant: &str) -> Option<&Vec<String>> {
        std::iter::successors(Some(constant), |name| Some(name.rsplit_once('_')?.0))
            .find_map(|name| self.folded.get(name))
    }

    /// The parameter that a constant was computed from, as a transposed weight is.
    pub fn parameter_behind(&self, constant: &str) -> Option<&str> {
        let parameters = self.parameters.as_ref()?;
        self.sources(constant)?.iter().find(|source| parameters.contains(*source)).map(String::as_str)
    }

    /// Whether the file says that it is a buffer, or was computed from no parameter, as a mask is.
    pub fn is_no_parameter(&self, constant: &str) -> bool {
        let is_computed = self.parameters.is_some() && self.folded.contains_key(constant);
        self.buffers.contains(constant) || (is_computed && self.parameter_behind(constant).is_none())
    }
}
