//! torch.export archives. libtorch has no runner for them, so their graph is compiled here into
//! calls through its dispatcher.

mod archive;
mod buffers;
mod call_spec;
mod compiler;
mod constraints;
mod control_flow;
#[cfg(test)]
mod fuzz;
mod machine;
mod module_paths;
mod outline;
mod ownership;
mod schema;
mod sizes;
mod stand_ins;
mod steps;
mod wrappers;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::backend::{Instrumentation, frames};
use latency_budget_core::model::{SourceLine, Structure};
use latency_budget_core::profile::Setup;

pub use call_spec::{CallSpec, ResultSpec};

use super::device::Device;
use super::element::Element;
use super::format::{Declared, Format, Returned, Runner, State};
use super::inputs::{Datum, ModelInputs};
use super::placing::Placer;
use super::value::Value;
use super::weights;
use archive::{Archive, Stored};
use buffers::Buffers;
use compiler::{Compiler, Retarget, Scope, Site};
use constraints::Requirement;
use machine::Interpreter;
use outline::Outline;
use ownership::{Ownership, holder};
use schema::{GraphModule, InputSpec, Node, OutputSpec, Program};
use steps::{Register, Step, StepOperand};

pub const REFERENCE_FORM: &str = "this is the reference form of a quantised model, which computes in floating point and is slower than the original; \
     for the fast kernels, compile it with AOTInductor and inductor_configs={\"freezing\": True}, and gate that package with `compiled_from`";
const NO_WEIGHTS: &str = "the archive has no weights, as after an export on the meta device or with fake tensors, so it runs on seeded values; \
     its outputs mean nothing, and tied weights count twice";
const NO_INPUTS: &str = "the archive has no example inputs that can be read here";

pub struct Exported {
    archive: Archive,
    machine: Interpreter,
    structure: Structure,
    float_kind: Option<Element>,
    marks: Vec<Mark>,
    stack_traces: IndexSet<String>,
    sites: Vec<Site>,
    outline: Outline,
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

/// The structure without its layers, and the parameters' one floating type.
fn describe(module: &GraphModule, stored: &IndexMap<String, Stored>) -> Result<(Structure, Option<Element>)> {
    let others: HashSet<&str> = module
        .signature
        .input_specs
        .iter()
        .filter(|it| it.parameter().is_none())
        .filter_map(InputSpec::stored)
        .collect();
    let parameters = stored.iter().filter(|(name, it)| it.is_parameter.unwrap_or(!others.contains(name.as_str())));
    let parameters: Vec<_> = parameters.map(|(name, stored)| (holder(name), stored.tensor.shallow_clone())).collect();
    let mut structure = Structure { format: "export".to_owned(), ..Structure::default() };
    let float_kind = weights::describe(&mut structure, &parameters)?;
    if stored.values().any(|stored| stored.is_stand_in) {
        structure.warnings.push(NO_WEIGHTS.to_owned());
        // They follow from the names, and would tie a renumbered layer to the wrong one.
        structure.parameters.iter_mut().for_each(|parameter| parameter.fingerprint = None);
    }
    structure
        .warnings
        .extend(module.graph.all_nodes().into_iter().any(Node::quantizes).then(|| REFERENCE_FORM.to_owned()));
    Ok((structure, float_kind))
}

impl Exported {
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        let mut archive = Archive::open(path, setup.seed)?;
        let mut program = archive.program()?;
        ownership::lend_modules_to_quantizers(&mut program.graph_module.graph);
        let module = &program.graph_module;
        let root = module
            .module_call_graph
            .first()
            .and_then(|root| root.signature.as_ref())
            .context("it does not describe its inputs")?;
        let spec = CallSpec::parse(&root.in_spec, root.forward_arg_names.as_deref().unwrap_or_default())?;

        let stored = archive.tensors(|_| true)?;
        let (mut structure, float_kind) = describe(module, &stored)?;

        let cast = setup.dtype.map(Element::from);
        let exported_on = module.graph.exported_on().to_owned();
        let dtype = cast.map(|cast| (float_kind.unwrap_or(Element::FLOAT32), cast));
        let mut compiler = Compiler {
            machine: Interpreter::new()?,
            steps: Vec::new(),
            ownership: Ownership::new(module),
            retarget: Retarget { device: (exported_on, device.name.clone()), dtype },
            holders: HashMap::new(),
            stack_traces: IndexSet::new(),
            sites: Vec::new(),
        };
        let mut inputs = declare_inputs(&program, &stored, &mut compiler, device.placement, cast)?;
        let results = compiler.graph(&module.graph, &mut inputs.scope)?;
        route_results(&program, &results, &inputs, &mut compiler)?;

        let Compiler { mut machine, steps, ownership, stack_traces, sites, .. } = compiler;
        machine.assemble(steps)?;
        structure.declared = ownership.declared;
        Ok(Self {
            archive,
            machine,
            structure,
            float_kind,
            marks: ownership.marks,
            stack_traces,
            sites,
            outline: Outline::new(module, &stored),
            spec,
            results: root.out_spec.clone(),
            requirements: inputs.requirements,
            buffers: inputs.buffers,
        })
    }

    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// `site` is that of a traced call.
    pub fn node_at(&self, site: usize) -> &str {
        &self.sites[site].node
    }

