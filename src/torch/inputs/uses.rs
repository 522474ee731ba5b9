//! Lists what each operator in a traced run of a libtorch model did with the values that it read.
//!
//! The core's `backend::purposes` follows an input through this list to learn whether it is an index, a length or a
//! mask. Operators are known by their short names, and one that is not named here is taken to compute other values.

use itertools::Itertools;
use latency_budget_core::backend::purposes::{TensorUse, Usage};
use latency_budget_core::model::{Operand, Operator};

use crate::torch::observer::{RawAccess, RawCall};

/// These operators pass on the values of `self`. Views need not be listed, since a tensor is followed by its storage.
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
/// These operators pass on the values of any argument.
const JOINING: &[&str] = &["cat", "stack", "and", "or", "bitwise_and", "bitwise_or", "logical_and", "logical_or"];
const COMPARING: &[&str] = &["lt", "le", "gt", "ge", "less", "less_equal", "greater", "greater_equal"];
/// In the `mask` of these operators, true hides a position.
const HIDING: &[&str] =
    &["masked_fill", "masked_softmax", "native_multi_head_attention", "transformer_encoder_layer_fwd"];

/// Returns whether the operator turns the values of any of its tensors into a branch, a count or a shape.
pub fn steers_by_value(operator: &Operator) -> bool {
    let steers = |(name, argument): (&String, &Operand)| {
        argument.tensors().iter().any(|tensor| steers(&operator.short_name, name, tensor.dtype, operator.inputs.len()))
    };
    operator.input_names.iter().zip(&operator.inputs).any(steers)
}

/// Returns whether the operator `short_name` turns the values of `argument` into a branch, a count or a shape.
fn steers(short_name: &str, argument: &str, dtype: &str, argument_count: usize) -> bool {
    match (short_name, argument) {
        ("item" | "is_nonzero" | "local_scalar_dense" | "equal" | "allclose", _) => true,
        ("nonzero" | "nonzero_numpy" | "argwhere" | "bincount" | "nms", _) => true,
        ("masked_select" | "nested_tensor_from_mask" | "nested_tensor_from_mask_left_aligned", "mask") => true,
        ("pack_padded_sequence", "lengths") | ("repeat_interleave", "repeats") => true,
        // With one argument, `where` is `nonzero`.
        ("where", _) => argument_count == 1,
        ("index", "indices") => dtype == "bool",
        (_, "offsets") => short_name.contains("embedding"),
        _ => short_name.starts_with("unique"),
    }
}

/// One tensor among the arguments of a call.
struct TensorArgument<'a> {
    operator: &'a Operator,
    /// The argument's name in the operator's schema.
    argument: &'a str,
    tensor: &'a Operand,
    /// The tensor's place in the argument, if that is a list.
    place: usize,
}

fn dtype_of(operand: &Operand) -> &str {
    if let Operand::Tensor { dtype, .. } = operand { dtype } else { "" }
}

fn is_one_number(operand: &Operand) -> bool {
    operand.shape().is_none_or(|shape| shape.iter().all(|size| *size == 1))
}

impl<'a> TensorArgument<'a> {
    /// Finds a tensor by the position of its argument, and by the number of `earlier` tensors in that argument.
    fn of(operator: &'a Operator, argument: usize, earlier: usize) -> Option<Self> {
        let (place, tensor) = match operator.inputs.get(argument)? {
            Operand::List(items) => items.iter().enumerate().filter(|(_, item)| item.shape().is_some()).nth(earlier)?,
            whole => (0, whole),
        };
        Some(Self { operator, argument: operator.input_names.get(argument)?, tensor, place })
    }

    /// Returns the call's argument with this name.
    fn named(&self, name: &str) -> &Operand {
        let position = self.operator.input_names.iter().position(|known| known == name);
        position.and_then(|position| self.operator.inputs.get(position)).unwrap_or(&Operand::None)
    }

    /// Returns the other operand of a binary operator.
    fn other(&self) -> &Operand {
        self.named(if self.argument == "self" { "other" } else { "self" })
    }

    /// Returns one size of the call's first argument. A negative `axis` counts from the end.
    fn size_along(&self, axis: i64) -> Option<i64> {
        let shape = *self.operator.inputs.first()?.shapes().first()?;
        shape.get(axis.checked_rem_euclid(shape.len() as i64)? as usize).copied()
    }

    /// Returns the usage of a tensor that is compared with a number by `eq`, or else by `ne`. `mask == 0` and `mask != 1`
    /// negate a mask, and the other two comparisons keep it.
    fn usage_in_equality(&self) -> Usage {
        let is_zero = match self.other() {
            Operand::Int(number) => *number == 0,
            Operand::Float(number) => *number == 0.0,
            Operand::Bool(flag) => !flag,
            _ => return Usage::Computes,
        };
        if is_zero == (self.operator.short_name == "eq") { Usage::Negates } else { Usage::Copies }
    }

