//! The Rust side of the interpreter that runs an exported graph. It hands the compiler's steps to shim/program.cpp, and
//! turns their branches and loops into jumps. The steps are executed in C++, because `cargo test` builds Rust without
//! optimisation and that would add_step to the model's time.

use std::collections::HashSet;
use std::ffi::{CString, c_char};
use std::ptr::null;

use anyhow::{Context, Result};

use super::steps::{Register, Step, StepOperand, with_releases};
use crate::torch::ffi::{Owned, Pointer, c_text, checked, copy_lent_text};
use crate::torch::value::Value;

/// A `StepOperand` with its name, laid out as shim/program.cpp reads it.
#[repr(C)]
struct RawOperand {
    name: *const c_char,
    registers: *const Register,
    count: usize,
    is_list: bool,
}

unsafe extern "C" {
    fn lb_program_new() -> Pointer;
    fn lb_program_clone(program: Pointer) -> Pointer;
    fn lb_program_free(program: Pointer);
    fn lb_program_register(program: Pointer, constant: Pointer) -> Register;
    fn lb_program_call(
        program: Pointer,
        name: *const c_char,
        overload: *const c_char,
        inputs: *const RawOperand,
        input_count: usize,
        outputs: *const RawOperand,
        output_count: usize,
        site: i32,
    );
    fn lb_program_calculate(
        program: Pointer,
        target: *const c_char,
        inputs: *const Register,
        count: usize,
        output: Register,
    );
    fn lb_program_copy(program: Pointer, from: Register, to: Register);
    fn lb_program_release(program: Pointer, register: Register);
    fn lb_program_mark(program: Pointer, mark: i32);
    fn lb_program_autocast(program: Pointer, device: Pointer, dtype: i32, enabled: bool);
    fn lb_program_end_autocast(program: Pointer);
    fn lb_program_jump(program: Pointer, condition: *const Register) -> usize;
    fn lb_program_length(program: Pointer) -> usize;
    fn lb_program_land(program: Pointer, jump: usize, target: usize);
    fn lb_operator_written(name: *const c_char, overload: *const c_char) -> *const c_char;
    fn lb_program_run(
        program: Pointer,
        arguments: Pointer,
        inputs: *const Register,
        outputs: *const Register,
        output_count: usize,
        with_marks: bool,
    ) -> Pointer;
}

/// Splits a target such as `torch.ops.aten.add.Tensor` into the dispatcher's name and overload, `aten::add` and
/// `Tensor`.
fn dispatcher_name(target: &str) -> Result<(CString, CString)> {
    let path: Vec<&str> = target.split('.').collect();
    let ["torch", "ops", namespace, name, overload] = path[..] else { anyhow::bail!("it is not an operator") };
    Ok((c_text(&format!("{namespace}::{name}"))?, c_text(if overload == "default" { "" } else { overload })?))
}

/// Returns the names of the arguments that an operator changes in place.
pub fn written_arguments(target: &str) -> Result<Vec<String>> {
    let (name, overload) = dispatcher_name(target)?;
    // SAFETY: both strings outlive the call, and its result is read at once.
    Ok(serde_json::from_str(&unsafe { copy_lent_text(lb_operator_written(name.as_ptr(), overload.as_ptr())) }?)?)
}

/// A program in the shim, with its registers.
pub struct Interpreter {
    program: Owned,
    constants: HashSet<Register>,
    /// The registers that a run fills with its arguments.
    pub inputs: Vec<Register>,
    /// The registers whose values a run returns.
    pub outputs: Vec<Register>,
}

// SAFETY: a program belongs to no thread, and shares only tensors, whose counts are atomic.
unsafe impl Send for Interpreter {}

// SAFETY, for each call below: `program` is live, its registers came from `lb_program_register`,
// and the other arguments outlive the call.
impl Interpreter {
    pub fn new() -> Result<Self> {
        let program = unsafe { Owned::new(lb_program_new(), lb_program_free) }?;
        Ok(Self { program, constants: HashSet::new(), inputs: Vec::new(), outputs: Vec::new() })
    }

    /// Returns a copy that shares the weights, and can run on another thread at the same time.
    pub fn with_own_registers(&self) -> Result<Self> {
        let program = unsafe { Owned::new(lb_program_clone(self.program.get()), lb_program_free) }?;
        Ok(Self {
            program,
            constants: self.constants.clone(),
            inputs: self.inputs.clone(),
            outputs: self.outputs.clone(),
        })
    }

    /// Adds a register that runs write to.
    pub fn new_variable(&mut self) -> Result<Register> {
        checked(unsafe { lb_program_register(self.program.get(), std::ptr::null_mut()) })
    }