    pub fn nodes(&self) -> HashSet<&str> {
        self.sites.iter().map(|site| site.node.as_str()).collect()
    }
}

fn declare_inputs(
    program: &Program,
    stored: &IndexMap<String, Stored>,
    compiler: &mut Compiler,
    device: tch::Device,
    cast: Option<Element>,
) -> Result<Inputs> {
    let (graph, specs) = (&program.graph_module.graph, &program.graph_module.signature.input_specs);
    ensure!(graph.inputs.len() == specs.len(), "its graph and its signature disagree on the inputs");
    let mut inputs = Inputs::default();
    let (mut placer, kept_on_cpu) = (Placer::default(), graph.kept_on_cpu());
    for (input, spec) in graph.inputs.iter().zip(specs) {
        let is_on_cpu = input.name().is_some_and(|name| kept_on_cpu.contains(name));
        let register = match spec {
            InputSpec::Parameter { parameter_name: name } | InputSpec::Buffer { buffer_name: name } => {
                let tensor = &stored.get(name).with_context(|| format!("the archive lacks `{name}`"))?.tensor;
                let placed = placer.place(tensor, if is_on_cpu { tch::Device::Cpu } else { device }, cast)?;
                let register = compiler.machine.constant(&Value::tensor(&placed)?)?;
                inputs.buffers.live.insert(name.clone(), placed);
                compiler.holders.insert(register, holder(name));
                inputs.stored.insert(name.clone(), register);
                register
            }
            InputSpec::UserInput {} | InputSpec::ConstantInput {} => {
                let requirement = Requirement::new(input, graph, &program.range_constraints, cast, is_on_cpu)?;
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
            InputSpec::Token {} => compiler.machine.constant(&Value::none()?)?,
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
            OutputSpec::Token {} => continue,
            OutputSpec::UserOutput {} => {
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

/// `None` if it was saved without any.
fn example_inputs(archive: &mut Archive) -> Result<Option<ModelInputs>> {
    let Some(bytes) = archive.sample_inputs()? else { return Ok(None) };
    let Datum::List(parts) = Datum::from_value(&Value::unpickle(&bytes)?)? else { bail!("they are not a tuple") };
    let Ok([Datum::List(positional), Datum::Dict(keywords)]) = <[Datum; 2]>::try_from(parts) else {
        bail!("they are not arguments and keywords")
    };
    let keywords = keywords.into_iter().map(|(name, datum)| (Some(name), datum));
    Ok(Some(positional.into_iter().map(|datum| (None, datum)).chain(keywords).collect()))
}

/// `None` unless the file is an archive that has them. The side that runs it says why it has none.
pub fn example_inputs_of(path: &Path) -> Option<ModelInputs> {
    example_inputs(&mut Archive::open(path, 0).ok()?).ok()?
}

impl Format for Exported {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn float_kind(&self) -> Option<Element> {
        self.float_kind
    }

    fn expects(&self) -> String {
        self.spec.describe(&mut self.requirements.iter().map(Requirement::describe))
    }

    fn own_inputs(&mut self) -> Result<ModelInputs> {
        let cause = match example_inputs(&mut self.archive) {
            Ok(Some(saved)) => return Ok(saved),
            Ok(None) => String::new(),
            Err(error) => format!(" ({error:#})"),
        };
        let examples =
            self.requirements.iter().map(Requirement::example).collect::<Result<_>>().with_context(|| {
                format!("{NO_INPUTS}, so the profile needs `inputs`{cause}\n  expects  {}", self.expects())
            })?;
        self.structure.warnings.push(format!(
            "{NO_INPUTS}, so it runs on seeded values of their shapes; give it `inputs` for others{cause}"
        ));
        self.spec.nest(examples)
    }

    fn bind(&self, arguments: &ModelInputs) -> Result<Value> {
        constraints::bind(&self.requirements, self.spec.flatten(arguments)?)
    }

    fn call(&mut self, bound: &Value, probe: Instrumentation) -> Result<Value> {
        // SAFETY: `bind` gave one value for each requirement that has an input register.
        unsafe { self.machine.run(bound, probe != Instrumentation::Plain) }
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
        Ok(site.and_then(|site| frames::of_export(&self.stack_traces[self.sites[site].stack?])))
    }
}

#[test]
fn what_a_gpu_export_keeps_on_the_cpu_stays_there() {
    let fixture =
        |name| Archive::open(&Path::new("tests/end-to-end/fixtures").join(name), 0).unwrap().program().unwrap();
    assert_eq!(fixture("gpu.pt2").graph_module.graph.kept_on_cpu(), HashSet::from(["b_scale", "rows"]));
    assert_eq!(fixture("stack.pt2").graph_module.graph.kept_on_cpu(), HashSet::new());
}
