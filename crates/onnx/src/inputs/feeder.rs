//! Holds the inputs of every variant of a profile, and puts those for the next run into ONNX Runtime's tensors.
//!
//! A variant is one of the sets of inputs that a `mix` or `files` gives. The arrays are made once and shared. Each
//! thread that calls the model has a feeder of its own, with its own tensors in the runtime.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use latency_budget_core::backend::inputs::{MadeInputs, make_for_each_variant, windows};
use latency_budget_core::backend::{Caller, InputLender, IntegerTensor, InternalState, LentInputs, Port, Ports};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::util::display::{self, printable};

use super::arrays::{self, NamedArrays};
use super::declared::{DeclaredInput, declared_inputs};
use super::open_inputs::InputPurposes;
use super::{kv_cache, matching};
use crate::array::Array;
use crate::model_file::ModelFile;
use crate::runtime::{Cuda, Feeds, Outputs, Session};

/// A description of more inputs than this is abridged. A decoder's cache alone has dozens.
const MOST_DESCRIBED: usize = 12;

/// What the feeders of all the threads share, and none of them changes.
struct SharedInputs {
    variants: Vec<NamedArrays>,
    ports: Vec<Port>,
    output_names: Vec<String>,
    /// For each input, the operator that turns its values into a branch, a count or a shape, if there is one.
    steering_operators: Vec<Option<String>>,
    found_contents: Option<Vec<Vec<Contents>>>,
    state_on_gpu: Option<StateOnGpu>,
}

/// A state that is carried from run to run on a GPU, and so is never copied to the host.
struct StateOnGpu {
    cuda: Cuda,
    /// For each output, whether it is part of the state.
    is_carried: Vec<bool>,
}

impl SharedInputs {
    /// Copies one variant's arrays into new tensors of the runtime.
    fn feeds(&self, variant: usize) -> Result<Feeds> {
        let mut feeds = Feeds::new(&self.variants[variant], &self.output_names)?;
        if let Some(StateOnGpu { cuda, is_carried }) = &self.state_on_gpu {
            feeds.bind(cuda.destinations(is_carried.clone())?);
        }
        Ok(feeds)
    }
}

/// Gives one thread's runs their inputs.
pub struct InputFeeder {
    shared: Arc<SharedInputs>,
    /// The variant that the next run gets.
    variant: usize,
    /// The runtime's tensors for the next run.
    pub feeds: Feeds,
    /// The outputs of the last run, if a scenario will read them.
    pub outputs: Option<Outputs>,
}

/// Makes one variant's arrays from the profile and the graph. If the profile has no inputs and the graph leaves a size
/// open, they are borrowed from the model that this one is compared with.
fn make_variant(
    declared: &[DeclaredInput],
    purposes: &InputPurposes,
    setup: &Setup,
    found_earlier: Option<&[Contents]>,
    lender: &dyn InputLender,
) -> Result<MadeInputs<NamedArrays>> {
    let mut inputs = matching::for_setup(declared, setup);
    let must_borrow = inputs.is_err() && setup.inputs.is_none();
    match setup.inputs_from.as_deref().filter(|_| must_borrow).and_then(|other| lender.inputs_of(other, setup)) {
        Some(LentInputs::Examples(examples)) => {
            let inputs = arrays::adopt(declared, examples).context("it cannot take the archive's example inputs")?;
            return Ok(MadeInputs { inputs, found_by_trial: None });
        }
        Some(LentInputs::Declared(lent)) => {
            let by_position = lent.into_iter().map(|input| (None, input)).collect_vec();
            inputs = matching::complete(declared, &by_position, &Default::default());
        }
        None => {}
    }
    // A request for real values comes before one for sizes, since a file of those values brings its sizes with it.
    let mut inputs = inputs.or_else(|error| purposes.ask_early(setup).and(Err(error)))?;
    let found_by_trial = purposes.choose_values(&mut inputs, setup, found_earlier)?;
    Ok(MadeInputs { inputs: arrays::make(declared, &inputs, setup.seed)?, found_by_trial })
}

fn describe_input(name: &str, array: &Array, shape: Vec<i64>) -> String {
    format!("{}: {}", printable(name), array.describe_with_shape(shape))
}

impl InputFeeder {
    pub fn new(source: &ModelFile, setup: &Setup, lender: &dyn InputLender) -> Result<Self> {
        let declared = declared_inputs(&source.graph)?;
        let purposes = InputPurposes::of(source, &declared);
        let variants = make_for_each_variant(setup, |variant, found_earlier| {
            make_variant(&declared, &purposes, variant, found_earlier, lender)
        })?;
        let state_on_gpu =
            |cuda| StateOnGpu { cuda, is_carried: kv_cache::carried_outputs(&source.graph, &setup.scenario) };
        Self::sharing(Arc::new(SharedInputs {
            variants: variants.inputs,
            ports: matching::ports(&declared, setup),
            output_names: source.graph.outputs.clone(),
            steering_operators: purposes.steering_operators(),
            found_contents: variants.found_contents,
            state_on_gpu: source.options.cuda.filter(|_| setup.scenario.has_state()).map(state_on_gpu),
        }))
    }

    fn sharing(shared: Arc<SharedInputs>) -> Result<Self> {
        Ok(Self { feeds: shared.feeds(0)?, shared, variant: 0, outputs: None })
    }

