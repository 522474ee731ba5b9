//! Chooses the values of an open input from what the model does with it.
//!
//! An index covers its table, a length is the whole length, and a mask hides nothing. If the values decide how much
//! work the model does in any other way, the user is asked for them.

use super::findings::{Extent, Findings};
use crate::model::DType;
use crate::profile::Contents;

/// A generated input that has neither a `range` nor a `fill`.
#[derive(Clone, Debug)]
pub struct OpenInput {
    /// The model's name for the input, or else its position, as in "input 2".
    pub name: String,
    /// Whether the input's entry in `inputs` has that name.
    pub is_passed_by_name: bool,
    pub dtype: DType,
    /// Whether that entry must give the type. It need not for an ONNX model, whose graph gives it.
    pub needs_dtype: bool,
    /// Each size is `None` if neither the profile nor the model's file gives it.
    pub sizes: Vec<Option<i64>>,
}

/// What is to be done about the values of one open input.
#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    /// The input gets these values.
    Values(Contents),
    /// The input is an index or a length for a tensor whose size only a trial run can show. `meanwhile` has values
    /// that are valid in that run.
    NeedsSizes { meanwhile: Contents, operator: String },
    /// The user must give the values, because they decide through this operator how much work is done.
    Ask { operator: String },
}

impl Choice {
    /// Returns the values to run with, which are provisional unless this is `Values`.
    pub fn contents(&self) -> Contents {
        match self {
            Self::Values(contents) | Self::NeedsSizes { meanwhile: contents, .. } => *contents,
            Self::Ask { .. } => Contents::Random,
        }
    }
}

impl OpenInput {
    fn is_integer(&self) -> bool {
        !self.dtype.is_float() && self.dtype != DType::Bool
    }

    /// Returns whether the elements are bytes, as the pixels of an image are.
    fn is_bytes(&self) -> bool {
        matches!(self.dtype, DType::Uint8 | DType::Int8)
    }

    /// Returns whether the input has the shape of a tensor of lengths.
    fn has_one_number_for_each_sequence(&self) -> bool {
        self.sizes.iter().skip(1).all(|size| *size == Some(1))
    }

    /// Returns whether the input is more than a single flag or ratio.
    fn has_positions(&self) -> bool {
        self.sizes.len() > 1 || self.sizes.iter().any(|size| *size != Some(1))
    }

    /// Returns the value with which the input hides nothing, if it is a mask and that value can be told.
    fn mask_value_that_hides_nothing(&self, findings: &Findings) -> Option<bool> {
        let name = self.name.to_lowercase();
        let is_named_mask = name.contains("mask");
        // Counts and durations are multiplied and negated too, so an integer that steers the work is taken
        // for a mask only if its name says so.
        let may_be_a_mask = is_named_mask
            || self.dtype == DType::Bool
            || (self.is_integer() && !self.is_bytes() && findings.steers.is_none());
        let by_use = findings.hides_nothing_with.or(findings.becomes_a_bias.then_some(true));
        // In a padding mask, true may mean kept or hidden, depending on the library.
        let by_name = (is_named_mask && !name.contains("pad")).then_some(true);
        // A float mask may be a bias already, and its uses then say nothing of it.
        let by_use = by_use.filter(|_| !self.dtype.is_float() || findings.steers.is_none());
        by_use.or(by_name).filter(|_| may_be_a_mask && self.has_positions())
    }
}

fn asking(operator: &str) -> Choice {
    Choice::Ask { operator: operator.to_owned() }
}

fn needing_sizes(meanwhile: f64, operator: &str) -> Choice {
    Choice::NeedsSizes { meanwhile: Contents::Fill(meanwhile), operator: operator.to_owned() }
}

/// Chooses the values of an input that indexes tables, of which `table` is the smallest.
fn as_an_index(input: &OpenInput, table: &Extent, findings: &Findings) -> Choice {
    match (&findings.steers, table.size) {
        (Some(operator), _) => asking(operator),
        _ if input.dtype.is_float() => asking(&table.operator),
        (None, None) => needing_sizes(0.0, &table.operator),
        // One range must serve all of the tables, and it would leave most of a much larger one unread.
        (None, Some(rows)) if findings.rows_of_largest_table > 2 * rows => asking(&table.operator),
        (None, Some(rows)) => Choice::Values(Contents::Uniform {
            low: 0.0,
            high: (rows.max(1) as f64).min(input.dtype.whole_numbers().end),
        }),
    }
}

/// Chooses the values of `input`. The first rule that applies wins: index, length, mask, and then anything else.
pub fn choose(input: &OpenInput, findings: &Findings) -> Choice {
    let whole_numbers = input.dtype.whole_numbers();
    let may_be_a_length = input.is_integer() && input.has_one_number_for_each_sequence();

    if let Some(table) = findings.smallest_table.as_ref().filter(|_| input.dtype != DType::Bool) {
        return as_an_index(input, table, findings);
    }
    if let Some(sequence) = findings.shortest_sequence.as_ref().filter(|_| may_be_a_length) {
        return match sequence.size {
            None => needing_sizes(1.0, &sequence.operator),
            Some(length) => Choice::Values(Contents::Fill((length as f64).min(whole_numbers.end - 1.0))),
        };
    }
    if let Some(value) = input.mask_value_that_hides_nothing(findings) {
        return Choice::Values(Contents::Fill(value.into()));
    }
    let becomes_an_index = findings.becomes_an_index.as_ref().filter(|_| input.is_integer() && !input.is_bytes());
    let becomes_a_length = findings.becomes_a_length.as_ref().filter(|_| may_be_a_length);
    match findings.steers.as_ref().or(becomes_an_index).or(becomes_a_length) {
        Some(operator) => asking(operator),
        None if input.is_bytes() => {
            Choice::Values(Contents::Uniform { low: whole_numbers.start, high: whole_numbers.end })
        }
        None => Choice::Values(Contents::Random),
    }
}

/// Chooses values for a model whose operators cannot be seen. Any integer input of such a model may be an index or a
/// length, so the user is asked for it unless its name or its type says what it is.
pub fn choose_without_operators(input: &OpenInput, what_hides_them: &str) -> Choice {
    match choose(input, &Findings::default()) {
        Choice::Values(Contents::Random) if input.is_integer() => asking(what_hides_them),
        choice => choice,
    }
}
