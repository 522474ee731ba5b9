//! Reads the metadata in which `torch.onnx.export` notes where a graph's constants came from. The notes say which
//! constants are the model's parameters, which are buffers, and which the exporter computed from others. They still
//! help after quantisation, because a quantiser replaces the constants and leaves the notes.

use std::collections::{HashMap, HashSet};

use latency_budget_core::formats::onnx::proto::{self, look_up};

/// The exporter's notes. They are empty for a file that another tool wrote.
#[derive(Default)]
pub struct ExportNotes {
    /// The names of the model's parameters, if the file has them.
    parameters: Option<HashSet<String>>,
    /// The names of the model's buffers, which are stored tensors that training does not set.
    buffers: HashSet<String>,
    /// For each constant that the exporter computed, the names of those that it was computed from.
    folded: HashMap<String, Vec<String>>,
}

/// Returns the items in the text of a Python list of strings, such as `['a', 'b']`. There is always at least one, which
/// may be empty.
pub fn items_of_python_list(list: &str) -> Vec<&str> {
    let inner = list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or_default();
    inner.split(", ").map(|item| item.trim_matches(['\'', '"'])).collect()
}

impl ExportNotes {
    pub fn of(graph: &proto::Graph) -> Self {
        let signature = look_up(&graph.metadata, "pkg.torch.export.ExportedProgram.graph_signature");
        // The signature has a line for each input, such as `p_fc_weight: PARAMETER target='fc.weight'`.
        let targets = |kind: &str| {
            let target = |line: &str| Some(line.split_once(kind)?.1.split('\'').next()?.to_owned());
            signature.map(|signature| signature.lines().filter_map(target).collect())
        };
        let folded = graph.intermediates.iter().filter_map(|value| {
            let sources = items_of_python_list(look_up(&value.metadata, "pkg.onnxscript.optimizer.folded_from")?);
            Some((value.name.clone(), sources.into_iter().map(str::to_owned).collect()))
        });
        let parameters = targets(": PARAMETER target='");
        let buffers = targets(": BUFFER target='").unwrap_or_default();
        Self { parameters, buffers, folded: folded.collect() }
    }

    /// Returns the names that a constant was computed from. It also tries the constant's name without the suffixes that
    /// a quantiser gives it.
    fn sources(&self, constant: &str) -> Option<&Vec<String>> {
        std::iter::successors(Some(constant), |name| Some(name.rsplit_once('_')?.0))
            .find_map(|name| self.folded.get(name))
    }

    /// Returns the parameter that a constant was computed from, as a transposed weight is.
    pub fn parameter_behind(&self, constant: &str) -> Option<&str> {
        let parameters = self.parameters.as_ref()?;
        self.sources(constant)?.iter().find(|source| parameters.contains(*source)).map(String::as_str)
    }

    /// Returns whether the notes say that a constant is a buffer, or that it was computed from no parameter, as a mask
    /// is.
    pub fn is_no_parameter(&self, constant: &str) -> bool {
        let is_computed = self.parameters.is_some() && self.folded.contains_key(constant);
        self.buffers.contains(constant) || (is_computed && self.parameter_behind(constant).is_none())
    }
}
