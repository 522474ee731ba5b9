//! The inputs of each variant, and the one set of them that a caller has in the runtime's hands.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;

use super::array::Array;
use super::graph::Graph;
use super::inputs;
use super::runtime::{Feeds, Outputs, Session};
use crate::backend::{Caller, Integers, OwnState, Port, Ports, draws};
use crate::display::{self, printable};
use crate::profile::Setup;

type Arrays = Vec<(String, Array)>;

/// What all the callers read.
struct Stock {
    variants: Vec<Arrays>,
    ports: Vec<Port>,
    outputs: Vec<String>,
}

pub struct Feeding {
    stock: Arc<Stock>,
    variant: usize,
    pub feeds: Feeds,
    /// Of the last run, for a scenario that reads them.
    pub outputs: Option<Outputs>,
}

pub fn is_random(array: &Array) -> bool {
    array.bytes.len() > array.element.bytes_for(&array.shape)
}

/// Those of the profile and the graph, or else those of the model that it is compared with.
fn make_inputs(slots: &[inputs::Slot], setup: &Setup) -> Result<Arrays> {
    let mut own = inputs::for_setup(slots, setup);
    if let Some(other) = setup.inputs_from.as_deref().filter(|_| own.is_err() && setup.inputs.is_none()) {
        #[cfg(feature = "libtorch")]
        if let Some(lent) = crate::backend::torch::example_arguments(other) {
            return inputs::adopt(slots, lent).context("it cannot take the archive's example inputs");
        }
        if let Ok(lent) = super::inputs_for(other, setup) {
            own = inputs::complete(
                slots,
                &lent.into_iter().map(|input| (None, input)).collect_vec(),
                &Default::default(),
            );
        }
    }
    inputs::make(slots, &own?, setup.seed)
}

fn describe(arrays: &Arrays) -> String {
    arrays.iter().map(|(name, array)| format!("{}: {}", printable(name), array.describe())).join(", ")
}

impl Feeding {
    pub fn new(graph: &Graph, setup: &Setup) -> Result<Self> {
        let (slots, variants) = (inputs::slots(graph)?, setup.variants());
        let arrays = variants.iter().map(|it| make_inputs(&slots, &it.setup).map_err(|error| it.explain(error)));
        let (variants, ports) = (arrays.try_collect()?, inputs::ports(&slots, setup));
        Self::of(Arc::new(Stock { variants, ports, outputs: graph.outputs.clone() }))
    }

    fn of(stock: Arc<Stock>) -> Result<Self> {
        Ok(Self { feeds: Feeds::new(&stock.variants[0], &stock.outputs)?, stock, variant: 0, outputs: None })
    }

    pub fn for_another_caller(&self, session: &Arc<Session>) -> Result<OnnxCaller> {
        Ok(OnnxCaller { session: Arc::clone(session), feeding: Self::of(Arc::clone(&self.stock))? })
    }

    pub fn arrays(&self) -> &Arrays {
        &self.stock.variants[self.variant]
    }

    pub fn shapes(&self) -> Vec<String> {
        self.stock.variants.iter().map(describe).collect()
    }

    /// What the next run will get.
    pub fn describe(&self) -> String {
        let shape = |input| self.feeds.view(input).ok().flatten().map(|view| view.shape);
        let described = self.arrays().iter().enumerate().map(|(input, (name, array))| {
            let shape = shape(input).unwrap_or_else(|| array.shape.clone());
            format!("{}: {}", printable(name), Array { element: array.element, shape, bytes: Vec::new() }.describe())
        });
        // A cache has dozens.
        if self.arrays().len() > 12 { display::abridged(described) } else { described.into_iter().join(", ") }
    }

    pub fn failure(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow!("the model failed: {error:#}\n  inputs   {}", self.describe())
    }

    pub fn choose(&mut self, variant: usize) -> Result<()> {
        if std::mem::replace(&mut self.variant, variant) != variant {
            self.feeds = Feeds::new(self.arrays(), &self.stock.outputs)?;
        }
        Ok(())
    }

    pub fn draw(&mut self, draw: u64) {
        let arrays = self.stock.variants[self.variant].iter().map(|(_, array)| array);
        for (index, array) in arrays.enumerate().filter(|(_, array)| is_random(array)) {
            self.feeds.fill(index, &array.bytes[draws::place(draw) as usize * array.element.size..]);
        }
    }
}

impl Ports for Feeding {
    fn inputs(&self) -> Vec<Port> {
        self.stock.ports.clone()
    }

    fn outputs(&self) -> Result<Option<Vec<String>>> {
        Ok(self.outputs.as_ref().map(|_| self.stock.outputs.clone()))
    }

    fn read(&self, input: usize) -> Result<Integers> {
        let view = self.feeds.view(input)?.context("it is not a tensor")?;
        Ok(Integers { values: view.element.numbers(view.bytes).map(|it| it as i64).collect(), shape: view.shape })
    }

    fn set(&mut self, input: usize, tensor: &Integers) -> Result<()> {
        let numbers = tensor.values.iter().map(|value| *value as f64);
        self.feeds.set(input, &Array::of(self.arrays()[input].1.element, &tensor.shape, numbers)?)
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
        let row = view.shape[view.shape.len() - 1] as usize * view.element.size;
        let last =
            |sequence: &[u8]| view.element.numbers(&sequence[sequence.len() - row..]).map(|it| it as f32).collect();
        Ok(view.bytes.chunks(view.bytes.len() / view.shape[0] as usize).map(last).collect())
    }

    fn reset(&mut self) -> Result<()> {
        (self.outputs, self.feeds) = (None, Feeds::new(self.arrays(), &self.stock.outputs)?);
        Ok(())
    }

    fn own_state(&self) -> Result<OwnState> {
        Ok(OwnState::None)
    }
}

pub struct OnnxCaller {
    session: Arc<Session>,
    feeding: Feeding,
}

impl Caller for OnnxCaller {
    fn prepare(&mut self, variant: usize, draw: u64) -> Result<()> {
        self.feeding.choose(variant)?;
        self.feeding.draw(draw);
        self.feeding.outputs = Some(self.feeding.feeds.empty_outputs());
        Ok(())
    }

    fn launch(&mut self) -> Result<()> {
        let outputs = self.feeding.outputs.as_mut().context("no run was prepared")?;
        self.session.run(&self.feeding.feeds, None, outputs).map_err(|error| self.feeding.failure(error))
    }

    fn finish(&mut self) -> Result<()> {
        self.feeding.outputs = None;
        Ok(())
    }
}
