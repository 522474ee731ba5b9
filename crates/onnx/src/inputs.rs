//! Matches a profile's inputs to the graph's, and makes those that the graph describes in full.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use latency_budget_core::backend::{PAST, Port, draws};
use latency_budget_core::formats::onnx::proto;
use latency_budget_core::model::{Arguments, Operand, Values};
use latency_budget_core::profile::{Contents, DType, Input, MAX_INPUT_BYTES, NamedInput, Setup, SweepPoint};
use latency_budget_core::util::display::{self, abridged, did_you_mean, printable};

use super::array::{Array, Element, elements_in};
use super::graph::Graph;
use super::{cache, input_files};

/// One input as the graph declares it.
pub struct Slot<'a> {
    pub name: &'a str,
    element: &'static Element,
    /// `None` if even its rank is open.
    dimensions: Option<&'a [proto::Dimension]>,
    /// For a cache whose last size the file leaves open, and the graph shows.
    head_size: Option<i64>,
}

/// The size of each symbolic dimension that is known so far.
type Symbols<'a> = HashMap<&'a str, i64>;

fn fixed(dimension: &proto::Dimension) -> Option<i64> {
    dimension.size.filter(|size| *size >= 0)
}

pub fn slots(graph: &Graph) -> Result<Vec<Slot<'_>>> {
    let slots = graph.inputs.iter().map(|input| {
        let tensor = input.r#type.as_ref().and_then(|it| it.tensor.as_ref());
        let Some((tensor, element)) = tensor.and_then(|it| Some((it, Element::with_code(it.element)?))) else {
            bail!("its input `{}` is not a tensor of numbers; run the model in a routine", printable(&input.name))
        };
        let dimensions = tensor.shape.as_ref().map(|shape| &shape.dimensions[..]);
        Ok(Slot { name: &input.name, element, dimensions, head_size: cache::head_size(graph, &input.name) })
    });
    slots.collect()
}

impl<'a> Slot<'a> {
    pub fn dtype(&self) -> Option<DType> {
        DType::named(self.element.name)
    }

    /// Each is `None` unless the file fixes it. Empty where even the rank is open.
    pub fn sizes(&self) -> Vec<Option<i64>> {
        let mut sizes = self.dimensions.unwrap_or_default().iter().map(fixed).collect_vec();
        sizes.last_mut().into_iter().for_each(|last| *last = last.or(self.head_size));
        sizes
    }

    /// Its sizes and symbols, with `?` for one that has neither.
    fn pattern(&self) -> Vec<String> {
        let symbol = |it: &proto::Dimension| if it.symbol.is_empty() { "?".to_owned() } else { printable(&it.symbol) };
        let sizes = self
            .dimensions
            .map(|all| all.iter().map(|it| fixed(it).map_or_else(|| symbol(it), |size| size.to_string())));
        sizes.map_or(vec!["?".to_owned()], Iterator::collect)
    }

    fn describe(&self) -> String {
        let pattern = self.pattern();
        format!(
            "{}: {} {}",
            printable(self.name),
            self.element.name,
            if pattern.is_empty() { "scalar".into() } else { pattern.join("×") }
        )
    }

    /// Checks the fixed sizes. ONNX Runtime lets one symbol have two, so the first stands.
    fn bind(&self, shape: &[i64], symbols: &mut Symbols<'a>) -> Result<()> {
        let Some(dimensions) = self.dimensions else { return Ok(()) };
        let fits = dimensions.len() == shape.len()
            && dimensions.iter().zip(shape).all(|(it, size)| fixed(it).is_none_or(|it| it == *size));
        ensure!(fits, "`{}` cannot be {}", printable(self.name), display::shape(shape));
        let named = dimensions.iter().zip(shape).filter(|(it, _)| !it.symbol.is_empty());
        named.for_each(|(it, size)| _ = symbols.entry(&it.symbol).or_insert(*size));
        Ok(())
    }

    fn shape(&self, symbols: &Symbols) -> Result<Vec<i64>> {
        let size = |it: &proto::Dimension| fixed(it).or_else(|| symbols.get(&*it.symbol).copied());
        if let Some(shape) = self.dimensions.and_then(|all| all.iter().map(size).collect()) {
            return Ok(shape);
        }
        let open = self.dimensions.unwrap_or_default().iter().zip(self.pattern()).filter(|(it, _)| size(it).is_none());
        let (name, open) = (printable(self.name), open.map(|(_, symbol)| symbol).unique().collect_vec());
        let sweep = match open.iter().all(|it| it.chars().all(|it| it.is_alphanumeric() || it == '_'))
            && !open.is_empty()
        {
            true => {
                format!(", or set sweep = {{ {} }}", open.iter().map(|symbol| format!("{symbol} = [SIZE]")).join(", "))
            }
            false => String::new(),
        };
        bail!(
            "nothing gives the size of {} in `{name}`; give it a shape in `inputs` or with --input {name}={}{sweep}",
            if open.is_empty() {
                "any dimension".to_owned()
            } else {
                open.iter().map(|it| format!("`{it}`")).join(" and ")
            },
            self.pattern().iter().map(|size| if size.parse::<i64>().is_ok() { size } else { "N" }).join("x")
        )
    }
}

