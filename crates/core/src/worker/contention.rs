//! Works out how long a run waited for a CPU, from the kernel's own accounts.
//!
//! On a shared runner, other jobs take the CPU in the middle of a run. With one thread that wait can be taken off
//! exactly. With several, only a bound is known, and a long wait marks the run as disturbed. "Contention" in
//! docs/internals/method.md has the rules.

use std::fs::File;
use std::path::Path;

use crate::profile::allowed_cpus;
use crate::protocol::{TOLERATED_TIME, Threading, tolerated_in};
use crate::quantity::{Fraction, Nanos, Ratio};
use crate::system::HandOverCost;
use crate::system::cpu_usage::{ContextSwitches, context_switches, process_cpu_time, thread_cpu_time};
use crate::system::thread_accounts::{THIS_THREAD, ThreadAccounts, other_threads, schedstat, scheduled};

/// The kernel's accounts at one moment, or what one run added to them.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    /// The CPU time of the timed thread.
    cpu: Nanos,
    /// The time that the timed thread waited in the run queue.
    queued: Nanos,
    switches: ContextSwitches,
    /// The CPU time of every thread, including those that have come and gone.
    process_cpu: Nanos,
    /// The CPU time of the other threads that the meter knows.
    others_cpu: Nanos,
    others_queued: Nanos,
}

/// What one run waited for a CPU. `Timing` has the same fields, and describes them.
#[derive(Debug, PartialEq)]
pub struct Wait {
    pub time: Nanos,
    /// Whether the wait is known to have delayed the run by exactly `time`.
    pub known: bool,
    pub disturbed: bool,
    pub solitary: bool,
    pub preemptions: u32,
}

impl Wait {
    /// Takes off a part of the wait that is known not to have delayed a run of this length.
    pub fn less(self, harmless: Nanos, run: Nanos) -> Self {
        let time = self.time.saturating_sub(harmless);
        Self { time, disturbed: time > tolerated_in(run), ..self }
    }
}

/// Reads the kernel's accounts before and after each run.
pub struct Meter {
    threading: Threading,
    cpus: usize,
    accounts: ThreadAccounts,
    own_schedstat: Option<File>,
    other_schedstats: Vec<File>,
}

impl Meter {
    /// Makes a meter for the threads that exist now. It will not know any that start later.
    pub fn new(threading: Threading, accounts: ThreadAccounts) -> Self {
        let others = other_threads().filter(|_| threading != Threading::Single);
        Self {
            threading,
            cpus: allowed_cpus(),
            accounts,
            own_schedstat: schedstat(Path::new(THIS_THREAD)),
            other_schedstats: others.filter_map(|thread| schedstat(&thread)).collect(),
        }
    }

    pub fn with_scripted_waits(schedstat: File) -> Self {
        let meter = Self::new(Threading::Pool, ThreadAccounts::of_this_system());
        Self { own_schedstat: Some(schedstat), other_schedstats: Vec::new(), ..meter }
    }

    fn process_cpu(&self) -> Nanos {
        if self.threading == Threading::Own { process_cpu_time() } else { Nanos::ZERO }
    }

    /// Reads the accounts just before a run.
    pub fn before(&self) -> Usage {
        let others = scheduled(&self.other_schedstats);
        let queued = self.queued();
        let switches = context_switches();
        let process_cpu = self.process_cpu();
        Usage {
            others_cpu: others.running,
            others_queued: others.queued,
            queued,
            switches,
            process_cpu,
            cpu: thread_cpu_time(),
        }
    }

    /// Returns how long the timed thread has waited for a CPU in all its life. This costs one system call.
    pub fn queued(&self) -> Nanos {
        scheduled(&self.own_schedstat).queued
    }

    /// Returns the wait within a run that began after `before` and has just ended. `wall` is without its `absence`.
    pub fn since(&self, before: Usage, wall: Nanos, absence: HandOverCost) -> Wait {
        // These are read in the reverse of `before`'s order, so that the CPU clock brackets the run most tightly.
        let cpu = thread_cpu_time();
        let process_cpu = self.process_cpu();
        let switches = context_switches();
        let queued = self.queued();
        let others = scheduled(&self.other_schedstats);
        let used = Usage {
            cpu: cpu - before.cpu - absence.cpu,
            queued: queued.saturating_sub(before.queued),
            switches: ContextSwitches {
                voluntary: switches.voluntary - before.switches.voluntary - absence.switches.voluntary,
                preempted: switches.preempted - before.switches.preempted - absence.switches.preempted,
            },
            process_cpu: process_cpu - before.process_cpu - absence.cpu,
            others_cpu: others.running.saturating_sub(before.others_cpu),
            others_queued: others.queued.saturating_sub(before.others_queued),
        };
        match self.wait_in(used, wall) {
            // The run queue's account also has the waits that followed the other side's turns.
            wait if absence.wall > Nanos::ZERO && !wait.solitary => {
                Wait { known: false, disturbed: wait.time > Nanos::ZERO, ..wait }
            }
            wait => wait,
        }
    }

