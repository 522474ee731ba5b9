//! A loaded model together with the arguments for its next run.
//!
//! It holds the arguments of every variant of the profile, and knows which variant is current. A scenario, such as
//! generating tokens, replaces some of those arguments between runs through the core's `Ports`. This file also makes
//! fixed inputs vary if the model might otherwise answer a run from the result of the last one.

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::backend::inputs::{MadeInputs, make_for_each_variant};
use latency_budget_core::backend::{InputLender, IntegerTensor, InternalState, Port, Ports};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::util::display::plural;
use tch::{Kind, Tensor};

use super::bound::BoundArguments;
use super::open_inputs;
use super::variant::VariantInputs;
use super::windows::ReasonToVary;
use crate::torch::arguments::{CallArguments, InputValue, describe_arguments};
use crate::torch::device::Device;
use crate::torch::element::ElementType;
use crate::torch::format::{Format, NamedOutput, StateSnapshot, changed_names};
use crate::torch::value::Value;

/// One variant's arguments, as the profile gives them.
struct Variant {
    inputs: VariantInputs,
    /// This is `None` under `generate`, where some of the arguments are only placeholders.
    bound: Option<BoundArguments>,
}

/// A loaded model, with all that decides what its next run is called with.
pub struct ModelWithInputs {
    pub format: Box<dyn Format>,
    variants: Vec<Variant>,
    /// The position in `variants` of the one that the next run gets.
    current: usize,
    /// The values that trial runs found for the open inputs, as `Model::found_contents` returns them.
    pub found_contents: Option<Vec<Vec<Contents>>>,
    /// The arguments that a scenario has set, each with its position.
    replacements: Vec<(usize, InputValue)>,
    /// The arguments with those replacements, once a run has needed them.
    bound_with_replacements: Option<BoundArguments>,
    /// The result of the last run, if a scenario will read it.
    pub result: Option<Value>,
    /// The model's state before any run. It is kept under `generate`, which restores it for each new sequence.
    state_as_loaded: Option<StateSnapshot>,
    /// The model's state before any run, if every run would get the same values. It is kept until the first run ends.
    state_before_fixed_inputs: Option<StateSnapshot>,
}

impl ModelWithInputs {
    pub fn new(mut format: Box<dyn Format>, setup: &Setup, device: &Device, lender: &dyn InputLender) -> Result<Self> {
        let generates = setup.scenario.generate.is_some();
        let made = make_for_each_variant(setup, |variant, found_earlier| {
            let MadeInputs { inputs, found_by_trial } =
                open_inputs::make_with_fitting_values(&mut *format, variant, device, found_earlier, lender)?;
            let bound = if generates { None } else { Some(BoundArguments::new(&*format, &inputs.arguments)?) };
            Ok(MadeInputs { inputs: Variant { inputs, bound }, found_by_trial })
        })?;
        let mut variants = made.inputs;

        let mut state_before_fixed_inputs = None;
        if let [only] = &mut variants[..]
            && only.inputs.is_fixed()
            && !setup.scenario.has_state()
        {
            state_before_fixed_inputs = format.state()?;
            // A compiled package hides its state, so the signals among its example inputs always vary.
            if state_before_fixed_inputs.is_none() && setup.inputs.is_none() {
                only.inputs.vary_fixed(ReasonToVary::StateIsHidden)?;
            }
        }
        Ok(Self {
            state_as_loaded: if generates { format.state()? } else { None },
            state_before_fixed_inputs,
            format,
            variants,
            current: 0,
            found_contents: made.found_contents,
            replacements: Vec::new(),
            bound_with_replacements: None,
            result: None,
        })
    }

    /// Call this after a run. A model that changed its own state may be keeping its last result, so its fixed inputs
    /// vary from then on. Returns whether they have just begun to.
    pub fn vary_inputs_if_stateful(&mut self) -> Result<bool> {
        let Some(before) = self.state_before_fixed_inputs.take() else { return Ok(false) };
        let is_stateful = self.format.state()?.is_some_and(|after| after != before);
        if is_stateful {
            self.variants[self.current].inputs.vary_fixed(ReasonToVary::StateHasChanged)?;
        }
        Ok(is_stateful)
    }

    /// Returns a request for real input values in place of a run's `failure`, if random ones are the likely cause.
    pub fn explain_failure(&mut self, failure: anyhow::Error) -> anyhow::Error {
        open_inputs::explain_failure(&mut *self.format, &self.variants[self.current].inputs, failure)
    }

    /// Returns the current variant's inputs, without a scenario's replacements.
    pub fn current_variant(&self) -> &VariantInputs {
        &self.variants[self.current].inputs
    }

    /// Returns each variant for other threads to use. The result shares its tensors with this model's inputs.
    pub fn share_variants(&self) -> Result<Vec<(VariantInputs, BoundArguments)>> {
        let share = |Variant { inputs, .. }: &Variant| {
            Ok((inputs.shallow_clone(), BoundArguments::new(&*self.format, &inputs.arguments)?))
        };
        self.variants.iter().map(share).collect()
    }

    /// Gives the runs from now on the inputs of this variant.
    pub fn choose(&mut self, variant: usize) {
        self.current = variant;
        self.bound_with_replacements = None;
    }

    /// Gives the current variant's random inputs the values of this draw.
    pub fn draw(&mut self, draw: u64) -> Result<()> {
        self.variants[self.current].inputs.draw(draw)
    }

