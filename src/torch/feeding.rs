//! A format with the arguments of every variant, and those that a scenario has put in their place.

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::backend::{InputLender, Integers, OwnState, Port, Ports};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::util::display::plural;
use tch::{Kind, Tensor};

use super::device::Device;
use super::element::Element;
use super::feed::{Bound, Feed};
use super::format::{Format, Returned, State};
use super::inputs::{Datum, ModelInputs, describe_arguments};
use super::open_inputs;
use super::value::Value;

pub struct Feeding {
    pub format: Box<dyn Format>,
    /// For each variant. Under `generate` they are not bound, since they have placeholders.
    variants: Vec<(Feed, Option<Bound>)>,
    variant: usize,
    /// For each variant, the values that trial runs found for its open inputs, if there were any such runs.
    pub found_contents: Option<Vec<Vec<Contents>>>,
    /// What a scenario has set, by the argument's position.
    replaced: Vec<(usize, Datum)>,
    /// The arguments with those, once a run has needed them.
    with_replaced: Option<Bound>,
    /// Of the last run, for a scenario that reads it.
    pub result: Option<Value>,
    state_as_loaded: Option<State>,
    /// Until the first run has ended, where every run would have the same values: the state that the model had.
    state_before_fixed_inputs: Option<State>,
}

/// One variant's arguments, with the values that trial runs found for them, if there were any such runs.
fn make_feed(
    format: &mut dyn Format,
    setup: &Setup,
    device: &Device,
    known: Option<&Vec<Contents>>,
    lender: &dyn InputLender,
) -> Result<(Feed, Option<Vec<Contents>>)> {
    let feed = Feed::new(format, setup, device.placement, known.map_or(&[], Vec::as_slice), lender)?;
    if known.is_some() {
        return Ok((feed, None));
    }
    match open_inputs::settle(format, setup, device, &feed, lender)? {
        (chosen, false) if chosen.iter().all(|contents| *contents == Contents::Random) => Ok((feed, None)),
        (chosen, was_tried) => {
            Ok((Feed::new(format, setup, device.placement, &chosen, lender)?, was_tried.then_some(chosen)))
        }
    }
}

/// The names of what differs.
pub fn changed(before: &State, after: &State) -> Vec<String> {
    before.iter().zip(after).filter(|(before, after)| before != after).map(|((name, _), _)| name.clone()).collect()
}

impl Feeding {
    pub fn new(mut format: Box<dyn Format>, setup: &Setup, device: &Device, lender: &dyn InputLender) -> Result<Self> {
        let (mut variants, mut found) = (Vec::new(), Vec::new());
        for (index, variant) in setup.variants().iter().enumerate() {
            let explain = |error| variant.explain(error);
            let known = setup.found_contents.get(index);
            let (feed, contents) = make_feed(&mut *format, &variant.setup, device, known, lender).map_err(explain)?;
            let bound = setup.scenario.generate.is_none().then(|| Bound::new(&*format, &feed.arguments));
            let bound = bound.transpose().map_err(explain)?;
            variants.push((feed, bound));
            found.push(contents);
        }
        let is_fixed = matches!(&variants[..], [(feed, _)] if feed.is_fixed()) && !setup.scenario.has_state();
        let state_before_fixed_inputs = if is_fixed { format.state()? } else { None };
        // A compiled package hides its state, so the signals among its example inputs always vary.
        if is_fixed && state_before_fixed_inputs.is_none() && setup.inputs.is_none() {
            variants[0].0.vary_fixed(false)?;
        }
        let state_as_loaded = if setup.scenario.generate.is_some() { format.state()? } else { None };
        Ok(Self {
            format,
            variants,
            variant: 0,
            found_contents: found.into_iter().collect(),
            replaced: Vec::new(),
            with_replaced: None,
            result: None,
            state_as_loaded,
            state_before_fixed_inputs,
        })
    }

    /// Call this after a run. A model that changed its own state may be keeping its last result, so its fixed inputs
    /// vary from then on. Returns whether they have just begun to.
    pub fn vary_inputs_if_stateful(&mut self) -> Result<bool> {
        let Some(before) = self.state_before_fixed_inputs.take() else { return Ok(false) };
        let is_stateful = self.format.state()?.is_some_and(|after| after != before);
        if is_stateful {
            self.variants[0].0.vary_fixed(true)?;
        }
        Ok(is_stateful)
    }

    pub fn explain_failure(&mut self, failure: anyhow::Error) -> anyhow::Error {
        open_inputs::explain_failure(&mut *self.format, &self.variants[self.variant].0, failure)
    }

    pub fn feed(&self) -> &Feed {
        &self.variants[self.variant].0
    }

    /// Each variant, on the very same tensors.
    pub fn share(&self) -> Result<Vec<(Feed, Bound)>> {
        self.variants
            .iter()
            .map(|(feed, _)| Ok((feed.shallow_clone(), Bound::new(&*self.format, &feed.arguments)?)))
            .collect()
    }

