//! The higher-order operators that wrap a subgraph or one other operator, and run it once.

use anyhow::{Context, Result, bail, ensure};

use super::compiler::{Compiler, Scope};
use super::machine::written_by;
use super::schema::{Argument, Node};
use super::steps::{Register, Step, StepOperand};
use crate::torch::value::Value;

const PRINT: &str = "torch.ops.higher_order.print";

type Operands = Vec<(String, StepOperand)>;

fn take(operands: &mut Operands, name: &str) -> Option<StepOperand> {
    operands.iter().position(|(known, _)| known == name).map(|at| operands.remove(at).1)
}

impl Compiler {
    pub fn higher_order(&mut self, wrapper: &str, node: &Node, scope: &mut Scope) -> Result<()> {
        use Argument::{Bool, Graph, Operator, ScalarType, Text};
        let arguments: Vec<&Argument> = node.inputs.iter().map(|input| &input.arg).collect();
        self.attribute(node, &[]);
        let results = match (wrapper, &arguments[..]) {
            // Every run is in inference mode, where the grad mode changes nothing.
            ("wrap_with_set_grad_enabled", [_, Graph(body), operands @ ..])
            | ("invoke_subgraph", [Graph(body), _, operands @ ..]) => self.once(&body.graph, operands, scope)?,
            ("hints_wrapper" | "strict_mode", [Graph(body), operands, ..]) => {
                self.once(&body.graph, &[operands], scope)?
            }
            ("wrap_with_autocast", [Text(device), dtype, Bool(enabled), _, Graph(body), operands @ ..]) => {
                let dtype = if let ScalarType(dtype) = dtype { Some(dtype.element()?.number()) } else { None };
                // A region for a device that the model was not on had no effect, and must gain none.
                let device = if *device == self.retarget.device.0 { self.device(device) } else { device.clone() };
                self.steps.push(Step::Autocast { device, dtype, enabled: *enabled });
                let results = self.once(&body.graph, operands, scope)?;
                self.steps.push(Step::EndAutocast);
                results
            }
            ("print", [text, ..]) => return self.print(text, scope),
            ("with_effects", [token, Operator(target), ..]) => return self.with_effects(token, target, node, scope),
            ("auto_functionalized" | "auto_functionalized_v2", [Operator(target), ..]) => {
                return self.functionalized(target, node, scope);
            }
            ("out_dtype", [Operator(target), dtype, operands @ ..]) => {
                vec![self.out_dtype(target, dtype, operands, scope)?]
            }
            _ => self.control_flow(wrapper, &arguments, scope)?,
        };
        let outputs = self.define_all(&node.outputs, scope)?;
        self.copy_all(&results, &outputs)
    }

    fn once(&mut self, body: &super::schema::Graph, operands: &[&Argument], scope: &Scope) -> Result<Vec<Register>> {
        let operands = self.items(operands, scope)?;
        self.inline(body, &operands)
    }

    /// Only Python can fill in the values.
    fn print(&mut self, text: &Argument, scope: &Scope) -> Result<()> {
        let text = self.operand(text, scope)?;
        self.call("torch.ops.aten._print.default", vec![(String::new(), text)], Vec::new());
        Ok(())
    }

    /// A token only keeps effects in order, as the steps are anyway.
    fn with_effects(&mut self, token: &Argument, target: &str, node: &Node, scope: &mut Scope) -> Result<()> {
        let (next_token, results) = node.outputs.split_first().context("it returns no token")?;
        let (token, next_token) = (self.items(&[token], scope)?, self.define(next_token, scope)?.registers);
        self.copy_all(&token, &next_token)?;
        if let (PRINT, [text, ..]) = (target, &node.inputs[2..]) {
            return self.print(&text.arg, scope);
        }
        let inputs = self.operands(&node.inputs[2..], scope)?;
        let outputs = results.iter().map(|result| self.define(result, scope)).collect::<Result<_>>()?;
        self.call(target, inputs, outputs);
        Ok(())
    }

