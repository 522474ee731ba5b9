//! Corrects the times of a model whose kernels are about as short as the profiler's own work on each.
//!
//! That work differs a little from one kernel to another, and what is left of it can exceed such a kernel. Plain runs
//! show how much is left in all, and it is taken from the short kernels, whose readings are the doubtful ones.

use latency_budget_core::quantity::{Nanos, Ratio};

use super::Cost;

/// Where the profiler's cost is a smaller part of the kernels' time, what is left of it hardly matters.
const COST_THAT_MATTERS: Ratio = Ratio(0.3);
/// The part of a doubtful time that is always kept, so that no kernel reads as free.
const LEAST_KEPT: f64 = 0.1;

/// For each kernel, its time and the part of that which it spent off its CPU.
type Times = [(Nanos, Nanos)];

fn on_cpu(times: &Times) -> Nanos {
    times.iter().map(|(time, off_cpu)| *time - *off_cpu).sum()
}

fn for_one_kernel(cost: Cost) -> Nanos {
    cost.within + cost.between
}

pub fn needs_plain_runs(times: &Times, cost: Cost) -> bool {
    cost.within * Ratio(times.len() as f64) > on_cpu(times) * COST_THAT_MATTERS
}

/// Moves the sum towards `plain`, by no more than all that the profiler cost.
pub fn fit_to_plain_run(times: &mut Times, cost: Cost, plain: Nanos) {
    let most = for_one_kernel(cost).0 * times.len() as f64;
    let mut excess = (on_cpu(times) - plain).0.clamp(-most, most);
    // First from the part of each time that the profiler could account for, and any rest from all in proportion.
    for doubtful_up_to in [for_one_kernel(cost), Nanos(f64::INFINITY)] {
        let doubtful = |(time, off_cpu): &(Nanos, Nanos)| (*time - *off_cpu).min(doubtful_up_to);
        let all_doubtful = times.iter().map(doubtful).sum::<Nanos>().0;
        if all_doubtful > 0.0 {
            let taken = Ratio((excess / all_doubtful).min(1.0 - LEAST_KEPT));
            times.iter_mut().for_each(|kernel| kernel.0 = kernel.0 - doubtful(kernel) * taken);
            excess -= all_doubtful * taken.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COST: Cost = Cost { within: Nanos::micros(2.0), between: Nanos::micros(2.0) };

    /// One kernel of 100 µs, and 300 that each read 1 µs.
    fn fitted(plain: f64) -> Vec<f64> {
        let mut times = vec![(Nanos::micros(1.0), Nanos::ZERO); 301];
        times[0].0 = Nanos::micros(100.0);
        assert!(needs_plain_runs(&times, COST) && !needs_plain_runs(&times[..3], COST));
        fit_to_plain_run(&mut times, COST, Nanos::micros(plain));
        times.iter().map(|(time, _)| time.0 / 1e3).collect()
    }

    #[test]
    fn the_excess_comes_off_the_tiny_kernels_and_hardly_off_a_long_one() {
        let times = fitted(160.0);
        assert!((times.iter().sum::<f64>() - 160.0).abs() < 1e-6);
        assert!(times[0] > 96.0 && (0.2..0.22).contains(&times[1]), "{:?}", &times[..2]);
    }

    #[test]
    fn a_plain_run_moves_the_sum_by_no_more_than_the_profiler_cost() {
        assert!((fitted(50_000.0).iter().sum::<f64>() - (400.0 + 301.0 * 4.0)).abs() < 1e-6);
        assert!(fitted(0.0).iter().all(|time| *time > 0.0));
    }
}
