//! Works out each kernel's own time from the events of a profiled run. An event's length includes three things that are
//! not the kernel's work: the kernels of its subgraphs, the profiler's overhead, and any wait for a CPU. The first two
//! are subtracted here. The waits are assigned to the events in which they fell, and reported beside their times.

use std::collections::HashMap;
use std::ops::Range;

use latency_budget_core::quantity::{Fraction, Nanos, Ratio};

use super::overhead::Overhead;
use super::timeline::{Event, Timeline};

/// Subtracting the overhead leaves a kernel at least this part of its time, so that no kernel reads as free.
const LEAST_KEPT: Fraction = Fraction(0.1);
/// The profiler's resolution. For `LEAST_KEPT`, no event counts as shorter than this.
const RESOLUTION: Nanos = Nanos::micros(1.0);
/// The finest step in the search for the timeline's delay. It is less than half of any wait that is recorded.
const DELAY_STEP: Nanos = Nanos::micros(50.0);
/// The most steps that the search takes.
const MOST_DELAY_STEPS: f64 = 200.0;

/// What the harness's own clocks saw of a profiled run, from outside ONNX Runtime.
#[derive(Default)]
pub struct RunClock {
    /// The time of the whole call.
    pub wall: Nanos,
    /// The intervals in which the thread was off its CPU, as times since the start of the call.
    pub waits: Vec<Range<Nanos>>,
}

/// The time of one run of one kernel.
#[derive(Clone, Copy)]
pub struct KernelTime {
    pub time: Nanos,
    /// The part of `time` that the thread spent off its CPU.
    pub off_cpu: Nanos,
}

impl KernelTime {
    pub fn on_cpu(&self) -> Nanos {
        self.time - self.off_cpu
    }
}

/// Where in a timeline a wait fell.
struct Placement {
    /// The event that was under way in the middle of the wait. It is `None` if that was a gap between events.
    event: Option<usize>,
    /// How much of the wait lies within that event or gap.
    overlap: Nanos,
}

/// Returns the innermost event that is under way at `moment`.
fn event_at(timeline: &Timeline, moment: Nanos) -> Option<usize> {
    let last_begun = timeline.events.partition_point(|event| event.start <= moment).checked_sub(1);
    let mut outwards = std::iter::successors(last_begun, |event| timeline.events[*event].parent);
    outwards.find(|event| timeline.events[*event].end() > moment)
}

/// Places a wait, on the assumption that the timeline began `delay` after the start of the call.
fn place(timeline: &Timeline, wait: &Range<Nanos>, delay: Nanos) -> Placement {
    let start = wait.start - delay;
    let end = wait.end - delay;
    let middle = (start + end) / Ratio(2.0);
    let event = event_at(timeline, middle);
    let around = match event {
        Some(event) => timeline.events[event].start..timeline.events[event].end(),
        None => {
            let next = timeline.events.partition_point(|event| event.start <= middle);
            let gap_start = next.checked_sub(1).map_or(start, |previous| timeline.events[previous].end());
            let gap_end = timeline.events.get(next).map_or(end, |event| event.start);
            gap_start..gap_end
        }
    };
    Placement { event, overlap: end.min(around.end).saturating_sub(start.max(around.start)) }
}

/// Returns how long after the start of the call the timeline began, which the profiler does not say. A wait happens at
/// one instruction, so each must lie wholly within one event or one gap. This returns the earliest delay at which the
/// waits fit best.
fn find_delay(timeline: &Timeline, clock: &RunClock) -> Nanos {
    let longest = clock.wall.saturating_sub(timeline.length);
    let step = DELAY_STEP.max(longest / Ratio(MOST_DELAY_STEPS));
    let fit_at = |delay: Nanos| clock.waits.iter().map(|wait| place(timeline, wait, delay).overlap).sum::<Nanos>();
    let mut best_delay = Nanos::ZERO;
    let mut best_fit = fit_at(best_delay);
    for steps in 1..=(longest / step).0 as u32 {
        let delay = step * Ratio(steps.into());
        let fit = fit_at(delay);
        if fit > best_fit {
            best_delay = delay;
            best_fit = fit;
        }
    }
    best_delay
}