    /// Adds a register that always holds `value`.
    pub fn new_constant(&mut self, value: &Value) -> Result<Register> {
        let register = checked(unsafe { lb_program_register(self.program.get(), value.get()) })?;
        self.constants.insert(register);
        Ok(register)
    }

    /// Adds the program's steps, and resolves their operators. `outputs` must be complete by now, since every other
    /// variable is released after its last use.
    pub fn assemble(&mut self, steps: Vec<Step>) -> Result<()> {
        let kept = self.constants.iter().chain(&self.outputs).copied().collect();
        let mut jumps = Vec::new();
        with_releases(steps, &kept).iter().try_for_each(|step| match step {
            Step::Call { target, .. } | Step::Calculate { target, .. } => {
                self.add_step(step, &mut jumps).with_context(|| format!("cannot run the node `{target}`"))
            }
            _ => self.add_step(step, &mut jumps),
        })
    }

    /// Adds one step. `jumps` is a stack of the places that the open branches and loops still have to connect: jumps
    /// that have no target yet, and the starts of loops.
    fn add_step(&mut self, step: &Step, jumps: &mut Vec<usize>) -> Result<()> {
        let program = self.program.get();
        let unmatched = "an unmatched branch or loop";
        let land_here = |jump| unsafe { lb_program_land(program, jump, lb_program_length(program)) };
        unsafe {
            match step {
                Step::Call { target, inputs, outputs, site } => self.add_call(target, inputs, outputs, *site)?,
                Step::Calculate { target, inputs, output } => {
                    lb_program_calculate(program, c_text(target)?.as_ptr(), inputs.as_ptr(), inputs.len(), *output);
                }
                Step::Copy { from, to } => lb_program_copy(program, *from, *to),
                Step::Release(register) => lb_program_release(program, *register),
                Step::Mark(mark) => lb_program_mark(program, *mark as i32),
                Step::If(condition) | Step::While(condition) => jumps.push(lb_program_jump(program, condition)),
                Step::Else => {
                    let over_the_else_branch = lb_program_jump(program, null());
                    land_here(jumps.pop().context(unmatched)?);
                    jumps.push(over_the_else_branch);
                }
                Step::EndIf => land_here(jumps.pop().context(unmatched)?),
                Step::Loop => jumps.push(lb_program_length(program)),
                Step::EndLoop => {
                    let exit = jumps.pop().context(unmatched)?;
                    let start = jumps.pop().context(unmatched)?;
                    lb_program_land(program, lb_program_jump(program, null()), start);
                    land_here(exit);
                }
                Step::Autocast { device, dtype, enabled } => {
                    lb_program_autocast(program, Value::device(device)?.get(), dtype.unwrap_or(-1), *enabled);
                }
                Step::EndAutocast => lb_program_end_autocast(program),
            }
        }
        checked(())
    }

    fn add_call(
        &mut self,
        target: &str,
        inputs: &[(String, StepOperand)],
        outputs: &[StepOperand],
        site: Option<usize>,
    ) -> Result<()> {
        let (name, overload) = dispatcher_name(target)?;
        let names = inputs.iter().map(|(name, _)| c_text(name)).collect::<Result<Vec<CString>>>()?;
        let raw = |name: *const c_char, operand: &StepOperand| RawOperand {
            name,
            registers: operand.registers.as_ptr(),
            count: operand.registers.len(),
            is_list: operand.is_list,
        };
        let inputs: Vec<RawOperand> =
            names.iter().zip(inputs).map(|(name, (_, input))| raw(name.as_ptr(), input)).collect();
        let outputs: Vec<RawOperand> = outputs.iter().map(|output| raw(null(), output)).collect();
        let program = self.program.get();
        checked(unsafe {
            lb_program_call(
                program,
                name.as_ptr(),
                overload.as_ptr(),
                inputs.as_ptr(),
                inputs.len(),
                outputs.as_ptr(),
                outputs.len(),
                site.map_or(-1, |site| site as i32),
            )
        })
    }

    /// Runs the program, and returns a tuple of its outputs. Marks are recorded only `with_marks`.
    ///
    /// # Safety
    /// `arguments` must be a tuple with one value for each of `inputs`.
    pub unsafe fn run(&mut self, arguments: &Value, with_marks: bool) -> Result<Value> {
        let inputs = self.inputs.as_ptr();
        let outputs = self.outputs.as_ptr();
        unsafe {
            Value::adopt(lb_program_run(
                self.program.get(),
                arguments.get(),
                inputs,
                outputs,
                self.outputs.len(),
                with_marks,
            ))
        }
    }
}
