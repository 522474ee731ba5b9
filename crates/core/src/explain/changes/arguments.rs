//! Finds the arguments, such as a `dim` or a `stride`, in which two calls of one operator differ, and words each
//! change.
//!
//! A tensor counts here only if one side passes it and the other does not. `edits` compares the tensors that both pass.

use itertools::Itertools;

use crate::model::{Operand, Operator, Sides};
use crate::util::display::{exact, plural};

/// A list with more items than this is described by its length.
const LONGEST_LIST: usize = 8;
/// A text with more characters than this is cut short.
const LONGEST_TEXT: usize = 40;

/// An argument of a PyTorch operator, or an attribute of an ONNX node, that has another value in the candidate.
pub struct ChangedArgument<'a> {
    pub name: &'a str,
    /// A value is `None` on a side that does not set it.
    values: Sides<Option<&'a Operand>>,
}

/// Returns the named arguments that differ between two calls of one operator.
pub fn changed(calls: Sides<&Operator>) -> Vec<ChangedArgument<'_>> {
    let is_tensor = |value: Option<&Operand>| value.is_some_and(|value| !value.tensors().is_empty());
    let mut changed = Vec::new();
    for name in calls.candidate.input_names.iter().chain(&calls.baseline.input_names).unique() {
        let values = calls.map(|call| value_of(call, name));
        if values.baseline != values.candidate && !(is_tensor(values.baseline) && is_tensor(values.candidate)) {
            changed.push(ChangedArgument { name, values });
        }
    }
    changed
}

fn value_of<'a>(call: &'a Operator, name: &str) -> Option<&'a Operand> {
    let position = call.input_names.iter().position(|known| known == name)?;
    call.inputs.get(position).filter(|value| **value != Operand::None)
}

fn abbreviate(value: Option<&Operand>) -> String {
    match value {
        None => "unset".to_owned(),
        Some(Operand::List(items)) if items.len() > LONGEST_LIST => format!("a list of {}", exact(items.len() as u64)),
        Some(Operand::Text(text)) if text.chars().count() > LONGEST_TEXT => {
            format!("{:?}", text.chars().take(LONGEST_TEXT).chain(['…']).collect::<String>())
        }
        Some(value) => value.to_string(),
    }
}

impl ChangedArgument<'_> {
    pub fn is_set_on_both_sides(&self) -> bool {
        self.values.baseline.is_some() && self.values.candidate.is_some()
    }

    /// Says what happened to the argument, in words that follow its name, such as "went from 4 to 0".
    pub fn describe(&self) -> String {
        let shown = self.values.map(abbreviate);
        if shown.baseline != shown.candidate {
            return format!("went from {} to {}", shown.baseline, shown.candidate);
        }
        // The two values are so long that their abbreviations hide the difference.
        match self.values {
            Sides { candidate: Some(Operand::List(candidate)), baseline: Some(Operand::List(baseline)) } => {
                let differing = baseline.iter().zip(candidate).filter(|(old, new)| old != new).count();
                format!("changed in {} of its {}", exact(differing as u64), plural(candidate.len(), "value"))
            }
            _ => "changed".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tensor;

    fn changes(baseline: &[(&str, Operand)], candidate: &[(&str, Operand)]) -> String {
        let calls = Sides { candidate, baseline }.map(|arguments| {
            let (input_names, inputs) =
                arguments.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).unzip();
            Operator { input_names, inputs, ..Operator::default() }
        });
        let changed = changed(Sides { candidate: &calls.candidate, baseline: &calls.baseline });
        changed.iter().map(|argument| format!("{} {}", argument.name, argument.describe())).join("; ")
    }

    #[test]
    fn what_only_one_side_gives_is_a_change_and_what_neither_does_is_not() {
        assert_eq!(changes(&[("level", Operand::Int(4))], &[]), "level went from 4 to unset");
        assert_eq!(changes(&[], &[("mode", Operand::Text("cubic".into()))]), "mode went from unset to \"cubic\"");
        let mask = [("mask", tensor(&[2, 2]))];
        assert_eq!(changes(&[("mask", Operand::None)], &mask), "mask went from unset to float32 2×2");
        assert_eq!(changes(&[("mask", Operand::None)], &[]), "");
        assert_eq!(changes(&[("mask", tensor(&[4]))], &mask), "");
    }

    #[test]
    fn long_lists_and_texts_are_described() {
        let list = |numbers: std::ops::Range<i64>| [("ids", Operand::List(numbers.map(Operand::Int).collect()))];
        assert_eq!(changes(&list(0..2), &list(0..1200)), "ids went from [0, 1] to a list of 1,200");
        let mut edited = list(0..1200);
        let Operand::List(items) = &mut edited[0].1 else { unreachable!() };
        items[900] = Operand::Int(0);
        assert_eq!(changes(&list(0..1200), &edited), "ids changed in 1 of its 1,200 values");
        let text = |ending: &str| [("pattern", Operand::Text("é".repeat(500) + ending))];
        assert_eq!(changes(&text("a"), &text("b")), "pattern changed");
        assert_eq!(changes(&[], &text("")), format!("pattern went from unset to \"{}…\"", "é".repeat(40)));
    }
}
