//! Converts tensors to and from `Values`, the form in which the candidate and the baseline exchange them.
//!
//! To compare outputs, both models must run on the same inputs, although they are in different processes and may use
//! different runtimes. So inputs and outputs travel as plain float64 numbers with a description of their shapes.

use std::any::Any;

use anyhow::{Context, Result, ensure};
use latency_budget_core::model::{Arguments, Detail, Values};
use serde_bytes::ByteBuf;
use tch::{Device, Kind, Tensor};

use super::arguments::{CallArguments, InputValue};
use super::element::ElementType;
use super::value::Value;

/// Returns the tensor's elements as the bytes of float64 numbers. A complex element becomes two numbers.
fn float64_bytes(tensor: &Tensor) -> Result<ByteBuf> {
    let plain = match tensor.f_kind() {
        Ok(Kind::QInt8 | Kind::QUInt8 | Kind::QInt32) => tensor.f_dequantize()?,
        _ if ElementType::of(tensor).is_complex() => tensor.f_resolve_conj()?.f_view_as_real()?,
        _ => tensor.f_to_dense(None, false)?,
    };
    let numbers =
        plain.f_detach()?.f_to_device(Device::Cpu)?.f_to_kind(Kind::Double)?.f_resolve_neg()?.f_contiguous()?;
    let mut bytes = vec![0; numbers.numel() * size_of::<f64>()];
    numbers.f_copy_data_u8(&mut bytes, numbers.numel())?;
    Ok(bytes.into())
}

/// Copies the contents of every tensor within `value`.
pub fn values_of(value: &Value) -> Result<Values> {
    Ok(Values {
        layout: value.describe()?,
        tensors: value.tensors()?.iter().map(float64_bytes).collect::<Result<_>>()?,
    })
}

pub fn values_of_arguments(arguments: &CallArguments) -> Result<Arguments> {
    arguments.iter().map(|(name, value)| Ok((name.clone(), values_of(&value.to_value()?)?))).collect()
}

/// Describes or copies what a routine returned. Returns `None` unless that is a tensor or a vector of tensors.
pub fn values_of_result(result: &dyn Any, detail: Detail) -> Option<Result<Values>> {
    let value = match result.downcast_ref::<Tensor>() {
        Some(tensor) => Value::tensor(tensor),
        None => Value::tuple(result.downcast_ref::<Vec<Tensor>>()?.iter().map(Value::tensor)),
    };
    Some(value.and_then(|value| match detail {
        Detail::Shapes => Ok(Values { layout: value.describe()?, tensors: Vec::new() }),
        Detail::Contents => values_of(&value),
    }))
}

/// Makes a tensor of the float64 numbers in `elements`. It gets the type and the device of `own`, and also its memory
/// layout if the shapes are the same.
fn tensor_like(own: &Tensor, shape: &[i64], elements: &[u8]) -> Result<Tensor> {
    let element = ElementType::of(own);
    let real_shape = if element.is_complex() { [shape, &[2]].concat() } else { shape.to_vec() };
    ensure!(
        real_shape.iter().product::<i64>() as usize * size_of::<f64>() == elements.len(),
        "only one side's input is complex"
    );
    let numbers = Tensor::f_from_data_size(elements, &real_shape, Kind::Double)?;
    let numbers = if element.is_complex() { numbers.f_view_as_complex()? } else { numbers };
    let mut tensor = if own.size() == shape { own.f_empty_like()? } else { element.zeros(shape, own.device())? };
    tensor.f_copy_(&numbers)?;
    let is_exact = element.has_fractions()
        || element.is_complex()
        || tensor.f_to_device(Device::Cpu)?.f_to_kind(Kind::Double)?.f_equal(&numbers)?;
    ensure!(is_exact, "one side's input does not fit the type of the other's");
    Ok(tensor)
}

/// Converts the other model's arguments so that they have the names and the types of this model's `own`. They are
/// matched by name if `own` has all of their names, and otherwise in order.
pub fn adopt(own: &CallArguments, mut theirs: Arguments) -> Result<CallArguments> {
    ensure!(own.len() == theirs.len(), "one side takes {} inputs, and the other {}", own.len(), theirs.len());
    let position = |name: &Option<String>| own.iter().position(|(known, _)| name.is_some() && known == name);
    if theirs.iter().all(|(name, _)| name.is_none() || position(name).is_some()) {
        theirs.sort_by_key(|(name, _)| position(name));
    }
    let adopt_one = |((name, own), (_, theirs)): (&(Option<String>, InputValue), (_, Values))| {
        Ok((name.clone(), argument_like(own, theirs)?))
    };
    own.iter().zip(theirs).map(adopt_one).collect()
}

/// Makes an argument of `theirs`. Each tensor is like the one at the same place in `own`, or else like the last there.
fn argument_like(own: &InputValue, theirs: Values) -> Result<InputValue> {
    let own_tensors = own.to_value()?.tensors()?;
    let mut tensors = Vec::new();
    for (index, (shape, bytes)) in theirs.layout.shapes().into_iter().zip(&theirs.tensors).enumerate() {
        let own = own_tensors.get(index).or(own_tensors.last()).context("only one side's input is a tensor")?;
        tensors.push(tensor_like(own, shape, bytes)?);
    }
    InputValue::assemble(theirs.layout, &mut tensors.into_iter())
}