    /// Describes the inputs of each variant, as `Model::variant_shapes` does.
    pub fn shapes(&self) -> Vec<String> {
        self.variants.iter().map(|variant| describe_arguments(&variant.inputs.arguments)).collect()
    }

    /// Returns the arguments that the next run will get, with a scenario's replacements.
    pub fn arguments(&self) -> CallArguments {
        let mut arguments = self.current_variant().shallow_clone().arguments;
        for (position, replacement) in &self.replacements {
            let (_, value) = &mut arguments[*position];
            *value = replacement.shallow_clone();
        }
        arguments
    }

    /// Returns those arguments in the form that the model is called with.
    pub fn bound(&mut self) -> Result<&BoundArguments> {
        let as_made = self.variants[self.current].bound.as_ref();
        let is_as_made = self.replacements.is_empty() && as_made.is_some();
        if !is_as_made && self.bound_with_replacements.is_none() {
            self.bound_with_replacements = Some(BoundArguments::new(&*self.format, &self.arguments())?);
        }
        self.bound_with_replacements.as_ref().or(as_made).context("the inputs are not bound")
    }

    fn replace(&mut self, position: usize, value: InputValue) {
        self.replacements.retain(|(earlier, _)| *earlier != position);
        self.replacements.push((position, value));
        self.bound_with_replacements = None;
    }

    /// Returns an argument as the profile gives it.
    fn original(&self, position: usize) -> &InputValue {
        let (_, value) = &self.current_variant().arguments[position];
        value
    }

    fn original_tensor(&self, position: usize) -> Result<&Tensor> {
        let InputValue::Tensor(tensor) = self.original(position) else { bail!("it is not a tensor") };
        Ok(tensor)
    }

    /// Returns the outputs of the last run.
    fn returned(&self) -> Result<Vec<NamedOutput>> {
        self.format.split_outputs(self.result.as_ref().context("there has been no run")?)
    }

    /// Returns the names of the buffers and attributes that runs have changed, or `None` if that cannot be seen.
    fn changed_since_loading(&self) -> Result<Option<Vec<String>>> {
        Ok(self.state_as_loaded.as_ref().zip(self.format.state()?).map(|(before, after)| changed_names(before, &after)))
    }
}

impl Ports for ModelWithInputs {
    fn inputs(&self) -> Vec<Port> {
        self.current_variant().ports(&*self.format)
    }

    fn outputs(&self) -> Result<Option<Vec<String>>> {
        if self.result.is_none() {
            return Ok(None);
        }
        Ok(Some(self.returned()?.into_iter().map(|(name, _)| name).collect()))
    }

    fn read(&self, input: usize) -> Result<IntegerTensor> {
        let tensor = self.original_tensor(input)?;
        Ok(IntegerTensor { shape: tensor.size(), values: tensor.f_reshape([-1])?.f_to_kind(Kind::Int64)?.try_into()? })
    }

    fn set(&mut self, input: usize, IntegerTensor { shape, values }: &IntegerTensor) -> Result<()> {
        let original = self.original_tensor(input)?;
        let integers = Tensor::f_from_slice(values)?.f_reshape(shape)?;
        let tensor = ElementType::of(original).cast(&integers)?.f_to_device(original.device())?;
        self.replace(input, InputValue::Tensor(tensor));
        Ok(())
    }

    fn carry(&mut self, links: &[(usize, usize)]) -> Result<()> {
        let returned = self.returned()?;
        for (input, output) in links {
            // The argument keeps its containers, and the tensors within them are replaced in order.
            let mut argument = self.original(*input).shallow_clone();
            let (_, tensors) = &returned[*output];
            let wanted = argument.to_value()?.tensors()?.len();
            ensure!(
                wanted == tensors.len() && wanted > 0,
                "input {input} has {}, and output {output} has {}",
                plural(wanted, "tensor"),
                tensors.len()
            );
            let mut tensors = tensors.iter().map(Tensor::shallow_clone);
            argument.for_each_tensor(&mut |tensor| {
                *tensor = tensors.next().context("it was counted")?;
                Ok(())
            })?;
            self.replace(*input, argument);
        }
        self.result = None;
        Ok(())
    }

    fn last_position(&self, output: usize) -> Result<Vec<Vec<f32>>> {
        let (_, tensors) = self.returned()?.swap_remove(output);
        let tensor = tensors.into_iter().next().context("it is not a tensor")?;
        let (sequences, row_length) = match tensor.size()[..] {
            [first, .., last] if ElementType::of(&tensor).is_float() && tensor.numel() > 0 => (first, last),
            _ => bail!("it is {}", InputValue::Tensor(tensor).describe()),
        };
        let last_rows = tensor.f_reshape([sequences, -1, row_length])?.f_select(1, -1)?.f_to_kind(Kind::Float)?;
        (0..sequences).map(|sequence| Ok(last_rows.f_get(sequence)?.f_contiguous()?.try_into()?)).collect()
    }

    fn reset(&mut self) -> Result<()> {
        self.replacements.clear();
        self.bound_with_replacements = None;
        self.result = None;
        let changed = self.changed_since_loading()?.unwrap_or_default();
        self.format.restore(&changed)
    }

    fn internal_state(&self) -> Result<InternalState> {
        Ok(match (self.changed_since_loading()?, self.format.cache_length()) {
            (None, _) => InternalState::Hidden,
            (Some(changed), None) if changed.is_empty() => InternalState::None,
            (Some(_), length) => InternalState::Buffers(length),
        })
    }
}
