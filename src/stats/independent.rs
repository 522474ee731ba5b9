//! The textbook intervals, which hold if runs, or clusters of them, are independent. Widths are in natural logarithms.

use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::Statistic;
use super::distributions::{enclosing_ranks, student_quantile};

/// How far below and above `estimate` the true value can lie.
pub fn widths(runs: &mut Data<Vec<f64>>, statistic: Statistic, estimate: f64, risk: f64, cluster: f64) -> [f64; 2] {
    // At worst the runs of a cluster are all alike.
    let count = ((runs.len() as f64 / cluster) as usize).max(1);
    match statistic.probability() {
        Some(probability) => of_percentile(runs, count, probability, estimate, risk),
        None => of_mean(runs, count, estimate, risk),
    }
}

/// Two order statistics, whatever the distribution of the runs.
fn of_percentile(runs: &mut Data<Vec<f64>>, count: usize, probability: f64, estimate: f64, risk: f64) -> [f64; 2] {
    let all = runs.len();
    let [lower, upper] = enclosing_ranks(count, probability, risk);
    // Each is the outer end of its cluster.
    let among_all = [(lower, lower.saturating_sub(1) * all / count + 1), (upper, upper * all / count)];
    among_all.map(|(rank, of_run)| match (1..=count).contains(&rank) {
        true => (runs.order_statistic(of_run) / estimate).ln().abs(),
        false => f64::INFINITY,
    })
}

/// Student's t. By the delta method, the mean's relative error is the error of its logarithm.
fn of_mean(runs: &Data<Vec<f64>>, count: usize, mean: f64, risk: f64) -> [f64; 2] {
    if count < 2 {
        return [f64::INFINITY; 2];
    }
    let relative_error = runs.iter().std_dev() / (mean * (count as f64).sqrt());
    let width = student_quantile(risk, count as f64 - 1.0) * relative_error;
    [width, if count < Statistic::Mean.runs_needed(risk) { f64::INFINITY } else { width }]
}
