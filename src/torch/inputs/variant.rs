//! The arguments of one variant of a profile, as tensors on the device.
//!
//! A variant is one of the sets of inputs that a profile's `mix` or `files` gives, and most profiles have just one.
//! Its arguments are made once. Between runs only the windows of its random tensors move.

use anyhow::Result;
use latency_budget_core::backend::inputs::InputGenerator;
use latency_budget_core::backend::{InputLender, Port};
use latency_budget_core::profile::{Contents, Input, Setup};
use tch::Tensor;

use super::maker::{GeneratedTensor, InputMaker};
use super::sources::make_arguments;
use super::windows::{ReasonToVary, Window, windows_on_fixed_inputs};
use crate::torch::arguments::{CallArguments, InputValue};
use crate::torch::format::{Format, argument_names};

/// One variant's arguments, with handles to the tensors within them.
pub struct VariantInputs {
    pub arguments: CallArguments,
    /// This many of the arguments are the profile's or the model's own. Placeholders for `generate` follow them.
    given_count: usize,
    /// The tensors that the profile gives by their shapes.
    pub generated: Vec<GeneratedTensor>,
    /// The tensors that have other values in every run.
    windows: Vec<Window>,
    /// The tensors whose values came from a file or with the model, until `vary_fixed` is called.
    fixed: Vec<Tensor>,
    /// This makes any random values that `vary_fixed` needs.
    generator: InputGenerator,
    /// The size of the batch, as the first argument shows it.
    pub items_per_run: Option<u64>,
}

impl VariantInputs {
    /// `chosen` has the values for the inputs that the profile leaves open, in order. Any beyond those are random.
    pub fn new(
        format: &mut dyn Format,
        setup: &Setup,
        device: tch::Device,
        chosen: &[Contents],
        lender: &dyn InputLender,
    ) -> Result<Self> {
        // This seeds a trial run, and the stand-ins for example inputs that an archive lacks.
        tch::manual_seed(setup.seed as i64);
        let mut maker = InputMaker::new(setup, device, format.weight_type(), chosen);
        let generates = setup.scenario.generate.is_some();
        let mut arguments = match generates && setup.inputs.is_none() {
            true => Vec::new(),
            false => make_arguments(format, setup, &mut maker, lender)?,
        };
        let given_count = arguments.len();
        let items_per_run = batch_size(setup, &arguments);
        if generates {
            arguments.extend(placeholders(format, &arguments, device)?);
        }
        let InputMaker { generated, windows, fixed, generator, .. } = maker;
        Ok(Self { arguments, given_count, generated, windows, fixed, generator, items_per_run })
    }

    /// Returns other handles to the very same tensors. `vary_fixed` has no effect on the result.
    pub fn shallow_clone(&self) -> Self {
        Self {
            arguments: self.arguments.iter().map(|(name, value)| (name.clone(), value.shallow_clone())).collect(),
            generated: self.generated.iter().map(GeneratedTensor::shallow_clone).collect(),
            windows: self.windows.iter().map(Window::shallow_clone).collect(),
            fixed: Vec::new(),
            generator: self.generator.clone(),
            ..*self
        }
    }

    /// Describes each argument for a scenario.
    pub fn ports(&self, format: &dyn Format) -> Vec<Port> {
        let declared = format.declared_arguments();
        let named = self.arguments.iter().zip(argument_names(format, &self.arguments));
        let mut ports = Vec::new();
        for (position, ((_, value), name)) in named.enumerate() {
            let name = name.unwrap_or_default();
            let tensor = declared.iter().find(|argument| argument.name == name).and_then(|found| found.tensor.clone());
            let sizes = tensor.map(|(_, sizes)| sizes).unwrap_or_default();
            ports.push(Port { name, sizes, is_given: position < self.given_count, is_open: self.is_open(value) });
        }
        ports
    }

    /// Returns whether `argument` is a tensor whose values the profile leaves open.
    fn is_open(&self, argument: &InputValue) -> bool {
        let InputValue::Tensor(tensor) = argument else { return false };
        let mut open = self.generated.iter().filter(|generated| generated.open.is_some());
        open.any(|generated| generated.tensor.data_ptr() == tensor.data_ptr())
    }

    /// Returns whether every run gets the very same values from a file or from the model's examples.
    pub fn is_fixed(&self) -> bool {
        self.windows.is_empty() && !self.fixed.is_empty()
    }

    /// Makes the fixed values differ from run to run too, as far as they can.
    pub fn vary_fixed(&mut self, reason: ReasonToVary) -> Result<()> {
        let fixed = std::mem::take(&mut self.fixed);
        self.windows.extend(windows_on_fixed_inputs(&fixed, reason, &mut self.generator)?);
        Ok(())
    }

    /// Gives each tensor that varies the values of this draw.
    pub fn draw(&mut self, draw: u64) -> Result<()> {
        self.windows.iter_mut().try_for_each(|window| window.move_to(draw))
    }
}

/// Returns the first size of the first tensor in the first argument, which is 1 for a scalar.
fn batch_size(setup: &Setup, arguments: &CallArguments) -> Option<u64> {
    // A list is a batch in itself, as the list of images for a detector is.
    if let Some([(_, Input::List(items)), ..]) = setup.inputs.as_deref() {
        return Some(items.len() as u64);
    }
    let (_, first) = arguments.first()?;
    first.describe().leading_size()
}

/// Returns an empty tensor for each tensor that the model takes and `given` lacks. Generation sets those itself before
/// every step.
fn placeholders(format: &dyn Format, given: &CallArguments, device: tch::Device) -> Result<CallArguments> {
    let given_names: Vec<String> = argument_names(format, given).into_iter().map(Option::unwrap_or_default).collect();
    let mut placeholders = Vec::new();
    for declared in format.declared_arguments().into_iter().filter(|declared| !given_names.contains(&declared.name)) {
        if let Some((element, _)) = declared.tensor {
            placeholders.push((Some(declared.name), InputValue::Tensor(element.zeros(&[0], device)?)));
        }
    }
    Ok(placeholders)
}
