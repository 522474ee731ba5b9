//! How the operators of a layer differ from those of its partner.

use std::collections::{HashMap, HashSet};

use itertools::{EitherOrBoth, Itertools};

use super::arguments::{self, ChangedArgument};
use super::side::{Side, Step};
use crate::model::{Operand, Operator, TensorType};

/// In the order in which they explain a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Dtype,
    Shape,
    Layout,
}

pub enum Difference<'a> {
    /// `role` is what the tensor is to the call.
    Tensor { aspect: Aspect, role: &'a str, then: TensorType<'a>, now: TensorType<'a> },
    /// There is at least one.
    Arguments(Vec<ChangedArgument<'a>>),
    /// Another library's operator of the same kind, such as a quantised one.
    Kernel,
}

/// A call that is not as it was. With both, it has a `difference`.
pub struct Edit<'a> {
    pub then: Option<Step<'a>>,
    pub now: Option<Step<'a>>,
    pub difference: Option<Difference<'a>>,
}

fn between_tensors<'a>(role: &'a str, then: TensorType<'a>, now: TensorType<'a>) -> Option<(Aspect, Difference<'a>)> {
    let aspects = [
        (Aspect::Dtype, then.dtype != now.dtype),
        (Aspect::Shape, then.shape != now.shape),
        (Aspect::Layout, then.layout != now.layout),
    ];
    let (aspect, _) = aspects.into_iter().find(|(_, differs)| *differs)?;
    Some((aspect, Difference::Tensor { aspect, role, then, now }))
}

/// Formats spell one call in several ways, so only arguments of one name are compared, and settings only within a format.
fn between<'a>(then: &'a Operator, now: &'a Operator, one_format: bool) -> Option<Difference<'a>> {
    let namespace = |operator: &'a Operator| operator.name.split_once("::").map(|(namespace, _)| namespace);
    // ONNX Runtime has another name for each kernel of a kind, and may choose one because of a shape.
    let operands =
        |operator: &Operator| operator.input_shapes().into_iter().filter(|it| it.len() > 1).take(2).collect_vec();
    let is_other_kernel = || namespace(now).is_none() && then.name != now.name && operands(then) == operands(now);
    if namespace(then) != namespace(now) {
        return Some(Difference::Kernel);
    }
    if is_other_kernel() {
        // Another argument may be why the runtime or the compiler chose it. Each kernel also has arguments of its own.
        let mut changed = arguments::changed(then, now);
        changed.retain(|it| one_format && then.short_name == now.short_name && it.is_set_on_both_sides());
        return Some(if changed.is_empty() { Difference::Kernel } else { Difference::Arguments(changed) });
    }
    let arguments = now.inputs.iter().enumerate().filter_map(|(index, input)| {
        let Some(name) = now.input_names.get(index) else { return Some(("input", then.inputs.get(index)?, input)) };
        Some((name.as_str(), then.inputs.get(then.input_names.iter().position(|it| it == name)?)?, input))
    });
    let arguments = arguments.collect_vec();
    let of_tensors = |role, then: &'a Operand, now: &'a Operand| {
        then.tensors().into_iter().zip(now.tensors()).filter_map(move |(then, now)| between_tensors(role, then, now))
    };
    let of_inputs = arguments.iter().flat_map(|(name, then, now)| of_tensors(name, then, now));
    let of_settings = || {
        let changed = (one_format && then.name == now.name).then(|| arguments::changed(then, now));
        changed.filter(|changed| !changed.is_empty()).map(Difference::Arguments)
    };
    let of_outputs = || of_tensors("output", then.outputs.first()?, now.outputs.first()?).next().map(|(_, it)| it);
    of_inputs.min_by_key(|(aspect, _)| *aspect).map(|(_, it)| it).or_else(of_settings).or_else(of_outputs)
}

/// The calls of `own` that have no equal in `other`, by kind.
fn without_equals<'a>(own: &[Step<'a>], other: &[Step]) -> HashMap<&'a str, Vec<Step<'a>>> {
    let mut equals = other.iter().map(|step| step.signature).counts();
    let mut has_equal =
        |step: &Step| equals.get_mut(&step.signature).filter(|left| **left > 0).map(|left| *left -= 1).is_some();
    own.iter().filter(|step| !has_equal(step)).map(|step| (step.operator.kind.as_str(), *step)).into_group_map()
}

/// An export leaves out a `contiguous` that has nothing to do, so a new call can be an old one on another layout.
fn of_new_call<'a>(step: &Step<'a>, then: &[Step<'a>], side: &Side) -> Option<Difference<'a>> {
    let now = *step.operator.input_tensors().first()?;
    side.producer_of(step.index, now).filter(|producer| side.layer_of(*producer) != side.layer_of(step.index))?;
    let then = *then.first()?.operator.input_tensors().first()?;
    between_tensors("input", then, now).filter(|(aspect, _)| *aspect == Aspect::Layout).map(|(_, it)| it)
}

/// `side` is the model. Those that it makes come first, in order.
pub fn edits<'a>(then: &[Step<'a>], now: &[Step<'a>], side: &Side, one_format: bool) -> Vec<Edit<'a>> {
    let (mut gone, mut new) = (without_equals(then, now), without_equals(now, then));
    let kinds: HashSet<&str> = gone.keys().chain(new.keys()).copied().collect();
    let mut edits = Vec::new();
    for kind in kinds {
        let (gone, new) = (gone.remove(kind).unwrap_or_default(), new.remove(kind).unwrap_or_default());
        edits.extend(gone.into_iter().zip_longest(new).filter_map(|pair| match pair {
            EitherOrBoth::Both(old, step) => between(old.operator, step.operator, one_format).map(|difference| Edit {
                then: Some(old),
                now: Some(step),
                difference: Some(difference),
            }),
            EitherOrBoth::Left(old) => Some(Edit { then: Some(old), now: None, difference: None }),
            EitherOrBoth::Right(step) => {
                Some(Edit { then: None, now: Some(step), difference: of_new_call(&step, then, side) })
            }
        }));
    }
    edits.sort_by_key(|edit| (edit.now.map_or(usize::MAX, |step| step.index), edit.then.map(|step| step.index)));
    edits
}

/// For each call whose input changed, the call upstream at which that change began.
pub fn origins<'a>(edits: impl Iterator<Item = &'a Edit<'a>>, side: &Side) -> HashMap<usize, usize> {
    let with_other_input = edits.filter_map(|edit| match edit.difference {
        Some(Difference::Tensor { role, now, .. }) if role != "output" => Some((edit.now?.index, role, now)),
        _ => None,
    });
    // `None` where it came in with the model's own input.
    let mut origins: HashMap<usize, Option<usize>> = HashMap::new();
    for (call, role, tensor) in with_other_input.sorted_by_key(|(call, ..)| *call) {
        match side.producer_of(call, tensor) {
            Some(producer) => _ = origins.insert(call, origins.get(&producer).copied().unwrap_or(Some(producer))),
            None if ["input", "self"].contains(&role) => _ = origins.insert(call, None),
            // A weight's change begins here.
            None => {}
        }
    }
    origins.into_iter().filter_map(|(call, origin)| Some((call, origin?))).collect()
}
