//! Lines of the code that a model was made from.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Arithmetic, Inspection, lineage};
use crate::util::display::printable;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// Text from the model, and never a file to open.
    pub file: String,
    pub line: u32,
    /// Whether `file` has been found in the repository, and is relative to its root.
    pub in_repository: bool,
}

impl SourceLine {
    pub fn new(file: &str, line: u32) -> Self {
        Self { file: file.to_owned(), line, in_repository: false }
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}:{}", printable(&self.file), self.line)
    }
}

impl Inspection {
    pub fn source_lines_mut(&mut self) -> impl Iterator<Item = &mut SourceLine> {
        self.calls.iter_mut().filter_map(|call| call.source.as_mut()).chain(self.marked_at.values_mut())
    }

    /// For each layer, where it is marked. Otherwise it is the line of its own operator with the most MACs,
    /// or of the first one within it.
    pub fn layer_sources(&self) -> HashMap<&str, &SourceLine> {
        let mut best: HashMap<&str, (Option<u64>, &SourceLine)> = HashMap::new();
        for (call, source) in self.calls.iter().filter_map(|call| Some((call, call.source.as_ref()?))) {
            let macs = if let Arithmetic::Macs(macs) = self.operators[call.operator].arithmetic { macs } else { 0 };
            for (height, layer) in lineage(self.layer_of(call)).enumerate() {
                let own_macs = (height == 0).then_some(macs);
                let known = best.entry(layer).or_insert((own_macs, source));
                if own_macs > known.0 {
                    *known = (own_macs, source);
                }
            }
        }
        let marked = self.marked_at.iter().map(|(layer, source)| (layer.as_str(), source));
        best.into_iter().map(|(layer, (_, source))| (layer, source)).chain(marked).collect()
    }
}
