//! Tells whether other jobs have been using this machine's CPUs, and whether a CPU quota has held this job back.
//!
//! A model's threads that wait for a CPU on an otherwise idle machine are waiting for each other, which is the model's
//! own time. Beside neighbours, the same wait is noise.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use super::cpu_placement::usable_cpus;
use super::cpu_usage::process_cpu_time;
use crate::quantity::{Fraction, Nanos, Ratio};

/// The kernel and a system's daemons take up to this part of the CPUs' time on any machine.
const BACKGROUND_LOAD: Fraction = Fraction(0.05);
/// These columns of `/proc/stat` count a CPU that is idle, or idle while a disk is busy.
const IDLE: Range<usize> = 3..5;
/// This column counts what a hypervisor took.
const STOLEN: Range<usize> = 7..8;

/// What has become of the time of the CPUs that this job may use.
#[derive(Clone, Copy)]
pub struct CpuAccounts {
    pub at: Duration,
    pub cpus: usize,
    pub idle: Nanos,
    pub stolen: Nanos,
    /// The CPU time of the controller and its workers.
    pub ours: Nanos,
}

fn tick() -> Nanos {
    Nanos(1e9 / rustix::param::clock_ticks_per_second() as f64)
}

impl CpuAccounts {
    /// Reads the accounts at the time `at`. Returns `None` where the system keeps none.
    pub fn read(at: Duration) -> Option<Self> {
        let cpus = usable_cpus();
        let stat = fs::read_to_string("/proc/stat").ok()?;
        let [idle, stolen] = [IDLE, STOLEN].map(|columns| tick() * Ratio(ticks(&stat, &cpus, columns) as f64));
        // Some sandboxes show only zeros.
        (idle > Nanos::ZERO).then(|| Self { at, cpus: cpus.len(), idle, stolen, ours: process_cpu_time() })
    }

    /// Counts the workers' CPU time as ours too.
    pub fn with_workers(self, cpu_time: Nanos) -> Self {
        Self { ours: self.ours + cpu_time, ..self }
    }

    /// Whether other processes used a noticeable part of the CPUs between the two readings.
    pub fn had_neighbours_since(&self, earlier: &Self) -> bool {
        let cpus = Ratio(self.cpus as f64);
        let capacity = Nanos::from(self.at - earlier.at) * cpus;
        let theirs = capacity - (self.idle - earlier.idle) - (self.ours - earlier.ours);
        // Some kernels count the time that is stolen from our threads as ours.
        let theirs = theirs.max(self.stolen - earlier.stolen);
        // Each CPU's idle time is in whole ticks.
        theirs > capacity * BACKGROUND_LOAD + tick() * cpus
    }
}

/// Sums these columns of `/proc/stat` over the lines of `cpus`.
fn ticks(stat: &str, cpus: &[usize], columns: Range<usize>) -> u64 {
    let of_cpu = |line: &str| {
        let (cpu, figures) = line.strip_prefix("cpu")?.split_once(' ')?;
        let figures = figures.split(' ').take(columns.end).skip(columns.start);
        cpus.contains(&cpu.parse().ok()?).then(|| figures.flat_map(str::parse::<u64>).sum::<u64>())
    };
    stat.lines().filter_map(of_cpu).sum()
}

/// Returns for how long a CPU quota has held this cgroup back.
pub fn throttled() -> Nanos {
    throttled_under(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").unwrap_or_default())
}

fn throttled_under(root: &Path, membership: &str) -> Nanos {
    let groups = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let has_cpu = controllers.is_empty() || controllers.split(',').any(|controller| controller == "cpu");
        has_cpu.then(|| root.join(controllers).join(group.trim_start_matches('/')))
    });
    let nanos = |line: &str| match line.split_once(' ')? {
        ("throttled_usec", micros) => Some(micros.parse::<f64>().ok()? * 1e3),
        ("throttled_time", nanos) => nanos.parse().ok(),
        _ => None,
    };
    // The quota may sit on any ancestor, and a container sees its own group as the root.
    let folders = groups.flat_map(|group| {
        group.ancestors().take_while(|it| it.starts_with(root)).map(Path::to_owned).collect::<Vec<_>>()
    });
    folders
        .filter_map(|folder| fs::read_to_string(folder.join("cpu.stat")).ok()?.lines().find_map(nanos))
        .map(Nanos)
        .sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The accounts of two CPUs, in seconds.
    fn after(seconds: u64, idle: f64, ours: f64) -> CpuAccounts {
        CpuAccounts {
            at: Duration::from_secs(seconds),
            cpus: 2,
            idle: Nanos(idle * 1e9),
            stolen: Nanos::ZERO,
            ours: Nanos(ours * 1e9),
        }
    }

    #[test]
    fn neighbours_are_the_time_that_was_neither_idle_nor_ours() {
        let stat = "cpu  9 9 9 999 9\ncpu0 5 0 5 100 7 0\ncpu1 5 0 5 200 0 0\ncpu10 5 0 5 30 0 0\nintr 1";
        assert_eq!(ticks(stat, &[0, 10], IDLE), 137);
        let had_neighbours = |idle, ours| after(1, idle, ours).had_neighbours_since(&after(0, 0.0, 0.0));
        assert_eq!(
            [had_neighbours(0.0, 1.95), had_neighbours(0.9, 1.05), had_neighbours(0.0, 1.0)],
            [false, false, true]
        );
    }

    #[test]
    fn a_hypervisor_is_a_neighbour_whether_or_not_its_time_is_in_our_cpu_clocks() {
        let stat = "cpu  9 9 9 9 9 9 9 999 9\ncpu0 1 2 3 4 5 6 7 80 9\ncpu1 1 2 3 4 5 6 7 300 9";
        assert_eq!(ticks(stat, &[0], STOLEN), 80);
        // Our threads filled both CPUs for a second, and 0.6 s of that was stolen.
        for ours in [1.4, 2.0] {
            let robbed = CpuAccounts { stolen: Nanos(0.6e9), ..after(1, 0.0, ours) };
            assert!(robbed.had_neighbours_since(&after(0, 0.0, 0.0)));
        }
    }

    #[test]
    fn throttling_is_found_in_either_version_of_cgroups() {
        let root = tempfile::tempdir().unwrap();
        for (folder, stat) in [("job", "nr_periods 9\nthrottled_usec 5\n"), ("cpu,cpuacct", "throttled_time 70\n")] {
            fs::create_dir(root.path().join(folder)).unwrap();
            fs::write(root.path().join(folder).join("cpu.stat"), stat).unwrap();
        }
        assert_eq!(throttled_under(root.path(), "0::/job/step\n"), Nanos(5000.0));
        assert_eq!(throttled_under(root.path(), "4:memory:/job\n2:cpu,cpuacct:/docker/abc\n"), Nanos(70.0));
    }
}
