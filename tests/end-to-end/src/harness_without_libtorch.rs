//! A second test binary, which has the same routines and the ONNX back end but does not link libtorch.
//!
//! libtorch takes a third of a second to start in every process, so the tests that are not about PyTorch run this one.
//! Cargo gives `latency-budget` the same features throughout a build, which is why this is made from the crates below it.

mod routines;

use std::process::ExitCode;

use latency_budget_core::backend::routine::{Point, Routines};
use latency_budget_core::backend::{Backends, layer};

/// The part of `latency_budget::Harness` that `routines` uses.
struct Harness {
    routines: Routines,
}

impl Harness {
    fn routine<Body, Output>(mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static) -> Self
    where
        Body: FnMut() -> Output + 'static,
        Output: 'static,
    {
        self.routines.insert(name, set_up);
        self
    }

    fn shared_routine<Body, Output>(mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static) -> Self
    where
        Body: Fn() -> Output + Send + Sync + 'static,
        Output: Send + 'static,
    {
        self.routines.insert_shared(name, set_up);
        self
    }
}

fn main() -> ExitCode {
    let harness = routines::register(Harness { routines: Routines::new(None) });
    latency_budget_core::harness::run(&Backends(vec![
        &harness.routines,
        #[cfg(feature = "onnx")]
        &latency_budget_onnx::OnnxRuntime,
    ]))
}
