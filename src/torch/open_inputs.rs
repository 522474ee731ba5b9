//! Chooses the values of the inputs that a profile leaves open, by what a traced run does with them.

use anyhow::Result;
use itertools::Itertools;
use latency_budget_core::backend::purposes::{self, Choice, Findings, OpenInput};
use latency_budget_core::backend::{InputLender, Instrumentation};
use latency_budget_core::model::{Operator, PACKAGE_FORMAT};
use latency_budget_core::profile::{Contents, Setup};
use tch::Tensor;

use super::device::{Device, inference_mode};
use super::export::Exported;
use super::feed::{Bound, Feed};
use super::format::Format;
use super::value::Value;
use super::{observer, uses};

/// A trial that fails shows at least the call that failed, such as a table with one row, and the next gets further.
const MOST_TRIALS: usize = 4;
const NO_SOURCE: &str = "machine code, of which `compiled_from` would name the source";

/// Fresh inputs for one traced run.
pub struct Followed {
    pub inputs: Value,
    /// For each of the feed's generated tensors, its copy.
    copies: Vec<Tensor>,
}

impl Followed {
    pub fn new(bound: &Bound, feed: &Feed) -> Result<Self> {
        let inputs = bound.fresh()?;
        let pairs = bound.inputs.tensors()?.into_iter().zip(inputs.tensors()?).collect_vec();
        let copy_of = |tensor: &Tensor| {
            let found = pairs.iter().find(|(original, _)| original.data_ptr() == tensor.data_ptr());
            found.map_or(tensor, |(_, copy)| copy).shallow_clone()
        };
        Ok(Self { copies: feed.generated.iter().map(|generated| copy_of(&generated.tensor)).collect(), inputs })
    }

    /// What to give `observer::tracing`.
    pub fn to_follow(&self) -> Result<Value> {
        Value::tuple(self.copies.iter().map(Value::tensor))
    }

    /// Call this after the trace. It has findings for each of the feed's generated tensors.
    pub fn findings(&self, operators: &[Operator]) -> Result<Vec<Findings>> {
        if self.copies.is_empty() {
            return Ok(Vec::new());
        }
        let steps = uses::steps(&observer::calls()?, &observer::accesses()?, operators);
        Ok((0..self.copies.len()).map(|storage| Findings::of(storage, &steps)).collect())
    }
}

fn open_inputs(feed: &Feed) -> impl Iterator<Item = &OpenInput> {
    feed.generated.iter().flat_map(|generated| &generated.open)
}

fn choices(feed: &Feed, findings: &[Findings]) -> Vec<Choice> {
    let choices = feed.generated.iter().zip(findings);
    choices.filter_map(|(generated, findings)| Some(purposes::choose(generated.open.as_ref()?, findings))).collect()
}

/// Fails if the trace shows that the model's work depends on an input that the profile leaves open.
pub fn ask(feed: &Feed, findings: &[Findings]) -> Result<()> {
    purposes::ask(open_inputs(feed).zip(&choices(feed, findings)))
}

/// What a run shows up to its end, or up to its failure, which a later run will report.
fn trial(format: &mut dyn Format, feed: &Feed) -> Result<Vec<Findings>> {
    let _inference_mode = inference_mode()?;
    let followed = Followed::new(&Bound::new(format, &feed.arguments)?, feed)?;
    observer::tracing(&followed.to_follow()?, || Ok(drop(format.call(&followed.inputs, Instrumentation::Plain))))?;
    let mut operators = Vec::new();
    observer::catch_up(&mut operators)?;
    followed.findings(&operators)
}

/// A run often fails because a random value became a size. The question is then of more use than the failure.
pub fn explain_failure(format: &mut dyn Format, feed: &Feed, failure: anyhow::Error) -> anyhow::Error {
    let findings = open_inputs(feed).next().and_then(|_| trial(format, feed).ok());
    findings.and_then(|findings| ask(feed, &findings).err()).unwrap_or(failure)
}

fn by_trials(
    format: &mut dyn Format,
    setup: &Setup,
    device: &Device,
    first: &Feed,
    lender: &dyn InputLender,
) -> Result<Vec<Choice>> {
    // One is a valid length, a mask that keeps something, and an index into nearly any table.
    let start = |input: &OpenInput| if input.dtype.is_float() { Contents::Random } else { Contents::Fill(1.0) };
    let (mut tried, mut found) = (open_inputs(first).map(start).collect_vec(), Vec::new());
    for _ in 0..MOST_TRIALS {
        let feed = Feed::new(format, setup, device.placement, &tried, lender)?;
        found = choices(&feed, &trial(format, &feed)?);
        let next = Choice::so_far(&found).into_iter().zip(&tried);
        let next = next.map(|(next, before)| if next == Contents::Random { *before } else { next }).collect_vec();
        if next == tried {
            break;
        }
        tried = next;
    }
    Ok(found)
}

/// The values for one variant, and whether it took trial runs to find them.
pub fn settle(
    format: &mut dyn Format,
    setup: &Setup,
    device: &Device,
    feed: &Feed,
    lender: &dyn InputLender,
) -> Result<(Vec<Contents>, bool)> {
    // Only a generation knows how to run a decoder, and it makes such values itself.
    let needs_trial = setup.scenario.generate.is_none() && open_inputs(feed).any(|input| !input.dtype.is_float());
    let is_package = format.structure().format == PACKAGE_FORMAT;
    let (choices, was_tried) = match &setup.compiled_from {
        _ if !needs_trial => (choices(feed, &vec![Findings::default(); feed.generated.len()]), false),
        Some(archive) => (by_trials(&mut Exported::load(archive, setup, device)?, setup, device, feed, lender)?, true),
        None if is_package => {
            (open_inputs(feed).map(|input| purposes::choose_unseen(input, NO_SOURCE)).collect(), false)
        }
        None => (by_trials(format, setup, device, feed, lender)?, true),
    };
    purposes::ask(open_inputs(feed).zip(&choices))?;
    Ok((Choice::so_far(&choices), was_tried))
}
