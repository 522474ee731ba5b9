//! Works out what an input is for, so that one whose values the profile leaves open gets fitting ones.
//!
//! A back end lists what each operator does with each tensor that it reads. `findings` follows one input through that
//! list, `choose` turns the findings into values, and `question` asks for those that cannot be told.

mod findings;
mod question;
#[cfg(test)]
mod tests;

pub use findings::{Findings, Step, Use};
pub use question::ask;

use crate::profile::{Contents, DType};
use findings::Extent;

/// A generated input that has neither a `range` nor a `fill`.
#[derive(Clone, Debug)]
pub struct OpenInput {
    /// The model's name for it, or else its position in words.
    pub name: String,
    /// Whether its entry in `inputs` has that name.
    pub is_passed_by_name: bool,
    pub dtype: DType,
    /// Whether its entry must say the type, which an ONNX graph does by itself.
    pub needs_dtype: bool,
    /// Each is `None` while nothing gives it.
    pub sizes: Vec<Option<i64>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Values(Contents),
    /// It is an index or a length, of a tensor whose size only a run can show. These values will do for that run.
    NeedsSizes {
        meanwhile: Contents,
        operator: String,
    },
    /// Its values decide how much work is done, through this operator.
    Ask {
        operator: String,
    },
}

impl Choice {
    /// The values to run with, as far as they are known.
    pub fn so_far(choices: &[Self]) -> Vec<Contents> {
        let contents = |choice: &Self| match choice {
            Self::Values(contents) | Self::NeedsSizes { meanwhile: contents, .. } => *contents,
            Self::Ask { .. } => Contents::Random,
        };
        choices.iter().map(contents).collect()
    }
}

impl OpenInput {
    fn is_integer(&self) -> bool {
        !self.dtype.is_float() && self.dtype != DType::Bool
    }

    /// Whether its elements are bytes, as the pixels of an image are.
    fn is_bytes(&self) -> bool {
        matches!(self.dtype, DType::Uint8 | DType::Int8)
    }

    /// A tensor of lengths has this shape.
    fn has_one_number_for_each_sequence(&self) -> bool {
        self.sizes.iter().skip(1).all(|size| *size == Some(1))
    }

    /// Whether it is more than a single flag or ratio.
    fn has_positions(&self) -> bool {
        self.sizes.len() > 1 || self.sizes.iter().any(|size| *size != Some(1))
    }

    /// The value with which it hides nothing, if it is a mask and that can be told.
    fn as_a_mask(&self, findings: &Findings) -> Option<bool> {
        let name = self.name.to_lowercase();
        let is_named_so = name.contains("mask");
        // Counts and durations are multiplied and negated too, so an integer that steers needs the name.
        let may_be_one = is_named_so
            || self.dtype == DType::Bool
            || (self.is_integer() && !self.is_bytes() && findings.steers.is_none());
        let by_use = findings.hides_nothing_with.or(findings.becomes_a_bias.then_some(true));
        // In a padding mask, true means either, depending on the library.
        let by_name = (is_named_so && !name.contains("pad")).then_some(true);
        // A float mask may be a bias already, and its uses then say nothing of it.
        let by_use = by_use.filter(|_| !self.dtype.is_float() || findings.steers.is_none());
        by_use.or(by_name).filter(|_| may_be_one && self.has_positions())
    }
}

fn asking(operator: &str) -> Choice {
    Choice::Ask { operator: operator.to_owned() }
}

fn needing_sizes(meanwhile: f64, operator: &str) -> Choice {
    Choice::NeedsSizes { meanwhile: Contents::Fill(meanwhile), operator: operator.to_owned() }
}

/// One range must serve all of its tables, and would leave most of a much larger one unread.
fn as_an_index(input: &OpenInput, table: &Extent, findings: &Findings) -> Choice {
    match (&findings.steers, table.size) {
        (Some(operator), _) => asking(operator),
        _ if input.dtype.is_float() => asking(&table.operator),
        (None, None) => needing_sizes(0.0, &table.operator),
        (None, Some(rows)) if findings.most_rows > 2 * rows => asking(&table.operator),
        (None, Some(rows)) => Choice::Values(Contents::Uniform {
            low: 0.0,
            high: (rows.max(1) as f64).min(input.dtype.whole_numbers().end),
        }),
    }
}

/// An index covers its table, a length is the whole length, and a mask hides nothing.
pub fn choose(input: &OpenInput, findings: &Findings) -> Choice {
    let whole_numbers = input.dtype.whole_numbers();
    let may_be_a_length = input.is_integer() && input.has_one_number_for_each_sequence();

    if let Some(table) = findings.table.as_ref().filter(|_| input.dtype != DType::Bool) {
        return as_an_index(input, table, findings);
    }
    if let Some(sequence) = findings.sequence.as_ref().filter(|_| may_be_a_length) {
        return match sequence.size {
            None => needing_sizes(1.0, &sequence.operator),
            Some(length) => Choice::Values(Contents::Fill((length as f64).min(whole_numbers.end - 1.0))),
        };
    }
    if let Some(value) = input.as_a_mask(findings) {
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

/// For a model whose operators cannot be seen. Any of its integers may be an index or a length.
pub fn choose_unseen(input: &OpenInput, what_hides_them: &str) -> Choice {
    match choose(input, &Findings::default()) {
        Choice::Values(Contents::Random) if input.is_integer() => asking(what_hides_them),
        choice => choice,
    }
}
