//! `calibration`: what a built-in workload took when the budgets were recorded.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::node::{Node, Read, find};
use crate::quantity::Nanos;

/// A workload's number, and what its speed depends on besides the machine.
pub struct WorkloadKind {
    pub number: u64,
    /// The key for `Workload::build` in the file.
    pub key: &'static str,
    /// The same, in a sentence.
    pub noun: &'static str,
    default_build: Option<&'static str>,
    pub has_threads: bool,
}

/// Users' files hold these numbers, so a workload never changes: a different one gets a new number.
pub const WORKLOADS: [WorkloadKind; 3] = [
    WorkloadKind { number: 1, key: "torch", noun: "libtorch", default_build: None, has_threads: true },
    WorkloadKind { number: 2, key: "opt_level", noun: "opt-level", default_build: Some("3"), has_threads: false },
    WorkloadKind { number: 3, key: "onnxruntime", noun: "ONNX Runtime", default_build: None, has_threads: false },
];

/// Two times can be compared only if their workloads are equal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub number: u64,
    pub build: String,
    /// For a workload that runs on the profile's `threads`. A file that names none had the profile's own.
    pub threads: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    pub time: Nanos,
    pub workload: Workload,
}

impl Workload {
    pub fn kind(&self) -> &'static WorkloadKind {
        WORKLOADS.iter().find(|kind| kind.number == self.number).expect("every back end's workload is listed")
    }
}

impl Calibration {
    pub(super) fn read(node: &Node) -> Read<Self> {
        let field = |key: &str| {
            let entry = find(node.table()?, key).ok_or_else(|| node.problem(format!("`calibration` needs `{key}`")))?;
            Ok(&entry.node)
        };
        let number = field("workload")?;
        let kind = WORKLOADS.iter().find(|kind| number.whole(kind.number, kind.number).is_ok());
        let known = WORKLOADS.iter().map(|kind| kind.number).join(" or ");
        let kind = kind.ok_or_else(|| number.expected(&format!("{known}, a workload that this version has")))?;
        node.table_of(&["time", "workload", kind.key, "threads"][..3 + usize::from(kind.has_threads)])?;
        let threads = field("threads").ok().map(|node| node.whole(1, u32::MAX.into())).transpose()?;
        let build = match (field(kind.key), kind.default_build) {
            (Err(_), Some(default)) => default,
            (build, _) => build?.text()?,
        };
        // A version of PyTorch may carry its flavour, as in 2.15.0+cpu.
        let build = build.split('+').next().unwrap_or_default().to_owned();
        Ok(Self {
            time: field("time")?.time()?,
            workload: Workload { number: kind.number, build, threads: threads.map(|it| it as usize) },
        })
    }
}
