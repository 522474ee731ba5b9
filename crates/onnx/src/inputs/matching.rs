//! Matches a profile's inputs to those that the graph declares, and fills in the ones that the profile leaves out.
//!
//! A profile need give only what the graph does not: the size of a symbolic dimension, or particular values. The
//! result has one `Input` for each input of the graph, in the graph's order. No tensor is made yet.

use anyhow::{Context, Result, anyhow, bail, ensure};
use itertools::Itertools;
use latency_budget_core::backend::{PAST_PREFIX, Port};
use latency_budget_core::formats::array_files;
use latency_budget_core::profile::{Contents, Input, NamedInput, Setup, SweepPoint};
use latency_budget_core::util::display::{abridged, did_you_mean};

use super::declared::{DeclaredInput, SymbolSizes};

/// Returns, for each declared input, the given item that has its name, or else the next item that has no name.
pub fn assign<'a, Item>(
    declared: &[DeclaredInput],
    given: &'a [(Option<String>, Item)],
) -> Result<Vec<Option<&'a Item>>> {
    let mut assigned = vec![None; declared.len()];
    for (name, item) in given.iter().filter_map(|(name, item)| Some((name.as_ref()?, item))) {
        let nearest = || did_you_mean(name, declared.iter().map(|input| input.name));
        let position = declared.iter().position(|input| input.name == name);
        assigned[position.with_context(|| format!("it has no input `{name}`{}", nearest()))?] = Some(item);
    }
    for (_, item) in given.iter().filter(|(name, _)| name.is_none()) {
        *assigned.iter_mut().find(|place| place.is_none()).context("there are too many")? = Some(item);
    }
    Ok(assigned)
}

/// Returns what the profile gives for each declared input. Returns `None` if the profile's inputs do not fit, which
/// `complete` will explain.
pub fn given_by_profile<'a>(declared: &[DeclaredInput], setup: &'a Setup) -> Option<Vec<Option<&'a Input>>> {
    assign(declared, setup.inputs.as_deref().unwrap_or_default()).ok()
}

/// Describes each declared input for a scenario.
pub fn ports(declared: &[DeclaredInput], setup: &Setup) -> Vec<Port> {
    let given = given_by_profile(declared, setup).unwrap_or(vec![None; declared.len()]);
    let port = |(input, given): (&DeclaredInput, Option<&Input>)| Port {
        name: input.name.to_owned(),
        sizes: input.sizes(),
        is_given: given.is_some(),
        is_open: matches!(given, Some(Input::Generated { contents: Contents::Random, .. })),
    };
    declared.iter().zip(given).map(port).collect()
}

/// Returns an `Input` for each declared input, from the profile's `inputs` and its `sweep` or `mix`.
pub fn for_setup(declared: &[DeclaredInput], setup: &Setup) -> Result<Vec<Input>> {
    let mut given = setup.inputs.clone().unwrap_or_default();
    if setup.scenario.generate.is_some() {
        // Generation sets these inputs itself before every step, so they need only a placeholder.
        for port in ports(declared, setup).into_iter().filter(|port| !port.is_given) {
            let shape = port.sizes.iter().map(|size| size.unwrap_or(1)).collect();
            given.push((Some(port.name), Input::Generated { shape, dtype: None, contents: Contents::Fill(0.0) }));
        }
    }
    complete(declared, &given, &sizes_of_symbols(declared, &given, setup))
}

/// Returns the variables of the profile that are to give a size to a symbol. One of `Setup::optional_dimensions` is
/// among them only if the graph has such a symbol and no given input has it.
fn sizes_of_symbols(declared: &[DeclaredInput], given: &[NamedInput], setup: &Setup) -> SweepPoint {
    let assigned = assign(declared, given).unwrap_or_default();
    let needs_a_size = |symbol: &str| {
        let inputs = declared.iter().zip(&assigned);
        let with_symbol = inputs.filter(|(input, _)| input.symbols().contains(&symbol)).collect_vec();
        !with_symbol.is_empty() && with_symbol.iter().all(|(_, given)| given.is_none())
    };
    let optional = setup.optional_dimensions.iter().filter(|(variable, _)| needs_a_size(variable));
    setup.dimensions.iter().chain(optional).map(|(variable, size)| (variable.clone(), *size)).collect()
}