    /// Returns the values that trial runs found for the open inputs, as `Model::found_contents` does.
    pub fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        self.shared.found_contents.clone()
    }

    /// Returns whether other values of the same shapes could make the model do other work.
    pub fn may_branch(&self) -> bool {
        self.shared.steering_operators.iter().any(Option::is_some)
    }

    /// Returns an operator that turns random values into a branch, a count or a shape, if there is one.
    pub fn steered_at_random(&self) -> Option<&str> {
        let inputs = self.arrays().iter().zip(&self.shared.steering_operators);
        inputs.filter(|((_, array), _)| array.is_series()).find_map(|(_, operator)| operator.as_deref())
    }

    /// Returns what another thread needs in order to run `session` on the same inputs.
    pub fn for_another_caller(&self, session: &Arc<Session>) -> Result<OnnxCaller> {
        Ok(OnnxCaller { session: Arc::clone(session), feeder: Self::sharing(Arc::clone(&self.shared))? })
    }

    /// Returns the arrays of the current variant.
    pub fn arrays(&self) -> &NamedArrays {
        &self.shared.variants[self.variant]
    }

    /// Describes the inputs of each variant, as `Model::variant_shapes` does.
    pub fn shapes(&self) -> Vec<String> {
        let describe = |(name, array): &(String, Array)| describe_input(name, array, array.shape.clone());
        self.shared.variants.iter().map(|arrays| arrays.iter().map(describe).join(", ")).collect()
    }

    /// Describes the inputs that the next run will get, with the shapes that a scenario has given them.
    pub fn describe(&self) -> String {
        let mut described = self.arrays().iter().enumerate().map(|(input, (name, array))| {
            let shape = self.feeds.shape(input).ok().flatten().unwrap_or_else(|| array.shape.clone());
            describe_input(name, array, shape)
        });
        if self.arrays().len() > MOST_DESCRIBED { display::abridged(described) } else { described.join(", ") }
    }

    /// Adds the inputs to the error of a run that failed.
    pub fn failure(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow!("the model failed: {error:#}\n  inputs   {}", self.describe())
    }

    /// Gives the runs from now on the inputs of this variant.
    pub fn choose(&mut self, variant: usize) -> Result<()> {
        if std::mem::replace(&mut self.variant, variant) != variant {
            self.feeds = self.shared.feeds(variant)?;
        }
        Ok(())
    }

    /// Copies this draw's window of each random input into the runtime's tensor.
    pub fn draw(&mut self, draw: u64) {
        let arrays = self.shared.variants[self.variant].iter().map(|(_, array)| array);
        for (input, array) in arrays.enumerate().filter(|(_, array)| array.is_series()) {
            self.feeds.fill(input, &array.bytes[windows::start_of(draw) as usize * array.element.size..]);
        }
    }
}

impl Ports for InputFeeder {
    fn inputs(&self) -> Vec<Port> {
        self.shared.ports.clone()
    }

    fn outputs(&self) -> Result<Option<Vec<String>>> {
        Ok(self.outputs.as_ref().map(|_| self.shared.output_names.clone()))
    }

    fn read(&self, input: usize) -> Result<IntegerTensor> {
        let view = self.feeds.view(input)?.context("it is not a tensor")?;
        Ok(IntegerTensor {
            values: view.element.numbers(view.bytes).map(|number| number as i64).collect(),
            shape: view.shape,
        })
    }

    fn set(&mut self, input: usize, tensor: &IntegerTensor) -> Result<()> {
        let numbers = tensor.values.iter().map(|value| *value as f64).collect_vec();
        let (_, original) = &self.arrays()[input];
        self.feeds.set(input, &Array::from_numbers(original.element.dtype, &tensor.shape, &numbers)?)
    }

    fn carry(&mut self, links: &[(usize, usize)]) -> Result<()> {
        let mut outputs = self.outputs.take().context("there has been no run")?;
        links.iter().for_each(|(input, output)| self.feeds.carry(*input, &mut outputs, *output));
        Ok(())
    }

    fn last_position(&self, output: usize) -> Result<Vec<Vec<f32>>> {
        let view =
            self.outputs.as_ref().context("there has been no run")?.view(output)?.context("it is not a tensor")?;
        ensure!(
            view.shape.len() >= 2 && view.element.is_float() && !view.bytes.is_empty(),
            "it is {} {}",
            view.element.name,
            display::shape(&view.shape)
        );
        let sequence_bytes = view.bytes.len() / view.shape[0] as usize;
        let row_bytes = view.shape[view.shape.len() - 1] as usize * view.element.size;
        let last_row = |sequence: &[u8]| {
            view.element.numbers(&sequence[sequence_bytes - row_bytes..]).map(|number| number as f32).collect()
        };
        Ok(view.bytes.chunks(sequence_bytes).map(last_row).collect())
    }

    fn reset(&mut self) -> Result<()> {
        self.outputs = None;
        self.feeds = self.shared.feeds(self.variant)?;
        Ok(())
    }

    fn internal_state(&self) -> Result<InternalState> {
        Ok(InternalState::None)
    }
}

/// One of several threads that run one session at the same time.
pub struct OnnxCaller {
    session: Arc<Session>,
    feeder: InputFeeder,
}

impl Caller for OnnxCaller {
    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()> {
        self.feeder.choose(variant)?;
        self.feeder.draw(draw);
        self.feeder.outputs = Some(self.feeder.feeds.empty_outputs());
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let outputs = self.feeder.outputs.as_mut().context("no run was prepared")?;
        self.session.run(&self.feeder.feeds, None, outputs).map_err(|error| self.feeder.failure(error))
    }

    fn finish(&mut self) -> Result<()> {
        self.feeder.outputs = None;
        Ok(())
    }
}
