//! Turns the timeline of one instrumented run into the report's nested spans, from which a trace is exported.
//!
//! The worker records a flat list of stretches of time, each of which belongs to one layer and perhaps one operator. A
//! layer's span covers the successive stretches that belong to it or to a layer within it.

use super::times::rounded_ns;
use crate::model::lineage;
use crate::protocol::Details;
use crate::report::Span;

/// The report drops the end of a run that has more spans than this.
const MAX_SPANS: usize = 100_000;

/// Returns a span for each call of a layer or an operator, in the order in which they begin.
pub fn spans(details: &Details) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    // These are the layers that are running, outermost first, as indices into `spans`.
    let mut running: Vec<usize> = Vec::new();
    let mut start_ns = 0.0;
    for (use_index, time) in &details.timeline {
        let (layer, operator) = &details.uses[*use_index];
        let duration_ns = rounded_ns(*time);
        let mut path: Vec<&str> = lineage(layer).collect();
        path.reverse();
        let still_running = running.iter().zip(&path).take_while(|(span, name)| spans[**span].name == **name).count();
        running.truncate(still_running);
        for name in &path[still_running..] {
            running.push(spans.len());
            spans.push(Span { name: (*name).to_owned(), operator: false, start_ns, duration_ns: 0.0 });
        }
        if let Some(operator) = operator {
            spans.push(Span { name: details.operators[*operator].kind.clone(), operator: true, start_ns, duration_ns });
        }
        for span in &running {
            spans[*span].duration_ns += duration_ns;
        }
        start_ns += duration_ns;
    }
    spans.truncate(MAX_SPANS);
    spans
}
