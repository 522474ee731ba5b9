//! The flat program that a graph compiles to.

use std::collections::{HashMap, HashSet};

pub type Register = u32;

#[derive(Clone, Debug, PartialEq)]
pub struct StepOperand {
    pub registers: Vec<Register>,
    pub is_list: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// `target` is as the archive spells it: `torch.ops.aten.add.Tensor`.
    Call {
        target: String,
        inputs: Vec<(String, StepOperand)>,
        outputs: Vec<StepOperand>,
        /// An index into the graph's stack traces.
        site: Option<usize>,
    },
    Calculate {
        target: String,
        inputs: Vec<Register>,
        output: Register,
    },
    Copy {
        from: Register,
        to: Register,
    },
    Mark(usize),
    If(Register),
    Else,
    EndIf,
    Autocast {
        device: String,
        dtype: Option<i64>,
        enabled: bool,
    },
    EndAutocast,
    Release(Register),
}

impl StepOperand {
    pub fn single(register: Register) -> Self {
        Self { registers: vec![register], is_list: false }
    }
}

impl Step {
    fn registers(&self) -> Vec<Register> {
        match self {
            Self::Call { inputs, outputs, .. } => inputs
                .iter()
                .map(|(_, input)| input)
                .chain(outputs)
                .flat_map(|operand| operand.registers.clone())
                .collect(),
            Self::Calculate { inputs, output, .. } => inputs.iter().chain([output]).copied().collect(),
            Self::Copy { from, to } => vec![*from, *to],
            Self::If(condition) => vec![*condition],
            _ => Vec::new(),
        }
    }
}

/// Releases each register but the `kept` ones after its last use.
pub fn with_releases(steps: Vec<Step>, kept: &HashSet<Register>) -> Vec<Step> {
    let mut last_use = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        last_use.extend(step.registers().into_iter().map(|register| (register, index)));
    }
    let mut released = Vec::new();
    let mut branches = Vec::new();
    let mut result = Vec::new();
    for (index, step) in steps.into_iter().enumerate() {
        let mut dead = step.registers();
        dead.retain(|register| !kept.contains(register) && last_use.get(register) == Some(&index));
        dead.dedup();
        match step {
            Step::If(_) => branches.push(released.len()),
            // The branch that holds a register's last use may not be the one that ran.
            Step::EndIf => dead = released.split_off(branches.pop().unwrap_or_default()),
            _ => {}
        }
        result.push(step);
        result.extend(dead.iter().copied().map(Step::Release));
        released.append(&mut dead);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::Step::*;
    use super::*;

    #[test]
    fn a_value_is_released_after_its_last_use_whichever_branch_runs() {
        let steps = vec![Copy { from: 0, to: 1 }, If(9), Copy { from: 1, to: 2 }, Else, Copy { from: 9, to: 2 }, EndIf];
        let expected = [
            Copy { from: 0, to: 1 },
            Release(0),
            If(9),
            Copy { from: 1, to: 2 },
            Release(1),
            Else,
            Copy { from: 9, to: 2 },
            EndIf,
            Release(1),
        ];
        assert_eq!(with_releases(steps, &HashSet::from([2, 9])), expected);
    }
}
