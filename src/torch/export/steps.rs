//! Defines the flat program that an exported graph is compiled to. Each value of the graph lives in a numbered
//! register, and each step reads and writes registers. Branches and loops are marked by steps of their own. This file
//! also decides when each register is released, so that a run frees its tensors as early as Python would.

use std::collections::{HashMap, HashSet};

/// The number of a slot in the interpreter that holds one value.
pub type Register = u32;

/// An input or an output of an operator: one register, or a list of them.
#[derive(Clone, Debug, PartialEq)]
pub struct StepOperand {
    pub registers: Vec<Register>,
    pub is_list: bool,
}

/// One instruction for the interpreter.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Calls an operator through libtorch's dispatcher.
    Call {
        /// The operator as the archive spells it, such as `torch.ops.aten.add.Tensor`.
        target: String,
        /// The inputs with their names in the operator's schema. One with an empty name is passed by position.
        inputs: Vec<(String, StepOperand)>,
        outputs: Vec<StepOperand>,
        /// The node that makes the call, as an index into the compiler's `sites`.
        site: Option<usize>,
    },
    /// Does Python's arithmetic on sizes and other plain numbers, such as `_operator.add`. shim/arithmetic.cpp has the
    /// list.
    Calculate {
        target: String,
        inputs: Vec<Register>,
        output: Register,
    },
    /// Makes `to` refer to the same value as `from`, without copying a tensor's data.
    Copy {
        from: Register,
        to: Register,
    },
    /// Passes the boundary of a layer. Only an instrumented run records it.
    Mark(usize),
    If(Register),
    Else,
    EndIf,
    /// Begins a loop. The steps from here to its `While` compute the condition.
    Loop,
    /// Leaves the loop unless the register is true.
    While(Register),
    EndLoop,
    /// Begins a `torch.autocast` region. `dtype` is libtorch's number for the type.
    Autocast {
        device: String,
        dtype: Option<i32>,
        enabled: bool,
    },
    EndAutocast,
    /// Empties a register, which frees its tensor unless another register refers to that too.
    Release(Register),
}

impl StepOperand {
    pub fn single(register: Register) -> Self {
        Self { registers: vec![register], is_list: false }
    }
}

impl Step {
    /// Returns the registers that the step reads or writes.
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

/// A loop whose end has not been reached yet.
#[derive(Default)]
struct OpenLoop {
    /// The index of its `Loop` step.
    start: usize,
    /// The registers from before the loop whose last use is within it. The next iteration may need them again.
    held: Vec<Register>,
}

/// Inserts a `Release` after the last use of each register, except for the `kept` ones.
pub fn with_releases(steps: Vec<Step>, kept: &HashSet<Register>) -> Vec<Step> {
    let mut last_use = HashMap::new();
    // This is the step that first writes each register, or `None` for an input of the whole program.
    let mut made_at = HashMap::new();
    for (index, step) in steps.iter().enumerate() {
        for register in step.registers() {
            last_use.insert(register, index);
            made_at.entry(register).or_insert_with(|| step.writes(register).then_some(index));
        }
    }

    let mut result = Vec::new();
    let mut released = Vec::new();
    // For each open branch or loop, this is the length that `released` had at its start.
    let mut block_starts = Vec::new();
    let mut loops: Vec<OpenLoop> = Vec::new();
    for (index, step) in steps.into_iter().enumerate() {
        let mut last_used_here = step.registers();
        last_used_here.retain(|register| !kept.contains(register) && last_use.get(register) == Some(&index));
        last_used_here.dedup();
        let mut dead = Vec::new();
        for register in last_used_here {
            match loops.iter_mut().find(|open| made_at[&register] < Some(open.start)) {
                Some(outermost) => outermost.held.push(register),
                None => dead.push(register),
            }
        }
        match step {
            Step::If(_) => block_starts.push(released.len()),
            // The branch with a register's last use may not be the one that ran, so its releases are repeated here.
            Step::EndIf => dead = released.split_off(block_starts.pop().unwrap_or_default()),
            Step::Loop => {
                block_starts.push(released.len());
                loops.push(OpenLoop { start: index, held: Vec::new() });
            }
            // The last iteration leaves at the `While` and skips the body's releases, so they are repeated here too.
            Step::EndLoop => {
                dead = released.split_off(block_starts.pop().unwrap_or_default());
                dead.extend(loops.pop().unwrap_or_default().held);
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