/// Returns an `Input` for each declared input: the given one, or else a random one whose shape follows from the
/// graph's. Each of `variables` must give a size to a symbol that has none. An error shows what the graph expects.
pub fn complete(declared: &[DeclaredInput], given: &[NamedInput], variables: &SweepPoint) -> Result<Vec<Input>> {
    try_to_complete(declared, given, variables).map_err(|error| {
        let expected = abridged(declared.iter().map(DeclaredInput::describe));
        let is_decoder = declared.iter().any(|input| input.name.starts_with(PAST_PREFIX));
        let hint = match is_decoder {
            true => "\n  it has a cache, and needs no `inputs` under generate = { prompt = 32, tokens = 16 }",
            false => "",
        };
        anyhow!("the inputs do not fit: {error:#}\n  expects  {expected}{hint}")
    })
}

fn try_to_complete(declared: &[DeclaredInput], given: &[NamedInput], variables: &SweepPoint) -> Result<Vec<Input>> {
    let assigned = declared.iter().zip(assign(declared, given)?).collect_vec();
    let mut symbols = SymbolSizes::new();
    for (input, given) in &assigned {
        if let Some(given) = given {
            check_given(input, given, &mut symbols)?;
        }
    }

    let left_out = assigned.iter().filter(|(_, given)| given.is_none()).map(|(input, _)| input);
    let unknown = left_out.flat_map(|input| input.symbols()).filter(|symbol| !symbols.contains_key(symbol));
    let unknown = unknown.collect_vec();
    for (variable, size) in variables {
        let Some(symbol) = unknown.iter().find(|symbol| *symbol == variable) else {
            let nearest = did_you_mean(variable, unknown.iter().copied());
            bail!("`{variable}`, of the `sweep` or `mix`, changes nothing{nearest}")
        };
        ensure!(*size >= 0, "`{variable}` is a size, and cannot be {size}");
        symbols.insert(symbol, *size);
    }

    let given_or_random = |(input, given): (&DeclaredInput, Option<&Input>)| match given {
        Some(given) => Ok(given.clone()),
        None => Ok(Input::Generated { shape: input.infer_shape(&symbols)?, dtype: None, contents: Contents::Random }),
    };
    assigned.into_iter().map(given_or_random).collect()
}

/// Checks that `given` can be this input, and adds the sizes that it gives to `symbols`.
fn check_given<'a>(input: &DeclaredInput<'a>, given: &Input, symbols: &mut SymbolSizes<'a>) -> Result<()> {
    let (shape, dtype) = match given {
        Input::Generated { shape, dtype, .. } | Input::Listed { shape, dtype, .. } => (shape.clone(), *dtype),
        Input::File { path, key, dtype } => (array_files::read::<Vec<u8>>(path, key.as_deref())?.shape, *dtype),
        Input::Bool(_) | Input::Int(_) | Input::Float(_) => return Ok(()),
        Input::Arranged(..) => bail!("ONNX Runtime takes only contiguous inputs; leave `layout` out"),
        _ => bail!("`{}` is a tensor, so it takes a `shape`, a `file`, `values` or a number", input.name),
    };
    if let Some(dtype) = dtype.filter(|dtype| *dtype != input.dtype) {
        bail!("`{}` cannot be {dtype}; leave its `dtype` out", input.name);
    }
    input.accept_shape(&shape, symbols)
}

/// Writes the declared type into `input`, so that it can be lent to a model whose format declares no types.
pub fn with_declared_dtype(declared: &DeclaredInput, input: Input) -> Input {
    let dtype = Some(declared.dtype);
    match input {
        Input::Generated { shape, contents, .. } => Input::Generated { shape, contents, dtype },
        Input::Listed { shape, numbers, .. } => Input::Listed { shape, numbers, dtype },
        other => other,
    }
}
