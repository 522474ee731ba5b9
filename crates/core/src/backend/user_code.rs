//! The one place from which back ends call users' Rust code, whether that is a routine or a model written with tch. It
//! turns a panic into an error, so that the profile fails with a readable message and the worker lives on. In an
//! instrumented run it also switches on the layers that the code marks.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};

use super::libtorch_errors::cause_of_panic;
use super::marks::RecordMark;
use super::scopes;
#[cfg(feature = "tracing")]
use super::spans::{with_kept_spans_as_layers, with_spans_as_layers};

/// Without the feature `tracing` there are no spans to turn into layers.
#[cfg(not(feature = "tracing"))]
fn with_spans_as_layers<T>(body: impl FnOnce() -> T) -> T {
    body()
}
#[cfg(not(feature = "tracing"))]
use with_spans_as_layers as with_kept_spans_as_layers;

/// Runs the code that builds a model or a routine. That code may create spans for its runs to enter later.
pub fn set_up<T>(body: impl FnOnce() -> T) -> Result<T> {
    catching_panics(|| with_kept_spans_as_layers(body))
}

/// Makes one run. If `record_mark` is given, the run is instrumented, and its layers pass their marks there.
pub fn run<T>(record_mark: Option<RecordMark>, body: impl FnOnce() -> T) -> Result<T> {
    match record_mark {
        Some(record_mark) => scopes::marking(record_mark, || catching_panics(|| with_spans_as_layers(body))),
        None => catching_panics(body),
    }
}

fn catching_panics<T>(body: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .map_err(|panic| anyhow!("it panicked: {}", cause_of_panic(message_of(&*panic))))
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// Installs a panic hook that leaves libtorch's C++ backtraces out. The user sees what a worker prints, for instance
/// when a panic on another thread ends it.
pub fn print_panics_without_cpp_frames() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match (message_of(panic.payload()), panic.location()) {
        (message, Some(place)) if message.contains("frame #0: ") => {
            eprintln!("panicked at {place}: {}", cause_of_panic(message));
        }
        _ => default_hook(panic),
    }));
}
