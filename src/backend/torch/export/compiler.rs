//! Compiles an exported graph, with its subgraphs, into steps.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use super::machine::Interpreter;
use super::ownership::Ownership;
use super::schema::{Argument, Device, Graph, NamedArgument, Node, ScalarType};
use super::steps::{Register, Step, StepOperand};
use crate::backend::torch::value::Value;

/// The registers of one graph's named values.
pub type Scope = HashMap<String, Register>;

/// How the run differs from the export.
pub struct Retarget {
    /// The type of device that it was exported on, and the device that it runs on.
    pub device: (String, String),
    /// libtorch's numbers for the floating type as saved, and for the profile's `dtype`.
    pub dtype: Option<(i64, i64)>,
}

pub struct Compiler {
    pub machine: Interpreter,
    pub steps: Vec<Step>,
    pub ownership: Ownership,
    pub retarget: Retarget,
    /// The layer that holds each parameter and buffer.
    pub holders: HashMap<Register, String>,
    pub stack_traces: IndexSet<String>,
}

impl Compiler {
    /// Compiles `graph`, whose inputs are in `scope`, and returns its outputs.
    pub fn graph(&mut self, graph: &Graph, scope: &mut Scope) -> Result<Vec<Register>> {
        for node in &graph.nodes {
            self.node(node, scope).with_context(|| format!("cannot run the node `{}`", node.target))?;
        }
        self.flattened(graph.outputs.iter(), scope)
    }

    fn node(&mut self, node: &Node, scope: &mut Scope) -> Result<()> {
        let target = node.target.clone();
        if let Some(wrapper) = target.strip_prefix("torch.ops.higher_order.") {
            return self.higher_order(wrapper, node, scope);
        }
        // This asserts the exported device and dtype, which the profile may have changed.
        if target == "torch.ops.aten._assert_tensor_metadata.default" {
            return Ok(());
        }
        let step = if target.starts_with("torch.ops.") {
            let inputs = node.inputs.iter().map(|input| Ok((input.name.clone(), self.named_operand(input, scope)?)));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            self.attribute(node, &inputs);
            let outputs = node.outputs.iter().map(|output| self.define(output, scope)).collect::<Result<_>>()?;
            let site = node.metadata.stack_trace.clone().map(|stack| self.stack_traces.insert_full(stack).0);
            Step::Call { target, inputs, outputs, site }
        } else {
            let inputs = self.flattened(node.inputs.iter().map(|input| &input.arg), scope)?;
            let [output] = self.define_all(node, scope)?[..] else { bail!("it is not supported") };
            Step::Calculate { target, inputs, output }
        };
        self.steps.push(step);
        Ok(())
    }

    fn attribute(&mut self, node: &Node, inputs: &[(String, StepOperand)]) {
        let mark = match &node.metadata.nn_module_stack {
            // Export moves size queries ahead of the layer that asked.
            _ if node.target.starts_with("torch.ops.aten.sym_") => None,
            Some(stack) => self.ownership.follow(stack),
            // Export keeps no modules for the branches of a `cond`. Their weights still tell.
            None => {
                let mut registers = inputs.iter().flat_map(|(_, input)| &input.registers);
                let holder = registers
                    .find_map(|register| self.holders.get(register))
                    .filter(|holder| **holder != self.ownership.owner);
                holder.map(|holder| {
                    self.ownership.mark(holder.clone(), Vec::from_iter((!holder.is_empty()).then(|| holder.clone())))
                })
            }
        };
        self.steps.extend(mark.map(Step::Mark));
    }

    fn higher_order(&mut self, wrapper: &str, node: &Node, scope: &mut Scope) -> Result<()> {
        let arguments: Vec<&Argument> = node.inputs.iter().map(|input| &input.arg).collect();
        let results = match (wrapper, &arguments[..]) {
            // Every run is in inference mode, where the grad mode changes nothing.
            ("wrap_with_set_grad_enabled", [_, Argument::Graph(body), operands @ ..]) => {
                self.inline(&body.graph, operands, scope)?
            }
            (
                "wrap_with_autocast",
                [Argument::Text(device), dtype, Argument::Bool(enabled), _, Argument::Graph(body), operands @ ..],
            ) => {
                let dtype = if let Argument::ScalarType(dtype) = dtype { Some(dtype.number()?) } else { None };
                // A region for a device that the model was not on had no effect, and must gain none.
                let device = if *device == self.retarget.device.0 { self.device(device) } else { device.clone() };
                self.steps.push(Step::Autocast { device, dtype, enabled: *enabled });
                let results = self.inline(&body.graph, operands, scope)?;
                self.steps.push(Step::EndAutocast);
                results
            }
            ("cond", [condition, Argument::Graph(yes), Argument::Graph(no), operands @ ..]) => {
                self.attribute(node, &[]);
                let owner = self.ownership.owner.clone();
                let [condition] = self.operand(condition, scope)?.registers[..] else {
                    bail!("its condition is a list")
                };
                let outputs = self.define_all(node, scope)?;
                for (opening, branch) in [(Step::If(condition), yes), (Step::Else, no)] {
                    self.steps.push(opening);
                    let results = self.inline(&branch.graph, operands, scope)?;
                    self.copy_all(&results, &outputs)?;
                    self.steps.push(Step::Mark(self.ownership.mark(owner.clone(), Vec::new())));
                }
                self.steps.push(Step::EndIf);
                return Ok(());
            }
            _ => {
                bail!("of the higher-order operators, only cond and the grad-mode and autocast wrappers are supported")
            }
        };
        let outputs = self.define_all(node, scope)?;
        self.copy_all(&results, &outputs)
    }

