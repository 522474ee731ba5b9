//! Describes a timing budget to the sampling loop, which knows nothing of budgets.

use super::timed::longest_burst;
use crate::model::{Metric, Subject};
use crate::plan::Budget;
use crate::stats::Question;

pub fn question(budget: &Budget) -> Question {
    let statistic = (!budget.metric.is_of_a_start()).then(|| budget.metric.statistic());
    let on_total = *budget.subject == Subject::Total;
    let optional = budget.metric == Metric::Slowdown && !on_total;
    Question { statistic, on_total, optional, longest_burst: longest_burst(budget) }
}
