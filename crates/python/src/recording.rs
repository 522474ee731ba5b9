//! Records an instrumented run: each time that it passes into a layer, out of one, or through an operator.
//!
//! Python calls the functions here from within the model, so they do as little as they can. Each moment goes on the
//! core's tape as one number. On an accelerator the device also notes its own clock, whose times then replace the
//! host's. Only the thread that the harness called is recorded.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use latency_budget_core::backend::marks::{Mark, TapeEntry};
use latency_budget_core::backend::{Activity, tape};
use latency_budget_core::model::SourceLine;
use latency_budget_core::quantity::Nanos;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::interpreter::Object;
use crate::layer_names::{LayerNames, ROOT, Stage};

/// What begins at a moment on the tape. The moment's number is this, plus `KINDS` times the number of its layer.
#[derive(Clone, Copy)]
enum Moment {
    /// The layer goes on with its own code.
    Resumed,
    Entered,
    Operator,
    /// The harness is noting which operator has just run.
    Bookkeeping,
}

const KINDS: usize = 4;

/// The device's first events are the two that bound a run.
const FIRST_EVENT: usize = 2;

/// Where a run is.
#[derive(Clone, Copy)]
struct Position {
    layer: usize,
    /// The innermost module, by the number that it has outside any stage.
    module: usize,
    stage: Option<Stage>,
    /// Whether the device is to note each moment too.
    is_on_a_device: bool,
}

thread_local! {
    /// This is `None` except during an instrumented run.
    static POSITION: Cell<Option<Position>> = const { Cell::new(None) };
    /// The position before each stage that is open.
    static BEFORE_STAGES: RefCell<Vec<Position>> = const { RefCell::new(Vec::new()) };
    /// The accelerator, with the index of its next event.
    static DEVICE: RefCell<Option<(Object, usize)>> = const { RefCell::new(None) };
}

static NAMES: LazyLock<Mutex<LayerNames>> = LazyLock::new(Mutex::default);
/// The modules that ran on another thread than the one that is recorded.
static ON_OTHER_THREADS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub fn names() -> MutexGuard<'static, LayerNames> {
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns the names of the modules that have run on other threads since this was last called.
pub fn take_layers_on_other_threads() -> Vec<String> {
    let layers = std::mem::take(&mut *ON_OTHER_THREADS.lock().unwrap_or_else(PoisonError::into_inner));
    layers.into_iter().map(|layer| names().name(layer).to_owned()).collect()
}

fn record_on_the_device(python: Python) -> PyResult<()> {
    DEVICE.with_borrow_mut(|device| {
        let Some((device, next)) = device else { return Ok(()) };
        *next += 1;
        device.bind(python).call_method1(pyo3::intern!(python, "record_event"), (*next - 1,)).map(drop)
    })
}

fn pass(python: Python, position: Position, moment: Moment) -> PyResult<()> {
    POSITION.set(Some(position));
    tape::record_mark(position.layer * KINDS + moment as usize);
    if position.is_on_a_device { record_on_the_device(python) } else { Ok(()) }
}

fn pass_in_the_same_layer(python: Python, moment: Moment) -> PyResult<()> {
    POSITION.get().map_or(Ok(()), |position| pass(python, position, moment))
}

/// Stands in for a module's `forward`, and marks where each call of it begins and ends.
#[pyclass(frozen, dict, module = "latency_budget._native")]
pub struct LayerTimer {
    module: usize,
    forward: Py<PyAny>,
}

#[pymethods]
impl LayerTimer {
    #[new]
    fn new(name: String, forward: Py<PyAny>) -> Self {
        Self { module: names().number(name), forward }
    }

    /// Code that inspects `forward` during a run gets the real one's attributes.
    fn __getattr__<'py>(&self, python: Python<'py>, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.forward.bind(python).getattr(name)
    }

    /// A copy of a module that a run makes is not timed.
    fn __deepcopy__<'py>(&self, memo: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        memo.py().import("copy")?.call_method1("deepcopy", (&self.forward, memo))
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let python = args.py();
        let Some(outer) = POSITION.get() else {
            ON_OTHER_THREADS.lock().unwrap_or_else(PoisonError::into_inner).insert(self.module);
            return self.forward.bind(python).call(args, kwargs);
        };
        let layer = match outer.stage {
            Some(stage) => names().module_within(stage, self.module),
            None => self.module,
        };
        pass(python, Position { layer, module: self.module, ..outer }, Moment::Entered)?;
        let result = self.forward.bind(python).call(args, kwargs);
        pass(python, outer, Moment::Resumed)?;
        result
    }
}

