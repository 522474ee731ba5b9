//! Compiles the two ends of an exported graph. The graph takes the weights as inputs beside the caller's arguments, and
//! may return new values for buffers beside the caller's results. The archive's signature says which is which. These
//! functions give each input a register, and send each output to where it belongs.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use latency_budget_core::formats::pytorch::export::schema::{InputSpec, OutputSpec, Program};

use super::buffers::Buffers;
use super::compiler::{Compiler, Scope};
use super::ownership::holder;
use super::requirements::Requirement;
use super::steps::{Register, Step, StepOperand};
use super::stored_tensors::StoredTensor;
use crate::torch::element::ElementType;
use crate::torch::placing::Placer;
use crate::torch::value::Value;

/// The graph's inputs, once each has a register.
#[derive(Default)]
pub struct GraphInputs {
    /// The register of each input, by its name in the graph.
    pub scope: Scope,
    /// The register of each stored tensor, by its name in the model.
    stored: HashMap<String, Register>,
    pub buffers: Buffers,
    /// What is required of each input that the caller gives, in order.
    pub requirements: Vec<Requirement>,
}

/// Gives each input of the graph a register. Stored tensors become constants, after they have been moved to `device`
/// and, if they are floating, cast to `cast`.
pub fn declare_inputs(
    program: &Program,
    stored: &IndexMap<String, StoredTensor>,
    compiler: &mut Compiler,
    device: tch::Device,
    cast: Option<ElementType>,
) -> Result<GraphInputs> {
    let graph = &program.graph_module.graph;
    let specs = &program.graph_module.signature.input_specs;
    ensure!(graph.inputs.len() == specs.len(), "its graph and its signature disagree on the inputs");
    let mut inputs = GraphInputs::default();
    let mut placer = Placer::default();
    let kept_on_cpu = graph.kept_on_cpu();
    for (input, spec) in graph.inputs.iter().zip(specs) {
        let is_on_cpu = input.name().is_some_and(|name| kept_on_cpu.contains(name));
        let register = match spec {
            InputSpec::Parameter { parameter_name: name } | InputSpec::Buffer { buffer_name: name } => {
                let tensor = &stored.get(name).with_context(|| format!("the archive lacks `{name}`"))?.tensor;
                let placed = placer.place(tensor, if is_on_cpu { tch::Device::Cpu } else { device }, cast)?;
                let register = compiler.interpreter.new_constant(&Value::tensor(&placed)?)?;
                inputs.buffers.live.insert(name.clone(), placed);
                compiler.holders.insert(register, holder(name));
                inputs.stored.insert(name.clone(), register);
                register
            }
            InputSpec::UserInput {} | InputSpec::ConstantInput {} => {
                let requirement = Requirement::new(input, graph, &program.range_constraints, cast, is_on_cpu)?;
                let register = compiler.interpreter.new_variable()?;
                if !matches!(requirement, Requirement::Constant(_)) {
                    compiler.interpreter.inputs.push(register);
                }
                inputs.requirements.push(requirement);
                register
            }
            InputSpec::CustomObj { custom_obj_name } => {
                bail!("`{custom_obj_name}` is a custom class, which is not supported")
            }
            InputSpec::Token {} => compiler.interpreter.new_constant(&Value::none()?)?,
        };
        inputs.scope.extend(input.name().map(|name| (name.to_owned(), register)));
    }
    Ok(inputs)
}

/// Makes the caller's results the interpreter's outputs. A functional graph also returns the new value of each buffer
/// or argument that the model changes, and this adds the steps that copy those back.
pub fn route_results(
    program: &Program,
    results: &[Register],
    inputs: &GraphInputs,
    compiler: &mut Compiler,
) -> Result<()> {
    let specs = &program.graph_module.signature.output_specs;
    ensure!(results.len() == specs.len(), "its graph and its signature disagree on the outputs");
    // The copies belong to the model itself, and not to its last layer.
    compiler.steps.push(Step::Mark(compiler.ownership.new_mark(String::new(), Vec::new())));
    for (result, spec) in results.iter().zip(specs) {
        let (name, changed) = match spec {
            OutputSpec::StoredMutation { name } => (name, inputs.stored.get(name)),
            OutputSpec::UserInputMutation { user_input_name: name } => (name, inputs.scope.get(name)),
            OutputSpec::Token {} => continue,
            OutputSpec::UserOutput {} => {
                compiler.interpreter.outputs.push(*result);
                continue;
            }
        };
        let changed = changed.with_context(|| format!("it changes `{name}`, which is not an input"))?;
        let inputs =
            vec![("self".to_owned(), StepOperand::single(*changed)), ("src".to_owned(), StepOperand::single(*result))];
        compiler.steps.push(Step::Call {
            target: "torch.ops.aten.copy_.default".to_owned(),
            inputs,
            outputs: Vec::new(),
            site: None,
        });
    }
    Ok(())
}
