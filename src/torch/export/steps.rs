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
    /// `target` is as the archive spells it: `torch.ops.aten.add.Tensor`. An input without a name goes by position.
    Call {
        target: String,
        inputs: Vec<(String, StepOperand)>,
        outputs: Vec<StepOperand>,
        /// An index into the compiler's `sites`.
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
    /// Steps up to `While` work out its condition.
    Loop,
    While(Register),
    EndLoop,
    Autocast {
        device: String,
        dtype: Option<i32>,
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
            Self::If(condition) | Self::While(condition) => vec![*condition],
            _ => Vec::new(),
        }
    }

    fn writes(&self, register: Register) -> bool {
        match self {
            Self::Call { outputs, .. } => outputs.iter().any(|output| output.registers.contains(&register)),
            Self::Calculate { output, .. } | Self::Copy { to: output, .. } => *output == register,
            _ => false,
        }
    }
}

/// Releases each register but the `kept` ones after its last use.
pub fn with_releases(steps: Vec<Step>, kept: &HashSet<Register>) -> Vec<Step> {
    let (mut last_use, mut made_at) = (HashMap::new(), HashMap::new());
    for (index, step) in steps.iter().enumerate() {
        for register in step.registers() {
            last_use.insert(register, index);
            made_at.entry(register).or_insert_with(|| step.writes(register).then_some(index));
        }
    }
    let (mut released, mut branches, mut result) = (Vec::new(), Vec::new(), Vec::new());
    // Where each open loop began, and the registers from before it that its next turn may need.
    let mut loops: Vec<(usize, Vec<Register>)> = Vec::new();
    for (index, step) in steps.into_iter().enumerate() {
        let mut dead = step.registers();
        dead.retain(|register| !kept.contains(register) && last_use.get(register) == Some(&index));
        dead.dedup();
        dead.retain(|register| {
            let outermost = loops.iter_mut().find(|(start, _)| made_at[register] < Some(*start));
            outermost.map(|(_, held)| held.push(*register)).is_none()
        });
        match step {
            Step::If(_) => branches.push(released.len()),
            // The branch that holds a register's last use may not be the one that ran.
            Step::EndIf => dead = released.split_off(branches.pop().unwrap_or_default()),
            Step::Loop => {
                branches.push(released.len());
                loops.push((index, Vec::new()));
            }
            // The last turn leaves in the middle.
            Step::EndLoop => {
                dead = released.split_off(branches.pop().unwrap_or_default());
                dead.extend(loops.pop().unwrap_or_default().1);
            }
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

    #[test]
    fn a_value_from_before_a_loop_lasts_until_its_end() {
        let steps = vec![Loop, While(9), Copy { from: 0, to: 1 }, Copy { from: 1, to: 9 }, EndLoop];
        let expected = [
            Loop,
            While(9),
            Copy { from: 0, to: 1 },
            Copy { from: 1, to: 9 },
            Release(1),
            EndLoop,
            Release(1),
            Release(0),
        ];
        assert_eq!(with_releases(steps, &HashSet::from([9])), expected);
    }
}
