//! How long this process has waited for a CPU, from the kernel's own accounts.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::time::{ClockId, clock_gettime};

use crate::runtime::process::{Switches, switches};

/// A wait whose effect cannot be told disturbs a run if it is more than both of these. Waking a
/// thread pool takes some microseconds even on an idle machine.
const TOLERATED_PART: f64 = 0.05;
const TOLERATED_NANOS: f64 = 100_000.0;

#[derive(Clone, Copy)]
pub struct Reading {
    queued: f64,
    switches: Switches,
    cpu: f64,
}

#[derive(Debug, PartialEq)]
pub struct Wait {
    pub nanos: f64,
    /// Whether the run was later by just that much.
    pub known: bool,
    pub disturbed: bool,
    pub preemptions: u32,
}

pub struct Meter {
    /// Whether this thread does all of the model's work.
    alone: bool,
    /// Some sandboxes advance the CPU clock only every few milliseconds.
    fine_cpu_clock: bool,
    schedstats: Vec<File>,
}

impl Meter {
    /// Sees only the threads that exist now.
    pub fn new(alone: bool) -> Self {
        let tasks = || fs::read_dir("/proc/self/task").into_iter().flatten().flatten().map(|task| task.path());
        let threads: Vec<_> = if alone { vec!["/proc/thread-self".into()] } else { tasks().collect() };
        let ticks = [(); 4].map(|()| thread_cpu_time());
        Self {
            fine_cpu_clock: ticks.is_sorted_by(|earlier, later| earlier < later),
            alone,
            schedstats: threads.iter().filter_map(|thread| File::open(thread.join("schedstat")).ok()).collect(),
        }
    }

    fn queued(&self) -> f64 {
        let run_queue_delay = |file: &File| {
            let mut line = [0; 80];
            let length = file.read_at(&mut line, 0).ok()?;
            std::str::from_utf8(&line[..length]).ok()?.split(' ').nth(1)?.parse::<f64>().ok()
        };
        self.schedstats.iter().filter_map(run_queue_delay).sum()
    }

    pub fn before(&self) -> Reading {
        Reading { queued: self.queued(), switches: switches(), cpu: thread_cpu_time() }
    }

    /// The wait within a run of `wall` nanoseconds that began after `before` and has just ended.
    pub fn since(&self, before: Reading, wall: f64) -> Wait {
        // The mirror of `before`'s order, so that the CPU clock brackets the run most tightly.
        let (cpu, switches, queued) = (thread_cpu_time(), switches(), self.queued());
        wait_between(before, Reading { queued, switches, cpu }, wall, self.alone, self.fine_cpu_clock)
    }
}

fn wait_between(before: Reading, after: Reading, wall: f64, alone: bool, fine_cpu_clock: bool) -> Wait {
    let queued = (after.queued - before.queued).max(0.0);
    let off_cpu = (wall - (after.cpu - before.cpu)).max(0.0);
    let nanos = match after.switches.voluntary > before.switches.voluntary {
        _ if !alone => queued,
        _ if !fine_cpu_clock => queued.min(wall),
        // The model slept or blocked, which is its own time. Only the queue is not.
        true => queued.min(off_cpu),
        // This also sees the time that a hypervisor took away.
        false => off_cpu,
    };
    Wait {
        nanos,
        known: alone,
        disturbed: !alone && nanos > TOLERATED_NANOS.max(TOLERATED_PART * wall),
        preemptions: (after.switches.preempted - before.switches.preempted) as u32,
    }
}

fn thread_cpu_time() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 * 1e9 + time.tv_nsec as f64
}

/// The nanoseconds for which a CPU quota has held this cgroup back.
pub fn throttled() -> f64 {
    throttled_under(Path::new("/sys/fs/cgroup"), &fs::read_to_string("/proc/self/cgroup").unwrap_or_default())
}

fn throttled_under(root: &Path, membership: &str) -> f64 {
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
    folders.filter_map(|folder| fs::read_to_string(folder.join("cpu.stat")).ok()?.lines().find_map(nanos)).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(cpu: f64, queued: f64, voluntary: i64, alone: bool) -> Wait {
        let reading = |cpu, queued, voluntary| Reading { queued, switches: Switches { voluntary, preempted: 0 }, cpu };
        wait_between(reading(0.0, 0.0, 0), reading(cpu, queued, voluntary), 10e6, alone, true)
    }

    #[test]
    fn waiting_is_not_the_models_time_but_sleeping_is() {
        assert_eq!(wait(4e6, 5e6, 0, true).nanos, 6e6);
        assert_eq!(wait(4e6, 1e6, 1, true).nanos, 1e6);
        assert_eq!(wait(4e6, 0.0, 1, true).nanos, 0.0);
    }

    #[test]
    fn with_several_threads_a_long_wait_disturbs_the_run() {
        assert_eq!(wait(9e6, 3e6, 0, false), Wait { nanos: 3e6, known: false, disturbed: true, preemptions: 0 });
        assert!(!wait(1e6, 2e5, 1, false).disturbed);
    }

    #[test]
    fn throttling_is_found_in_either_version_of_cgroups() {
        let root = tempfile::tempdir().unwrap();
        for (folder, stat) in [("job", "nr_periods 9\nthrottled_usec 5\n"), ("cpu,cpuacct", "throttled_time 70\n")] {
            fs::create_dir(root.path().join(folder)).unwrap();
            fs::write(root.path().join(folder).join("cpu.stat"), stat).unwrap();
        }
        assert_eq!(throttled_under(root.path(), "0::/job/step\n"), 5000.0);
        assert_eq!(throttled_under(root.path(), "4:memory:/job\n2:cpu,cpuacct:/docker/abc\n"), 70.0);
    }
}
