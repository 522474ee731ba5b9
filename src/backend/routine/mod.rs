//! The back end for any Rust code. It needs no runtime, and can watch the operators of one.

mod loaded;
mod point;
mod result;
mod tape;
mod workload;

use std::any::Any;
use std::hint::black_box;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;

pub use point::Point;

use super::marks::{PassMark, TapeEntry, TracedCall};
use super::{Backend, Model, Runtime, Work, user_code};
use crate::model::Operator;
use crate::profile::{ModelSource, RustKind, Setup, Workload};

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

/// A routine that has been set up.
trait Runnable {
    fn run(&mut self);

    /// That of the last run, until it is dropped.
    fn result(&self) -> Option<&dyn Any>;

    fn drop_result(&mut self);
}

struct WithResult<Body, Output> {
    body: Body,
    result: Option<Output>,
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
}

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
        let set_up = move |point| Box::new(WithResult { body: set_up(point), result: None }) as Box<dyn Runnable>;
        self.set_ups.insert(name.to_owned(), Box::new(set_up));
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

    fn start(&self, setup: &Setup) -> Result<Box<dyn Runtime + '_>> {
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

    fn load(&self, source: &ModelSource) -> Result<Box<dyn Model>> {
        let ModelSource::Routine(call) = source else { bail!("{source} is not a routine") };
        let observer = self.routines.start_observer.map(|start| start(&self.setup)).transpose()?;
        let point = Point::new(call.point.clone());
        let runnable = user_code::set_up(|| self.routines.set_ups[&call.name](point.clone()))
            .with_context(|| format!("cannot set up {source}"))?;
        Ok(Box::new(loaded::Routine::new(runnable, observer, point, call.must_read.clone())))
    }

    fn workload(&self) -> Result<(Workload, Work)> {
        Ok(workload::workload())
    }
}
