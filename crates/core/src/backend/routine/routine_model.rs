//! Implements `Model` for a routine that has been set up. A plain run only calls the user's closure. A run that times
//! layers writes their marks to the core's own tape, and a run that times operators is left to the observer.

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::observer::{OperatorObserver, Trace};
use super::outputs;
use super::point::{self, Point};
use super::runnable::{RoutineCaller, Runnable};
use crate::backend::instrumentation::{Instrumentation, Segment};
use crate::backend::marks::{Attribution, RecordMark, layers_on, sources_on};
use crate::backend::model::{Caller, Model};
use crate::backend::scopes::{self, describe_mark};
use crate::backend::tape;
use crate::backend::user_code;
use crate::model::{
    Arguments, Availability, Capabilities, Detail, Evaluation, Inspection, LayerTree, ModelKind, Operator, Structure,
    Values, Visibility,
};

const NO_OBSERVER: &str = "a routine's operators and memory are seen only in libtorch, with the feature `libtorch`";
const NOT_SHARED: &str =
    "several callers cannot share a `routine`, whose run may change what it holds; register it with `shared_routine`";
const NO_PARAMETERS: &str = "a routine keeps its weights to itself";

/// A routine in a worker.
pub struct RoutineModel {
    /// The closures that the set-up returned. There is one for each variant, or a single one that serves them all.
    runnables: Vec<Box<dyn Runnable>>,
    /// The index of the closure that the next run will call.
    current: usize,
    observer: Option<Box<dyn OperatorObserver>>,
    structure: Structure,
    point: Point,
    /// The profile's variables that would change nothing unless the routine asks for them.
    must_read: Vec<String>,
    /// The instrumentation of the run that is between `prepare` and `finish`.
    instrumentation: Instrumentation,
    attribution: Attribution,
}

/// Calls the user's closure once. If `record_mark` is given, its layers pass their marks there.
fn run(runnable: &mut dyn Runnable, record_mark: Option<RecordMark>) -> Result<()> {
    user_code::run(record_mark, || runnable.run()).context("the routine failed")
}

/// Makes a run that times its layers without an observer. Mark 0 stands for the whole routine, and bounds the run.
fn run_on_own_tape(runnable: &mut dyn Runnable) -> Result<()> {
    tape::record_mark(0);
    let result = run(runnable, Some(tape::record_mark));
    tape::record_mark(0);
    result
}

impl RoutineModel {
    pub(super) fn new(
        runnables: Vec<Box<dyn Runnable>>,
        observer: Option<Box<dyn OperatorObserver>>,
        point: Point,
        must_read: Vec<String>,
    ) -> Self {
        let structure = Structure {
            format: "routine".to_owned(),
            kind: ModelKind::Routine,
            capabilities: Capabilities {
                operators: Visibility::unless(observer.is_none().then(|| NO_OBSERVER.to_owned())),
                parameters: Availability::Unavailable(NO_PARAMETERS.to_owned()),
                ..Capabilities::default()
            },
            ..Structure::default()
        };
        Self {
            runnables,
            current: 0,
            observer,
            structure,
            point,
            must_read,
            instrumentation: Instrumentation::Plain,
            attribution: Default::default(),
        }
    }

    /// Makes an untimed run that records the layers, and the operators too if there is an observer.
    fn trace(&mut self) -> Result<Trace> {
        if let Some(observer) = &mut self.observer {
            return observer.trace(&mut |record_mark| run(&mut *self.runnables[self.current], Some(record_mark)));
        }
        tape::rewind();
        run_on_own_tape(&mut *self.runnables[self.current])?;
        Ok(Trace { tape: tape::read(), calls: Vec::new(), peak_bytes: 0, incomplete: Some(NO_OBSERVER.to_owned()) })
    }

    /// Reads what the last run returned.
    fn result(&self, detail: Detail) -> Result<Values> {
        let result = self.runnables[self.current].result().context("the routine has not run")?;
        let tensors = self.observer.as_ref().and_then(|observer| observer.tensors_in(result, detail));
        tensors.unwrap_or_else(|| outputs::values_of(result, detail))
    }

