//! Finds how the operator calls of one of the candidate's layers differ from those of its partner in the baseline.
//!
//! Calls that are equal on both sides cancel out. The rest are matched by kind, in order, and each becomes an *edit*: a
//! call that is new, gone or changed. A changed input is then traced upstream, to the call at which the change began.

use std::collections::{HashMap, HashSet};

use itertools::{EitherOrBoth, Itertools};

use super::arguments::{self, ChangedArgument};
use super::work::{ModelWork, OperatorCall};
use crate::model::{Operand, Operator, Sides, TensorType};

/// A call that is not as it was. A new call has no `baseline`, and one that is gone has no `candidate`.
pub struct Edit<'a> {
    pub baseline: Option<OperatorCall<'a>>,
    pub candidate: Option<OperatorCall<'a>>,
    /// A call that both sides make always has this. A new call has it only if a change of layout explains the call.
    pub difference: Option<Difference<'a>>,
}

/// The main way in which two calls of one kind differ.
pub enum Difference<'a> {
    /// A tensor has another type. `argument` is its name in the call, or "input" if it has none, or "output".
    Tensor { aspect: TensorAspect, argument: &'a str, types: Sides<TensorType<'a>> },
    /// These arguments, of which there is at least one, have other values.
    Arguments(Vec<ChangedArgument<'a>>),
    /// The candidate calls another implementation of the same kind, such as a quantised one.
    Kernel,
}

/// What two tensors' types can differ in. Where several differ, the earliest here is the best explanation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TensorAspect {
    Dtype,
    Shape,
    Layout,
}

impl<'a> Edit<'a> {
    /// Returns the candidate's call, or the baseline's if it is gone.
    pub fn call(&self) -> Option<OperatorCall<'a>> {
        self.candidate.or(self.baseline)
    }
}

/// Returns the edits that turn the baseline's `calls` into the candidate's. They are in the order in which the
/// candidate runs them, and the calls that are gone come last.
pub fn find<'a>(calls: Sides<&[OperatorCall<'a>]>, candidate: &ModelWork, is_same_format: bool) -> Vec<Edit<'a>> {
    let mut only_in_baseline = calls_without_equal(calls.baseline, calls.candidate);
    let mut only_in_candidate = calls_without_equal(calls.candidate, calls.baseline);
    let kinds: HashSet<&str> = only_in_baseline.keys().chain(only_in_candidate.keys()).copied().collect();
    let edit_of = |pair: EitherOrBoth<OperatorCall<'a>>| match pair {
        EitherOrBoth::Both(old, new) => {
            let difference = compare_calls(Sides { candidate: new.operator, baseline: old.operator }, is_same_format)?;
            Some(Edit { baseline: Some(old), candidate: Some(new), difference: Some(difference) })
        }
        EitherOrBoth::Left(old) => Some(Edit { baseline: Some(old), candidate: None, difference: None }),
        EitherOrBoth::Right(new) => {
            let difference = layout_behind_new_call(&new, calls.baseline, candidate);
            Some(Edit { baseline: None, candidate: Some(new), difference })
        }
    };
    let mut edits = Vec::new();
    for kind in kinds {
        let old_calls = only_in_baseline.remove(kind).unwrap_or_default();
        let new_calls = only_in_candidate.remove(kind).unwrap_or_default();
        edits.extend(old_calls.into_iter().zip_longest(new_calls).filter_map(edit_of));
    }
    edits.sort_by_key(|edit| {
        (edit.candidate.map_or(usize::MAX, |call| call.index), edit.baseline.map(|call| call.index))
    });
    edits
}

/// Returns those of `calls` that have no equal in `others`, by kind. Each of `others` cancels one call at most.
fn calls_without_equal<'a>(
    calls: &[OperatorCall<'a>],
    others: &[OperatorCall],
) -> HashMap<&'a str, Vec<OperatorCall<'a>>> {
    let mut unused_equals = others.iter().map(|call| call.signature).counts();
    let mut by_kind: HashMap<&str, Vec<OperatorCall>> = HashMap::new();
    for call in calls {
        match unused_equals.get_mut(&call.signature) {
            Some(unused) if *unused > 0 => *unused -= 1,
            _ => by_kind.entry(call.kind()).or_default().push(*call),
        }
    }
    by_kind
}

/// Returns the main difference between two calls of one kind, or `None` if they only spell the same call in two ways.
///
/// Formats spell one call differently. So tensors are compared only with those of the same name, and other arguments
/// only within one format.
fn compare_calls<'a>(calls: Sides<&'a Operator>, is_same_format: bool) -> Option<Difference<'a>> {
    let Sides { candidate, baseline } = calls;
    let namespaces = calls.map(|operator| operator.name.split_once("::").map(|(namespace, _)| namespace));
    if namespaces.baseline != namespaces.candidate {
        return Some(Difference::Kernel);
    }
    // ONNX Runtime has another name for each kernel of a kind. If it chose another because of a shape, the shape is the
    // better explanation.
    let is_other_kernel = namespaces.candidate.is_none()
        && baseline.name != candidate.name
        && main_input_shapes(baseline) == main_input_shapes(candidate);
    if is_other_kernel {
        // Another argument may be why the runtime or the compiler chose this kernel. An argument that only one side has
        // says nothing, since each kernel has some of its own.
        let is_same_operator = is_same_format && baseline.short_name == candidate.short_name;
        let mut changed = arguments::changed(calls);
        changed.retain(|argument| is_same_operator && argument.is_set_on_both_sides());
        return Some(if changed.is_empty() { Difference::Kernel } else { Difference::Arguments(changed) });
    }
    let in_arguments = || {
        let changed = (is_same_format && baseline.name == candidate.name).then(|| arguments::changed(calls))?;
        (!changed.is_empty()).then_some(Difference::Arguments(changed))
    };
    let in_output = || {
        let outputs = Sides { candidate: candidate.outputs.first()?, baseline: baseline.outputs.first()? };
        compare_operands("output", outputs).next().map(|(_, difference)| difference)
    };
    difference_in_input_tensors(calls).or_else(in_arguments).or_else(in_output)
}

