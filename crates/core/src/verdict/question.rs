//! Describes a timing budget to the sampling loop, which knows nothing of budgets.

use super::timed::longest_burst;
use crate::model::Subject;
use crate::plan::Budget;
use crate::stats::CaseSpec;

pub fn question(budget: &Budget) -> CaseSpec {
    let statistic = (!budget.metric.is_startup_time()).then(|| budget.metric.statistic());
    let on_total = *budget.subject == Subject::Total;
    let optional = budget.metric.is_paired() && !on_total;
    CaseSpec { statistic, on_total, optional, max_burst_length: longest_burst(budget) }
}
