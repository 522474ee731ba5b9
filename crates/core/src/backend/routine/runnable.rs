//! A routine that has been set up, whatever its types.

use std::any::Any;
use std::hint::black_box;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::point;
use crate::backend::{Caller, user_code};

pub trait Runnable {
    fn run(&mut self);
    /// That of the last run, until it is dropped.
    fn result(&self) -> Option<&dyn Any>;
    fn drop_result(&mut self);
    /// The name of the type that a run returns.
    fn result_type(&self) -> &'static str;
    /// The same routine for another thread, if it was registered as one that can be shared.
    fn share(&self) -> Option<Box<dyn Runnable + Send>>;
}

type Share = Box<dyn Fn() -> Box<dyn Runnable + Send> + Send>;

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

/// A run that fails at once would pass any budget, and an `Err` of a type that is not known here cannot be told from an `Ok`.
pub fn refuse_a_hidden_error(runnable: Box<dyn Runnable>) -> Result<Box<dyn Runnable>> {
    ensure!(
        !runnable.result_type().contains("core::result::Result<"),
        "its run returns a `Result`, so a run that fails would be timed as a fast one. \
         Unwrap it in the run, as in `move || service.embed(&text).unwrap()`, and an error will fail the profile"
    );
    Ok(runnable)
}

pub fn exclusive<Output: 'static>(body: impl FnMut() -> Output + 'static) -> Box<dyn Runnable> {
    Box::new(WithResult { body, result: None, share: None })
}

pub fn shared<Output: Send + 'static>(
    body: Arc<impl Fn() -> Output + Send + Sync + 'static>,
) -> Box<dyn Runnable + Send> {
    let for_others = Arc::clone(&body);
    let share: Share = Box::new(move || shared(Arc::clone(&for_others)));
    Box::new(WithResult { body: move || body(), result: None, share: Some(share) })
}

pub struct RoutineCaller {
    /// One for each variant, or one for them all.
    pub runnables: Vec<Box<dyn Runnable + Send>>,
    pub current: usize,
}

impl Caller for RoutineCaller {
    fn prepare(&mut self, variant: usize, _: u64) -> Result<()> {
        point::draw_on_this_thread(variant);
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
