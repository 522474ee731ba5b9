//! The arguments of one variant of a profile.

use anyhow::{Result, anyhow, bail};
use latency_budget_core::backend::{InputLender, LentInputs, Port};
use latency_budget_core::formats::onnx::is_onnx;
use latency_budget_core::profile::{Contents, Input, NamedInput, Setup};
use tch::Tensor;

use super::draws::DrawnInput;
use super::element::Element;
use super::export::example_inputs_of;
use super::format::Format;
use super::inputs::{Argument, Datum, Generated, InputMaker, ModelInputs, describe_arguments};
use super::strides::with_strides;
use super::value::Value;

pub struct Feed {
    pub arguments: ModelInputs,
    /// How many of them are the profile's or the model's own. Placeholders for `generate` follow.
    given: usize,
    drawn: Vec<DrawnInput>,
    pub generated: Vec<Generated>,
    /// The tensors that have the same values in every run.
    fixed: Vec<Tensor>,
    pub items_per_run: Option<u64>,
}

/// Arguments as their format takes them.
pub struct Bound {
    pub inputs: Value,
    /// What the model expects beside what it got, for errors.
    pub comparison: String,
    /// As `Format::strides` gives them.
    strides: Vec<Option<Vec<i64>>>,
}

impl Bound {
    pub fn new(format: &dyn Format, arguments: &ModelInputs) -> Result<Self> {
        let comparison = format!("\n  expects  {}\n  got      {}", format.expects(), describe_arguments(arguments));
        let inputs = format.bind(arguments).map_err(|error| anyhow!("the inputs do not fit: {error:#}{comparison}"))?;
        Ok(Self { strides: format.strides(&inputs.tensors()?), inputs, comparison })
    }

    /// A copy for one run: a model may change its input in place, or a list's length.
    pub fn fresh(&self) -> Result<Value> {
        let copy = self.inputs.deep_copy()?;
        if self.strides.iter().any(Option::is_some) {
            for (mut tensor, strides) in copy.tensors()?.into_iter().zip(&self.strides) {
                strides
                    .as_ref()
                    .map(|strides| anyhow::Ok(tensor.f_set_data(&with_strides(&tensor, strides)?)?))
                    .transpose()?;
            }
        }
        Ok(copy)
    }
}

pub fn failure(error: anyhow::Error, comparison: &str) -> anyhow::Error {
    anyhow!("the model failed: {error:#}{comparison}")
}

impl Feed {
    /// `chosen` has the values for the inputs that the profile leaves open.
    pub fn new(
        format: &mut dyn Format,
        setup: &Setup,
        device: tch::Device,
        chosen: &[Contents],
        lender: &dyn InputLender,
    ) -> Result<Self> {
        let (cast, default_kind) = (setup.dtype.map(Element::from), format.float_kind().unwrap_or(Element::FLOAT32));
        let (chosen, (random, fixed, generated)) = (Vec::from(chosen).into_iter(), Default::default());
        let mut maker = InputMaker { device, cast, default_kind, random, fixed, generated, chosen };
        tch::manual_seed(setup.seed as i64);
        let generates = setup.scenario.generate.is_some();
        let arguments = if generates && setup.inputs.is_none() {
            Vec::new()
        } else {
            arguments_for(format, setup, &mut maker, lender)?
        };
        maker.random.iter_mut().try_for_each(DrawnInput::lengthen)?;
        let first_size = |shape: &[i64]| shape.first().map_or(1, |size| *size as u64);
        let items_per_run = match setup.inputs.as_deref() {
            // A list is a batch, as of images for a detector.
            Some([(_, Input::List(items)), ..]) => Some(items.len() as u64),
            _ => arguments.first().and_then(|(_, first)| first.describe().shapes().first().copied().map(first_size)),
        };
        let InputMaker { random: drawn, fixed, generated, .. } = maker;
        let mut feed = Self { given: arguments.len(), arguments, drawn, generated, fixed, items_per_run };
        let named = feed.ports(format);
        for declared in
            format.declared().into_iter().filter(|it| generates && named.iter().all(|port| port.name != it.name))
        {
            if let Some((kind, _)) = declared.tensor {
                feed.arguments.push((Some(declared.name), Datum::Tensor(kind.zeros(&[0], device)?)));
            }
        }
        Ok(feed)
    }

