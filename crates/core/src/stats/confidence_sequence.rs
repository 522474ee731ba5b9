//! Computes the confidence sequences on which every verdict rests. A confidence sequence is a confidence interval that
//! stays valid however many interim analyses are made, and wherever sampling stops. It has the usual form, an estimate
//! plus or minus a critical value times a standard error, but its critical values are larger than those of a z-test or
//! a t-test.
//!
//! Widths are in natural logarithms, where 0.01 is about 1%. Every `risk` here is α, the probability that one given end
//! of the interval is ever wrong. "The interval" in `docs/internals/statistics.md` has the formulas and an example.

/// Both sequences mix over a normal prior on the standardised effect, and this is its precision c². Any value is valid.
/// It only sets the number of samples at which a sequence comes closest to an ordinary interval.
const PRIOR_PRECISION: f64 = 0.25;
/// The assumed width gets this fraction of the risk, and the measured width gets the rest.
const RISK_FRACTION_FOR_ASSUMED_WIDTH: f64 = 0.1;

/// Returns r = c² / (k + c²), which is the weight that the prior keeps after k samples.
fn prior_weight(samples: f64) -> f64 {
    PRIOR_PRECISION / (samples + PRIOR_PRECISION)
}

/// Returns the critical value z for a standard error that is known. This is Robbins's normal mixture:
/// z² = −ln(4α²r) / (1 − r).
pub fn normal_critical_value(samples: f64, risk: f64) -> f64 {
    let prior_weight = prior_weight(samples);
    (-(prior_weight * (2.0 * risk).powi(2)).ln() / (1.0 - prior_weight)).sqrt()
}

/// Returns the critical value t for a standard error that is estimated from the same k samples. This is the t-sequence
/// of Wang and Ramdas (2024, arXiv:2310.03722, theorem 4.9): t² = (k − 1)(1 − h) / (h − r), where h = (4α²r)^(1/k).
///
/// The value is infinite for the first few samples, which say too little about their own spread.
fn t_critical_value(samples: f64, risk: f64) -> f64 {
    let prior_weight = prior_weight(samples);
    let threshold = (prior_weight * (2.0 * risk).powi(2)).powf(1.0 / samples);
    if threshold <= prior_weight || samples < 2.0 {
        return f64::INFINITY;
    }
    ((samples - 1.0) * (1.0 - threshold) / (threshold - prior_weight)).sqrt()
}

/// Returns the half-width of the t-sequence. Too few samples give an infinite one, even if they are all equal.
pub fn t_half_width(samples: f64, standard_error: f64, risk: f64) -> f64 {
    let critical_value = t_critical_value(samples, risk);
    if critical_value.is_finite() { critical_value * standard_error } else { critical_value }
}

/// How much the processes, which are the independent samples, differ from each other.
#[derive(Clone, Copy)]
pub struct ProcessSpread {
    /// The number k of processes. It is an effective number, and need not be whole, if they have unequal weights.
    pub processes: f64,
    /// The standard deviation s of the processes' own estimates.
    pub measured: f64,
    /// The standard deviation β that is assumed for a process's bias.
    pub assumed: f64,
}

impl ProcessSpread {
    /// Returns how far the true value can lie to one side of the processes' mean. That is the narrower of two widths,
    /// which share the risk:
    ///
    /// - The measured width, t · s / √k, rests only on how much the processes differ.
    /// - The assumed width, z · max(s, β) / √k, lets fewer processes decide a clear case. β covers only their bias, so
    ///   the noise of the runs is added in quadrature. `width_of_runs` gives that noise as a half-width at any risk.
    pub fn half_width(self, risk: f64, width_of_runs: impl Fn(f64) -> f64) -> f64 {
        let Self { processes, measured, assumed } = self;

        let risk_of_measured = risk * (1.0 - RISK_FRACTION_FOR_ASSUMED_WIDTH);
        let measured_width = t_half_width(processes, measured / processes.sqrt(), risk_of_measured);

        let risk_of_assumed = risk * RISK_FRACTION_FOR_ASSUMED_WIDTH;
        let width_of_bias =
            normal_critical_value(processes, risk_of_assumed) * measured.max(assumed) / processes.sqrt();
        let assumed_width = width_of_bias.hypot(width_of_runs(risk_of_assumed));

        measured_width.min(assumed_width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_critical_value_is_where_its_mixture_martingale_reaches_the_threshold() {
        let c2 = PRIOR_PRECISION;
        for (n, risk) in [(5.0, 0.01), (20.0, 0.01), (300.0, 1e-4_f64)] {
            let threshold = 1.0 / (2.0 * risk);

            // With a standard deviation of 1, the samples sum to the critical value times √n.
            let sum = normal_critical_value(n, risk) * f64::sqrt(n);
            let robbins = (c2 / (n + c2)).sqrt() * (sum * sum / (2.0 * (n + c2))).exp();
            assert!((robbins / threshold - 1.0).abs() < 1e-9);

            let sum = t_critical_value(n, risk) * f64::sqrt(n);
            let squares = (n - 1.0 + sum * sum / n) * (n + c2);
            let wang_ramdas = (c2 / (n + c2)).sqrt() * (squares / (squares - sum * sum)).powf(n / 2.0);
            assert!((wang_ramdas / threshold - 1.0).abs() < 1e-9);
        }
    }
}
