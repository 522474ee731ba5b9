//! The inputs of each variant, and the one set of them that a caller has in the runtime's hands.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use latency_budget_core::backend::{Caller, InputLender, Integers, LentInputs, OwnState, Port, Ports, draws};
use latency_budget_core::profile::{Contents, Setup};
use latency_budget_core::util::display::{self, printable};

use super::array::Array;
use super::open_inputs::Purposes;
use super::probes::Source;
use super::runtime::{Cuda, Feeds, Outputs, Session};
use super::{cache, inputs};

type Arrays = Vec<(String, Array)>;

/// What all the callers read.
struct Stock {
    variants: Vec<Arrays>,
    ports: Vec<Port>,
    outputs: Vec<String>,
    /// For each input, the operator through which its values steer the work.
    steering: Vec<Option<String>>,
    found_contents: Option<Vec<Vec<Contents>>>,
    /// On a GPU, with the outputs that stay there for the next run.
    keeping: Option<(Cuda, Vec<bool>)>,
}

impl Stock {
    fn feeds(&self, variant: usize) -> Result<Feeds> {
        let mut feeds = Feeds::new(&self.variants[variant], &self.outputs)?;
        if let Some((cuda, carried)) = &self.keeping {
            feeds.bind(cuda.keeping(carried.clone())?);
        }
        Ok(feeds)
    }
}

pub struct Feeding {
    stock: Arc<Stock>,
    variant: usize,
    pub feeds: Feeds,
    /// Of the last run, for a scenario that reads them.
    pub outputs: Option<Outputs>,
}

fn is_random(array: &Array) -> bool {
    array.bytes.len() > array.element.bytes_for(&array.shape)
}

/// Those of the profile and the graph, or else those of the model that it is compared with. With them come the values
/// that a trial run found, if there was one.
fn make_inputs(
    slots: &[inputs::Slot],
    purposes: &Purposes,
    setup: &Setup,
    known: Option<&Vec<Contents>>,
    lender: &dyn InputLender,
) -> Result<(Arrays, Option<Vec<Contents>>)> {
    let mut own = inputs::for_setup(slots, setup);
    if let Some(other) = setup.inputs_from.as_deref().filter(|_| own.is_err() && setup.inputs.is_none()) {
        match lender.inputs_of(other, setup) {
            Some(LentInputs::Examples(examples)) => {
                let adopted = inputs::adopt(slots, examples).context("it cannot take the archive's example inputs")?;
                return Ok((adopted, None));
            }
            Some(LentInputs::Declared(declared)) => {
                let by_position = declared.into_iter().map(|input| (None, input)).collect_vec();
                own = inputs::complete(slots, &by_position, &Default::default());
            }
            None => {}
        }
    }
    let mut own = own.or_else(|error| purposes.ask_early(setup).and(Err(error)))?;
    let found = purposes.settle(&mut own, setup, known)?;
    Ok((inputs::make(slots, &own, setup.seed)?, found))
}

fn describe(arrays: &Arrays) -> String {
    arrays.iter().map(|(name, array)| format!("{}: {}", printable(name), array.describe())).join(", ")
}

impl Feeding {
    pub fn new(source: &Source, setup: &Setup, lender: &dyn InputLender) -> Result<Self> {
        let slots = inputs::slots(&source.graph)?;
        let purposes = Purposes::of(source, &slots);
        let (mut variants, mut found) = (Vec::new(), Vec::new());
        for (index, variant) in setup.variants().iter().enumerate() {
            let made = make_inputs(&slots, &purposes, &variant.setup, setup.found_contents.get(index), lender);
            let (arrays, contents) = made.map_err(|error| variant.explain(error))?;
            variants.push(arrays);
            found.push(contents);
        }
        let cuda = source.options.cuda.filter(|_| setup.scenario.has_state());
        Self::of(Arc::new(Stock {
            variants,
            ports: inputs::ports(&slots, setup),
            outputs: source.graph.outputs.clone(),
            steering: purposes.steering(),
            found_contents: found.into_iter().collect(),
            keeping: cuda.map(|cuda| (cuda, cache::carried_outputs(&source.graph, &setup.scenario))),
        }))
    }

    fn of(stock: Arc<Stock>) -> Result<Self> {
        Ok(Self { feeds: stock.feeds(0)?, stock, variant: 0, outputs: None })
    }

    pub fn found_contents(&self) -> Option<Vec<Vec<Contents>>> {
        self.stock.found_contents.clone()
    }

    /// Whether other values of the same shapes could make the model do other work.
    pub fn may_branch(&self) -> bool {
        self.stock.steering.iter().any(Option::is_some)
    }

    /// The operator through which random values steer the work, if any do.
    pub fn steered_at_random(&self) -> Option<&str> {
        let mut random = self.arrays().iter().zip(&self.stock.steering).filter(|((_, array), _)| is_random(array));
        random.find_map(|(_, operator)| operator.as_deref())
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
        let shape = |input| self.feeds.shape(input).ok().flatten();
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
            self.feeds = self.stock.feeds(variant)?;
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
        (self.outputs, self.feeds) = (None, self.stock.feeds(self.variant)?);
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
