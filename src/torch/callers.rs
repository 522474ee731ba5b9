//! Lets several threads run one libtorch model at the same time, as the threads of a server do.
//!
//! A profile with `concurrency` above 1 needs this. The threads share the model's weights and the inputs, and each run
//! gets its own copy of those inputs. A model that keeps a state is refused, since the threads would race on it.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::backend::Caller;
use latency_budget_core::util::display::{abridged, printable};

use super::device::inference_mode;
use super::exchange::values_of;
use super::ffi::Owned;
use super::format::{Runner, StateSnapshot, changed_names};
use super::inputs::{BoundArguments, ModelWithInputs, VariantInputs, run_failure};
use super::value::Value;

/// The arguments of every variant, from which each run takes a copy.
struct SharedInputs {
    variants: Vec<(VariantInputs, BoundArguments)>,
}

// SAFETY: tensors belong to no thread, and while the callers run, these are reached only through the lock.
unsafe impl Send for SharedInputs {}

/// One run, from `prepare` to `finish`. The fields are dropped in order, so inference mode ends last.
struct Request {
    inputs: Value,
    /// The lines that an error shows about the inputs.
    expected_and_given: String,
    output: Option<Value>,
    _inference_mode: Owned,
}

/// What one thread needs in order to run the model.
struct TorchCaller {
    run: Runner,
    shared: Arc<Mutex<SharedInputs>>,
    request: Option<Request>,
}

// SAFETY: a caller is sent to its thread before it has a request, which is its only part that belongs to a thread.
unsafe impl Send for TorchCaller {}

impl Caller for TorchCaller {
    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()> {
        // libtorch applies the profile's `threads` to a new thread only when that thread first asks for the number.
        tch::get_num_threads();
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let (inputs, bound) = &mut shared.variants[variant];
        inputs.draw(draw)?;
        let _inference_mode = inference_mode()?;
        self.request = Some(Request {
            inputs: bound.copy_for_run()?,
            expected_and_given: bound.comparison.clone(),
            output: None,
            _inference_mode,
        });
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let request = self.request.as_mut().context("no run was prepared")?;
        request.output =
            Some((self.run)(&request.inputs).map_err(|error| run_failure(error, &request.expected_and_given))?);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.request = None;
        Ok(())
    }
}

/// Returns `count` callers that share the model, or says why they cannot.
pub fn callers(model: &mut ModelWithInputs, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
    check_is_stateless(model)?;
    let shared = Arc::new(Mutex::new(SharedInputs { variants: model.share_variants()? }));
    let mut callers: Vec<Box<dyn Caller + Send>> = Vec::new();
    for _ in 0..count {
        callers.push(Box::new(TorchCaller { run: model.format.runner()?, shared: Arc::clone(&shared), request: None }));
    }
    Ok(callers)
}

/// What one run returned, and the model's state after it if that can be seen.
struct AfterRun {
    output: Value,
    state: Option<StateSnapshot>,
}

/// Fails if runs change the model's state. The second run is compared with the first, since a first run may fill in
/// something that then stays, such as a table of positions. If the state is hidden, the outputs are compared instead.
fn check_is_stateless(model: &mut ModelWithInputs) -> Result<()> {
    let mut run = model.format.runner()?;
    let _inference_mode = inference_mode()?;
    let mut run_once = || {
        let bound = model.bound()?;
        let output = run(&bound.copy_for_run()?).map_err(|error| run_failure(error, &bound.comparison))?;
        anyhow::Ok(AfterRun { output, state: model.format.state()? })
    };
    let first = run_once()?;
    let second = run_once()?;
    match (first.state, second.state) {
        (Some(before), Some(after)) if before != after => bail!(
            "several callers cannot share this model, since a run changes its own {}; set concurrency = 1",
            printable(&abridged(changed_names(&before, &after).iter().map(|name| format!("`{name}`"))))
        ),
        (None, None) => ensure!(
            values_of(&first.output)?.tensors == values_of(&second.output)?.tensors,
            "several callers cannot share this model, which may keep a state: one input gave two different outputs; set concurrency = 1"
        ),
        _ => {}
    }
    Ok(())
}