/// For each slot, the item with its name, or else the next that has none.
fn assign<'a, Item>(slots: &[Slot], given: &'a [(Option<String>, Item)]) -> Result<Vec<Option<&'a Item>>> {
    let mut assigned = vec![None; slots.len()];
    for (name, item) in given.iter().filter_map(|(name, item)| Some((name.as_ref()?, item))) {
        let nearest = || did_you_mean(name, slots.iter().map(|slot| slot.name));
        let slot = slots.iter().position(|slot| slot.name == name);
        assigned[slot.with_context(|| format!("it has no input `{name}`{}", nearest()))?] = Some(item);
    }
    for (_, item) in given.iter().filter(|(name, _)| name.is_none()) {
        *assigned.iter_mut().find(|slot| slot.is_none()).context("there are too many")? = Some(item);
    }
    Ok(assigned)
}

fn explained(slots: &[Slot], error: anyhow::Error) -> anyhow::Error {
    let is_decoder = slots.iter().any(|slot| slot.name.starts_with(PAST));
    let hint = if is_decoder {
        "\n  it has a cache, and needs no `inputs` under generate = { prompt = 32, tokens = 16 }"
    } else {
        ""
    };
    anyhow!("the inputs do not fit: {error:#}\n  expects  {}{hint}", abridged(slots.iter().map(Slot::describe)))
}

/// What the profile has for each slot. `None` if that does not fit, and `complete` then says why.
pub fn given<'a>(slots: &[Slot], setup: &'a Setup) -> Option<Vec<Option<&'a Input>>> {
    assign(slots, setup.inputs.as_deref().unwrap_or_default()).ok()
}

pub fn ports(slots: &[Slot], setup: &Setup) -> Vec<Port> {
    let given = given(slots, setup).unwrap_or(vec![None; slots.len()]);
    let port = |(slot, given): (&Slot, Option<&Input>)| Port {
        name: slot.name.to_owned(),
        sizes: slot.sizes(),
        is_given: given.is_some(),
        is_open: matches!(given, Some(Input::Generated { contents: Contents::Random, .. })),
    };
    slots.iter().zip(given).map(port).collect()
}

/// Under `generate`, what the profile leaves out gets a placeholder.
pub fn for_setup(slots: &[Slot], setup: &Setup) -> Result<Vec<Input>> {
    let mut given = setup.inputs.clone().unwrap_or_default();
    for port in ports(slots, setup).into_iter().filter(|port| setup.scenario.generate.is_some() && !port.is_given) {
        let shape = port.sizes.iter().map(|size| size.unwrap_or(1)).collect();
        given.push((Some(port.name), Input::Generated { shape, dtype: None, contents: Contents::Fill(0.0) }));
    }
    complete(slots, &given, &dimensions(slots, &given, setup))
}

/// Those of `setup`, with each optional one that is a symbol to which no given input gives a size.
fn dimensions(slots: &[Slot], given: &[NamedInput], setup: &Setup) -> SweepPoint {
    let assigned = assign(slots, given).unwrap_or_default();
    let is_open = |symbol: &str| {
        let has_it = |slot: &Slot| slot.dimensions.unwrap_or_default().iter().any(|it| it.symbol == symbol);
        let inputs = slots.iter().zip(&assigned).filter(|(slot, _)| has_it(slot)).collect_vec();
        !inputs.is_empty() && inputs.iter().all(|(_, input)| input.is_none())
    };
    let optional = setup.optional_dimensions.iter().filter(|(variable, _)| is_open(variable));
    setup.dimensions.iter().chain(optional).map(|(variable, size)| (variable.clone(), *size)).collect()
}

/// An input for every slot, each with the slot's type. `sweep` has variables that must be symbols.
pub fn complete(slots: &[Slot], given: &[NamedInput], sweep: &SweepPoint) -> Result<Vec<Input>> {
    let complete = || {
        let (assigned, mut symbols) = (assign(slots, given)?, Symbols::new());
        for (slot, input) in slots.iter().zip(&assigned) {
            let (shape, dtype) = match input {
                Some(Input::Generated { shape, dtype, .. } | Input::Listed { shape, dtype, .. }) => {
                    (shape.clone(), *dtype)
                }
                Some(Input::File { path, key, dtype }) => (input_files::read(path, key.as_deref())?.shape, *dtype),
                Some(Input::Bool(_) | Input::Int(_) | Input::Float(_)) | None => continue,
                Some(Input::Arranged(..)) => bail!("ONNX Runtime takes only contiguous inputs; leave `layout` out"),
                Some(_) => bail!("`{}` is a tensor, so it takes a `shape`, a `file`, `values` or a number", slot.name),
            };
            if let Some(dtype) = dtype.filter(|dtype| dtype.to_string() != slot.element.name) {
                bail!("`{}` cannot be {dtype}; leave its `dtype` out", slot.name);
            }
            slot.bind(&shape, &mut symbols)?;
        }
        let open =
            slots.iter().zip(&assigned).filter(|(_, input)| input.is_none()).flat_map(|(slot, _)| slot.dimensions);
        let open =
            open.flatten().map(|it| &*it.symbol).filter(|it| !it.is_empty() && !symbols.contains_key(it)).collect_vec();
        for (variable, size) in sweep {
            let Some(symbol) = open.iter().find(|symbol| *symbol == variable) else {
                bail!(
                    "`{variable}`, of the `sweep` or `mix`, changes nothing{}",
                    did_you_mean(variable, open.iter().copied())
                )
            };
            ensure!(*size >= 0, "`{variable}` is a size, and cannot be {size}");
            symbols.insert(symbol, *size);
        }
        let input = |(slot, input): (&Slot, Option<&Input>)| match input {
            Some(input) => Ok(input.clone()),
            None => Ok(Input::Generated { shape: slot.shape(&symbols)?, dtype: None, contents: Contents::Random }),
        };
        slots.iter().zip(assigned).map(input).collect()
    };
    complete().map_err(|error| explained(slots, error))
}

