//! Describes the machine that the harness is running on, for the report's `machine` field. The processor's name comes
//! from `/proc/cpuinfo`, and where that is missing the architecture stands in for it.

use std::env::consts::{ARCH, OS};

use super::types::Machine;

impl Machine {
    /// Describes this machine. `label` is what `--machine` gave, and `torch` is the version of libtorch, if the build
    /// has it.
    pub(crate) fn this(label: Option<String>, torch: Option<String>) -> Self {
        let cpuinfo = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let cpu = cpuinfo.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
        Self {
            label,
            cpu: cpu.map_or(ARCH, |(_, name)| name.trim()).to_owned(),
            torch,
            cpus: std::thread::available_parallelism().ok().map(usize::from),
            os: Some(format!("{OS} {ARCH}")),
            harness: Some(env!("CARGO_PKG_VERSION").to_owned()),
        }
    }
}