/// Returns the shapes of the first two inputs that have more than one dimension, which are usually the data and the
/// weight.
fn main_input_shapes(operator: &Operator) -> Vec<Vec<i64>> {
    operator.input_shapes().into_iter().filter(|shape| shape.len() > 1).take(2).collect()
}

/// Compares each of the candidate's inputs with the baseline's of the same name, or in the same place if it has none.
fn difference_in_input_tensors<'a>(calls: Sides<&'a Operator>) -> Option<Difference<'a>> {
    let Sides { candidate, baseline } = calls;
    let matched_inputs = candidate.inputs.iter().enumerate().filter_map(|(index, input)| {
        let (argument, index_in_baseline) = match candidate.input_names.get(index) {
            Some(name) => (name.as_str(), baseline.input_names.iter().position(|known| known == name)?),
            None => ("input", index),
        };
        Some((argument, Sides { candidate: input, baseline: baseline.inputs.get(index_in_baseline)? }))
    });
    let differences = matched_inputs.flat_map(|(argument, operands)| compare_operands(argument, operands));
    differences.min_by_key(|(aspect, _)| *aspect).map(|(_, difference)| difference)
}

/// Yields a difference for each tensor of an operand whose type changed. An operand may be a list of tensors.
fn compare_operands<'a>(
    argument: &'a str,
    operands: Sides<&'a Operand>,
) -> impl Iterator<Item = (TensorAspect, Difference<'a>)> {
    let tensors = operands.candidate.tensors().into_iter().zip(operands.baseline.tensors());
    tensors.filter_map(move |(candidate, baseline)| {
        let types = Sides { candidate, baseline };
        let aspect = differing_aspect(types)?;
        Some((aspect, Difference::Tensor { aspect, argument, types }))
    })
}

fn differing_aspect(Sides { candidate, baseline }: Sides<TensorType>) -> Option<TensorAspect> {
    if baseline.dtype != candidate.dtype {
        Some(TensorAspect::Dtype)
    } else if baseline.shape != candidate.shape {
        Some(TensorAspect::Shape)
    } else {
        (baseline.layout != candidate.layout).then_some(TensorAspect::Layout)
    }
}

/// Returns a difference of layout if a new call reads the layer's input, and only the layout of that has changed. An
/// export leaves out a `contiguous` that has nothing to do, so such a call may have been in the code all along.
fn layout_behind_new_call<'a>(
    call: &OperatorCall<'a>,
    baseline_calls: &[OperatorCall<'a>],
    candidate: &ModelWork,
) -> Option<Difference<'a>> {
    let input = *call.operator.input_tensors().first()?;
    let producer = candidate.producer_of(call.index, input)?;
    if candidate.layer_of(producer) == candidate.layer_of(call.index) {
        return None;
    }
    let types = Sides { candidate: input, baseline: *baseline_calls.first()?.operator.input_tensors().first()? };
    let aspect = differing_aspect(types).filter(|aspect| *aspect == TensorAspect::Layout)?;
    Some(Difference::Tensor { aspect, argument: "input", types })
}

/// Maps each of the candidate's calls whose input changed to the call upstream at which that change began. Both are
/// indices into `Inspection::calls`. A change that came in with the model's own input has no such call.
pub fn trace_origins<'a>(edits: impl Iterator<Item = &'a Edit<'a>>, candidate: &ModelWork) -> HashMap<usize, usize> {
    let changed_inputs = edits.filter_map(|edit| match edit.difference {
        Some(Difference::Tensor { argument, types, .. }) if argument != "output" => {
            Some((edit.candidate?.index, argument, types.candidate))
        }
        _ => None,
    });
    // An origin is `None` here where the change came in with the model's own input.
    let mut origins: HashMap<usize, Option<usize>> = HashMap::new();
    for (call, argument, tensor) in changed_inputs.sorted_by_key(|(call, ..)| *call) {
        let origin = match candidate.producer_of(call, tensor) {
            // A producer whose own input changed only passed the change on.
            Some(producer) => origins.get(&producer).copied().unwrap_or(Some(producer)),
            None if ["input", "self"].contains(&argument) => None,
            // The tensor is a weight, so its change begins at this call.
            None => continue,
        };
        origins.insert(call, origin);
    }
    origins.into_iter().filter_map(|(call, origin)| Some((call, origin?))).collect()
}
