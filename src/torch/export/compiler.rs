//! Compiles an exported graph into the flat steps that the interpreter runs. Each named value gets a register, each
//! node becomes a call, and a mark is inserted wherever the layer changes. Devices and dtypes in the graph are replaced
//! by those that the profile asks for. Nodes that contain subgraphs are compiled by further methods of `Compiler`, in
//! wrappers.rs and control_flow.rs.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexSet;
use latency_budget_core::formats::pytorch::export::schema::{
    Argument, Device, Graph, GraphModule, NamedArgument, Node, ScalarType,
};

use super::interpreter::Interpreter;
use super::ownership::Ownership;
use super::steps::{Register, Step, StepOperand};
use crate::torch::element::ElementType;
use crate::torch::value::Value;

/// The register of each value of one graph, by the value's name. A subgraph has a scope of its own.
pub type Scope = HashMap<String, Register>;

/// libtorch's number for each memory format and each layout. The archive numbers them from 1, in this order.
const MEMORY_FORMATS: [i64; 4] = [0, 2, 3, 1];
const LAYOUTS: [i64; 7] = [1, 2, 4, 5, 6, 3, 0];

/// How the device and the dtype of the run differ from those of the export.
pub struct Retarget {
    /// The type of device that the model was exported on, such as `cuda`.
    pub exported_on: String,
    /// The device that it will run on, such as `cuda:1`.
    pub runs_on: String,
    pub cast: Option<Cast>,
}

/// The change from the floating type that the model was saved in to the profile's `dtype`.
#[derive(Clone, Copy)]
pub struct Cast {
    pub from: ElementType,
    pub to: ElementType,
}

/// A node that calls operators. A traced call carries its site's number, which leads back to the node and its source
/// line.
pub struct Site {
    /// The node's name in the graph.
    pub node: String,
    /// The node's Python stack trace, as an index into `stack_traces`.
    pub stack: Option<usize>,
}

/// The program so far, while a graph is being compiled.
pub struct Compiler {
    /// The interpreter gives out the registers. It gets the steps once they are complete.
    pub interpreter: Interpreter,
    pub steps: Vec<Step>,
    pub ownership: Ownership,
    pub retarget: Retarget,
    /// The layer that holds each parameter and buffer, by the tensor's register.
    pub holders: HashMap<Register, String>,
    pub stack_traces: IndexSet<String>,
    /// The sites so far. The last is that of the node being compiled.
    pub sites: Vec<Site>,
}

impl Compiler {
    pub fn new(module: &GraphModule, retarget: Retarget) -> Result<Self> {
        Ok(Self {
            interpreter: Interpreter::new()?,
            steps: Vec::new(),
            ownership: Ownership::new(module),
            retarget,
            holders: HashMap::new(),
            stack_traces: IndexSet::new(),
            sites: Vec::new(),
        })
    }

    /// Compiles `graph`, whose inputs are in `scope`, and returns the registers of its outputs.
    pub fn graph(&mut self, graph: &Graph, scope: &mut Scope) -> Result<Vec<Register>> {
        for node in &graph.nodes {
            self.node(node, scope).with_context(|| format!("cannot run the node `{}`", node.target))?;
        }
        self.flattened(graph.outputs.iter(), scope)
    }

    fn node(&mut self, node: &Node, scope: &mut Scope) -> Result<()> {
        let target = node.target.as_str();
        // This node asserts the exported device and dtype, which the profile may have changed.
        if target == "torch.ops.aten._assert_tensor_metadata.default" {
            return Ok(());
        }
        ensure!(
            !target.starts_with("torch._functorch."),
            "`vmap` needs Python; before saving, call program = program.run_decompositions({{}})"
        );
        // A target that is no operator is Python's arithmetic on sizes.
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
        self.mark_layer_of(node, &inputs);
        let outputs = node.outputs.iter().map(|output| self.define(output, scope)).collect::<Result<_>>()?;
        self.call(target, inputs, outputs);
        Ok(())
    }

