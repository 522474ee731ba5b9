//! The textbook intervals, which hold if runs are independent. Widths are in natural logarithms.

use statrs::statistics::{Data, OrderStatistics, Statistics};

use super::Statistic;
use super::distributions::{enclosing_ranks, student_quantile};

/// How far below and above `estimate` the true value can lie.
pub fn widths(runs: &mut Data<Vec<f64>>, statistic: Statistic, estimate: f64, risk: f64) -> [f64; 2] {
    match statistic.probability() {
        Some(probability) => of_percentile(runs, probability, estimate, risk),
        None => of_mean(runs, estimate, risk),
    }
}

/// Two order statistics, whatever the distribution of the runs.
fn of_percentile(runs: &mut Data<Vec<f64>>, probability: f64, estimate: f64, risk: f64) -> [f64; 2] {
    let count = runs.len();
    enclosing_ranks(count, probability, risk).map(|rank| match (1..=count).contains(&rank) {
        true => (runs.order_statistic(rank) / estimate).ln().abs(),
        false => f64::INFINITY,
    })
}

/// Student's t. By the delta method, the mean's relative error is the error of its logarithm.
fn of_mean(runs: &Data<Vec<f64>>, mean: f64, risk: f64) -> [f64; 2] {
    let count = runs.len();
    if count < 2 {
        return [f64::INFINITY; 2];
    }
    let relative_error = runs.iter().std_dev() / (mean * (count as f64).sqrt());
    let width = student_quantile(risk, count as f64 - 1.0) * relative_error;
    [width, if count < Statistic::Mean.runs_needed(risk) { f64::INFINITY } else { width }]
}
