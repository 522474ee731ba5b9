//! A loaded `torch.export` archive, as one of the model formats that the libtorch back end runs. Loading reads the
//! weights, moves them to the device, and compiles the graph for the interpreter. Each run then only passes the inputs
//! to that interpreter. The type also keeps what is needed to name the layer and the source line of each operator.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::backend::{Instrumentation, frames};
use latency_budget_core::formats::pytorch::export::archive::Archive;
use latency_budget_core::formats::pytorch::export::call_spec::CallSpec;
use latency_budget_core::formats::pytorch::export::schema::{GraphModule, InputSpec, Node};
use latency_budget_core::model::{SourceLine, Structure};
use latency_budget_core::profile::Setup;

use super::buffers::Buffers;
use super::compiler::{Cast, Compiler, Retarget, Site};
use super::example_inputs::example_inputs;
use super::graph_boundary::{declare_inputs, route_results};
use super::interpreter::Interpreter;
use super::nesting;
use super::outline::Outline;
use super::ownership::{holder, lend_modules_to_quantizers};
use super::requirements::{self, Requirement};
use super::stored_tensors::{StoredTensor, TensorReader};
use crate::torch::arguments::CallArguments;
use crate::torch::device::Device;
use crate::torch::element::ElementType;
use crate::torch::format::{DeclaredArgument, Format, NamedOutput, Runner, StateSnapshot};
use crate::torch::value::Value;
use crate::torch::weights;

/// The warning for a graph that only simulates quantisation.
pub const REFERENCE_FORM: &str = "this is the reference form of a quantised model, which computes in floating point and is slower than the original; \
     for the fast kernels, compile it with AOTInductor and inductor_configs={\"freezing\": True}, and gate that package with `compiled_from`";
const NO_WEIGHTS: &str = "the archive has no weights, as after an export on the meta device or with fake tensors, so it runs on seeded values; \
     its outputs mean nothing, and tied weights count twice";
const NO_INPUTS: &str = "the archive has no example inputs that can be read here";

/// An exported model that is ready to run.
pub struct ExportedModel {
    /// The archive stays open, for the example inputs and for buffers that have to be reset.
    reader: TensorReader,
    interpreter: Interpreter,
    structure: Structure,
    /// The type of the floating parameters as they were saved, if they all have the same.
    float_kind: Option<ElementType>,
    /// The layer boundaries that an instrumented run passes, by their numbers.
    marks: Vec<Mark>,
    /// The Python stack traces that the `sites` refer to.
    stack_traces: IndexSet<String>,
    sites: Vec<Site>,
    outline: Outline,
    call_spec: CallSpec,
    /// The JSON that says how the graph's outputs are nested. It is parsed only if it is needed.
    out_spec: String,
    /// What is required of each leaf of the `call_spec`.
    requirements: Vec<Requirement>,
    buffers: Buffers,
}

/// Returns the model's structure, still without its layers, and the one floating type of its parameters.
fn describe(module: &GraphModule, stored: &IndexMap<String, StoredTensor>) -> Result<(Structure, Option<ElementType>)> {
    let specs = module.signature.input_specs.iter();
    let buffers: HashSet<&str> =
        specs.filter(|spec| spec.parameter().is_none()).filter_map(InputSpec::stored).collect();
    let parameters =
        stored.iter().filter(|(name, stored)| stored.is_parameter.unwrap_or(!buffers.contains(name.as_str())));
    let parameters: Vec<_> = parameters.map(|(name, stored)| (holder(name), stored.tensor.shallow_clone())).collect();
    let mut structure = Structure { format: "export".to_owned(), ..Structure::default() };
    let float_kind = weights::describe(&mut structure, &parameters)?;
    if stored.values().any(|stored| stored.is_stand_in) {
        structure.warnings.push(NO_WEIGHTS.to_owned());
        // Stand-in values follow from the names, so their fingerprints would pair a renumbered layer with the wrong
        // one.
        structure.parameters.iter_mut().for_each(|parameter| parameter.fingerprint = None);
    }
    if module.graph.all_nodes().into_iter().any(Node::quantizes) {
        structure.warnings.push(REFERENCE_FORM.to_owned());
    }
    Ok((structure, float_kind))
}

impl ExportedModel {
    /// Reads the archive, and compiles its graph for `device` and for the profile's `dtype`.
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        let mut archive = Archive::open(path)?;
        let mut program = archive.program()?;
        lend_modules_to_quantizers(&mut program.graph_module.graph);
        let module = &program.graph_module;
        let root = module.root_signature().context("it does not describe its inputs")?;
        let call_spec = CallSpec::parse(&root.in_spec, root.forward_arg_names.as_deref().unwrap_or_default())?;

