//! torch.export archives. libtorch has no runner for them, so their graph is compiled here into
//! calls through its dispatcher.

mod archive;
mod buffers;
mod call_spec;
mod compiler;
mod constraints;
#[cfg(test)]
mod fuzz;
mod machine;
mod ownership;
mod schema;
mod steps;

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use tch::Kind;

pub use call_spec::{CallSpec, ResultSpec};

use super::device::Device;
use super::format::{Declared, Format, Returned, Runner, State};
use super::inputs::{Datum, ModelInputs, kind_of};
use super::value::Value;
use super::weights::{self, scalar_type};
use crate::backend::Probe;
use crate::backend::frames;
use crate::backend::marks::Mark;
use crate::model::{SourceLine, Structure, parent_of};
use crate::profile::Setup;
use archive::{Archive, Stored};
use buffers::Buffers;
use compiler::{Compiler, Retarget, Scope};
use constraints::Requirement;
use machine::Interpreter;
use ownership::Ownership;
use schema::{InputSpec, OutputSpec, Program};
use steps::{Register, Step, StepOperand};

pub struct Exported {
    archive: Archive,
    machine: Interpreter,
    structure: Structure,
    float_kind: Option<Kind>,
    marks: Vec<Mark>,
    stack_traces: IndexSet<String>,
    spec: CallSpec,
    results: String,
    requirements: Vec<Requirement>,
    buffers: Buffers,
}

/// The graph's inputs, once each has a register.
#[derive(Default)]
struct Inputs {
    scope: Scope,
    stored: HashMap<String, Register>,
    buffers: Buffers,
    requirements: Vec<Requirement>,
}

fn holder(name: &str) -> String {
    parent_of(name).unwrap_or_default().to_owned()
}

impl Exported {
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        let mut archive = Archive::open(path)?;
        let program = archive.program()?;
        let module = &program.graph_module;
        let root = module
            .module_call_graph
            .first()
            .and_then(|root| root.signature.as_ref())
            .context("it does not describe its inputs")?;
        let spec = CallSpec::parse(&root.in_spec, root.forward_arg_names.as_deref().unwrap_or_default())?;

        let stored = archive.tensors(|_| true)?;
        let parameters = stored.iter().filter(|(_, stored)| stored.is_parameter);
        let parameters: Vec<_> =
            parameters.map(|(name, stored)| (holder(name), stored.tensor.shallow_clone())).collect();
        let mut structure = Structure { format: "export".to_owned(), ..Structure::default() };
        let float_kind = weights::describe(&mut structure, &parameters)?;

        let cast = setup.dtype.map(kind_of);
        let devices = module.graph.tensor_values.values().map(|meta| meta.device.kind.as_str());
        let exported_on = devices.into_iter().find(|kind| *kind != "cpu").unwrap_or("cpu").to_owned();
        let dtype = cast.map(|cast| (scalar_type(float_kind.unwrap_or(Kind::Float)).into(), scalar_type(cast).into()));
        let mut compiler = Compiler {
            machine: Interpreter::new()?,
            steps: Vec::new(),
            ownership: Ownership::new(module.module_call_graph.iter().map(|module| module.fqn.clone())),
            retarget: Retarget { device: (exported_on, device.name.clone()), dtype },
            holders: HashMap::new(),
            stack_traces: IndexSet::new(),
        };
        let mut inputs = declare_inputs(&program, &stored, &mut compiler, device.placement, cast)?;
        let results = compiler.graph(&module.graph, &mut inputs.scope)?;
        route_results(&program, &results, &inputs, &mut compiler)?;

        let Compiler { mut machine, steps, ownership, stack_traces, .. } = compiler;
        machine.assemble(steps)?;
        structure.declared = ownership.declared;
        Ok(Self {
            archive,
            machine,
            structure,
            float_kind,
            marks: ownership.marks,
            stack_traces,
            spec,
            results: root.out_spec.clone(),
            requirements: inputs.requirements,
            buffers: inputs.buffers,
        })
    }
}