fn generate(element: &'static Element, shape: &[i64], contents: Contents, random: &mut fastrand::Rng) -> Result<Array> {
    let is_float = element.is_float();
    let next = || match contents {
        Contents::Fill(value) => value,
        // Box and Muller's transform.
        Contents::Random if is_float => {
            (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
        }
        Contents::Random => f64::from(random.u8(..2)),
        Contents::Uniform { low, high } if is_float => low + (high - low) * random.f64(),
        Contents::Uniform { low, high } => low + ((high - low) * random.f64()).floor(),
    };
    let spare = if matches!(contents, Contents::Fill(_)) { 0 } else { draws::PLACES };
    Array::of(element, shape, std::iter::repeat_with(next).take((elements_in(shape) + spare) as usize))
}

/// `inputs` come from `complete`. A random one is longer than its shape, for `draws` to move a window along.
pub fn make(slots: &[Slot], inputs: &[Input], seed: u64) -> Result<Vec<(String, Array)>> {
    let size = |(slot, input): (&Slot, &Input)| match input {
        Input::Generated { shape, .. } => slot.element.bytes_for(shape) as f64,
        _ => 0.0,
    };
    let (bytes, limit) = (slots.iter().zip(inputs).map(size).sum(), MAX_INPUT_BYTES as f64);
    ensure!(
        bytes <= limit,
        "its inputs take {}, more than the limit of {}",
        display::bytes(bytes),
        display::bytes(limit)
    );
    let mut random = fastrand::Rng::with_seed(seed);
    let mut make = |slot: &Slot, input: &Input| {
        let number = |number: f64| {
            Array::of(slot.element, &vec![1; slot.dimensions.map_or(0, <[_]>::len)], [number].into_iter())
        };
        match input {
            Input::Generated { shape, contents, .. } => generate(slot.element, shape, *contents, &mut random),
            Input::File { path, key, .. } => {
                let stored = input_files::read(path, key.as_deref())?;
                let is_right = stored.element.code == slot.element.code;
                if is_right { Ok(stored) } else { Array::of(slot.element, &stored.shape, stored.numbers()) }
            }
            Input::Listed { shape, numbers, .. } => Array::of(slot.element, shape, numbers.iter().copied()),
            Input::Bool(flag) => number(f64::from(*flag)),
            Input::Int(whole) => number(*whole as f64),
            Input::Float(float) => number(*float),
            _ => bail!("it is not a tensor"),
        }
    };
    let named = |(slot, input): (&Slot, _)| {
        Ok((slot.name.to_owned(), make(slot, input).with_context(|| format!("cannot make the input `{}`", slot.name))?))
    };
    slots.iter().zip(inputs).map(named).collect()
}

/// Another side's arguments, by name if they have the graph's names, and otherwise in order.
pub fn adopt(slots: &[Slot], mut theirs: Arguments) -> Result<Vec<(String, Array)>> {
    ensure!(slots.len() == theirs.len(), "one side takes {} inputs, and the other {}", slots.len(), theirs.len());
    if !theirs.iter().flat_map(|(name, _)| name).all(|name| slots.iter().any(|slot| slot.name == name)) {
        theirs.iter_mut().for_each(|(name, _)| *name = None);
    }
    let adopted = slots.iter().zip(assign(slots, &theirs)?).map(|(slot, values)| {
        let tensor = values.and_then(|values| Some((&values.layout, values.tensors.first()?)));
        let Some((Operand::Tensor { shape, .. }, bytes)) = tensor else { bail!("only one side's input is a tensor") };
        slot.bind(shape, &mut Symbols::new())?;
        Ok((slot.name.to_owned(), Array::of(slot.element, shape, Values::numbers(bytes))?))
    });
    adopted.collect()
}

/// With the slot's type, for a model that takes them by position.
pub fn typed(slot: &Slot, input: Input) -> Input {
    match input {
        Input::Generated { shape, contents, .. } => Input::Generated { shape, contents, dtype: slot.dtype() },
        Input::Listed { shape, numbers, .. } => Input::Listed { shape, numbers, dtype: slot.dtype() },
        other => other,
    }
}
