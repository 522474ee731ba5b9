//! Reads the key `onnx`, which chooses the release of ONNX Runtime and the options of its session. The ONNX back end
//! applies these settings when it loads a model. Options that would undo the harness's own are refused here.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::node::{Entry, Node, Read, Value, find};

/// ONNX Runtime's levels of graph optimisation.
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

/// The settings under `onnx`. Whatever is not set keeps ONNX Runtime's default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OnnxSettings {
    pub optimization: Option<Optimization>,
    /// The session's configuration entries, by their dotted keys.
    pub config: BTreeMap<String, String>,
    /// The release of ONNX Runtime that the profile asks for.
    pub version: Option<String>,
    /// The release that the repository's lock file names. No key sets this.
    pub locked: Option<String>,
}

/// The release that is used if neither the profile nor the repository names one.
const DEFAULT_RELEASE: &str = "1.32.0";

/// Returns the release that a version such as `1.22` or `1.22.1+cuda12` names, with all three of its numbers.
pub fn onnx_release(version: &str) -> Option<String> {
    let form =
        regex_lite::Regex::new(r"^(\d+\.\d+)(\.\d+)?((?:rc|\.post|\.dev)\d+)?(?:\+[\w.]+)?$").expect("it is valid");
    let parts = form.captures(version.trim())?;
    let part = |index, if_absent| parts.get(index).map_or(if_absent, |part| part.as_str());
    Some([part(1, ""), part(2, ".0"), part(3, "")].concat())
}

/// The prefixes of the configuration keys that the harness sets, or that would undo what it does.
const RESERVED: [&str; 5] = [
    "session.optimized_model_",
    "session.enable_profiling",
    "session.execution_mode",
    "session.graph_optimization_level",
    "session.intra_op_num_threads",
];

impl OnnxSettings {
    /// Returns the release to measure with, unless the user names a library.
    pub fn release(&self) -> &str {
        self.version.as_deref().or(self.locked.as_deref()).unwrap_or(DEFAULT_RELEASE)
    }

    pub(super) fn read(node: &Node) -> Read<Self> {
        let mut settings = Self::default();
        let table = if node.is_false() { &[] } else { node.table_of(&["optimization", "config", "version"])? };
        if let Some(Entry { node, .. }) = find(table, "version") {
            let release = node.text().ok().and_then(onnx_release);
            settings.version =
                Some(release.ok_or_else(|| node.expected("a release of ONNX Runtime, like \"1.22.1\""))?);
        }
        settings.optimization =
            find(table, "optimization").map(|entry| entry.node.choice(OPTIMIZATIONS)).transpose()?;
        if let Some(config) = find(table, "config") {
            config.node.table()?.iter().try_for_each(|entry| settings.add(entry.key.clone(), entry))?;
        }
        Ok(settings)
    }

    /// Adds `entry` to `config` under `key`. TOML reads a dotted key without quotes as nested tables, so those are
    /// joined again.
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
