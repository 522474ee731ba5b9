//! Chooses the values of a libtorch model's open inputs, which are those that have neither a `range` nor a `fill`.
//!
//! The rules are in the core's `backend::purposes`. They need to know what the model does with each input, and for
//! libtorch only a traced run shows that. So a model with an open integer or boolean input gets trial runs when it is
//! loaded. An open float stays random, and the first inspection checks that its values do not decide the work.

use anyhow::Result;
use itertools::Itertools;
use latency_budget_core::backend::inputs::MadeInputs;
use latency_budget_core::backend::purposes::{self, Choice, Findings, OpenInput};
use latency_budget_core::backend::{InputLender, Instrumentation};
use latency_budget_core::model::{Operator, PACKAGE_FORMAT};
use latency_budget_core::profile::{Contents, Setup};
use tch::Tensor;

use super::bound::BoundArguments;
use super::uses::tensor_uses;
use super::variant::VariantInputs;
use crate::torch::device::{Device, inference_mode};
use crate::torch::export::ExportedModel;
use crate::torch::format::Format;
use crate::torch::observer;
use crate::torch::value::Value;

/// A trial run that fails still shows the call that failed, such as a lookup in a table with one row. The next one then
/// gets further, so there can be several.
const MOST_TRIALS: usize = 4;

/// The question for the user gives this as what hides the operators of an AOTInductor package.
const NO_SOURCE: &str = "machine code, of which `compiled_from` would name the source";

/// A copy of the inputs for one traced run, in which the observer follows each generated tensor.
pub struct FollowedInputs {
    pub inputs: Value,
    /// For each of the variant's generated tensors, this has its copy within `inputs`.
    copies: Vec<Tensor>,
}

impl FollowedInputs {
    pub fn new(bound: &BoundArguments, variant: &VariantInputs) -> Result<Self> {
        let inputs = bound.copy_for_run()?;
        let pairs = bound.inputs.tensors()?.into_iter().zip(inputs.tensors()?).collect_vec();
        let copy_of = |tensor: &Tensor| {
            let found = pairs.iter().find(|(original, _)| original.data_ptr() == tensor.data_ptr());
            found.map_or(tensor, |(_, copy)| copy).shallow_clone()
        };
        Ok(Self { copies: variant.generated.iter().map(|generated| copy_of(&generated.tensor)).collect(), inputs })
    }

    /// Returns the tensors to pass to `observer::tracing`, which numbers their storages from 0.
    pub fn to_follow(&self) -> Result<Value> {
        Value::tuple(self.copies.iter().map(Value::tensor))
    }

    /// Returns what the last trace did with each of the variant's generated tensors.
    pub fn findings(&self, operators: &[Operator]) -> Result<Vec<Findings>> {
        if self.copies.is_empty() {
            return Ok(Vec::new());
        }
        let uses = tensor_uses(&observer::calls()?, &observer::accesses()?, operators);
        Ok((0..self.copies.len()).map(|storage| Findings::of(storage, &uses)).collect())
    }
}

/// Makes one variant's inputs, with fitting values for the open ones. `found_earlier` has those values if another
/// worker has found them.
pub fn make_with_fitting_values(
    format: &mut dyn Format,
    setup: &Setup,
    device: &Device,
    found_earlier: Option<&[Contents]>,
    lender: &dyn InputLender,
) -> Result<MadeInputs<VariantInputs>> {
    let first = VariantInputs::new(format, setup, device.placement, found_earlier.unwrap_or_default(), lender)?;
    if found_earlier.is_some() {
        return Ok(MadeInputs { inputs: first, found_by_trial: None });
    }

    // A decoder gets no trial run, since only generation knows how to call it, and that makes such values itself.
    let needs_trial = setup.scenario.generate.is_none() && open_inputs(&first).any(|input| !input.dtype.is_float());
    let hides_operators = setup.compiled_from.is_none() && format.structure().format == PACKAGE_FORMAT;
    let makes_trial = needs_trial && !hides_operators;
    let choices = if !needs_trial {
        choices(&first, &vec![Findings::default(); first.generated.len()])
    } else if hides_operators {
        open_inputs(&first).map(|input| purposes::choose_without_operators(input, NO_SOURCE)).collect()
    } else if let Some(archive) = &setup.compiled_from {
        choose_by_trials(&mut ExportedModel::load(archive, setup, device)?, setup, device, &first, lender)?
    } else {
        choose_by_trials(format, setup, device, &first, lender)?
    };
    purposes::ask_for_missing_values(open_inputs(&first).zip(&choices))?;

    let chosen = choices.iter().map(Choice::contents).collect_vec();
    if !makes_trial && chosen.iter().all(|contents| *contents == Contents::Random) {
        return Ok(MadeInputs { inputs: first, found_by_trial: None });
    }
    let inputs = VariantInputs::new(format, setup, device.placement, &chosen, lender)?;
    Ok(MadeInputs { inputs, found_by_trial: makes_trial.then_some(chosen) })
}

