//! Gives each operator its share of its layer's time.
//!
//! Timing every operator slows a run, and few runs do it. So those runs say only how a layer's own time divides, and
//! the runs that timed the layers say how much it is.

use std::collections::HashMap;

use super::series::Series;
use crate::protocol::Details;
use crate::quantity::{Nanos, Ratio};

/// The time of each operator in each layer.
pub struct OperatorTimes<'a> {
    details: &'a Details,
    /// For each of `Details::uses`, this has its median time and the factor that its times are multiplied by.
    scaled: Vec<(Nanos, Ratio)>,
}

impl<'a> OperatorTimes<'a> {
    /// Takes the times of the watched runs as they are, for when no other run timed the layers on the same input.
    pub fn as_watched(details: &'a Details) -> Self {
        let median = |index| Series::of_one_process(details.use_times.iter().map(|run| run.get(index))).median();
        let scaled = (0..details.uses.len()).map(|index| (median(index).unwrap_or_default(), Ratio::SAME));
        Self { details, scaled: scaled.collect() }
    }

    /// `self_time` is a layer's time without its children's, on the input that the watched runs had.
    pub fn new(details: &'a Details, self_time: impl Fn(&str) -> Nanos) -> Self {
        let as_watched = Self::as_watched(details);
        let mut watched: HashMap<&str, Nanos> = HashMap::new();
        for (layer, _, time) in as_watched.uses() {
            *watched.entry(layer).or_default() += time;
        }
        let scale = |(layer, _, median): (&str, _, Nanos)| {
            let factor = self_time(layer) / watched[layer].max(Nanos(1.0));
            (median * factor, factor)
        };
        Self { details, scaled: as_watched.uses().map(scale).collect() }
    }

    /// Yields each of `Details::uses`, with its typical time in one run.
    pub fn uses(&self) -> impl Iterator<Item = (&'a str, Option<usize>, Nanos)> {
        let uses = self.details.uses.iter().zip(&self.scaled);
        uses.map(|((layer, operator), (time, _))| (layer.as_str(), *operator, *time))
    }

    /// Returns the summed time of these `uses` in each run.
    pub fn runs(&self, uses: &[usize]) -> Series<Nanos> {
        let runs = self.details.use_times.iter();
        Series::of_one_process(runs.map(|run| uses.iter().map(|index| run.get(*index) * self.scaled[*index].1).sum()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_operators_of_a_layer_share_its_time_however_slow_the_watched_run_was() {
        let uses = [("a", Some(0)), ("a", None), ("b", Some(0))].map(|(layer, operator)| (layer.to_owned(), operator));
        let details = Details {
            uses: uses.into(),
            use_times: vec![vec![Nanos(150.0), Nanos(50.0), Nanos(900.0)].into()],
            ..Details::default()
        };
        let times = OperatorTimes::new(&details, |layer| Nanos(if layer == "a" { 100.0 } else { 450.0 }));
        assert_eq!(times.uses().map(|(.., time)| time.0).collect::<Vec<_>>(), [75.0, 25.0, 450.0]);
        assert_eq!(times.runs(&[0, 2]).median(), Some(Nanos(525.0)));
    }
}
