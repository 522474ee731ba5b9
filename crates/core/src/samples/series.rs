//! A series holds the samples of one figure, such as a layer's time, grouped by the process that took them.
//!
//! Processes are the independent samples, so the statistics need that grouping. The series also keeps the figure's
//! unit, which they do not know.

use std::marker::PhantomData;

use crate::quantity::Unit;
use crate::stats::{DisturbedRunView, Statistic};

/// The samples of one figure, with one list for each process that took any.
pub struct Series<Figure> {
    by_process: Vec<Vec<f64>>,
    unit: PhantomData<Figure>,
}

impl<Figure: Unit> Series<Figure> {
    pub fn new(processes: impl IntoIterator<Item = impl IntoIterator<Item = Figure>>) -> Self {
        let numbers = processes.into_iter().map(|samples| samples.into_iter().map(Unit::number).collect::<Vec<_>>());
        Self { by_process: numbers.filter(|samples| !samples.is_empty()).collect(), unit: PhantomData }
    }

    pub fn of_one_process(samples: impl IntoIterator<Item = Figure>) -> Self {
        Self::new([samples])
    }

    /// Reads the undisturbed runs, or all the runs if none is undisturbed.
    pub fn cleanest(read: impl Fn(DisturbedRunView) -> Self) -> Self {
        Some(read(DisturbedRunView::Undisturbed))
            .filter(|clean| !clean.is_empty())
            .unwrap_or_else(|| read(DisturbedRunView::AtMost))
    }

    /// Divides every sample.
    pub fn divided_by(mut self, divisor: f64) -> Self {
        self.by_process.iter_mut().flatten().for_each(|sample| *sample /= divisor);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.by_process.is_empty()
    }

    /// Returns the samples as plain numbers, for the statistics.
    pub fn by_process(&self) -> &[Vec<f64>] {
        &self.by_process
    }

    pub fn pooled(&self) -> Vec<f64> {
        self.by_process.concat()
    }

    pub fn statistic(&self, statistic: Statistic) -> Option<Figure> {
        (!self.is_empty()).then(|| Figure::from_number(statistic.of(&self.pooled())))
    }

    pub fn median(&self) -> Option<Figure> {
        self.statistic(Statistic::P50)
    }
}