/// Opens a stage that is marked at this line, and returns whether the run is being recorded.
#[pyfunction]
pub fn enter_stage(python: Python, name: &str, file: &str, line: u32) -> PyResult<bool> {
    let Some(outer) = POSITION.get() else { return Ok(false) };
    let layer = names().stage(outer.layer, name, || SourceLine::new(file, line));
    BEFORE_STAGES.with_borrow_mut(|before| before.push(outer));
    let stage = Some(Stage { layer, opened_by: outer.module });
    pass(python, Position { layer, stage, ..outer }, Moment::Entered).map(|()| true)
}

#[pyfunction]
pub fn leave_stage(python: Python) -> PyResult<()> {
    BEFORE_STAGES.with_borrow_mut(Vec::pop).map_or(Ok(()), |outer| pass(python, outer, Moment::Resumed))
}

#[pyfunction]
pub fn current_layer() -> usize {
    POSITION.get().map_or(ROOT, |position| position.layer)
}

#[pyfunction]
pub fn begin_operator(python: Python) -> PyResult<()> {
    pass_in_the_same_layer(python, Moment::Operator)
}

#[pyfunction]
pub fn end_operator(python: Python) -> PyResult<()> {
    pass_in_the_same_layer(python, Moment::Bookkeeping)
}

#[pyfunction]
pub fn resume_layer(python: Python) -> PyResult<()> {
    pass_in_the_same_layer(python, Moment::Resumed)
}

/// Empties the tape, outside the timer. `device` is the accelerator that is to time the run, if there is one.
pub fn rewind(device: Option<&Object>) {
    DEVICE.set(device.map(|device| (device.share(), FIRST_EVENT)));
    tape::rewind();
}

/// Calls `run`, and records it.
pub fn record(run: &Object) -> Result<Object> {
    let is_on_a_device = DEVICE.with_borrow(Option::is_some);
    let start = Position { layer: ROOT, module: ROOT, stage: None, is_on_a_device };
    let mark_a_boundary = || Python::attach(|python| pass(python, start, Moment::Resumed));
    mark_a_boundary()?;
    let result = run.run();
    let ended = mark_a_boundary();
    POSITION.set(None);
    BEFORE_STAGES.with_borrow_mut(Vec::clear);
    ended?;
    result
}

/// Returns the tape of the last run. `operators` has the number of each operator that it called, in order.
///
/// The `mark` of each entry is twice its layer's number, plus one if the layer's call begins there.
pub fn read(operators: Vec<usize>) -> Result<Vec<TapeEntry>> {
    let mut entries = tape::read();
    let mut operators = operators.into_iter();
    for entry in &mut entries {
        let (layer, moment) = (entry.mark / KINDS, entry.mark % KINDS);
        entry.mark = 2 * layer + usize::from(moment == Moment::Entered as usize);
        if moment == Moment::Operator as usize {
            entry.activity = operators.next().map_or(Activity::Other, Activity::Operator);
        } else if moment == Moment::Bookkeeping as usize {
            entry.activity = Activity::Overhead;
        }
    }
    if let Some((device, next)) = DEVICE.take() {
        let times: Vec<f64> = device.ask("nanos_between_events", (FIRST_EVENT, next - 1))?;
        for (entry, time) in entries.iter_mut().zip(times) {
            (entry.time, entry.off_cpu) = (Nanos(time), Nanos::ZERO);
        }
    }
    Ok(entries)
}

/// Returns the mark at which this layer goes on with its own code.
pub fn mark_of(layer: usize) -> usize {
    2 * layer
}

/// Returns the meaning of a mark that `read` has given.
pub fn describe_mark(mark: usize) -> Mark {
    let (names, layer) = (names(), mark / 2);
    let owner = names.name(layer).to_owned();
    // The whole model is called once, however often a function calls its outermost module.
    let is_entered = mark != mark_of(layer) && layer != ROOT;
    Mark {
        entered: Vec::from_iter(is_entered.then(|| owner.clone())),
        owner,
        source: names.stage_lines.get(&layer).cloned(),
    }
}
