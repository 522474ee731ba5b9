//! Turns the spans of the `tracing` crate into layers. A library that already has spans can then have budgets on its
//! stages without depending on this crate. The subscriber here is active only during instrumented runs and set-up, and
//! it opens a layer of `scopes` for each span that is entered.

use std::cell::RefCell;
use std::sync::{LazyLock, Mutex, PoisonError};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::subscriber::NoSubscriber;
use tracing_core::{Dispatch, Event, Metadata, Subscriber, dispatcher};

use super::scopes::{LayerGuard, layer_at};

/// The subscriber. A span's id is one more than the index of its call site. A program has few call sites, so they are
/// searched in order.
#[derive(Default)]
struct SpansAsLayers {
    call_sites: Mutex<Vec<&'static Metadata<'static>>>,
}

thread_local! {
    /// The spans that this thread has entered and not yet left, each with the guard of its layer.
    static ENTERED: RefCell<Vec<(Id, LayerGuard)>> = RefCell::default();
}

/// Runs `body` with its spans turned into layers. Only `body` sees this subscriber, so plain runs keep the program's
/// own subscriber, and pay its cost.
pub fn with_spans_as_layers<T>(body: impl FnOnce() -> T) -> T {
    // While there is only one dispatcher, tracing asks the current one whether a span matters and
    // keeps the answer. A span first met in an uninstrumented run would then be off for good.
    static DISPATCHERS: LazyLock<[Dispatch; 2]> =
        LazyLock::new(|| [Dispatch::new(SpansAsLayers::default()), Dispatch::new(NoSubscriber::new())]);
    let [spans_as_layers, _second_dispatcher] = &*DISPATCHERS;
    dispatcher::with_default(spans_as_layers, body)
}

/// Runs set-up code, which may create spans and keep them for its runs to enter. If the program has a subscriber of its
/// own, the kept spans are left to it. It would panic if a plain run gave it a parent span with an id that it had not
/// issued.
pub fn with_kept_spans_as_layers<T>(body: impl FnOnce() -> T) -> T {
    let has_subscriber = dispatcher::get_default(|current| !current.is::<NoSubscriber>());
    if has_subscriber { body() } else { with_spans_as_layers(body) }
}

impl Subscriber for SpansAsLayers {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_span()
    }

    fn new_span(&self, span: &Attributes) -> Id {
        let site = span.metadata();
        let mut sites = self.call_sites.lock().unwrap_or_else(PoisonError::into_inner);
        let index = sites.iter().position(|known| std::ptr::eq(*known, site)).unwrap_or_else(|| {
            sites.push(site);
            sites.len() - 1
        });
        Id::from_u64(index as u64 + 1)
    }

    fn enter(&self, span: &Id) {
        let site = self.call_sites.lock().unwrap_or_else(PoisonError::into_inner)[span.into_u64() as usize - 1];
        ENTERED.with_borrow_mut(|entered| {
            entered.push((span.clone(), layer_at(site.name(), || site.file().zip(site.line()))))
        });
    }

    fn exit(&self, span: &Id) {
        // A span that is held in another thread-local variable may be left after `ENTERED` has been destroyed.
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            entered.iter().rposition(|(id, _)| id == span).map(|index| entered.remove(index))
        });
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event) {}
}

#[cfg(test)]
mod tests {
    use super::super::scopes::layer;
    use super::super::scopes::tests::{owners, sources};
    use super::*;
    use crate::model::SourceLine;

    #[test]
    fn a_span_knows_its_line() {
        let enter = || drop(tracing::info_span!("here").entered());
        let line = line!() - 1;
        assert_eq!(sources(|| with_spans_as_layers(enter)), [SourceLine::new(file!(), line)]);
    }

    #[test]
    fn spans_nest_with_layers_wherever_they_were_made_and_first_met() {
        let kept = with_kept_spans_as_layers(|| tracing::trace_span!("kept"));
        let stages = || {
            let _made_now = tracing::info_span!("model", words = 3).entered();
            tracing::info!("an event is no layer");
            let _marked = layer("head");
            kept.in_scope(|| ());
        };
        stages();
        assert_eq!(
            owners(|| with_spans_as_layers(stages)),
            ["model", "model.head", "model.head.kept", "model.head", "model", ""]
        );
    }

    #[test]
    fn a_programs_own_subscriber_keeps_the_spans_of_the_set_up() {
        let own = Dispatch::new(SpansAsLayers::default());
        dispatcher::with_default(&own, || with_kept_spans_as_layers(|| tracing::info_span!("root")));
        let sites = own.downcast_ref::<SpansAsLayers>().unwrap().call_sites.lock().unwrap();
        assert_eq!(sites.iter().map(|site| site.name()).collect::<Vec<_>>(), ["root"]);
    }
}