    /// Returns what the operator does with the tensor's values, or `None` if it reads only the shape.
    fn usage(&self) -> Option<Usage> {
        let short_name = self.operator.short_name.as_str();
        let is_bool = dtype_of(self.tensor) == "bool";
        Some(match (short_name, self.argument) {
            _ if short_name.starts_with("new_") || short_name.ends_with("_like") => return None,
            (_, "other") if short_name == "to" || short_name.ends_with("_as") => return None,
            (_, "self") if COPYING.contains(&short_name) => Usage::Copies,
            _ if JOINING.contains(&short_name) => Usage::Copies,
            ("copy", "src") | ("where", "other") => Usage::Copies,

            (_, "indices") if short_name.contains("embedding") => Usage::Indexes(self.size_along(0)),
            ("index" | "index_put" | "unsafe_index", "indices") if !is_bool => {
                Usage::Indexes(self.size_along(self.place as i64))
            }
            (_, "index" | "indices") if !is_bool => match self.named("dim") {
                Operand::Int(axis) => Usage::Indexes(self.size_along(*axis)),
                _ => Usage::Computes,
            },

            ("one_hot", "self") => match self.named("num_classes") {
                Operand::Int(classes @ 1..) => Usage::Indexes(Some(*classes)),
                _ => Usage::Steers,
            },

            ("pack_padded_sequence", "lengths") => {
                Usage::Bounds(self.size_along((self.named("batch_first") == &Operand::Bool(true)).into()))
            }
            _ if COMPARING.contains(&short_name) => {
                Usage::of_comparing(self.tensor.shape()?, self.other().shape().unwrap_or_default())
            }

            ("bitwise_not" | "logical_not", _) => Usage::Negates,
            ("eq" | "ne", _) => self.usage_in_equality(),
            (_, "mask") if HIDING.contains(&short_name) => Usage::Hides,
            (_, "mask" | "attn_mask") => Usage::Keeps,
            // The branch that is one number is what a hidden position gets.
            ("where", "condition") => match ["self", "other"].map(|branch| is_one_number(self.named(branch))) {
                [false, true] => Usage::Keeps,
                [true, false] => Usage::Hides,
                _ => Usage::Computes,
            },
            ("mul", _) if dtype_of(self.other()).contains("float") && !is_one_number(self.other()) => Usage::Keeps,
            ("index", "indices") | ("nonzero", _) => Usage::Keeps,
            // TorchScript computes `1 - mask` by negating and then adding.
            ("rsub" | "neg", "self") => Usage::Negates,
            ("sub", "other") if is_one_number(self.other()) => Usage::Negates,
            ("mul" | "add", _) if is_one_number(self.other()) => Usage::Scales,
            _ => Usage::Computes,
        })
    }

    fn steers(&self) -> bool {
        steers(&self.operator.short_name, self.argument, dtype_of(self.tensor), self.operator.inputs.len())
    }
}

/// Returns every use of a tensor by the outermost calls of a trace. A tensor is known by the number of its storage.
pub fn tensor_uses<'a>(calls: &[RawCall], accesses: &[RawAccess], operators: &'a [Operator]) -> Vec<TensorUse<'a>> {
    let mut uses = Vec::new();
    for of_one_call in accesses.chunk_by(|one, next| one.call == next.call) {
        let operator = &operators[calls[of_one_call[0].call].signature as usize];
        let (results, reads): (Vec<&RawAccess>, Vec<_>) =
            of_one_call.iter().partition(|access| access.argument().is_none());
        // A result in an argument's storage is a view of that argument, unless the operator works in place.
        let is_written =
            |storage: &usize| operator.name.ends_with('_') || reads.iter().all(|read| read.storage != *storage);
        let writes = results.iter().map(|result| result.storage).filter(is_written).collect_vec();
        for of_one_argument in reads.chunk_by(|one, next| one.argument() == next.argument()) {
            for (earlier, read) in of_one_argument.iter().enumerate() {
                uses.extend(uses_of_read(operator, read, earlier, &writes));
            }
        }
    }
    uses
}

/// Returns the uses of one tensor that a call read. `earlier` tensors come before it in the same argument, and `writes`
/// has the storages that the call wrote.
fn uses_of_read<'a>(operator: &'a Operator, read: &RawAccess, earlier: usize, writes: &[usize]) -> Vec<TensorUse<'a>> {
    let tensor_use = |usage, writes: &[usize]| TensorUse {
        operator: &operator.name,
        reads: read.storage,
        usage,
        writes: writes.to_vec(),
    };
    let tensor = read.argument().and_then(|argument| TensorArgument::of(operator, argument, earlier));
    let mut uses = Vec::new();
    if tensor.as_ref().is_some_and(TensorArgument::steers) {
        uses.push(tensor_use(Usage::Steers, &[]));
    }
    // The second result of packing has the sizes of the batches, which follow from the lengths and not from the data.
    let is_packed_data = operator.short_name == "pack_padded_sequence" && read.argument() == Some(0);
    let writes = if is_packed_data { &writes[..writes.len().min(1)] } else { writes };
    if let Some(usage) = tensor.map_or(Some(Usage::Computes), |tensor| tensor.usage()) {
        // A result after the first, such as the order that a sort found, is never a copy.
        uses.push(tensor_use(Usage::Computes, writes.get(1..).unwrap_or_default()));
        uses.push(tensor_use(usage, writes));
    }
    uses
}
