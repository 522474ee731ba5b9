//! The back end for any Rust code. It needs no runtime, and can watch the operators of one.

mod loaded;
mod point;
mod result;
mod runnable;
mod tape;
mod workload;

use std::any::Any;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

pub use point::Point;

use super::marks::{PassMark, TapeEntry, TracedCall};
use super::{Backend, InputLender, RestOfLoading, Runtime, Work, user_code};
use crate::model::{Detail, Operator, Values};
use crate::profile::{ModelSource, RustKind, Setup, Workload};
use runnable::Runnable;

/// Sees the operators of a runtime that Rust code calls. Each `run` is given the way to pass marks.
pub trait Observer {
    /// Follows operators into those that they call.
    fn trace(&mut self, run: &mut dyn FnMut(PassMark) -> Result<()>) -> Result<Trace>;

    /// Readies `time`, outside the timer.
    fn rewind(&mut self) -> Result<()>;

    fn time(&mut self, run: &mut dyn FnMut(PassMark) -> Result<()>) -> Result<()>;

    /// The run that `time` has just made.
    fn read(&mut self) -> Result<Vec<TapeEntry>>;

    /// The distinct operator calls seen so far.
    fn operators(&self) -> &[Operator];

    /// Reads a routine's result, if that is made of the runtime's tensors.
    fn tensors_in(&self, result: &dyn Any, detail: Detail) -> Option<Result<Values>>;
}

/// One run, operator by operator.
pub struct Trace {
    pub tape: Vec<TapeEntry>,
    pub calls: Vec<TracedCall>,
    pub peak_bytes: u64,
    /// Why the calls are not all that were made.
    pub incomplete: Option<String>,
}

type StartObserver = fn(&Setup) -> Result<Box<dyn Observer>>;

type SetUp = Box<dyn Fn(Point) -> Box<dyn Runnable>>;

pub struct Routines {
    set_ups: IndexMap<String, SetUp>,
    start_observer: Option<StartObserver>,
}

impl Routines {
    pub fn new(start_observer: Option<StartObserver>) -> Self {
        Self { set_ups: IndexMap::new(), start_observer }
    }

    pub fn insert<Body, Output>(&mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static)
    where
        Body: FnMut() -> Output + 'static,
        Output: 'static,
    {
        self.set_ups.insert(name.to_owned(), Box::new(move |point| runnable::exclusive(set_up(point))));
    }

    pub fn insert_shared<Body, Output>(&mut self, name: &str, set_up: impl Fn(Point) -> Body + 'static)
    where
        Body: Fn() -> Output + Send + Sync + 'static,
        Output: Send + 'static,
    {
        self.set_ups.insert(name.to_owned(), Box::new(move |point| runnable::shared(Arc::new(set_up(point)))));
    }
}

/// The variables by which the usual thread pools take their size from `threads`.
pub fn environment(source: &ModelSource, setup: &Setup) -> Vec<(&'static str, String)> {
    let pools = ["RAYON_NUM_THREADS", "OMP_NUM_THREADS"].map(|name| (name, setup.thread_count().to_string()));
    if matches!(source, ModelSource::Routine(_)) { pools.into() } else { Vec::new() }
}

impl Backend for Routines {
    fn registered(&self) -> Vec<(&str, RustKind)> {
        self.set_ups.keys().map(|name| (name.as_str(), RustKind::Routine)).collect()
    }

    fn runs(&self, source: &ModelSource) -> bool {
        matches!(source, ModelSource::Routine(call) if self.set_ups.contains_key(&call.name))
    }

    fn start<'a>(&'a self, setup: &Setup, _: &'a dyn InputLender) -> Result<Box<dyn Runtime + 'a>> {
        Ok(Box::new(RoutineRuntime { routines: self, setup: setup.clone() }))
    }
}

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
        let point = Point::new(call.point, self.setup.variants().into_iter().map(|variant| variant.values).collect());
        let set_up = |variant| {
            point::draw_on_this_thread(variant);
            user_code::set_up(|| self.routines.set_ups[&call.name](point.clone()))
                .and_then(runnable::refuse_a_hidden_error)
                .with_context(|| format!("cannot set up {source}"))
        };
        let variants = (0..point.variants()).filter(|variant| *variant == 0 || point.was_asked_for_the_mix());
        let runnables = variants.map(set_up).collect::<Result<_>>()?;
        point::draw_on_this_thread(0);
        Ok(Box::new(|| Ok(Box::new(loaded::Routine::new(runnables, observer, point, call.must_read)))))
    }

    fn workload(&self) -> Result<(Workload, Work)> {
        Ok(workload::workload())
    }
}
