//! The arguments of a call that are not tensors, and those that only one side gives: which differ, and the words for it.

use itertools::Itertools;

use crate::model::{Operand, Operator};
use crate::util::display::{exact, plural};

/// Longer lists and texts are described, and not printed.
const LONGEST_LIST: usize = 8;
const LONGEST_TEXT: usize = 40;

/// An argument of a PyTorch operator, or an attribute of an ONNX node. A value is `None` where it is not set.
pub struct ChangedArgument<'a> {
    pub name: &'a str,
    then: Option<&'a Operand>,
    now: Option<&'a Operand>,
}

/// For two calls of one operator. Tensors that both have are compared elsewhere, by their types.
pub fn changed<'a>(then: &'a Operator, now: &'a Operator) -> Vec<ChangedArgument<'a>> {
    let value = |operator: &'a Operator, name: &str| {
        let position = operator.input_names.iter().position(|known| known == name)?;
        operator.inputs.get(position).filter(|value| **value != Operand::None)
    };
    let is_a_tensor = |value: Option<&Operand>| value.is_some_and(|value| !value.tensors().is_empty());
    let names = now.input_names.iter().chain(&then.input_names).unique();
    names
        .map(|name| ChangedArgument { name, then: value(then, name), now: value(now, name) })
        .filter(|it| it.then != it.now && !(is_a_tensor(it.then) && is_a_tensor(it.now)))
        .collect()
}

fn shortened(value: Option<&Operand>) -> String {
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
        self.then.is_some() && self.now.is_some()
    }

    /// What happened to it, to follow its name: "went from 4 to 0".
    pub fn change(&self) -> String {
        let (then, now) = (shortened(self.then), shortened(self.now));
        match (self.then, self.now) {
            _ if then != now => format!("went from {then} to {now}"),
            (Some(Operand::List(old)), Some(Operand::List(new))) => {
                let differing = old.iter().zip(new).filter(|(old, new)| old != new).count();
                format!("changed in {} of its {}", exact(differing as u64), plural(new.len(), "value"))
            }
            _ => "changed".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tensor;

    fn changes(then: &[(&str, Operand)], now: &[(&str, Operand)]) -> String {
        let [then, now] = [then, now].map(|arguments| {
            let (input_names, inputs) = arguments.iter().map(|(name, it)| ((*name).to_owned(), it.clone())).unzip();
            Operator { input_names, inputs, ..Operator::default() }
        });
        changed(&then, &now).iter().map(|it| format!("{} {}", it.name, it.change())).join("; ")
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