    fn wait_in(&self, used: Usage, wall: Nanos) -> Wait {
        let tolerated = tolerated_in(wall);
        let preemptions = used.switches.preempted as u32;
        let all_queued = used.queued + used.others_queued;
        let helpers_cpu = used.process_cpu.saturating_sub(used.cpu);
        let solitary = self.accounts.blocking && used.switches.voluntary == 0 && helpers_cpu <= TOLERATED_TIME;
        let known = |time| Wait { time, known: true, disturbed: false, solitary, preemptions };
        let at_most = |time| Wait { time, known: false, disturbed: time > tolerated, solitary: false, preemptions };
        match self.threading {
            Threading::Single => known(self.wait_of_timed_thread(used, wall)),
            Threading::Pool => at_most(all_queued),
            // What little the helpers ran may be what the timed thread waited for.
            Threading::Own if helpers_cpu + used.others_queued <= tolerated => {
                known(self.wait_of_timed_thread(used, wall).saturating_sub(helpers_cpu))
            }
            Threading::Own => {
                let fastest_possible = used.cpu.max(used.process_cpu / Ratio(self.cpus as f64));
                let slack = wall.saturating_sub(fastest_possible);
                // A thread that ends within the run takes its account with it.
                let accounts_are_missing = used.others_cpu < helpers_cpu * Fraction(0.5);
                let bound = if accounts_are_missing { slack } else { slack.min(all_queued) };
                at_most(if bound > tolerated { bound } else { Nanos::ZERO })
            }
        }
    }

    fn wait_of_timed_thread(&self, used: Usage, wall: Nanos) -> Nanos {
        let off_cpu = wall.saturating_sub(used.cpu);
        match used.switches.voluntary {
            _ if !self.accounts.blocking => used.queued.min(wall),
            // This includes what a hypervisor took, on a kernel that leaves that out of the CPU clock.
            0 => off_cpu,
            // The model slept or blocked, which is its own time. Only the queue is not.
            _ => used.queued.min(off_cpu),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn meter(threading: Threading, blocking: bool) -> Meter {
        let accounts = ThreadAccounts { blocking, ..ThreadAccounts::default() };
        Meter { threading, cpus: 2, accounts, own_schedstat: None, other_schedstats: vec![] }
    }

    /// The wait within a run of 10 ms on two CPUs: its milliseconds, and whether it is known or disturbs.
    /// `timed` and `others` are the milliseconds run and queued, and `gone` those of threads that have ended.
    fn wait(threading: Threading, timed: [f64; 2], voluntary: i64, others: [f64; 2], gone: f64) -> (f64, bool, bool) {
        let millis = |millis: f64| Nanos::micros(millis * 1e3);
        let used = Usage {
            cpu: millis(timed[0]),
            queued: millis(timed[1]),
            switches: ContextSwitches { voluntary, preempted: 0 },
            process_cpu: millis(timed[0] + others[0] + gone),
            others_cpu: millis(others[0]),
            others_queued: millis(others[1]),
        };
        let wait = meter(threading, true).wait_in(used, millis(10.0));
        (wait.time.0 / 1e6, wait.known, wait.disturbed)
    }

    #[test]
    fn waiting_is_not_the_models_time_but_sleeping_is() {
        for threading in [Threading::Single, Threading::Own] {
            assert_eq!(wait(threading, [4.0, 5.0], 0, [0.0; 2], 0.0), (6.0, true, false));
            assert_eq!(wait(threading, [4.0, 1.0], 1, [0.0; 2], 0.0), (1.0, true, false));
            assert_eq!(wait(threading, [4.0, 0.0], 1, [0.0; 2], 0.0), (0.0, true, false));
        }
    }

    #[test]
    fn where_blocking_is_not_counted_time_off_the_cpu_stays_the_models() {
        let slept = Usage { cpu: Nanos(1e6), ..Usage::default() };
        for threading in [Threading::Single, Threading::Own] {
            let wait = meter(threading, false).wait_in(slept, Nanos(10e6));
            assert_eq!((wait.time, wait.solitary), (Nanos::ZERO, false));
        }
    }

    #[test]
    fn with_a_pool_a_long_wait_disturbs_the_run() {
        assert_eq!(wait(Threading::Pool, [9.0, 1.0], 0, [8.0, 2.0], 0.0), (3.0, false, true));
        assert_eq!(wait(Threading::Pool, [1.0, 0.25], 1, [0.0; 2], 0.0), (0.25, false, false));
    }

    #[test]
    fn waiting_behind_its_own_helpers_is_never_taken_off() {
        let own = |timed, others, gone| wait(Threading::Own, timed, 0, others, gone);
        assert_eq!(own([4.0, 6.0], [0.25, 0.0], 0.0), (5.75, true, false), "a helper that barely ran");
        assert_eq!(own([2.5, 7.5], [17.5, 52.5], 0.0), (0.0, false, false), "eight threads that fill both CPUs");
        assert_eq!(own([1.0, 0.0], [5.0, 0.0], 0.0), (0.0, false, false), "a helper that also sleeps");
        assert_eq!(own([1.0, 0.0], [5.0, 3.0], 0.0), (3.0, false, true), "a helper that waited for someone");
        assert_eq!(own([1.0, 0.0], [0.0; 2], 5.0), (7.0, false, true), "a helper that may have");
    }
}
