//! Corrects the times of a model whose kernels are about as short as the profiler's own work on each.
//!
//! That overhead differs a little from one kernel to another, so what is left after subtracting it can exceed such a
//! kernel's real time. Plain runs show how much is left in all. It is taken from the short kernels, whose readings are
//! the doubtful ones.

use latency_budget_core::quantity::{Nanos, Ratio};

use super::kernel_times::KernelTime;
use super::overhead::Overhead;

/// If the overhead is a smaller part of the kernels' time than this, what is left of it hardly matters.
const OVERHEAD_THAT_MATTERS: Ratio = Ratio(0.3);
/// The part of a doubtful time that is always kept, so that no kernel reads as free.
const LEAST_KEPT: f64 = 0.1;

fn total_on_cpu(times: &[KernelTime]) -> Nanos {
    times.iter().map(KernelTime::on_cpu).sum()
}

/// Returns whether the kernels are so short that their times need [`fit_to_plain_run`].
pub fn needs_plain_runs(times: &[KernelTime], overhead: Overhead) -> bool {
    overhead.within * Ratio(times.len() as f64) > total_on_cpu(times) * OVERHEAD_THAT_MATTERS
}

/// Moves the sum of the times towards `plain`, the time of a plain run, by no more than the profiler's whole overhead.
pub fn fit_to_plain_run(times: &mut [KernelTime], overhead: Overhead, plain: Nanos) {
    let for_one_kernel = overhead.within + overhead.between;
    let most = for_one_kernel.0 * times.len() as f64;
    let mut excess = (total_on_cpu(times) - plain).0.clamp(-most, most);
    // The first pass takes the excess from the part of each time that the profiler could account for. The second takes
    // any rest from all the times, in proportion.
    for doubtful_up_to in [for_one_kernel, Nanos(f64::INFINITY)] {
        let doubtful = |kernel: &KernelTime| kernel.on_cpu().min(doubtful_up_to);
        let all_doubtful = times.iter().map(doubtful).sum::<Nanos>().0;
        if all_doubtful > 0.0 {
            let taken = Ratio((excess / all_doubtful).min(1.0 - LEAST_KEPT));
            times.iter_mut().for_each(|kernel| kernel.time = kernel.time - doubtful(kernel) * taken);
            excess -= all_doubtful * taken.0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OVERHEAD: Overhead = Overhead { within: Nanos::micros(2.0), between: Nanos::micros(2.0) };

    /// Fits one kernel of 100 µs and 300 that each read 1 µs, and returns their microseconds.
    fn fitted(plain: f64) -> Vec<f64> {
        let mut times = vec![KernelTime { time: Nanos::micros(1.0), off_cpu: Nanos::ZERO }; 301];
        times[0].time = Nanos::micros(100.0);
        assert!(needs_plain_runs(&times, OVERHEAD) && !needs_plain_runs(&times[..3], OVERHEAD));
        fit_to_plain_run(&mut times, OVERHEAD, Nanos::micros(plain));
        times.iter().map(|kernel| kernel.time.0 / 1e3).collect()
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
