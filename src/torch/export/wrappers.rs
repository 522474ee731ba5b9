//! Compiles the nodes of an exported graph that wrap a subgraph or another operator, and run it once. PyTorch calls
//! these *higher-order operators*, and uses them for `torch.autocast`, `torch.no_grad`, operators with side effects and
//! the like. They exist only in Python, so each is replaced here by the steps that it stands for. Branches and loops
//! are passed on to control_flow.rs.

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::formats::pytorch::export::schema::{Argument, Graph, Node};

use super::compiler::{Compiler, Scope};
use super::interpreter::written_arguments;
use super::steps::{Register, Step, StepOperand};
use crate::torch::element::ElementType;
use crate::torch::value::Value;

const PRINT: &str = "torch.ops.higher_order.print";

/// The inputs of a call, with their names.
type Operands = Vec<(String, StepOperand)>;

fn remove_operand(operands: &mut Operands, name: &str) -> Option<StepOperand> {
    operands.iter().position(|(known, _)| known == name).map(|at| operands.remove(at).1)
}

impl Compiler {
    /// Compiles a node whose target is `torch.ops.higher_order.` followed by `wrapper`.
    pub fn higher_order(&mut self, wrapper: &str, node: &Node, scope: &mut Scope) -> Result<()> {
        use Argument::{Bool, Graph, Operator, ScalarType, Text};
        let arguments: Vec<&Argument> = node.inputs.iter().map(|input| &input.arg).collect();
        self.mark_layer_of(node, &[]);
        let results = match (wrapper, &arguments[..]) {
            // Every run is in inference mode, where the grad mode changes nothing.
            ("wrap_with_set_grad_enabled", [_, Graph(body), operands @ ..])
            | ("invoke_subgraph", [Graph(body), _, operands @ ..]) => self.run_once(&body.graph, operands, scope)?,
            ("hints_wrapper" | "strict_mode", [Graph(body), operands, ..]) => {
                self.run_once(&body.graph, &[operands], scope)?
            }
            ("wrap_with_autocast", [Text(device), dtype, Bool(enabled), _, Graph(body), operands @ ..]) => {
                let dtype =
                    if let ScalarType(dtype) = dtype { Some(ElementType::in_archive(dtype.0)?.number()) } else { None };
                // A region for a device that the model was not on had no effect, and must gain none.
                let device = if *device == self.retarget.exported_on { self.device(device) } else { device.clone() };
                self.steps.push(Step::Autocast { device, dtype, enabled: *enabled });
                let results = self.run_once(&body.graph, operands, scope)?;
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

    fn run_once(&mut self, body: &Graph, operands: &[&Argument], scope: &Scope) -> Result<Vec<Register>> {
        let operands = self.subgraph_operands(operands, scope)?;
        self.inline_subgraph(body, &operands)
    }

    /// Compiles a `print` of its format string as it stands, since only Python can fill in the values.
    fn print(&mut self, text: &Argument, scope: &Scope) -> Result<()> {
        let text = self.operand(text, scope)?;
        self.call("torch.ops.aten._print.default", vec![(String::new(), text)], Vec::new());
        Ok(())
    }

    /// Compiles a call with side effects. The node's inputs are a token, the operator and its arguments. The token only
    /// keeps effects in order, which the steps are anyway, so it is just passed on.
    fn with_effects(&mut self, token: &Argument, target: &str, node: &Node, scope: &mut Scope) -> Result<()> {
        let (next_token, results) = node.outputs.split_first().context("it returns no token")?;
        let token = self.subgraph_operands(&[token], scope)?;
        let next_token = self.define(next_token, scope)?.registers;
        self.copy_all(&token, &next_token)?;
        if let (PRINT, [text, ..]) = (target, &node.inputs[2..]) {
            return self.print(&text.arg, scope);
        }
        let inputs = self.operands(&node.inputs[2..], scope)?;
        let outputs = results.iter().map(|result| self.define(result, scope)).collect::<Result<_>>()?;
        self.call(target, inputs, outputs);
        Ok(())
    }

    /// Compiles a call of an in-place operator that the export has made functional. The operator is called on copies of
    /// the tensors that it writes to, and the node returns those copies after the operator's own results.
    fn functionalized(&mut self, target: &str, node: &Node, scope: &mut Scope) -> Result<()> {
        let mut inputs = self.operands(&node.inputs[1..], scope)?;
        let written = written_arguments(target).with_context(|| format!("cannot run `{target}`"))?;
        let mut copies = Vec::new();
        if let Some(bases) = remove_operand(&mut inputs, "_all_bases") {
            // The second version of the wrapper passes whole tensors, and describes each written argument as a view of
            // one.
            copies = self.clones(&bases)?.registers;
            for name in written {
                let view = self.views(&name, node, &mut inputs, &copies)?;
                inputs.push((name, view));
            }
        } else {
            for name in written {
                let original = remove_operand(&mut inputs, &name).with_context(|| format!("it lacks `{name}`"))?;
                let is_none = matches!(node.argument(&name), Some(Argument::None(_)));
                let copy = if is_none { original } else { self.clones(&original)? };
                copies.extend(&copy.registers);
                inputs.push((name, copy));
            }
        }
        let mut outputs = node.outputs.iter().map(|output| self.define(output, scope)).collect::<Result<Vec<_>>>()?;
        // The node's last outputs are the copies, and those that remain are the operator's own.
        let mut changed = Vec::new();
        while changed.len() < copies.len() {
            changed.splice(0..0, outputs.pop().context("it has too few outputs")?.registers);
        }
        self.call(target, inputs, outputs);
        self.copy_all(&copies, &changed)
    }

    /// Adds steps that clone each of the tensors, and returns the clones.
    fn clones(&mut self, tensors: &StepOperand) -> Result<StepOperand> {
        let registers = tensors.registers.iter().map(|tensor| self.call_aten("clone.default", &[*tensor]));
        Ok(StepOperand { registers: registers.collect::<Result<_>>()?, is_list: tensors.is_list })
    }

    /// Rebuilds the written argument `name`, which is one view of the `bases` or a list of them. The inputs that
    /// describe it are removed from `inputs`.
    fn views(&mut self, name: &str, node: &Node, inputs: &mut Operands, bases: &[Register]) -> Result<StepOperand> {
        let length = format!("_{name}_length");
        match (remove_operand(inputs, &length), node.argument(&length)) {
            (_, Some(Argument::Int(length))) => {
                let views = (0..*length).map(|index| self.view(&format!("_{name}_{index}"), node, inputs, bases));
                Ok(StepOperand { registers: views.collect::<Result<_>>()?, is_list: true })
            }
            (Some(none), _) => Ok(none),
            (None, _) => self.view(&format!("_{name}"), node, inputs, bases).map(StepOperand::single),
        }
    }

    /// Rebuilds one view from the inputs whose names begin with `prefix`. It is a strided view of its base, a slice of
    /// it, the whole of it, or `None`.
    fn view(&mut self, prefix: &str, node: &Node, inputs: &mut Operands, bases: &[Register]) -> Result<Register> {
        let mut part = |suffix: &str| remove_operand(inputs, &format!("{prefix}_{suffix}"));
        let index = part("base_index");
        // An alias is the whole base, so this input only has to be removed.
        part("alias");
        ensure!(index.is_some(), "it does not say which tensor `{prefix}` is");
        let base = match node.argument(&format!("{prefix}_base_index")) {
            Some(Argument::Int(index)) => *bases.get(*index as usize).context("it views a tensor that it lacks")?,
            _ => return self.interpreter.new_constant(&Value::none()?),
        };
        let forms = [
            ("as_strided.default", ["size", "stride", "storage_offset"]),
            ("slice.Tensor", ["slice_dim", "slice_start", "slice_end"]),
        ];
        for (operator, parts) in forms {
            if let [Some(first), Some(second), Some(third)] = parts.map(&mut part) {
                return self.call_aten_on(operator, vec![StepOperand::single(base), first, second, third]);
            }
        }
        Ok(base)
    }

    /// Compiles a call that accumulates in a wider type than that of its operands, as an int8 product does. The tensors
    /// are promoted first, and the result is cast to `dtype`.
    fn out_dtype(&mut self, target: &str, dtype: &Argument, operands: &[&Argument], scope: &Scope) -> Result<Register> {
        let [dtype] = self.subgraph_operands(&[dtype], scope)?[..] else { bail!("its type is a list") };
        let mut inputs = Vec::new();
        for operand in operands {
            let mut input = self.operand(operand, scope)?;
            if let Argument::Tensor(_) = operand {
                input = StepOperand::single(self.calculate("promote", &[input.registers[0], dtype])?);
            }
            inputs.push((String::new(), input));
        }
        let result = self.interpreter.new_variable()?;
        self.call(target, inputs, vec![StepOperand::single(result)]);
        self.call_aten("to.dtype", &[result, dtype])
    }
}