fn declare_inputs(
    program: &Program,
    stored: &IndexMap<String, Stored>,
    compiler: &mut Compiler,
    device: tch::Device,
    cast: Option<Kind>,
) -> Result<Inputs> {
    let (graph, specs) = (&program.graph_module.graph, &program.graph_module.signature.input_specs);
    ensure!(graph.inputs.len() == specs.len(), "its graph and its signature disagree on the inputs");
    let mut inputs = Inputs::default();
    // Tied weights stay tied when they are moved or cast.
    let mut placed = HashMap::new();
    for (input, spec) in graph.inputs.iter().zip(specs) {
        let register = match spec {
            InputSpec::Stored { name } => {
                let tensor = &stored.get(name).with_context(|| format!("the archive lacks `{name}`"))?.tensor;
                let identity = (tensor.data_ptr(), tensor.size(), tensor.stride());
                if !placed.contains_key(&identity) {
                    placed.insert(identity.clone(), weights::place(tensor, device, cast)?);
                }
                let register = compiler.machine.constant(&Value::tensor(&placed[&identity])?)?;
                inputs.buffers.live.insert(name.clone(), placed[&identity].shallow_clone());
                compiler.holders.insert(register, holder(name));
                inputs.stored.insert(name.clone(), register);
                register
            }
            InputSpec::UserInput {} | InputSpec::ConstantInput {} => {
                let requirement = Requirement::new(input, graph, &program.range_constraints, cast)?;
                let register = compiler.machine.variable()?;
                if !matches!(requirement, Requirement::Constant(_)) {
                    compiler.machine.inputs.push(register);
                }
                inputs.requirements.push(requirement);
                register
            }
            InputSpec::CustomObj { custom_obj_name } => {
                bail!("`{custom_obj_name}` is a custom class, which is not supported")
            }
            InputSpec::Token {} => bail!("it uses `with_effects`, which is not supported"),
        };
        inputs.scope.extend(input.name().map(|name| (name.to_owned(), register)));
    }
    Ok(inputs)
}

/// A functional graph returns the new value of whatever it changes, for the caller to write back.
fn route_results(program: &Program, results: &[Register], inputs: &Inputs, compiler: &mut Compiler) -> Result<()> {
    let specs = &program.graph_module.signature.output_specs;
    ensure!(results.len() == specs.len(), "its graph and its signature disagree on the outputs");
    compiler.steps.push(Step::Mark(compiler.ownership.mark(String::new(), Vec::new())));
    for (result, spec) in results.iter().zip(specs) {
        let (name, changed) = match spec {
            OutputSpec::StoredMutation { name } => (name, inputs.stored.get(name)),
            OutputSpec::UserInputMutation { user_input_name: name } => (name, inputs.scope.get(name)),
            OutputSpec::UserOutput {} | OutputSpec::Token {} => {
                compiler.machine.outputs.push(*result);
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

fn example_inputs(archive: &mut Archive) -> Option<ModelInputs> {
    let saved = archive.sample_inputs().and_then(|bytes| Datum::from_value(&Value::unpickle(&bytes)?));
    let Ok(Datum::List(parts)) = saved else { return None };
    let Ok([Datum::List(positional), Datum::Dict(keywords)]) = <[Datum; 2]>::try_from(parts) else { return None };
    let keywords = keywords.into_iter().map(|(name, datum)| (Some(name), datum));
    Some(positional.into_iter().map(|datum| (None, datum)).chain(keywords).collect())
}

/// `None` unless the file is an archive that has them.
pub fn example_inputs_of(path: &Path) -> Option<ModelInputs> {
    example_inputs(&mut Archive::open(path).ok()?)
}

impl Format for Exported {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn float_kind(&self) -> Option<Kind> {
        self.float_kind
    }

    fn expects(&self) -> String {
        self.spec.describe(&mut self.requirements.iter().map(Requirement::describe))
    }

    fn own_inputs(&mut self) -> Result<ModelInputs> {
        example_inputs(&mut self.archive).with_context(|| {
            format!(
                "the archive has no example inputs that can be read here, so the profile needs `inputs`\n  expects  {}",
                self.expects()
            )
        })
    }

    fn bind(&self, arguments: &ModelInputs) -> Result<Value> {
        constraints::bind(&self.requirements, self.spec.flatten(arguments)?)
    }

    fn call(&mut self, bound: &Value, probe: Probe) -> Result<Value> {
        // SAFETY: `bind` gave one value for each requirement that has an input register.
        unsafe { self.machine.run(bound, probe != Probe::Plain) }
    }

    fn declared(&self) -> Vec<Declared> {
        let tensor = |leaf: usize| self.requirements.get(leaf)?.tensor();
        self.spec
            .arguments()
            .map(|(name, leaf)| Declared { name: name.to_owned(), tensor: leaf.and_then(tensor) })
            .collect()
    }

    fn returned(&self, result: &Value) -> Result<Vec<Returned>> {
        ResultSpec::parse(&self.results)?.group(result)
    }

    fn state(&self) -> Result<Option<State>> {
        self.buffers.state().map(Some)
    }

    fn restore(&mut self, changed: &[String]) -> Result<()> {
        self.buffers.restore(changed, &mut self.archive)
    }

    fn cache_length(&self) -> Option<i64> {
        self.buffers.cache_length()
    }

    fn runner(&self) -> Result<Runner> {
        let mut machine = self.machine.with_own_registers()?;
        // SAFETY: as in `call`.
        Ok(Box::new(move |bound| unsafe { machine.run(bound, false) }))
    }

    fn mark(&self, id: usize) -> Mark {
        self.marks[id].clone()
    }

    fn source(&self, _: usize, site: Option<usize>) -> Result<Option<SourceLine>> {
        Ok(site.and_then(|site| frames::of_export(&self.stack_traces[site])))
    }
}
