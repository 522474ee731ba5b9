//! The quantiles that the intervals need. Each leaves probability `risk` beyond it.

use std::cell::Cell;
use std::thread::LocalKey;

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal, StudentsT};

pub fn normal_quantile(risk: f64) -> f64 {
    -Normal::standard().inverse_cdf(risk)
}

pub fn student_quantile(risk: f64, freedom: f64) -> f64 {
    thread_local!(static LAST: Cell<Option<([f64; 2], f64)>> = const { Cell::new(None) });
    let compute = || StudentsT::new(0.0, 1.0, freedom).map_or(f64::INFINITY, |student| -student.inverse_cdf(risk));
    remembered(&LAST, [risk, freedom], compute)
}

/// The ranks, from 1, of the two runs that enclose a percentile. The number of independent runs
/// below it is binomial. Too few runs give a rank outside `1..=runs`.
pub fn enclosing_ranks(runs: usize, probability: f64, risk: f64) -> [usize; 2] {
    thread_local!(static LAST: Cell<Option<([f64; 3], [usize; 2])>> = const { Cell::new(None) });
    remembered(&LAST, [runs as f64, probability, risk], || {
        let below = Binomial::new(probability, runs as u64).expect("a probability");
        [first_where(runs, |count| below.cdf(count) > risk), first_where(runs, |count| below.sf(count) <= risk) + 1]
    })
}

/// The least count up to `most` that satisfies `holds`, which must hold from there on.
fn first_where(most: usize, holds: impl Fn(u64) -> bool) -> usize {
    let (mut low, mut high) = (0, most);
    while low < high {
        let middle = (low + high) / 2;
        if holds(middle as u64) { high = middle } else { low = middle + 1 }
    }
    low
}

/// All the cases of one look ask for the same quantile, which is found by a slow search.
fn remembered<Key: Copy + PartialEq, Answer: Copy>(
    last: &'static LocalKey<Cell<Option<(Key, Answer)>>>,
    key: Key,
    compute: impl FnOnce() -> Answer,
) -> Answer {
    let answer = last.get().filter(|(known, _)| *known == key).map_or_else(compute, |(_, answer)| answer);
    last.set(Some((key, answer)));
    answer
}