/// Returns the length of each event, without the events within it and the profiler's gaps between those.
fn without_subgraphs(timeline: &Timeline, overhead: Overhead) -> Vec<KernelTime> {
    let whole_event = |event: &Event| KernelTime { time: event.length, off_cpu: Nanos::ZERO };
    let mut times: Vec<KernelTime> = timeline.events.iter().map(whole_event).collect();
    // For each parent, this has the first and the latest event within it so far.
    let mut children: HashMap<usize, (&Event, &Event)> = HashMap::new();
    for event in &timeline.events {
        let Some(parent) = event.parent else { continue };
        let (first, latest) = children.entry(parent).or_insert((event, event));
        // Before each pass through the subgraph, the parent does work of its own, so only the usual part of that gap is
        // the profiler's. Any other gap is wholly the profiler's.
        let gap = if event.name == first.name { overhead.between } else { event.start.saturating_sub(latest.end()) };
        times[parent].time = times[parent].time.saturating_sub(event.length + gap);
        *latest = event;
    }
    times
}

/// Returns the time of each event's kernel, without its subgraphs and without the profiler's overhead.
pub fn kernel_times(timeline: &Timeline, overhead: Overhead, clock: &RunClock) -> Vec<KernelTime> {
    let overhead = overhead.in_run(timeline);
    let mut times = without_subgraphs(timeline, overhead);

    let delay = find_delay(timeline, clock);
    for wait in &clock.waits {
        if let Some(event) = place(timeline, wait, delay).event {
            let kernel = &mut times[event];
            kernel.off_cpu = (kernel.off_cpu + (wait.end - wait.start)).min(kernel.time);
        }
    }

    for kernel in &mut times {
        let least = kernel.on_cpu().max(RESOLUTION) * LEAST_KEPT;
        kernel.time = kernel.off_cpu + kernel.on_cpu().saturating_sub(overhead.within).max(least);
    }
    times
}

#[cfg(test)]
mod tests {
    use super::super::timeline::tests::text;
    use super::*;
    use latency_budget_core::model::Detail;

    /// Returns the microseconds that each event spent on its CPU.
    fn on_cpu(events: &[(&str, u32, u32)], waits: &[(f64, f64)], wall: f64) -> Vec<f64> {
        let timeline = Timeline::parse(&text(events), 1, Detail::Shapes).unwrap();
        let waits = waits.iter().map(|(start, end)| Nanos::micros(*start)..Nanos::micros(*end)).collect();
        let overhead = Overhead { within: Nanos::micros(2.0), between: Nanos::micros(3.0) };
        let times = kernel_times(&timeline, overhead, &RunClock { wall: Nanos::micros(wall), waits });
        times.iter().map(|kernel| kernel.on_cpu().0 / 1e3).collect()
    }

    #[test]
    fn the_profilers_cost_follows_the_gaps_of_the_run_and_leaves_every_kernel_some_time() {
        let events = [("a", 0, 20), ("b", 25, 30), ("c", 60, 3), ("model_run", 0, 70)];
        assert_eq!(on_cpu(&events, &[], 100.0), [16.0, 26.0, 0.3]);
    }

    #[test]
    fn a_loop_keeps_only_what_its_body_does_not_have() {
        let events = [("body", 5, 40), ("body", 48, 40), ("loop", 0, 100), ("model_run", 0, 100)];
        assert_eq!(on_cpu(&events, &[], 100.0), [12.0, 38.0, 38.0]);
    }

    #[test]
    fn a_branch_is_not_given_the_gaps_between_its_kernels() {
        let events = [("a", 5, 20), ("b", 75, 20), ("if", 0, 100), ("model_run", 0, 100)];
        assert_eq!(on_cpu(&events, &[], 100.0), [5.0, 18.0, 18.0]);
    }

    #[test]
    fn a_wait_is_taken_from_the_kernel_that_it_fell_in_though_the_profile_began_late() {
        let events = [("a", 0, 150), ("b", 153, 520), ("c", 676, 100), ("d", 779, 560), ("model_run", 0, 1340)];
        for delay in [0.0, 120.0, 400.0] {
            let waits = [(160.0 + delay, 660.0 + delay), (800.0 + delay, 1300.0 + delay)];
            assert_eq!(on_cpu(&events, &waits, 2400.0), [148.0, 18.0, 98.0, 58.0], "{delay}");
        }
    }
}