    /// Calls an operator on copies of what it writes to, and returns those after its own results.
    fn functionalized(&mut self, target: &str, node: &Node, scope: &mut Scope) -> Result<()> {
        let mut inputs = self.operands(&node.inputs[1..], scope)?;
        let written = written_by(target).with_context(|| format!("cannot run `{target}`"))?;
        let mut copies = Vec::new();
        if let Some(bases) = take(&mut inputs, "_all_bases") {
            copies = self.clones(&bases)?.registers;
            for name in written {
                let view = self.views(&name, node, &mut inputs, &copies)?;
                inputs.push((name, view));
            }
        } else {
            for name in written {
                let original = take(&mut inputs, &name).with_context(|| format!("it lacks `{name}`"))?;
                let is_none = matches!(node.argument(&name), Some(Argument::None(_)));
                let copy = if is_none { original } else { self.clones(&original)? };
                copies.extend(&copy.registers);
                inputs.push((name, copy));
            }
        }
        let mut outputs = node.outputs.iter().map(|it| self.define(it, scope)).collect::<Result<Vec<_>>>()?;
        let mut changed = Vec::new();
        while changed.len() < copies.len() {
            changed.splice(0..0, outputs.pop().context("it has too few outputs")?.registers);
        }
        self.call(target, inputs, outputs);
        self.copy_all(&copies, &changed)
    }

    fn clones(&mut self, tensors: &StepOperand) -> Result<StepOperand> {
        let registers = tensors.registers.iter().map(|tensor| self.aten("clone.default", &[*tensor]));
        Ok(StepOperand { registers: registers.collect::<Result<_>>()?, is_list: tensors.is_list })
    }

    /// The argument `name`, which is one view of the `bases`, or a list of them.
    fn views(&mut self, name: &str, node: &Node, inputs: &mut Operands, bases: &[Register]) -> Result<StepOperand> {
        let length = format!("_{name}_length");
        match (take(inputs, &length), node.argument(&length)) {
            (_, Some(Argument::Int(length))) => {
                let views = (0..*length).map(|index| self.view(&format!("_{name}_{index}"), node, inputs, bases));
                Ok(StepOperand { registers: views.collect::<Result<_>>()?, is_list: true })
            }
            (Some(none), _) => Ok(none),
            (None, _) => self.view(&format!("_{name}"), node, inputs, bases).map(StepOperand::single),
        }
    }

    fn view(&mut self, prefix: &str, node: &Node, inputs: &mut Operands, bases: &[Register]) -> Result<Register> {
        let mut part = |suffix: &str| take(inputs, &format!("{prefix}_{suffix}"));
        let [index, _] = ["base_index", "alias"].map(&mut part);
        ensure!(index.is_some(), "it does not say which tensor `{prefix}` is");
        let base = match node.argument(&format!("{prefix}_base_index")) {
            Some(Argument::Int(index)) => *bases.get(*index as usize).context("it views a tensor that it lacks")?,
            _ => return self.machine.constant(&Value::none()?),
        };
        let forms = [
            ("as_strided.default", ["size", "stride", "storage_offset"]),
            ("slice.Tensor", ["slice_dim", "slice_start", "slice_end"]),
        ];
        for (operator, parts) in forms {
            if let [Some(first), Some(second), Some(third)] = parts.map(&mut part) {
                return self.aten_on(operator, vec![StepOperand::single(base), first, second, third]);
            }
        }
        Ok(base)
    }

    /// An operator that accumulates in a wider type than that of its operands.
    fn out_dtype(&mut self, target: &str, dtype: &Argument, operands: &[&Argument], scope: &Scope) -> Result<Register> {
        let [dtype] = self.items(&[dtype], scope)?[..] else { bail!("its type is a list") };
        let mut inputs = Vec::new();
        for operand in operands {
            let mut input = self.operand(operand, scope)?;
            if let Argument::Tensor(_) = operand {
                input = StepOperand::single(self.calculate("promote", &[input.registers[0], dtype])?);
            }
            inputs.push((String::new(), input));
        }
        let result = self.machine.variable()?;
        self.call(target, inputs, vec![StepOperand::single(result)]);
        self.aten("to.dtype", &[result, dtype])
    }
}
