//! Implements `Backend` and `Runtime` for routines. The user registers a routine as a *set-up* function, which does the
//! work that is not timed, such as loading weights, and returns the closure that is timed. Loading a routine means
//! calling its set-up.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

use super::calibration;
use super::observer::OperatorObserver;
use super::point::{self, Point};
use super::routine_model::RoutineModel;
use super::runnable::{self, Runnable};
use crate::backend::input_lending::InputLender;
use crate::backend::load_error::LoadError;
use crate::backend::runtime::{Backend, RestOfLoading, Runtime, Work};
use crate::backend::user_code;
use crate::profile::{ModelSource, RustKind, Setup, Workload};

/// Sets up the runtime whose operators can be observed, as a profile asks, and returns its observer.
type StartObserver = fn(&Setup) -> Result<Box<dyn OperatorObserver>>;

/// A user's set-up function, with the types of its closure and of that closure's result hidden.
type SetUp = Box<dyn Fn(Point) -> Box<dyn Runnable>>;

/// The back end for routines, which holds all that the test's `main` has registered.
pub struct Routines {
    set_ups: IndexMap<String, SetUp>,
    /// This is `None` in a build without libtorch.
    start_observer: Option<StartObserver>,
}

impl Routines {
    pub fn new(start_observer: Option<StartObserver>) -> Self {
        Self { set_ups: IndexMap::new(), start_observer }
    }

    /// Registers a routine that only one thread can call.
    pub fn insert<Body, Output>(&mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static)
    where
        Body: FnMut() -> Output + 'static,
        Output: 'static,
    {
        self.set_ups.insert(name.to_owned(), Box::new(move |point| runnable::exclusive(set_up(point))));
    }

    /// Registers a routine that several threads can call at once, as they do under `load`.
    pub fn insert_shared<Body, Output>(&mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static)
    where
        Body: Fn() -> Output + Send + Sync + 'static,
        Output: Send + 'static,
    {
        self.set_ups.insert(name.to_owned(), Box::new(move |point| runnable::shared(Arc::new(set_up(point)))));
    }
}

/// Returns the environment variables for a worker that runs `source`. For a routine they give the usual thread pools
/// the size that the profile's `threads` asks for. Any other model needs none.
pub fn environment(source: &ModelSource, setup: &Setup) -> Vec<(&'static str, String)> {
    let pools = ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"].map(|name| (name, setup.thread_count().to_string()));
    if matches!(source, ModelSource::Routine(_)) { pools.into() } else { Vec::new() }
}

impl Backend for Routines {
    fn registered(&self) -> Vec<(&str, RustKind)> {
        self.set_ups.keys().map(|name| (name.as_str(), RustKind::Routine)).collect()
    }

    fn can_run(&self, source: &ModelSource) -> bool {
        matches!(source, ModelSource::Routine(call) if self.set_ups.contains_key(&call.name))
    }

    fn start<'a>(&'a self, setup: &Setup, _: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>, LoadError> {
        Ok(Box::new(RoutineRuntime { routines: self, setup: setup.clone() }))
    }
}

/// The back end once it has been started. It has no library to configure, so it only keeps the profile's settings.
struct RoutineRuntime<'a> {
    routines: &'a Routines,
    setup: Setup,
}

impl Runtime for RoutineRuntime<'_> {
    fn device(&self) -> &str {
        "cpu"
    }

    fn load_as_served(&self, source: &ModelSource) -> Result<RestOfLoading<'_>> {
        let ModelSource::Routine(call) = source.clone() else { bail!("{source} is not a routine") };
        let observer = self.routines.start_observer.map(|start| start(&self.setup)).transpose()?;
        let mix = self.setup.variants().into_iter().map(|variant| variant.values).collect();
        let point = Point::new(call.point, mix);
        let set_up = |variant| {
            point::set_variant_of_this_thread(variant);
            user_code::set_up(|| self.routines.set_ups[&call.name](point.clone()))
                .and_then(runnable::refuse_a_hidden_error)
                .with_context(|| format!("cannot set up {source}"))
        };

        // One set-up serves every variant, unless it has asked for a variable of the `mix`.
        let mut runnables = vec![set_up(0)?];
        if point.was_asked_for_the_mix() {
            for variant in 1..point.variant_count() {
                runnables.push(set_up(variant)?);
            }
        }
        point::set_variant_of_this_thread(0);
        Ok(Box::new(|| Ok(Box::new(RoutineModel::new(runnables, observer, point, call.must_read)))))
    }

    fn calibration_workload(&self) -> Result<(Workload, Work)> {
        Ok(calibration::workload())
    }
}
