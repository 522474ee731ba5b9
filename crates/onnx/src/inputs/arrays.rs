//! Makes the array of bytes for each input of an ONNX model, always in the type that the graph declares.
//!
//! The values come from the core's generator, from a file or from the profile. When outputs are compared, they come
//! from the other model of the comparison instead.

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::backend::inputs::InputGenerator;
use latency_budget_core::formats::array_files;
use latency_budget_core::model::{Arguments, MAX_INPUT_BYTES, Operand, Values, elements_in};
use latency_budget_core::profile::Input;
use latency_budget_core::util::display;

use super::declared::{DeclaredInput, SymbolSizes};
use super::matching::assign;
use crate::array::Array;

/// The name and the array of each of the graph's inputs, in order.
pub type NamedArrays = Vec<(String, Array)>;

/// Makes the arrays for `inputs`, which come from `matching::complete`. A random one is a series, of which each run
/// takes a window.
pub fn make(declared: &[DeclaredInput], inputs: &[Input], seed: u64) -> Result<NamedArrays> {
    check_total_size(declared, inputs)?;
    let mut generator = InputGenerator::new(seed);
    let mut arrays = Vec::new();
    for (declared, input) in declared.iter().zip(inputs) {
        let array = make_one(declared, input, &mut generator);
        let array = array.with_context(|| format!("cannot make the input `{}`", declared.name))?;
        arrays.push((declared.name.to_owned(), array));
    }
    Ok(arrays)
}

/// The profile's reader has the same limit, but it cannot see the shapes and the types that the graph supplies.
fn check_total_size(declared: &[DeclaredInput], inputs: &[Input]) -> Result<()> {
    let generated_bytes = |(declared, input): (&DeclaredInput, &Input)| match input {
        Input::Generated { shape, .. } => elements_in(shape).saturating_mul(declared.dtype.size() as u64) as f64,
        _ => 0.0,
    };
    let bytes = declared.iter().zip(inputs).map(generated_bytes).sum();
    let limit = MAX_INPUT_BYTES as f64;
    ensure!(
        bytes <= limit,
        "its inputs take {}, more than the limit of {}",
        display::bytes(bytes),
        display::bytes(limit)
    );
    Ok(())
}

fn make_one(declared: &DeclaredInput, input: &Input, generator: &mut InputGenerator) -> Result<Array> {
    let dtype = declared.dtype;
    let one_number = |number: f64| Array::from_numbers(dtype, &vec![1; declared.sizes().len()], &[number]);
    match input {
        Input::Generated { shape, contents, .. } => Array::wrap(generator.series(dtype, shape, *contents)?),
        Input::File { path, key, .. } => {
            Array::wrap(array_files::read::<Vec<u8>>(path, key.as_deref())?.convert(dtype)?)
        }
        Input::Listed { shape, numbers, .. } => Array::from_numbers(dtype, shape, numbers),
        Input::Bool(flag) => one_number(f64::from(*flag)),
        Input::Int(whole) => one_number(*whole as f64),
        Input::Float(float) => one_number(*float),
        _ => bail!("it is not a tensor"),
    }
}

/// Converts the arguments of the other model of a comparison into this model's inputs. They are matched by name if
/// they all have names that the graph knows, and otherwise in order.
pub fn adopt(declared: &[DeclaredInput], mut theirs: Arguments) -> Result<NamedArrays> {
    ensure!(declared.len() == theirs.len(), "one side takes {} inputs, and the other {}", declared.len(), theirs.len());
    let is_known = |name: &String| declared.iter().any(|input| input.name == name);
    if !theirs.iter().flat_map(|(name, _)| name).all(is_known) {
        theirs.iter_mut().for_each(|(name, _)| *name = None);
    }
    let mut arrays = Vec::new();
    for (input, values) in declared.iter().zip(assign(declared, &theirs)?) {
        let tensor = values.and_then(|values| Some((&values.layout, values.tensors.first()?)));
        let Some((Operand::Tensor { shape, .. }, bytes)) = tensor else { bail!("only one side's input is a tensor") };
        input.accept_shape(shape, &mut SymbolSizes::new())?;
        let array = Array::from_numbers(input.dtype, shape, &Values::numbers(bytes).collect_vec())?;
        arrays.push((input.name.to_owned(), array));
    }
    Ok(arrays)
}
