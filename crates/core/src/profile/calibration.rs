//! Reads the key `calibration`, which holds what a built-in workload took on the machine where the budgets were
//! recorded. The harness times the same workload again, and scales the time limits by the ratio, so that they follow
//! the machine's speed. Each back end has a workload of its own, and `WORKLOADS` lists them.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::node::{Node, Read, find};
use crate::quantity::Nanos;

/// One of the built-in workloads, and what its speed depends on besides the machine.
pub struct WorkloadKind {
    pub number: u64,
    /// The key under which the file stores `Workload::build`.
    pub key: &'static str,
    /// What messages call the thing that `Workload::build` is the version of.
    pub noun: &'static str,
    /// The `Workload::build` that is assumed if the file leaves it out.
    default_build: Option<&'static str>,
    /// Whether the workload runs on the profile's `threads`.
    pub has_threads: bool,
}

/// Every workload. Users' files hold these numbers, so a workload never changes, and a different one gets a new number.
pub const WORKLOADS: [WorkloadKind; 5] = [
    WorkloadKind { number: 1, key: "torch", noun: "libtorch", default_build: None, has_threads: true },
    WorkloadKind { number: 2, key: "opt_level", noun: "opt-level", default_build: Some("3"), has_threads: false },
    WorkloadKind { number: 3, key: "onnxruntime", noun: "ONNX Runtime", default_build: None, has_threads: false },
    WorkloadKind { number: 4, key: "torch", noun: "PyTorch", default_build: None, has_threads: true },
    WorkloadKind { number: 5, key: "python", noun: "Python", default_build: None, has_threads: false },
];

/// A workload as it was built and run. Two times can be compared only if their workloads are equal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub number: u64,
    /// The version of the runtime, or for plain Rust the opt-level.
    pub build: String,
    /// The number of threads, for a workload that has them. If the file names none, the workload ran on the profile's
    /// own.
    pub threads: Option<usize>,
}

/// The time that a workload took when the budgets were recorded.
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
        let mut keys = vec!["time", "workload", kind.key];
        keys.extend(kind.has_threads.then_some("threads"));
        node.table_of(&keys)?;
        let threads = field("threads").ok().map(|node| node.whole(1, u32::MAX.into())).transpose()?;
        let build = match (field(kind.key), kind.default_build) {
            (Err(_), Some(default)) => default,
            (build, _) => build?.text()?,
        };
        // A version of PyTorch may carry its flavour, as in 2.15.0+cpu.
        let build = build.split('+').next().unwrap_or_default().to_owned();
        Ok(Self {
            time: field("time")?.time()?,
            workload: Workload { number: kind.number, build, threads: threads.map(|threads| threads as usize) },
        })
    }
}
