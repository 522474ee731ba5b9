//! Records what a run does on libtorch, by using the shim's tape and its observer of operators together. A *traced* run
//! notes every operator call, the tensors that pass between the calls, and the peak memory. A *timed* run only times
//! the outermost operators. Models use this directly, and routines use it through the core crate's `OperatorObserver` trait.

use std::rc::Rc;

use anyhow::Result;
use latency_budget_core::backend::marks::{RecordMark, TapeEntry, TracedCall};
use latency_budget_core::backend::routine::{OperatorObserver, Trace};
use latency_budget_core::model::{Detail, Operator, Values};

use super::device::Device;
use super::observer::{self, RawCall};
use super::tape;
use super::value::Value;

const ON_OTHER_THREADS: &str = "it calls libtorch on other threads, whose operators and memory cannot be seen";

/// Traces and times the runs of one model or routine.
pub struct RunRecorder {
    device: Rc<Device>,
    /// Every distinct call that has been seen, under the number that the shim gave it.
    operators: Vec<Operator>,
}

impl RunRecorder {
    pub fn new(device: Rc<Device>) -> Self {
        Self { device, operators: Vec::new() }
    }

    /// Traces one `run`. The storages of the `followed` tensors get the first numbers, so that the caller can see how
    /// those tensors are used. If the run `may_use_threads`, the trace is marked incomplete when another thread calls
    /// an operator.
    pub fn trace_with<T>(
        &mut self,
        followed: &Value,
        may_use_threads: bool,
        run: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Trace)> {
        self.rewind()?;
        let traced = || observer::peak_memory(&self.device, || observer::tracing(followed, || tape::record(run)));
        let ((output, peak_bytes), on_other_threads) =
            if may_use_threads { observer::watching_other_threads(traced)? } else { (traced()?, false) };
        self.device.synchronize()?;
        let call = |raw: &RawCall| TracedCall {
            operator: raw.signature as usize,
            depth: raw.depth as usize,
            mark: raw.mark as usize,
            site: usize::try_from(raw.site).ok(),
            producers: Vec::new(),
        };
        let mut calls: Vec<TracedCall> = observer::calls()?.iter().map(call).collect();
        for flow in observer::flows()? {
            calls[flow.consumer].producers.push(flow.producer);
        }
        let trace = Trace {
            tape: self.read()?,
            calls,
            peak_bytes,
            incomplete: on_other_threads.then(|| ON_OTHER_THREADS.to_owned()),
        };
        Ok((output, trace))
    }
}

impl OperatorObserver for RunRecorder {
    fn tensors_in(&self, result: &dyn std::any::Any, detail: Detail) -> Option<Result<Values>> {
        super::exchange::values_of_result(result, detail)
    }

    fn trace(&mut self, run: &mut dyn FnMut(RecordMark) -> Result<()>) -> Result<Trace> {
        self.trace_with(&Value::tuple([])?, true, || run(tape::mark)).map(|((), trace)| trace)
    }

    fn rewind(&mut self) -> Result<()> {
        tape::start(&self.device)
    }

    fn time(&mut self, run: &mut dyn FnMut(RecordMark) -> Result<()>) -> Result<()> {
        observer::timing(|| tape::record(|| run(tape::mark)))
    }

    fn read(&mut self) -> Result<Vec<TapeEntry>> {
        observer::add_new_operators(&mut self.operators)?;
        tape::finish()
    }

    fn operators(&self) -> &[Operator] {
        &self.operators
    }
}
