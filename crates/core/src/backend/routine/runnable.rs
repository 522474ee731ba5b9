//! Wraps a routine's closure in the trait [`Runnable`], which hides the types of the closure and of its result. The
//! wrapper keeps each result until it is told to drop it, so that freeing the result is not timed. `RoutineCaller`
//! calls a shared closure from one of the threads of a profile with `load`.

use std::any::Any;
use std::hint::black_box;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::point;
use crate::backend::model::Caller;
use crate::backend::user_code;

/// A routine that has been set up.
pub trait Runnable {
    /// Calls the closure, and keeps its result.
    fn run(&mut self);
    /// Returns the result of the last run, unless it has been dropped.
    fn result(&self) -> Option<&dyn Any>;
    fn drop_result(&mut self);
    /// Returns the name of the type that a run returns.
    fn result_type(&self) -> &'static str;
    /// Returns the same routine for another thread, if it was registered as one that can be shared.
    fn share(&self) -> Option<Box<dyn Runnable + Send>>;
}

/// Makes another `Runnable` that calls the same closure.
type Share = Box<dyn Fn() -> Box<dyn Runnable + Send> + Send>;

/// A closure and the result of its last run.
struct WithResult<Body, Output> {
    body: Body,
    result: Option<Output>,
    share: Option<Share>,
}

impl<Body: FnMut() -> Output, Output: 'static> Runnable for WithResult<Body, Output> {
    fn run(&mut self) {
        self.result = Some(black_box((self.body)()));
    }

    fn result(&self) -> Option<&dyn Any> {
        self.result.as_ref().map(|result| result as &dyn Any)
    }

    fn drop_result(&mut self) {
        self.result = None;
    }

    fn result_type(&self) -> &'static str {
        std::any::type_name::<Output>()
    }

    fn share(&self) -> Option<Box<dyn Runnable + Send>> {
        self.share.as_ref().map(|share| share())
    }
}

/// Refuses a routine that returns a `Result`. An `Err` of an unknown type cannot be told from an `Ok` here, and a run
/// that fails at once would pass any budget.
pub fn refuse_a_hidden_error(runnable: Box<dyn Runnable>) -> Result<Box<dyn Runnable>> {
    ensure!(
        !runnable.result_type().contains("core::result::Result<"),
        "its run returns a `Result`, so a run that fails would be timed as a fast one. \
         Unwrap it in the run, as in `move || service.embed(&text).unwrap()`, and an error will fail the profile"
    );
    Ok(runnable)
}

/// Wraps a closure that only one thread can call.
pub fn exclusive<Output: 'static>(body: impl FnMut() -> Output + 'static) -> Box<dyn Runnable> {
    Box::new(WithResult { body, result: None, share: None })
}

/// Wraps a closure that several threads can call at once.
pub fn shared<Output: Send + 'static>(
    body: Arc<impl Fn() -> Output + Send + Sync + 'static>,
) -> Box<dyn Runnable + Send> {
    let for_others = Arc::clone(&body);
    let share: Share = Box::new(move || shared(Arc::clone(&for_others)));
    Box::new(WithResult { body: move || body(), result: None, share: Some(share) })
}

/// One thread's access to a shared routine.
pub struct RoutineCaller {
    /// There is one closure for each variant, or a single one that serves them all.
    pub runnables: Vec<Box<dyn Runnable + Send>>,
    /// The index of the closure that the next run will call.
    pub current: usize,
}

impl Caller for RoutineCaller {
    fn prepare(&mut self, variant: usize, _: u64) -> Result<()> {
        point::set_variant_of_this_thread(variant);
        self.current = variant % self.runnables.len();
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        user_code::run(None, || self.runnables[self.current].run()).context("the routine failed")
    }

    fn finish(&mut self) -> Result<()> {
        self.runnables[self.current].drop_result();
        Ok(())
    }
}