    /// Adds a call of an operator, on behalf of the node that is being compiled.
    pub fn call(&mut self, target: &str, inputs: Vec<(String, StepOperand)>, outputs: Vec<StepOperand>) {
        self.steps.push(Step::Call {
            target: target.to_owned(),
            inputs,
            outputs,
            site: self.sites.len().checked_sub(1),
        });
    }

    /// Adds a call of an ATen operator that the graph does not spell out, and returns the register of its one result.
    pub fn call_aten(&mut self, operator: &str, inputs: &[Register]) -> Result<Register> {
        self.call_aten_on(operator, inputs.iter().copied().map(StepOperand::single).collect())
    }

    /// Does the same as `call_aten`, for inputs that may be lists.
    pub fn call_aten_on(&mut self, operator: &str, inputs: Vec<StepOperand>) -> Result<Register> {
        let by_position = inputs.into_iter().map(|input| (String::new(), input)).collect();
        let output = self.interpreter.new_variable()?;
        self.call(&format!("torch.ops.aten.{operator}"), by_position, vec![StepOperand::single(output)]);
        Ok(output)
    }

    /// Adds a `Step::Calculate`, and returns the register of its result.
    pub fn calculate(&mut self, target: &str, inputs: &[Register]) -> Result<Register> {
        let output = self.interpreter.new_variable()?;
        self.steps.push(Step::Calculate { target: target.to_owned(), inputs: inputs.to_vec(), output });
        Ok(output)
    }

    /// Adds a mark before a node, if the node is in another layer than the one before it.
    pub fn mark_layer_of(&mut self, node: &Node, inputs: &[(String, StepOperand)]) {
        let mark = match &node.metadata.nn_module_stack {
            // Export moves size queries ahead of the layer that asked, so they do not show where that layer begins.
            _ if node.target.starts_with("torch.ops.aten.sym_") => None,
            Some(stack) => self.ownership.follow(stack),
            None => self.mark_by_weights(inputs),
        };
        self.steps.extend(mark.map(Step::Mark));
    }

    /// Returns a mark for the layer whose weights are among the `inputs`, unless that is the current layer. Only a
    /// strict export records the modules of the nodes within a branch or a loop, so the weights are the only sign
    /// there.
    fn mark_by_weights(&mut self, inputs: &[(String, StepOperand)]) -> Option<usize> {
        let mut registers = inputs.iter().flat_map(|(_, input)| &input.registers);
        let holder = registers.find_map(|register| self.holders.get(register))?;
        if *holder == self.ownership.owner {
            return None;
        }
        let entered = if holder.is_empty() { Vec::new() } else { vec![holder.clone()] };
        Some(self.ownership.new_mark(holder.clone(), entered))
    }

    /// Compiles a subgraph in place, with `operands` as its inputs, and returns the registers of its outputs.
    pub fn inline_subgraph(&mut self, graph: &Graph, operands: &[Register]) -> Result<Vec<Register>> {
        ensure!(operands.len() == graph.inputs.len(), "its subgraph takes another number of inputs");
        let named = graph
            .inputs
            .iter()
            .zip(operands)
            .filter_map(|(input, register)| Some((input.name()?.to_owned(), *register)));
        self.graph(graph, &mut named.collect())
    }

    /// Returns a register for each item of the `arguments`, since a subgraph takes lists one item at a time.
    pub fn subgraph_operands(&mut self, arguments: &[&Argument], scope: &Scope) -> Result<Vec<Register>> {
        let mut items = Vec::new();
        for argument in arguments {
            items.extend(match argument {
                Argument::Ints(numbers) => numbers
                    .iter()
                    .map(|number| self.interpreter.new_constant(&Value::int(*number)?))
                    .collect::<Result<_>>()?,
                _ => self.operand(argument, scope)?.registers,
            });
        }
        Ok(items)
    }