        let mut reader = TensorReader { archive, seed: setup.seed };
        let stored = reader.tensors(|_| true)?;
        let (mut structure, float_kind) = describe(module, &stored)?;

        let cast = setup.dtype.map(ElementType::from);
        let retarget = Retarget {
            exported_on: module.graph.exported_on().to_owned(),
            runs_on: device.name.clone(),
            cast: cast.map(|to| Cast { from: float_kind.unwrap_or(ElementType::FLOAT32), to }),
        };
        let mut compiler = Compiler::new(module, retarget)?;
        let mut inputs = declare_inputs(&program, &stored, &mut compiler, device.placement, cast)?;
        let results = compiler.graph(&module.graph, &mut inputs.scope)?;
        route_results(&program, &results, &inputs, &mut compiler)?;

        let Compiler { mut interpreter, steps, ownership, stack_traces, sites, .. } = compiler;
        interpreter.assemble(steps)?;
        structure.declared = ownership.declared;
        Ok(Self {
            reader,
            interpreter,
            structure,
            float_kind,
            marks: ownership.marks,
            stack_traces,
            sites,
            outline: Outline::new(module, &stored),
            call_spec,
            out_spec: root.out_spec.clone(),
            requirements: inputs.requirements,
            buffers: inputs.buffers,
        })
    }

    pub fn outline(&self) -> &Outline {
        &self.outline
    }

    /// Returns the name of the node that made a traced call, from the call's `site`.
    pub fn node_at(&self, site: usize) -> &str {
        &self.sites[site].node
    }

    /// Returns the names of all the nodes that call operators.
    pub fn nodes(&self) -> HashSet<&str> {
        self.sites.iter().map(|site| site.node.as_str()).collect()
    }
}

impl Format for ExportedModel {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn weight_type(&self) -> Option<ElementType> {
        self.float_kind
    }

    fn describe_expected_inputs(&self) -> String {
        self.call_spec.describe(&mut self.requirements.iter().map(Requirement::describe))
    }

    fn example_inputs(&mut self) -> Result<CallArguments> {
        let cause = match example_inputs(&mut self.reader.archive) {
            Ok(Some(saved)) => return Ok(saved),
            Ok(None) => String::new(),
            Err(error) => format!(" ({error:#})"),
        };
        let examples =
            self.requirements.iter().map(Requirement::example).collect::<Result<_>>().with_context(|| {
                format!(
                    "{NO_INPUTS}, so the profile needs `inputs`{cause}\n  expects  {}",
                    self.describe_expected_inputs()
                )
            })?;
        self.structure.warnings.push(format!(
            "{NO_INPUTS}, so it runs on seeded values of their shapes; give it `inputs` for others{cause}"
        ));
        nesting::nest(&self.call_spec, examples)
    }

    fn bind(&self, arguments: &CallArguments) -> Result<Value> {
        requirements::bind(&self.requirements, nesting::flatten(&self.call_spec, arguments)?)
    }

    fn call(&mut self, bound: &Value, instrumentation: Instrumentation) -> Result<Value> {
        // SAFETY: `bind` gave one value for each requirement that has an input register.
        unsafe { self.interpreter.run(bound, instrumentation != Instrumentation::Plain) }
    }

    fn declared_arguments(&self) -> Vec<DeclaredArgument> {
        let tensor = |leaf: usize| self.requirements.get(leaf)?.tensor();
        self.call_spec
            .graph_inputs()
            .map(|(name, leaf)| DeclaredArgument { name: name.to_owned(), tensor: leaf.and_then(tensor) })
            .collect()
    }

    fn split_outputs(&self, result: &Value) -> Result<Vec<NamedOutput>> {
        nesting::group_outputs(&self.out_spec, result)
    }

    fn state(&self) -> Result<Option<StateSnapshot>> {
        self.buffers.state().map(Some)
    }

    fn restore(&mut self, changed: &[String]) -> Result<()> {
        self.buffers.restore(changed, &mut self.reader)
    }

    fn cache_length(&self) -> Option<i64> {
        self.buffers.cache_length()
    }

    fn runner(&self) -> Result<Runner> {
        let mut interpreter = self.interpreter.with_own_registers()?;
        // SAFETY: a runner is given what `bind` returned, which has one value for each input register.
        Ok(Box::new(move |bound| unsafe { interpreter.run(bound, false) }))
    }

    fn mark(&self, id: usize) -> Mark {
        self.marks[id].clone()
    }

    fn source(&self, _: usize, site: Option<usize>) -> Result<Option<SourceLine>> {
        Ok(site.and_then(|site| frames::of_export(&self.stack_traces[self.sites[site].stack?])))
    }
}
