//! `onnx`: the options of an ONNX Runtime session.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::node::{Entry, Node, Read, Value, find};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Optimization {
    None,
    Basic,
    Extended,
    All,
}

pub const OPTIMIZATIONS: &[(&str, Optimization)] = &[
    ("none", Optimization::None),
    ("basic", Optimization::Basic),
    ("extended", Optimization::Extended),
    ("all", Optimization::All),
];

/// What is not set is as ONNX Runtime has it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OnnxSettings {
    pub optimization: Option<Optimization>,
    pub config: BTreeMap<String, String>,
}

/// The beginnings of the keys that the harness sets, or that would undo what it does.
const RESERVED: [&str; 5] = [
    "session.optimized_model_",
    "session.enable_profiling",
    "session.execution_mode",
    "session.graph_optimization_level",
    "session.intra_op_num_threads",
];

impl OnnxSettings {
    pub(super) fn read(node: &Node) -> Read<Self> {
        let mut settings = Self::default();
        let table = if node.is_false() { &[] } else { node.table_of(&["optimization", "config"])? };
        settings.optimization =
            find(table, "optimization").map(|entry| entry.node.choice(OPTIMIZATIONS)).transpose()?;
        if let Some(config) = find(table, "config") {
            config.node.table()?.iter().try_for_each(|entry| settings.add(entry.key.clone(), entry))?;
        }
        Ok(settings)
    }

    /// A dotted key needs no quotes.
    fn add(&mut self, key: String, entry: &Entry) -> Read<()> {
        match &entry.node.value {
            Value::Table(inner) => inner.iter().try_for_each(|inner| self.add(format!("{key}.{}", inner.key), inner)),
            _ if RESERVED.iter().any(|start| key.starts_with(start)) => {
                Err(entry.problem(format!("`{key}` is the harness's to set; use `threads` or `onnx.optimization`")))
            }
            _ => entry.node.text().map(|value| _ = self.config.insert(key, value.to_owned())),
        }
    }
}

impl fmt::Display for OnnxSettings {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let level = format!("optimization {:?}", self.optimization.unwrap_or(Optimization::All)).to_lowercase();
        let config = self.config.iter().map(|(key, value)| format!("{key} {value:?}"));
        formatter.write_str(&[level].into_iter().chain(config).join(", "))
    }
}