    fn inline(&mut self, graph: &Graph, operands: &[&Argument], outer: &Scope) -> Result<Vec<Register>> {
        let operands = self.flattened(operands.iter().copied(), outer)?;
        ensure!(operands.len() == graph.inputs.len(), "its subgraph takes another number of inputs");
        let named = graph
            .inputs
            .iter()
            .zip(operands)
            .filter_map(|(input, register)| Some((input.name()?.to_owned(), register)));
        self.graph(graph, &mut named.collect())
    }

    fn copy_all(&mut self, results: &[Register], outputs: &[Register]) -> Result<()> {
        // A wrapper whose body returns nothing still has one unnamed output.
        ensure!(results.len() == outputs.len() || results.is_empty(), "its subgraph gives another number of outputs");
        self.steps.extend(results.iter().zip(outputs).map(|(from, to)| Step::Copy { from: *from, to: *to }));
        Ok(())
    }

    fn flattened<'a>(&mut self, arguments: impl Iterator<Item = &'a Argument>, scope: &Scope) -> Result<Vec<Register>> {
        Ok(arguments.map(|argument| Ok(self.operand(argument, scope)?.registers)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn define_all(&mut self, node: &Node, scope: &mut Scope) -> Result<Vec<Register>> {
        Ok(node
            .outputs
            .iter()
            .map(|output| Ok(self.define(output, scope)?.registers))
            .collect::<Result<Vec<_>>>()?
            .concat())
    }

    /// Gives each value of an output a new register.
    fn define(&mut self, output: &Argument, scope: &mut Scope) -> Result<StepOperand> {
        let (names, is_list) = match output {
            Argument::Tensors(items) => (items.iter().map(|item| Some(item.name.as_str())).collect(), true),
            Argument::List(items) => (items.iter().map(Argument::name).collect(), true),
            single => (vec![single.name()], false),
        };
        let mut registers = Vec::new();
        for name in names {
            let register = self.machine.variable()?;
            scope.extend(name.map(|name| (name.to_owned(), register)));
            registers.push(register);
        }
        Ok(StepOperand { registers, is_list })
    }

    fn named_operand(&mut self, input: &NamedArgument, scope: &Scope) -> Result<StepOperand> {
        match &input.arg {
            // Python takes a string for a device.
            Argument::Text(name) if input.name == "device" => {
                self.operand(&Argument::Device(Device { kind: name.clone() }), scope)
            }
            argument => self.operand(argument, scope),
        }
    }

    fn operand(&mut self, argument: &Argument, scope: &Scope) -> Result<StepOperand> {
        let find =
            |name: &str| scope.get(name).copied().with_context(|| format!("`{name}` is used before it is defined"));
        if let Some(name) = argument.name() {
            return find(name).map(StepOperand::single);
        }
        let registers = match argument {
            Argument::Either(inner) => return self.operand(inner, scope),
            Argument::Tensors(items) => items.iter().map(|item| find(&item.name)).collect::<Result<_>>()?,
            Argument::List(items) => self.flattened(items.iter(), scope)?,
            constant => return self.machine.constant(&self.constant(constant)?).map(StepOperand::single),
        };
        Ok(StepOperand { registers, is_list: true })
    }

    fn constant(&self, argument: &Argument) -> Result<Value> {
        let ints = |numbers: &Vec<i64>| Value::tuple(numbers.iter().copied().map(Value::int));
        match argument {
            Argument::None(_) => Value::none(),
            Argument::Int(number) => Value::int(*number),
            Argument::Ints(numbers) => ints(numbers),
            Argument::IntLists(lists) => Value::tuple(lists.iter().map(ints)),
            Argument::Float(number) => Value::float(number.0),
            Argument::Floats(numbers) => Value::tuple(numbers.iter().map(|number| Value::float(number.0))),
            Argument::Complex { real, imag } => Value::complex(real.0, imag.0),
            Argument::Bool(flag) => Value::bool(*flag),
            Argument::Bools(flags) => Value::tuple(flags.iter().copied().map(Value::bool)),
            Argument::Text(text) => Value::text(text),
            Argument::Texts(texts) => Value::tuple(texts.iter().map(|text| Value::text(text))),
            Argument::ScalarType(dtype) => Value::int(self.dtype(*dtype)?),
            Argument::Device(device) => Value::device(&self.device(&device.kind)),
            // The archive numbers these differently from libtorch.
            Argument::MemoryFormat(format @ 1..=4) => Value::int([0, 2, 3, 1][*format as usize - 1]),
            Argument::Layout(layout @ 1..=7) => Value::int([1, 2, 4, 5, 6, 3, 0][*layout as usize - 1]),
            _ => bail!("one of its arguments is of a type that is not supported"),
        }
    }

    fn dtype(&self, dtype: ScalarType) -> Result<i64> {
        let number = dtype.number()?;
        Ok(self.retarget.dtype.filter(|(saved, _)| *saved == number).map_or(number, |(_, wanted)| wanted))
    }

    /// What a model keeps on the CPU while it runs on an accelerator stays there.
    fn device(&self, kind: &str) -> String {
        let (exported, target) = &self.retarget.device;
        if kind == "cpu" && exported != "cpu" { kind.to_owned() } else { target.clone() }
    }
}