    /// Returns the operand for each of a node's inputs, with its name.
    pub fn operands(&mut self, inputs: &[NamedArgument], scope: &Scope) -> Result<Vec<(String, StepOperand)>> {
        inputs.iter().map(|input| Ok((input.name.clone(), self.named_operand(input, scope)?))).collect()
    }

    /// Adds the steps that copy each of the `results` to the corresponding register of the `outputs`.
    pub fn copy_all(&mut self, results: &[Register], outputs: &[Register]) -> Result<()> {
        // A wrapper whose body returns nothing still has one unnamed output.
        ensure!(results.len() == outputs.len() || results.is_empty(), "its subgraph gives another number of outputs");
        self.steps.extend(results.iter().zip(outputs).map(|(from, to)| Step::Copy { from: *from, to: *to }));
        Ok(())
    }

    /// Returns the registers of all the `arguments` in one list.
    fn flattened<'a>(&mut self, arguments: impl Iterator<Item = &'a Argument>, scope: &Scope) -> Result<Vec<Register>> {
        Ok(arguments.map(|argument| Ok(self.operand(argument, scope)?.registers)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Defines each of the `outputs`, and returns their registers in one list.
    pub fn define_all(&mut self, outputs: &[Argument], scope: &mut Scope) -> Result<Vec<Register>> {
        Ok(outputs.iter().map(|output| Ok(self.define(output, scope)?.registers)).collect::<Result<Vec<_>>>()?.concat())
    }

    /// Gives each value of a node's output a new register, and adds its name to `scope`.
    pub fn define(&mut self, output: &Argument, scope: &mut Scope) -> Result<StepOperand> {
        let (names, is_list) = match output {
            Argument::Tensors(items) => (items.iter().map(|item| Some(item.name.as_str())).collect(), true),
            Argument::List(items) => (items.iter().map(Argument::name).collect(), true),
            single => (vec![single.name()], false),
        };
        let mut registers = Vec::new();
        for name in names {
            let register = self.interpreter.new_variable()?;
            scope.extend(name.map(|name| (name.to_owned(), register)));
            registers.push(register);
        }
        Ok(StepOperand { registers, is_list })
    }

    fn named_operand(&mut self, input: &NamedArgument, scope: &Scope) -> Result<StepOperand> {
        match &input.arg {
            // Python accepts a string for a device.
            Argument::Text(name) if input.name == "device" => {
                self.operand(&Argument::Device(Device { kind: name.clone() }), scope)
            }
            argument => self.operand(argument, scope),
        }
    }

    /// Returns the registers that hold an argument. A constant gets a new one.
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
            constant => return self.interpreter.new_constant(&self.constant(constant)?).map(StepOperand::single),
        };
        Ok(StepOperand { registers, is_list: true })
    }

    /// Converts a constant argument to the value that libtorch expects.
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
            Argument::MemoryFormat(format @ 1..=4) => Value::int(MEMORY_FORMATS[*format as usize - 1]),
            Argument::Layout(layout @ 1..=7) => Value::int(LAYOUTS[*layout as usize - 1]),
            _ => bail!("one of its arguments is of a type that is not supported"),
        }
    }

    /// Returns libtorch's number for a dtype of the graph, after any cast that the profile asks for.
    fn dtype(&self, dtype: ScalarType) -> Result<i64> {
        let saved = ElementType::in_archive(dtype.0)?;
        let element = self.retarget.cast.filter(|cast| cast.from == saved).map_or(saved, |cast| cast.to);
        Ok(element.number().into())
    }

    /// Returns the device that takes the place of a type of device in the graph. What the model kept on the CPU while
    /// it was exported on an accelerator stays on the CPU.
    pub fn device(&self, kind: &str) -> String {
        let Retarget { exported_on, runs_on, .. } = &self.retarget;
        if kind == "cpu" && exported_on != "cpu" { kind.to_owned() } else { runs_on.clone() }
    }
}