    /// Fails if the routine has ignored a variable, since every point of the sweep would then measure the same thing.
    fn check_variables_were_read(&self) -> Result<()> {
        let asked_for = self.point.asked_for();
        let Some(unread) = self.must_read.iter().find(|name| !asked_for.contains(*name)) else { return Ok(()) };
        let instead = asked_for.iter().sorted().map(|name| format!("`{name}`")).join(", ");
        let instead = if instead.is_empty() { instead } else { format!(", only for {instead}") };
        bail!("the variable `{unread}` changes nothing: the routine never asks `point.get` for it{instead}")
    }
}

impl Model for RoutineModel {
    fn choose_variant(&mut self, variant: usize) -> Result<()> {
        point::set_variant_of_this_thread(variant);
        self.current = variant % self.runnables.len();
        Ok(())
    }

    /// A routine makes its own inputs, so each variant is assumed to have shapes of its own.
    fn variant_shapes(&self) -> Vec<String> {
        (0..self.point.variant_count()).map(|variant| variant.to_string()).collect()
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        let caller = |_| {
            let runnables =
                self.runnables.iter().map(|runnable| runnable.share()).collect::<Option<_>>().context(NOT_SHARED)?;
            Ok(Box::new(RoutineCaller { runnables, current: 0 }) as _)
        };
        (0..count).map(caller).collect()
    }

    fn inspect(&mut self) -> Result<Inspection> {
        let (trace, warnings) = scopes::with_warnings(|| self.trace());
        // A result of a type that cannot be read is an error only where outputs are compared.
        let outputs = self.result(Detail::Shapes).ok().map(|values| values.layout);
        self.runnables[self.current].drop_result();
        let trace = trace?;
        self.check_variables_were_read()?;
        self.structure.capabilities.operators = Visibility::unless(trace.incomplete);
        self.structure.warnings = warnings;
        let mut inspection = Inspection {
            structure: self.structure.clone(),
            layers: layers_on(&trace.tape, describe_mark),
            marked_at: sources_on(&trace.tape, describe_mark),
            outputs,
            items_per_run: Some(1),
            ..Inspection::default()
        };
        if let Some(observer) = self.observer.as_ref().filter(|_| self.supports(Instrumentation::Operators)) {
            self.attribution.record_calls(&mut inspection, &trace.calls, observer.operators(), describe_mark);
            inspection.peak_bytes = Some(trace.peak_bytes);
        }
        Ok(inspection)
    }

    fn evaluate(&mut self, _: Option<Arguments>) -> Result<Evaluation> {
        run(&mut *self.runnables[self.current], None)?;
        Ok(Evaluation { inputs: None, outputs: self.result(Detail::Contents)? })
    }

    fn prepare(&mut self, instrumentation: Instrumentation) -> Result<()> {
        self.instrumentation = instrumentation;
        match (instrumentation, &mut self.observer) {
            (Instrumentation::Plain, _) => {}
            (Instrumentation::Operators, Some(observer)) => observer.rewind()?,
            _ => tape::rewind(),
        }
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        match (self.instrumentation, &mut self.observer) {
            (Instrumentation::Plain, _) => run(&mut *self.runnables[self.current], None),
            (Instrumentation::Operators, Some(observer)) => {
                observer.time(&mut |record_mark| run(&mut *self.runnables[self.current], Some(record_mark)))
            }
            _ => run_on_own_tape(&mut *self.runnables[self.current]),
        }
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        self.runnables[self.current].drop_result();
        let tape = match (self.instrumentation, &mut self.observer) {
            (Instrumentation::Plain, _) => Vec::new(),
            (Instrumentation::Operators, Some(observer)) => observer.read()?,
            _ => tape::read(),
        };
        Ok(self.attribution.segments(&tape, describe_mark))
    }

    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn layers(&self) -> &LayerTree {
        &self.attribution.layers
    }

    fn operators(&self) -> &[Operator] {
        self.observer.as_ref().map_or(&[], |observer| observer.operators())
    }
}
