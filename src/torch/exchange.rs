//! Copies tensors to and from the form in which two sides exchange them.

use std::any::Any;

use anyhow::{Context, Result, ensure};
use latency_budget_core::model::{Arguments, Detail, Values};
use serde_bytes::ByteBuf;
use tch::{Device, Kind, Tensor};

use super::element::Element;
use super::inputs::{Datum, ModelInputs};
use super::value::Value;

fn elements(tensor: &Tensor) -> Result<ByteBuf> {
    let plain = match tensor.f_kind() {
        Ok(Kind::QInt8 | Kind::QUInt8 | Kind::QInt32) => tensor.f_dequantize()?,
        _ if Element::of(tensor).is_complex() => tensor.f_resolve_conj()?.f_view_as_real()?,
        _ => tensor.f_to_dense(None, false)?,
    };
    let numbers =
        plain.f_detach()?.f_to_device(Device::Cpu)?.f_to_kind(Kind::Double)?.f_resolve_neg()?.f_contiguous()?;
    let mut bytes = vec![0; numbers.numel() * size_of::<f64>()];
    numbers.f_copy_data_u8(&mut bytes, numbers.numel())?;
    Ok(bytes.into())
}

pub fn values_of(value: &Value) -> Result<Values> {
    Ok(Values { layout: value.describe()?, tensors: value.tensors()?.iter().map(elements).collect::<Result<_>>()? })
}

pub fn values_of_arguments(arguments: &ModelInputs) -> Result<Arguments> {
    arguments.iter().map(|(name, datum)| Ok((name.clone(), values_of(&datum.to_value()?)?))).collect()
}

/// `None` unless the file is an archive that has example inputs.
pub fn example_arguments(path: &std::path::Path) -> Option<Arguments> {
    values_of_arguments(&super::export::example_inputs_of(path)?).ok()
}

/// `None` unless a routine's result is made of tensors.
pub fn values_of_result(result: &dyn Any, detail: Detail) -> Option<Result<Values>> {
    let several = || Some(Value::tuple(result.downcast_ref::<Vec<Tensor>>()?.iter().map(Value::tensor)));
    Some(result.downcast_ref().map(Value::tensor).or_else(several)?.and_then(|value| match detail {
        Detail::Shapes => Ok(Values { layout: value.describe()?, tensors: Vec::new() }),
        Detail::Contents => values_of(&value),
    }))
}

/// With the type and the device of `own`, and its memory layout if it has the same shape.
fn tensor_like(own: &Tensor, shape: &[i64], elements: &[u8]) -> Result<Tensor> {
    let element = Element::of(own);
    let parts = if element.is_complex() { [shape, &[2]].concat() } else { shape.to_vec() };
    ensure!(
        parts.iter().product::<i64>() as usize * size_of::<f64>() == elements.len(),
        "only one side's input is complex"
    );
    let numbers = Tensor::f_from_data_size(elements, &parts, Kind::Double)?;
    let numbers = if element.is_complex() { numbers.f_view_as_complex()? } else { numbers };
    let mut tensor = if own.size() == shape { own.f_empty_like()? } else { element.zeros(shape, own.device())? };
    tensor.f_copy_(&numbers)?;
    let is_exact = element.has_fractions()
        || element.is_complex()
        || tensor.f_to_device(Device::Cpu)?.f_to_kind(Kind::Double)?.f_equal(&numbers)?;
    ensure!(is_exact, "one side's input does not fit the type of the other's");
    Ok(tensor)
}

/// Another side's arguments, under the names and with the types of `own`.
pub fn adopt(own: &ModelInputs, mut theirs: Arguments) -> Result<ModelInputs> {
    ensure!(own.len() == theirs.len(), "one side takes {} inputs, and the other {}", own.len(), theirs.len());
    let position = |name: &Option<String>| own.iter().position(|(known, _)| name.is_some() && known == name);
    if theirs.iter().all(|(name, _)| name.is_none() || position(name).is_some()) {
        theirs.sort_by_key(|(name, _)| position(name));
    }
    let adopted = |datum: &Datum, values: Values| {
        let (own, shapes) = (datum.to_value()?.tensors()?, values.layout.shapes());
        let like = |index: usize| own.get(index).or(own.last()).context("only one side's input is a tensor");
        let tensors = shapes
            .iter()
            .zip(&values.tensors)
            .enumerate()
            .map(|(index, (shape, bytes))| tensor_like(like(index)?, shape, bytes));
        let tensors: Vec<Tensor> = tensors.collect::<Result<_>>()?;
        Datum::assemble(values.layout, &mut tensors.into_iter())
    };
    own.iter().zip(theirs).map(|((name, datum), (_, values))| Ok((name.clone(), adopted(datum, values)?))).collect()
}
