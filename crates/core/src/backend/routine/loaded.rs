//! A routine in a worker.

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::runnable::RoutineCaller;
use super::{Observer, Point, Runnable, Trace, point, result, tape};
use crate::backend::marks::{Attribution, PassMark, layers_on, sources_on};
use crate::backend::scopes::{self, describe_mark};
use crate::backend::{Caller, Instrumentation, Model, Segment, user_code};
use crate::model::{
    Arguments, Availability, Capabilities, Detail, Evaluation, Inspection, LayerTree, ModelKind, Operator, Structure,
    Values, Visibility,
};

const NO_OBSERVER: &str = "a routine's operators and memory are seen only in libtorch, with the feature `libtorch`";
const NOT_SHARED: &str =
    "several callers cannot share a `routine`, whose run may change what it holds; register it with `shared_routine`";
const NO_PARAMETERS: &str = "a routine keeps its weights to itself";

pub struct Routine {
    /// One for each variant, or one for them all.
    runnables: Vec<Box<dyn Runnable>>,
    current: usize,
    observer: Option<Box<dyn Observer>>,
    structure: Structure,
    point: Point,
    must_read: Vec<String>,
    /// Of the run between `prepare` and `finish`.
    probe: Instrumentation,
    attribution: Attribution,
}

fn run(runnable: &mut dyn Runnable, pass: Option<PassMark>) -> Result<()> {
    user_code::run(pass, || runnable.run()).context("the routine failed")
}

fn run_on_own_tape(runnable: &mut dyn Runnable) -> Result<()> {
    tape::pass(0);
    let result = run(runnable, Some(tape::pass));
    tape::pass(0);
    result
}

impl Routine {
    pub(super) fn new(
        runnables: Vec<Box<dyn Runnable>>,
        observer: Option<Box<dyn Observer>>,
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
            probe: Instrumentation::Plain,
            attribution: Default::default(),
        }
    }

    fn trace(&mut self) -> Result<Trace> {
        if let Some(observer) = &mut self.observer {
            return observer.trace(&mut |pass| run(&mut *self.runnables[self.current], Some(pass)));
        }
        tape::rewind();
        run_on_own_tape(&mut *self.runnables[self.current])?;
        Ok(Trace { tape: tape::read(), calls: Vec::new(), peak_bytes: 0, incomplete: Some(NO_OBSERVER.to_owned()) })
    }

    fn result(&self, detail: Detail) -> Result<Values> {
        let result = self.runnables[self.current].result().context("the routine has not run")?;
        let tensors = self.observer.as_ref().and_then(|observer| observer.tensors_in(result, detail));
        tensors.unwrap_or_else(|| result::values_of(result, detail))
    }

    /// Otherwise every point of the sweep would measure the same thing.
    fn check_variables_were_read(&self) -> Result<()> {
        let asked_for = self.point.asked_for();
        let Some(idle) = self.must_read.iter().find(|name| !asked_for.contains(*name)) else { return Ok(()) };
        let instead = asked_for.iter().sorted().map(|name| format!("`{name}`")).join(", ");
        let instead = if instead.is_empty() { instead } else { format!(", only for {instead}") };
        bail!("the variable `{idle}` changes nothing: the routine never asks `point.get` for it{instead}")
    }
}

impl Model for Routine {
    fn choose(&mut self, variant: usize) -> Result<()> {
        point::draw_on_this_thread(variant);
        self.current = variant % self.runnables.len();
        Ok(())
    }

    fn shapes(&self) -> Vec<String> {
        (0..self.point.variants()).map(|variant| variant.to_string()).collect()
    }

    fn callers(&mut self, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        let caller = |_| {
            let runnables = self.runnables.iter().map(|it| it.share()).collect::<Option<_>>().context(NOT_SHARED)?;
            Ok(Box::new(RoutineCaller { runnables, current: 0 }) as _)
        };
        (0..count).map(caller).collect()
    }

    fn inspect(&mut self) -> Result<Inspection> {
        let (trace, warnings) = scopes::with_warnings(|| self.trace());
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

    fn prepare(&mut self, probe: Instrumentation) -> Result<()> {
        self.probe = probe;
        match (probe, &mut self.observer) {
            (Instrumentation::Plain, _) => {}
            (Instrumentation::Operators, Some(observer)) => observer.rewind()?,
            _ => tape::rewind(),
        }
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        match (self.probe, &mut self.observer) {
            (Instrumentation::Plain, _) => run(&mut *self.runnables[self.current], None),
            (Instrumentation::Operators, Some(observer)) => {
                observer.time(&mut |pass| run(&mut *self.runnables[self.current], Some(pass)))
            }
            _ => run_on_own_tape(&mut *self.runnables[self.current]),
        }
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        self.runnables[self.current].drop_result();
        let tape = match (self.probe, &mut self.observer) {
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
