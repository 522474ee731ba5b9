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
    pub fn is_integer(&self) -> bool {
        !self.dtype.is_float() && self.dtype != DType::Bool
    }

    /// As the pixels of an image are.
    fn is_bytes(&self) -> bool {
        matches!(self.dtype, DType::Uint8 | DType::Int8)
    }

    /// As lengths have.
    fn has_one_number_for_each_sequence(&self) -> bool {
        self.sizes.iter().skip(1).all(|size| *size == Some(1))
    }

    /// The value with which it hides nothing, if it is a mask.
    fn as_a_mask(&self, findings: &Findings) -> Option<bool> {
        let by_use = findings.hides_nothing_with.filter(|_| !self.dtype.is_float() && !self.is_bytes());
        by_use.or(self.name.to_lowercase().contains("mask").then_some(true))
    }
}

/// An index covers its table, a length is the whole length, and a mask hides nothing.
pub fn choose(input: &OpenInput, findings: &Findings) -> Choice {
    let ask = |operator: &String| Choice::Ask { operator: operator.clone() };
    let needs_sizes = |meanwhile, operator: &String| Choice::NeedsSizes {
        meanwhile: Contents::Fill(meanwhile),
        operator: operator.clone(),
    };
    let whole_numbers = input.dtype.whole_numbers();
    let may_be_a_length = input.is_integer() && input.has_one_number_for_each_sequence();

    if let Some(table) = findings.table.as_ref().filter(|_| input.is_integer()) {
        return match (&findings.steers, table.size) {
            (Some(operator), _) => ask(operator),
            (None, None) => needs_sizes(0.0, &table.operator),
            (None, Some(rows)) => {
                Choice::Values(Contents::Uniform { low: 0.0, high: (rows.max(1) as f64).min(whole_numbers.end) })
            }
        };
    }
    if let Some(sequence) = findings.sequence.as_ref().filter(|_| may_be_a_length) {
        return match sequence.size {
            None => needs_sizes(1.0, &sequence.operator),
            Some(length) => Choice::Values(Contents::Fill((length as f64).min(whole_numbers.end - 1.0))),
        };
    }
    if let Some(value) = input.as_a_mask(findings) {
        return Choice::Values(Contents::Fill(value.into()));
    }
    let becomes_an_index = findings.becomes_an_index.as_ref().filter(|_| input.is_integer() && !input.is_bytes());
    let becomes_a_length = findings.becomes_a_length.as_ref().filter(|_| may_be_a_length);
    match findings.steers.as_ref().or(becomes_an_index).or(becomes_a_length) {
        Some(operator) => ask(operator),
        None if input.is_bytes() => {
            Choice::Values(Contents::Uniform { low: whole_numbers.start, high: whole_numbers.end })
        }
        None => Choice::Values(Contents::Random),
    }
}

/// For a model whose operators cannot be seen. Any of its integers may be an index or a length.
pub fn choose_unseen(input: &OpenInput, what_hides_them: &str) -> Choice {
    match choose(input, &Findings::default()) {
        Choice::Values(Contents::Random) if input.is_integer() => Choice::Ask { operator: what_hides_them.to_owned() },
        choice => choice,
    }
}
