//! Each kernel's own time in a run, and the part of it that the thread spent off its CPU.

use std::collections::HashMap;
use std::ops::Range;

use latency_budget_core::quantity::{Fraction, Nanos, Ratio};

use super::events::Event;
use super::{Cost, Profile};

/// A kernel keeps at least this part of its event, which counts as no shorter than the profile's resolution.
const LEAST_KEPT: Fraction = Fraction(0.1);
const RESOLUTION: Nanos = Nanos::micros(1.0);
/// Less than half of any absence that matters.
const DELAY_STEP: Nanos = Nanos::micros(50.0);
const MOST_DELAYS: f64 = 200.0;

/// The innermost event that is under way at `moment`.
fn event_at(profile: &Profile, moment: Nanos) -> Option<usize> {
    let last_begun = profile.events.partition_point(|event| event.start <= moment).checked_sub(1);
    std::iter::successors(last_begun, |event| profile.events[*event].parent)
        .find(|it| profile.events[*it].end() > moment)
}

/// The event that an absence fell in, and how much of it that holds. The profile's clock began `delay` after the absence's.
fn place(profile: &Profile, absence: &Range<Nanos>, delay: Nanos) -> (Option<usize>, Nanos) {
    let (start, end) = (absence.start - delay, absence.end - delay);
    let middle = (start + end) / Ratio(2.0);
    let event = event_at(profile, middle);
    let next = profile.events.partition_point(|event| event.start <= middle);
    let gap = || {
        let previous = next.checked_sub(1).map(|it| profile.events[it].end());
        previous.unwrap_or(start)..profile.events.get(next).map_or(end, |event| event.start)
    };
    let around = event.map_or_else(gap, |event| profile.events[event].start..profile.events[event].end());
    (event, end.min(around.end).less(start.max(around.start)))
}

/// The profile does not say when it began. But an absence happens at one instruction, so each must fit one event or one gap.
fn delay(profile: &Profile, absences: &[Range<Nanos>], wall: Nanos) -> Nanos {
    let longest = wall.less(profile.length);
    let step = DELAY_STEP.max(longest / Ratio(MOST_DELAYS));
    let candidates = (0..=(longest / step).0 as u32).map(|steps| step * Ratio(steps.into()));
    let fit = |delay: Nanos| absences.iter().map(|absence| place(profile, absence, delay).1).sum::<Nanos>();
    let best =
        candidates.map(|delay| (fit(delay), delay)).reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.map_or(Nanos::ZERO, |(_, delay)| delay)
}

/// For each event, without its subgraphs and the profiler's cost. `absences` count from the call, which took `wall`.
pub fn kernel_times(profile: &Profile, cost: Cost, absences: &[Range<Nanos>], wall: Nanos) -> Vec<(Nanos, Nanos)> {
    let cost = cost.in_run(profile);
    let mut times: Vec<(Nanos, Nanos)> = profile.events.iter().map(|event| (event.length, Nanos::ZERO)).collect();
    // For each parent, the first and the latest event within it so far.
    let mut within: HashMap<usize, (&Event, &Event)> = HashMap::new();
    for (event, parent) in profile.events.iter().filter_map(|event| Some((event, event.parent?))) {
        let (first, latest) = within.entry(parent).or_insert((event, event));
        // Before a pass through the subgraph, the parent does work of its own. Any other gap is the profiler's.
        let gap = if event.name == first.name { cost.between } else { event.start.less(latest.end()) };
        times[parent].0 = times[parent].0.less(event.length + gap);
        *latest = event;
    }
    let delay = delay(profile, absences, wall);
    for absence in absences {
        if let (Some(event), _) = place(profile, absence, delay) {
            let (time, off_cpu) = &mut times[event];
            *off_cpu = (*off_cpu + (absence.end - absence.start)).min(*time);
        }
    }
    let without_cost = |(time, off_cpu): (Nanos, Nanos)| {
        let on_cpu = time - off_cpu;
        (off_cpu + on_cpu.less(cost.within).max(on_cpu.max(RESOLUTION) * LEAST_KEPT), off_cpu)
    };
    times.into_iter().map(without_cost).collect()
}

#[cfg(test)]
mod tests {
    use super::super::events::tests::text;
    use super::*;
    use latency_budget_core::model::Detail;

    /// The microseconds that each event spent on its CPU.
    fn on_cpu(events: &[(&str, u32, u32)], absences: &[(f64, f64)], wall: f64) -> Vec<f64> {
        let profile = Profile::parse(&text(events), 1, Detail::Shapes).unwrap();
        let absences: Vec<_> = absences.iter().map(|(start, end)| Nanos::micros(*start)..Nanos::micros(*end)).collect();
        let cost = Cost { within: Nanos::micros(2.0), between: Nanos::micros(3.0) };
        let times = kernel_times(&profile, cost, &absences, Nanos::micros(wall));
        times.into_iter().map(|(time, off_cpu)| (time - off_cpu).0 / 1e3).collect()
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
            let absences = [(160.0 + delay, 660.0 + delay), (800.0 + delay, 1300.0 + delay)];
            assert_eq!(on_cpu(&events, &absences, 2400.0), [148.0, 18.0, 98.0, 58.0], "{delay}");
        }
    }
}