    pub fn shallow_clone(&self) -> Self {
        let arguments = self.arguments.iter().map(|(name, datum)| (name.clone(), datum.shallow_clone())).collect();
        let drawn = self.drawn.iter().map(DrawnInput::shallow_clone).collect();
        let share = |it: &Generated| Generated { tensor: it.tensor.shallow_clone(), open: it.open.clone(), ..*it };
        Self { arguments, drawn, generated: self.generated.iter().map(share).collect(), fixed: Vec::new(), ..*self }
    }

    /// One for each argument.
    pub fn ports(&self, format: &dyn Format) -> Vec<Port> {
        let declared = format.declared();
        let mut by_position = declared.iter().map(|it| it.name.clone());
        let port = |(index, (name, datum)): (usize, &(Option<String>, Datum))| {
            let name = name.clone().or_else(|| by_position.next()).unwrap_or_default();
            let tensor = declared.iter().find(|it| it.name == name).and_then(|it| it.tensor.clone());
            let is_it = |it: &Generated| matches!(datum, Datum::Tensor(own) if own.data_ptr() == it.tensor.data_ptr());
            let is_open = self.generated.iter().any(|it| it.open.is_some() && is_it(it));
            Port {
                name,
                sizes: tensor.map(|(_, sizes)| sizes).unwrap_or_default(),
                is_given: index < self.given,
                is_open,
            }
        };
        self.arguments.iter().enumerate().map(port).collect()
    }

    /// Whether every run has the very same values.
    pub fn is_fixed(&self) -> bool {
        self.drawn.is_empty() && !self.fixed.is_empty()
    }

    /// From now on the fixed values differ from run to run too, as far as they can.
    pub fn vary_fixed(&mut self, is_stateful: bool) -> Result<()> {
        self.drawn.extend(DrawnInput::of_fixed(&std::mem::take(&mut self.fixed), is_stateful)?);
        Ok(())
    }

    pub fn draw(&mut self, draw: u64) -> Result<()> {
        self.drawn.iter_mut().try_for_each(|input| input.draw(draw))
    }
}

/// The inputs that the other model of a comparison declares, if its format declares any.
fn declared_by_the_other_model(setup: &Setup, lender: &dyn InputLender) -> Option<Vec<NamedInput>> {
    match lender.inputs_of(setup.inputs_from.as_deref().filter(|other| is_onnx(other))?, setup)? {
        LentInputs::Declared(inputs) => Some(inputs.into_iter().map(|input| (None, input)).collect()),
        LentInputs::Examples(_) => None,
    }
}

/// The profile's inputs, or else the model's own, or else those of the model that it is compared with.
fn arguments_for(
    format: &mut dyn Format,
    setup: &Setup,
    maker: &mut InputMaker,
    lender: &dyn InputLender,
) -> Result<ModelInputs> {
    let mut own = if setup.inputs.is_none() && setup.dimensions.is_empty() { format.own_inputs()? } else { Vec::new() };
    let lent = (own.is_empty() && (setup.inputs.is_none() || !setup.dimensions.is_empty()))
        .then(|| declared_by_the_other_model(setup, lender))
        .flatten();
    if let Some(variable) = setup.dimensions.keys().next().filter(|_| lent.is_none()) {
        bail!(
            "`{variable}`, of the `sweep` or `mix`, changes nothing, since this is not an ONNX model; name it in a shape"
        );
    }
    if let Some(inputs) = lent.as_ref().or(setup.inputs.as_ref()) {
        let mut by_position =
            format.declared().into_iter().map(|declared| declared.name).filter(|name| !name.is_empty());
        let make = |(position, (keyword, input)): (usize, &NamedInput)| {
            let name = keyword.clone().or_else(|| by_position.next()).unwrap_or(format!("input {position}"));
            let is_passed_by_name = keyword.is_some() && matches!(input, Input::Generated { .. } | Input::Arranged(..));
            let is_carried = setup.scenario.carries(position, &name);
            Ok((keyword.clone(), maker.make(input, &Argument { name, is_passed_by_name, is_carried })?))
        };
        return inputs.iter().enumerate().map(make).collect();
    }
    if let Some(examples) = setup.inputs_from.as_deref().filter(|_| own.is_empty()).and_then(example_inputs_of) {
        (own, maker.cast) = (examples, maker.cast.or(format.float_kind()));
    }
    maker.adopt(&mut own).map(|()| own)
}