    pub fn choose(&mut self, variant: usize) {
        (self.variant, self.with_replaced) = (variant, None);
    }

    pub fn draw(&mut self, draw: u64) -> Result<()> {
        self.variants[self.variant].0.draw(draw)
    }

    pub fn shapes(&self) -> Vec<String> {
        self.variants.iter().map(|(feed, _)| describe_arguments(&feed.arguments)).collect()
    }

    /// What the next run will get.
    pub fn arguments(&self) -> ModelInputs {
        let mut arguments = self.feed().shallow_clone().arguments;
        self.replaced.iter().for_each(|(input, datum)| arguments[*input].1 = datum.shallow_clone());
        arguments
    }

    pub fn bound(&mut self) -> Result<&Bound> {
        let is_as_made = self.replaced.is_empty() && self.variants[self.variant].1.is_some();
        if !is_as_made && self.with_replaced.is_none() {
            self.with_replaced = Some(Bound::new(&*self.format, &self.arguments())?);
        }
        let as_made = self.variants[self.variant].1.as_ref();
        self.with_replaced.as_ref().or(as_made).context("the inputs are not bound")
    }

    fn replace(&mut self, input: usize, datum: Datum) {
        self.replaced.retain(|(earlier, _)| *earlier != input);
        self.replaced.push((input, datum));
        self.with_replaced = None;
    }

    fn tensor(&self, input: usize) -> Result<&Tensor> {
        if let Datum::Tensor(tensor) = &self.feed().arguments[input].1 {
            Ok(tensor)
        } else {
            bail!("it is not a tensor")
        }
    }

    fn returned(&self) -> Result<Vec<Returned>> {
        self.format.returned(self.result.as_ref().context("there has been no run")?)
    }

    /// `None` where that cannot be seen.
    fn changed_since_loading(&self) -> Result<Option<Vec<String>>> {
        Ok(self.state_as_loaded.as_ref().zip(self.format.state()?).map(|(before, after)| changed(before, &after)))
    }
}

impl Ports for Feeding {
    fn inputs(&self) -> Vec<Port> {
        self.feed().ports(&*self.format)
    }

    fn outputs(&self) -> Result<Option<Vec<String>>> {
        self.result.as_ref().map(|_| Ok(self.returned()?.into_iter().map(|(name, _)| name).collect())).transpose()
    }

    fn read(&self, input: usize) -> Result<Integers> {
        let tensor = self.tensor(input)?;
        Ok(Integers { shape: tensor.size(), values: tensor.f_reshape([-1])?.f_to_kind(Kind::Int64)?.try_into()? })
    }

    fn set(&mut self, input: usize, Integers { shape, values }: &Integers) -> Result<()> {
        let like = self.tensor(input)?;
        let tensor =
            Element::of(like).cast(&Tensor::f_from_slice(values)?.f_reshape(shape)?)?.f_to_device(like.device())?;
        self.replace(input, Datum::Tensor(tensor));
        Ok(())
    }

    fn carry(&mut self, links: &[(usize, usize)]) -> Result<()> {
        let returned = self.returned()?;
        for (input, output) in links {
            let (mut datum, tensors) = (self.feed().arguments[*input].1.shallow_clone(), &returned[*output].1);
            let wanted = datum.to_value()?.tensors()?.len();
            ensure!(
                wanted == tensors.len() && wanted > 0,
                "input {input} has {}, and output {output} has {}",
                plural(wanted, "tensor"),
                tensors.len()
            );
            let mut tensors = tensors.iter().map(Tensor::shallow_clone);
            datum.for_each_tensor(&mut |tensor| tensors.next().map(|next| *tensor = next).context("it was counted"))?;
            self.replace(*input, datum);
        }
        self.result = None;
        Ok(())
    }

    fn last_position(&self, output: usize) -> Result<Vec<Vec<f32>>> {
        let tensor = self.returned()?.swap_remove(output).1.into_iter().next().context("it is not a tensor")?;
        let (shape, described) = (tensor.size(), Datum::Tensor(tensor.shallow_clone()).describe());
        ensure!(shape.len() >= 2 && Element::of(&tensor).is_float() && tensor.numel() > 0, "it is {described}");
        let last = tensor.f_reshape([shape[0], -1, shape[shape.len() - 1]])?.f_select(1, -1)?.f_to_kind(Kind::Float)?;
        (0..shape[0]).map(|sequence| Ok(last.f_get(sequence)?.f_contiguous()?.try_into()?)).collect()
    }

    fn reset(&mut self) -> Result<()> {
        (self.replaced, self.with_replaced, self.result) = (Vec::new(), None, None);
        let changed = self.changed_since_loading()?.unwrap_or_default();
        self.format.restore(&changed)
    }

    fn own_state(&self) -> Result<OwnState> {
        Ok(match (self.changed_since_loading()?, self.format.cache_length()) {
            (None, _) => OwnState::Hidden,
            (Some(changed), None) if changed.is_empty() => OwnState::None,
            (Some(_), length) => OwnState::Buffers(length),
        })
    }
}
