//! Several threads that run one model, as a server's do.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::backend::Caller;
use latency_budget_core::util::display::{abridged, printable};

use super::device::inference_mode;
use super::exchange::values_of;
use super::feed::{Bound, Feed, failure};
use super::feeding::{self, Feeding};
use super::ffi::Owned;
use super::format::Runner;
use super::value::Value;

/// The arguments of every variant, from which each run takes a copy.
struct Stock(Vec<(Feed, Bound)>);

// SAFETY: tensors belong to no thread, and while callers run, these are reached only through the lock.
unsafe impl Send for Stock {}

/// Dropped in this order.
struct Request {
    inputs: Value,
    comparison: String,
    output: Option<Value>,
    _inference_mode: Owned,
}

struct TorchCaller {
    run: Runner,
    stock: Arc<Mutex<Stock>>,
    request: Option<Request>,
}

// SAFETY: it is sent before it has a request, which is all that belongs to a thread.
unsafe impl Send for TorchCaller {}

impl Caller for TorchCaller {
    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()> {
        // A thread takes on the number of `threads` when it first asks for it.
        tch::get_num_threads();
        let mut stock = self.stock.lock().unwrap_or_else(PoisonError::into_inner);
        let (feed, bound) = &mut stock.0[variant];
        feed.draw(draw)?;
        let _inference_mode = inference_mode()?;
        self.request = Some(Request {
            inputs: bound.fresh()?,
            comparison: bound.comparison.clone(),
            output: None,
            _inference_mode,
        });
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let request = self.request.as_mut().context("no run was prepared")?;
        request.output = Some((self.run)(&request.inputs).map_err(|error| failure(error, &request.comparison))?);
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.request = None;
        Ok(())
    }
}

/// By a second run, since a first may fill in what then stays.
fn check_is_stateless(feeding: &mut Feeding, run: &mut Runner) -> Result<()> {
    let _inference_mode = inference_mode()?;
    let mut run_once = |feeding: &mut Feeding| {
        let bound = feeding.bound()?;
        let output = run(&bound.fresh()?).map_err(|error| failure(error, &bound.comparison))?;
        anyhow::Ok((output, feeding.format.state()?))
    };
    match (run_once(feeding)?, run_once(feeding)?) {
        ((_, Some(before)), (_, Some(after))) if before != after => bail!(
            "several callers cannot share this model, since a run changes its own {}; set concurrency = 1",
            printable(&abridged(feeding::changed(&before, &after).iter().map(|name| format!("`{name}`"))))
        ),
        ((first, None), (second, None)) => ensure!(
            values_of(&first)?.tensors == values_of(&second)?.tensors,
            "several callers cannot share this model, which may keep a state: one input gave two different outputs; set concurrency = 1"
        ),
        _ => {}
    }
    Ok(())
}

pub fn callers(feeding: &mut Feeding, count: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
    let mut run = feeding.format.runner()?;
    check_is_stateless(feeding, &mut run)?;
    let stock = Arc::new(Mutex::new(Stock(feeding.share()?)));
    let caller =
        |_| Ok(Box::new(TorchCaller { run: feeding.format.runner()?, stock: Arc::clone(&stock), request: None }) as _);
    (0..count).map(caller).collect()
}
