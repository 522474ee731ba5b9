//! Calls users' Rust code, and turns its panics into errors.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow};

use super::libtorch_errors::cause_of_panic;
use super::marks::PassMark;
use super::scopes;
#[cfg(feature = "tracing")]
use super::spans::{with_kept_spans_as_layers, with_spans_as_layers};

#[cfg(not(feature = "tracing"))]
fn with_spans_as_layers<T>(body: impl FnOnce() -> T) -> T {
    body()
}
#[cfg(not(feature = "tracing"))]
use with_spans_as_layers as with_kept_spans_as_layers;

/// For code that makes a model, and may make spans for it to enter later.
pub fn set_up<T>(body: impl FnOnce() -> T) -> Result<T> {
    without_panic(|| with_kept_spans_as_layers(body))
}

/// Makes one run. With `pass`, its layers are marked.
pub fn run<T>(pass: Option<PassMark>, body: impl FnOnce() -> T) -> Result<T> {
    match pass {
        Some(pass) => scopes::marking(pass, || without_panic(|| with_spans_as_layers(body))),
        None => without_panic(body),
    }
}

fn without_panic<T>(body: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .map_err(|panic| anyhow!("it panicked: {}", cause_of_panic(message_of(&*panic))))
}

fn message_of(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or_else(|| panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// What a worker prints is shown too, as when a panic on another thread ends it.
pub fn print_panics_without_cpp_frames() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match (message_of(panic.payload()), panic.location()) {
        (message, Some(place)) if message.contains("frame #0: ") => {
            eprintln!("panicked at {place}: {}", cause_of_panic(message));
        }
        _ => usual(panic),
    }));
}
