//! Compiles an exported graph, with its subgraphs, into steps.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;

use super::machine::Interpreter;
use super::ownership::Ownership;
use super::schema::{Argument, Device, Graph, NamedArgument, Node, ScalarType};
use super::steps::{Register, Step, StepOperand};
use crate::torch::element::Element;
use crate::torch::value::Value;

/// The registers of one graph's named values.
pub type Scope = HashMap<String, Register>;

/// How the run differs from the export.
pub struct Retarget {
    /// The type of device that it was exported on, and the device that it runs on.
    pub device: (String, String),
    /// The floating type as saved, and the profile's `dtype`.
    pub dtype: Option<(Element, Element)>,
}

/// A node that calls operators.
pub struct Site {
    pub node: String,
    /// An index into `stack_traces`.
    pub stack: Option<usize>,
}

pub struct Compiler {
    pub machine: Interpreter,
    pub steps: Vec<Step>,
    pub ownership: Ownership,
    pub retarget: Retarget,
    /// The layer that holds each parameter and buffer.
    pub holders: HashMap<Register, String>,
    pub stack_traces: IndexSet<String>,
    /// The last is that of the node being compiled.
    pub sites: Vec<Site>,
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
        let target = node.target.as_str();
        // This asserts the exported device and dtype, which the profile may have changed.
        if target == "torch.ops.aten._assert_tensor_metadata.default" {
            return Ok(());
        }
        ensure!(
            !target.starts_with("torch._functorch."),
            "`vmap` needs Python; before saving, call program = program.run_decompositions({{}})"
        );
        if !target.starts_with("torch.ops.") {
            let inputs = self.flattened(node.inputs.iter().map(|input| &input.arg), scope)?;
            let [output] = self.define_all(&node.outputs, scope)?[..] else { bail!("it is not supported") };
            self.steps.push(Step::Calculate { target: target.to_owned(), inputs, output });
            return Ok(());
        }
        let name = node.name.as_deref().or_else(|| node.outputs.first()?.name()).unwrap_or_default();
        let stack = node.metadata.stack_trace.clone().map(|stack| self.stack_traces.insert_full(stack).0);
        self.sites.push(Site { node: name.to_owned(), stack });
        if let Some(wrapper) = target.strip_prefix("torch.ops.higher_order.") {
            return self.higher_order(wrapper, node, scope);
        }
        let inputs = self.operands(&node.inputs, scope)?;
        self.attribute(node, &inputs);
        let outputs = node.outputs.iter().map(|output| self.define(output, scope)).collect::<Result<_>>()?;
        self.call(target, inputs, outputs);
        Ok(())
    }

    pub fn call(&mut self, target: &str, inputs: Vec<(String, StepOperand)>, outputs: Vec<StepOperand>) {
        self.steps.push(Step::Call {
            target: target.to_owned(),
            inputs,
            outputs,
            site: self.sites.len().checked_sub(1),
        });
    }

    /// Calls an operator that the graph does not spell out, and returns its one result.
    pub fn aten(&mut self, operator: &str, inputs: &[Register]) -> Result<Register> {
        self.aten_on(operator, inputs.iter().copied().map(StepOperand::single).collect())
    }

    pub fn aten_on(&mut self, operator: &str, inputs: Vec<StepOperand>) -> Result<Register> {
        let (inputs, output) = (inputs.into_iter().map(|it| (String::new(), it)).collect(), self.machine.variable()?);
        self.call(&format!("torch.ops.aten.{operator}"), inputs, vec![StepOperand::single(output)]);
        Ok(output)
    }

    pub fn calculate(&mut self, target: &str, inputs: &[Register]) -> Result<Register> {
        let output = self.machine.variable()?;
        self.steps.push(Step::Calculate { target: target.to_owned(), inputs: inputs.to_vec(), output });
        Ok(output)
    }

    pub fn attribute(&mut self, node: &Node, inputs: &[(String, StepOperand)]) {
        let mark = match &node.metadata.nn_module_stack {
            // Export moves size queries ahead of the layer that asked.
            _ if node.target.starts_with("torch.ops.aten.sym_") => None,
            Some(stack) => self.ownership.follow(stack),
            // Export keeps no modules within a branch or a loop, unless it is strict. Their weights still tell.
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

    pub fn inline(&mut self, graph: &Graph, operands: &[Register]) -> Result<Vec<Register>> {
        ensure!(operands.len() == graph.inputs.len(), "its subgraph takes another number of inputs");
        let named = graph.inputs.iter().zip(operands).filter_map(|(input, it)| Some((input.name()?.to_owned(), *it)));
        self.graph(graph, &mut named.collect())
    }

    /// The operands of a subgraph, one for each of its inputs.
    pub fn items(&mut self, arguments: &[&Argument], scope: &Scope) -> Result<Vec<Register>> {
        let mut items = Vec::new();
        for argument in arguments {
            items.extend(match argument {
                Argument::Ints(numbers) => {
                    numbers.iter().map(|it| self.machine.constant(&Value::int(*it)?)).collect::<Result<_>>()?
                }
                _ => self.operand(argument, scope)?.registers,
            });
        }
        Ok(items)
    }

    pub fn operands(&mut self, inputs: &[NamedArgument], scope: &Scope) -> Result<Vec<(String, StepOperand)>> {
        inputs.iter().map(|input| Ok((input.name.clone(), self.named_operand(input, scope)?))).collect()
    }

    pub fn copy_all(&mut self, results: &[Register], outputs: &[Register]) -> Result<()> {
        // A wrapper whose body returns nothing still has one unnamed output.
        ensure!(results.len() == outputs.len() || results.is_empty(), "its subgraph gives another number of outputs");
        self.steps.extend(results.iter().zip(outputs).map(|(from, to)| Step::Copy { from: *from, to: *to }));
        Ok(())
    }

    fn flattened<'a>(&mut self, arguments: impl Iterator<Item = &'a Argument>, scope: &Scope) -> Result<Vec<Register>> {
        Ok(arguments.map(|argument| Ok(self.operand(argument, scope)?.registers)).collect::<Result<Vec<_>>>()?.concat())
    }

    pub fn define_all(&mut self, outputs: &[Argument], scope: &mut Scope) -> Result<Vec<Register>> {
        Ok(outputs.iter().map(|output| Ok(self.define(output, scope)?.registers)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Gives each value of an output a new register.
    pub fn define(&mut self, output: &Argument, scope: &mut Scope) -> Result<StepOperand> {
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

    pub fn operand(&mut self, argument: &Argument, scope: &Scope) -> Result<StepOperand> {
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
        let element = dtype.element()?;
        Ok(self.retarget.dtype.filter(|(saved, _)| *saved == element).map_or(element, |(_, cast)| cast).number().into())
    }

    /// What a model keeps on the CPU while it runs on an accelerator stays there.
    pub fn device(&self, kind: &str) -> String {
        let (exported, target) = &self.retarget.device;
        if kind == "cpu" && exported != "cpu" { kind.to_owned() } else { target.clone() }
    }
}
