//! The trait through which a routine's operators can be seen. A routine is opaque Rust code, but if it calls a runtime
//! such as libtorch, that runtime can report each operator. The libtorch back end implements [`OperatorObserver`], which gives
//! routines their counts and their operators' times. Without an observer, a routine has only its total and its layers.

use std::any::Any;

use anyhow::Result;

use crate::backend::marks::{RecordMark, TapeEntry, TracedCall};
use crate::model::{Detail, Operator, Values};

/// Sees the operators of a runtime that Rust code calls.
///
/// The argument `run` makes one run of the routine. The observer calls it with the function that writes a mark to the
/// observer's own tape, so that layers and operators are recorded together.
pub trait OperatorObserver {
    /// Makes an untimed run, and records every operator call, including those that other operators make.
    fn trace(&mut self, run: &mut dyn FnMut(RecordMark) -> Result<()>) -> Result<Trace>;

    /// Empties the tape before a call of `time`, outside the timer.
    fn rewind(&mut self) -> Result<()>;

    /// Makes a run that times its layers and its operators.
    fn time(&mut self, run: &mut dyn FnMut(RecordMark) -> Result<()>) -> Result<()>;

    /// Returns the tape of the run that `time` has just made.
    fn read(&mut self) -> Result<Vec<TapeEntry>>;

    /// Returns the distinct operator calls that have been seen so far.
    fn operators(&self) -> &[Operator];

    /// Reads a routine's result if it is made of the runtime's tensors, and otherwise returns `None`.
    fn tensors_in(&self, result: &dyn Any, detail: Detail) -> Option<Result<Values>>;
}

/// The record of one untimed run, operator by operator.
pub struct Trace {
    pub tape: Vec<TapeEntry>,
    pub calls: Vec<TracedCall>,
    /// The most memory that the run's tensors held at one time.
    pub peak_bytes: u64,
    /// The reason why `calls` lacks some of the calls that were made, if it does.
    pub incomplete: Option<String>,
}