/// Fails with the question for the user if `findings` show that the model's work depends on an open input.
pub fn ask_for_missing_values(variant: &VariantInputs, findings: &[Findings]) -> Result<()> {
    purposes::ask_for_missing_values(open_inputs(variant).zip(&choices(variant, findings)))
}

/// Returns the question for the user in place of a run's `failure`, if there is one to ask. A run often fails because a
/// random value became a size, and the question is then of more use.
pub fn explain_failure(format: &mut dyn Format, variant: &VariantInputs, failure: anyhow::Error) -> anyhow::Error {
    let findings = open_inputs(variant).next().and_then(|_| trial_run(format, variant).ok());
    findings.and_then(|findings| ask_for_missing_values(variant, &findings).err()).unwrap_or(failure)
}

fn open_inputs(variant: &VariantInputs) -> impl Iterator<Item = &OpenInput> {
    variant.generated.iter().flat_map(|generated| &generated.open)
}

/// Returns a choice for each open input. `findings` has an entry for each generated tensor, open or not.
fn choices(variant: &VariantInputs, findings: &[Findings]) -> Vec<Choice> {
    let generated = variant.generated.iter().zip(findings);
    generated.filter_map(|(generated, findings)| Some(purposes::choose(generated.open.as_ref()?, findings))).collect()
}

/// Repeats trial runs, each on the values that the last one suggested, until those no longer change.
fn choose_by_trials(
    format: &mut dyn Format,
    setup: &Setup,
    device: &Device,
    first: &VariantInputs,
    lender: &dyn InputLender,
) -> Result<Vec<Choice>> {
    // The number 1 is a valid length, a mask that keeps something, and an index into nearly any table.
    let start = |input: &OpenInput| if input.dtype.is_float() { Contents::Random } else { Contents::Fill(1.0) };
    let mut tried = open_inputs(first).map(start).collect_vec();
    let mut found = Vec::new();
    for _ in 0..MOST_TRIALS {
        let variant = VariantInputs::new(format, setup, device.placement, &tried, lender)?;
        found = choices(&variant, &trial_run(format, &variant)?);
        let suggested_or_kept = |(choice, before): (&Choice, &Contents)| match choice.contents() {
            Contents::Random => *before,
            suggested => suggested,
        };
        let next = found.iter().zip(&tried).map(suggested_or_kept).collect_vec();
        if next == tried {
            break;
        }
        tried = next;
    }
    Ok(found)
}

/// Traces one run, and returns what it did with each generated tensor. A run that fails still shows what came before
/// the failure, which a later run will report.
fn trial_run(format: &mut dyn Format, variant: &VariantInputs) -> Result<Vec<Findings>> {
    let _inference_mode = inference_mode()?;
    let followed = FollowedInputs::new(&BoundArguments::new(format, &variant.arguments)?, variant)?;
    observer::tracing(&followed.to_follow()?, || Ok(drop(format.call(&followed.inputs, Instrumentation::Plain))))?;
    let mut operators = Vec::new();
    observer::add_new_operators(&mut operators)?;
    followed.findings(&operators)
}
