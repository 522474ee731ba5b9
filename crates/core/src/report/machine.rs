//! Describes the machine that this runs on.

use std::env::consts::{ARCH, OS};

use super::Machine;

impl Machine {
    pub(crate) fn this(label: Option<String>, torch: String) -> Self {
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
