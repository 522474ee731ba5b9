//! What each of libtorch's operators does with the values that it reads, as far as that shows what an input is for.

use itertools::Itertools;
use latency_budget_core::backend::purposes::{Step, Use};
use latency_budget_core::model::{Operand, Operator};

use super::observer::{RawAccess, RawCall};

/// They pass on the values of `self`. A view needs no place here, since tensors are followed by their storage.
const COPYING: &[&str] = &[
    "to",
    "to_copy",
    "type_as",
    "clone",
    "contiguous",
    "reshape",
    "flatten",
    "repeat",
    "tile",
    "flip",
    "roll",
    "pad",
    "constant_pad_nd",
    "index",
    "index_select",
    "gather",
    "remainder",
    "fmod",
    "clamp",
    "clamp_min",
    "clamp_max",
    "abs",
    "tril",
    "triu",
    "sort",
    "masked_fill",
    "where",
];
/// They pass on the values of any argument.
const JOINING: &[&str] = &["cat", "stack", "and", "or", "bitwise_and", "bitwise_or", "logical_and", "logical_or"];
const COMPARING: &[&str] = &["lt", "le", "gt", "ge", "less", "less_equal", "greater", "greater_equal"];
/// In their `mask`, true hides a position.
const HIDING: &[&str] =
    &["masked_fill", "masked_softmax", "native_multi_head_attention", "transformer_encoder_layer_fwd"];

/// Whether a tensor's values become a branch, a count or a shape.
pub fn steers_by_value(operator: &Operator) -> bool {
    let steers = |(name, argument): (&String, &Operand)| {
        argument.tensors().iter().any(|tensor| steers(&operator.short_name, name, tensor.dtype, operator.inputs.len()))
    };
    operator.input_names.iter().zip(&operator.inputs).any(steers)
}

fn steers(stem: &str, argument: &str, dtype: &str, arguments: usize) -> bool {
    match (stem, argument) {
        ("item" | "is_nonzero" | "local_scalar_dense" | "equal" | "allclose", _) => true,
        ("nonzero" | "nonzero_numpy" | "argwhere" | "bincount" | "nms", _) => true,
        ("masked_select" | "nested_tensor_from_mask" | "nested_tensor_from_mask_left_aligned", "mask") => true,
        ("pack_padded_sequence", "lengths") | ("repeat_interleave", "repeats") => true,
        ("where", _) => arguments == 1,
        ("index", "indices") => dtype == "bool",
        (_, "offsets") => stem.contains("embedding"),
        _ => stem.starts_with("unique"),
    }
}

/// One tensor among the arguments of a call.
struct Reading<'a> {
    operator: &'a Operator,
    argument: &'a str,
    tensor: &'a Operand,
    /// Its place in the argument, if that is a list.
    place: usize,
}

fn dtype_of(operand: &Operand) -> &str {
    if let Operand::Tensor { dtype, .. } = operand { dtype } else { "" }
}

fn is_one_number(operand: &Operand) -> bool {
    operand.shape().is_none_or(|shape| shape.iter().all(|size| *size == 1))
}

impl<'a> Reading<'a> {
    /// `earlier` is the number of tensors that come before it in the same argument.
    fn of(operator: &'a Operator, argument: usize, earlier: usize) -> Option<Self> {
        let (place, tensor) = match operator.inputs.get(argument)? {
            Operand::List(items) => items.iter().enumerate().filter(|(_, it)| it.shape().is_some()).nth(earlier)?,
            whole => (0, whole),
        };
        Some(Self { operator, argument: operator.input_names.get(argument)?, tensor, place })
    }

    fn named(&self, name: &str) -> &Operand {
        let position = self.operator.input_names.iter().position(|known| known == name);
        position.and_then(|position| self.operator.inputs.get(position)).unwrap_or(&Operand::None)
    }

    fn other(&self) -> &Operand {
        self.named(if self.argument == "self" { "other" } else { "self" })
    }

    /// Of the first argument. A negative `axis` counts from the end.
    fn size_along(&self, axis: i64) -> Option<i64> {
        let shape = *self.operator.inputs.first()?.shapes().first()?;
        shape.get(axis.checked_rem_euclid(shape.len() as i64)? as usize).copied()
    }

    /// Whether it is true or false of a mask that it equals this number.
    fn testing_equality(&self, is_equal: bool) -> Use {
        let is_zero = match self.other() {
            Operand::Int(number) => *number == 0,
            Operand::Float(number) => *number == 0.0,
            Operand::Bool(flag) => !flag,
            _ => return Use::Computes,
        };
        if is_zero == is_equal { Use::Negates } else { Use::Copies }
    }

