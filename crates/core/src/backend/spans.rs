//! Makes `tracing` spans into layers, so that a library can mark its stages without this crate.

use std::cell::RefCell;
use std::sync::{LazyLock, Mutex, PoisonError};

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::subscriber::NoSubscriber;
use tracing_core::{Dispatch, Event, Metadata, Subscriber, dispatcher};

use super::LayerGuard;
use super::scopes::layer_at;

/// A span's id is one more than the index of its call site. A program has few, so they are searched in order.
#[derive(Default)]
struct SpansAsLayers(Mutex<Vec<&'static Metadata<'static>>>);

thread_local!(static ENTERED: RefCell<Vec<(Id, LayerGuard)>> = RefCell::default());

/// Only `body` sees this subscriber, so uninstrumented runs keep the program's own, and its cost.
pub fn with_spans_as_layers<T>(body: impl FnOnce() -> T) -> T {
    // While there is only one dispatcher, tracing asks the current one whether a span matters and
    // keeps the answer. A span first met in an uninstrumented run would then be off for good.
    static DISPATCHERS: LazyLock<[Dispatch; 2]> =
        LazyLock::new(|| [Dispatch::new(SpansAsLayers::default()), Dispatch::new(NoSubscriber::new())]);
    dispatcher::with_default(&DISPATCHERS[0], body)
}

/// Under a program's own subscriber, a span that it keeps must have that one's id: as the parent
/// of a span in an uninstrumented run, any other would make it panic.
pub fn with_kept_spans_as_layers<T>(body: impl FnOnce() -> T) -> T {
    let has_subscriber = dispatcher::get_default(|current| !current.is::<NoSubscriber>());
    if has_subscriber { body() } else { with_spans_as_layers(body) }
}

impl Subscriber for SpansAsLayers {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_span()
    }

    fn new_span(&self, span: &Attributes) -> Id {
        let (site, mut sites) = (span.metadata(), self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let index = sites.iter().position(|known| std::ptr::eq(*known, site)).unwrap_or_else(|| {
            sites.push(site);
            sites.len() - 1
        });
        Id::from_u64(index as u64 + 1)
    }

    fn enter(&self, span: &Id) {
        let site = self.0.lock().unwrap_or_else(PoisonError::into_inner)[span.into_u64() as usize - 1];
        ENTERED.with_borrow_mut(|entered| {
            entered.push((span.clone(), layer_at(site.name(), || site.file().zip(site.line()))))
        });
    }

    fn exit(&self, span: &Id) {
        // A span that a thread-local holds may outlive this one.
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
    use super::super::layer;
    use super::super::scopes::tests::{owners, sources};
    use super::*;
    use crate::model::SourceLine;

    #[test]
    fn a_span_knows_its_line() {
        let (enter, line) = (|| drop(tracing::info_span!("here").entered()), line!());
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
        let sites = own.downcast_ref::<SpansAsLayers>().unwrap().0.lock().unwrap();
        assert_eq!(sites.iter().map(|site| site.name()).collect::<Vec<_>>(), ["root"]);
    }
}