    /// `None` if it reads only the shape.
    fn usage(&self) -> Option<Use> {
        let (stem, is_flag) = (self.operator.short_name.as_str(), dtype_of(self.tensor) == "bool");
        Some(match (stem, self.argument) {
            _ if stem.starts_with("new_") || stem.ends_with("_like") => return None,
            (_, "other") if stem == "to" || stem.ends_with("_as") => return None,
            (_, "self") if COPYING.contains(&stem) => Use::Copies,
            _ if JOINING.contains(&stem) => Use::Copies,
            ("copy", "src") | ("where", "other") => Use::Copies,

            (_, "indices") if stem.contains("embedding") => Use::Indexes(self.size_along(0)),
            ("index" | "index_put" | "unsafe_index", "indices") if !is_flag => {
                Use::Indexes(self.size_along(self.place as i64))
            }
            (_, "index" | "indices") if !is_flag => match self.named("dim") {
                Operand::Int(axis) => Use::Indexes(self.size_along(*axis)),
                _ => Use::Computes,
            },

            ("one_hot", "self") => match self.named("num_classes") {
                Operand::Int(classes @ 1..) => Use::Indexes(Some(*classes)),
                _ => Use::Steers,
            },

            ("pack_padded_sequence", "lengths") => {
                Use::Bounds(self.size_along((self.named("batch_first") == &Operand::Bool(true)).into()))
            }
            _ if COMPARING.contains(&stem) => {
                Use::of_comparing(self.tensor.shape()?, self.other().shape().unwrap_or_default())
            }

            ("bitwise_not" | "logical_not", _) => Use::Negates,
            ("eq" | "ne", _) => self.testing_equality(stem == "eq"),
            (_, "mask") if HIDING.contains(&stem) => Use::Hides,
            (_, "mask" | "attn_mask") => Use::Keeps,
            // The branch that is one number is what a hidden position gets.
            ("where", "condition") => match ["self", "other"].map(|branch| is_one_number(self.named(branch))) {
                [false, true] => Use::Keeps,
                [true, false] => Use::Hides,
                _ => Use::Computes,
            },
            ("mul", _) if dtype_of(self.other()).contains("float") && !is_one_number(self.other()) => Use::Keeps,
            ("index", "indices") | ("nonzero", _) => Use::Keeps,
            // TorchScript computes `1 - mask` by negating and then adding.
            ("rsub" | "neg", "self") => Use::Negates,
            ("sub", "other") if is_one_number(self.other()) => Use::Negates,
            ("mul" | "add", _) if is_one_number(self.other()) => Use::Scales,
            _ => Use::Computes,
        })
    }

    fn steers(&self) -> bool {
        steers(&self.operator.short_name, self.argument, dtype_of(self.tensor), self.operator.inputs.len())
    }
}

/// Every use of a tensor by the outermost calls of a trace. A tensor goes by the number of its storage.
pub fn steps<'a>(calls: &[RawCall], accesses: &[RawAccess], operators: &'a [Operator]) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    for accesses in accesses.chunk_by(|one, next| one.call == next.call) {
        let operator = &operators[calls[accesses[0].call].signature as usize];
        let (results, reads): (Vec<&RawAccess>, Vec<_>) =
            accesses.iter().partition(|access| access.argument().is_none());
        // A result in an argument's storage is a view of it, unless the operator works in place.
        let is_written =
            |storage: &usize| operator.name.ends_with('_') || reads.iter().all(|read| read.storage != *storage);
        let writes = results.iter().map(|result| result.storage).filter(is_written).collect_vec();
        for same_argument in reads.chunk_by(|one, next| one.argument() == next.argument()) {
            for (earlier, read) in same_argument.iter().enumerate() {
                let reading = read.argument().and_then(|argument| Reading::of(operator, argument, earlier));
                let mut add = |usage, writes: &[usize]| {
                    steps.push(Step { operator: &operator.name, reads: read.storage, usage, writes: writes.to_vec() })
                };
                if reading.as_ref().is_some_and(Reading::steers) {
                    add(Use::Steers, &[]);
                }
                // Its second result has the sizes of the batches, which follow from the lengths alone.
                let is_packed = operator.short_name == "pack_padded_sequence" && read.argument() == Some(0);
                let writes = &writes[..if is_packed { writes.len().min(1) } else { writes.len() }];
                if let Some(usage) = reading.map_or(Some(Use::Computes), |reading| reading.usage()) {
                    // Any further result, such as the order that a sort found, is no copy.
                    add(Use::Computes, writes.get(1..).unwrap_or_default());
                    add(usage, writes);
                }
            }
        }
    }
    steps
}
