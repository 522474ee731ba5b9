//! Turns what a traced run of a Python model showed into the core's `Inspection`, and says what could not be seen.

use indexmap::IndexMap;
use itertools::Itertools;
use latency_budget_core::backend::marks::{Attribution, TapeEntry, TracedCall, layers_on, sources_on};
use latency_budget_core::model::{
    Availability, Compilation, CompilerEvent, Fusions, Inspection, LineTime, Operator, Parameter, SourceLine,
    Structure, Visibility, fingerprint, lineage,
};
use latency_budget_core::quantity::Nanos;
use latency_budget_core::util::display::abridged;
use serde::Deserialize;

use crate::recording::{self, describe_mark, mark_of};

const NO_PYTORCH: &str = "operators, parameters and tensors' memory are seen only in PyTorch, which it does not use";
const NO_MODULE: &str = "the function runs no module, so nothing says which of its tensors are weights";
const COMPILED: &str = "`torch.compile` has fused its layers and operators, and timing them would change what is \
    compiled. Compile its blocks one by one to time each of those";

/// A layer keeps this many of its slowest lines.
const LINES_KEPT: usize = 16;

/// What `Model.findings` returns, in `_worker/model.py`. The first two are `None` without PyTorch.
#[derive(Deserialize)]
pub struct Findings {
    modules: Option<Modules>,
    calls: Option<Vec<Call>>,
    /// The lines of the user's own code that ran, the slowest first.
    lines: Vec<Line>,
    compilation: Option<Compilation>,
}

#[derive(Default, Deserialize)]
struct Modules {
    /// The name and the class of each module.
    classes: Vec<(String, String)>,
    parameters: Vec<Weight>,
    /// The modules that compiled code calls.
    compiled: Vec<String>,
    /// Whether no layer is left that can be timed.
    is_all_compiled: bool,
    /// The outermost modules that are in training mode.
    in_training: Vec<String>,
}

#[derive(Deserialize)]
struct Weight {
    owner: String,
    identity: usize,
    elements: u64,
    sample: Vec<f32>,
}

#[derive(Deserialize)]
struct Call {
    operator: usize,
    depth: usize,
    layer: usize,
    #[serde(default)]
    producers: Vec<usize>,
    source: Option<SourceLine>,
}

#[derive(Deserialize)]
struct Line {
    layer: usize,
    source: SourceLine,
    text: String,
    nanos: f64,
}

/// Returns a module's own name, and those that it has within stages.
fn all_names(name: &str) -> Vec<String> {
    recording::names().names_in_stages(name).into_iter().chain([name.to_owned()]).collect()
}

impl Modules {
    /// Returns each layer that is timed as a whole, with the compiled ones within it.
    fn fused_layers(&self) -> Fusions {
        let mut fusions = Fusions::new();
        for name in self.compiled.iter().filter(|_| !self.is_all_compiled) {
            let host = lineage(name).find(|outer| !self.compiled.iter().any(|compiled| compiled == outer));
            fusions.entry(host.unwrap_or_default().to_owned()).or_default().insert(name.clone());
        }
        fusions
    }

    fn fill_in(&self, structure: &mut Structure) {
        let named =
            |(name, class): &(String, String)| all_names(name).into_iter().zip(std::iter::repeat(class.clone()));
        structure.declared = self.classes.iter().flat_map(named).collect();
        for Weight { owner, identity, elements, sample } in &self.parameters {
            let (identity, elements, fingerprint) = (*identity, *elements, fingerprint::of(sample));
            let owners = all_names(owner).into_iter();
            structure.parameters.extend(owners.map(|owner| Parameter { owner, identity, elements, fingerprint }));
        }
        if !self.in_training.is_empty() {
            let modules = abridged(&self.in_training);
            structure.warnings.push(format!("{modules} runs in training mode; call its eval() in the set-up"));
        }
        let hosts = self.fused_layers().into_keys().collect_vec();
        if !hosts.is_empty() {
            let layers = abridged(hosts.iter().map(|name| if name.is_empty() { "the model" } else { name }));
            structure.warnings.push(format!("the compiled layers within {layers} have no times of their own"));
        }
    }
}

impl Findings {
    /// Completes `structure`, which so far has only what is known without a run.
    pub fn complete(&self, mut structure: Structure) -> Structure {
        let capabilities = &mut structure.capabilities;
        let Some(modules) = &self.modules else {
            capabilities.operators = Visibility::Hidden(NO_PYTORCH.to_owned());
            capabilities.parameters = Availability::Unavailable(NO_PYTORCH.to_owned());
            return structure;
        };
        capabilities.parameters = Availability::unless(modules.classes.is_empty().then(|| NO_MODULE.to_owned()));
        if self.compilation.is_some() {
            capabilities.operators = Visibility::CountedOnly(COMPILED.to_owned());
        }
        if modules.is_all_compiled {
            capabilities.layers = Visibility::CountedOnly(COMPILED.to_owned());
        }
        let on_other_threads = recording::take_layers_on_other_threads();
        if !on_other_threads.is_empty() {
            let layers =
                abridged(on_other_threads.iter().map(|name| if name.is_empty() { "the module" } else { name }));
            let reason = format!("{layers} ran on another thread, where nothing is watched");
            capabilities.operators = Visibility::Hidden(reason.clone());
            structure.warnings.push(format!("{reason}; that time goes to the layer that waits for it"));
        }
        modules.fill_in(&mut structure);
        structure
    }

    fn slowest_lines(&self) -> IndexMap<String, Vec<LineTime>> {
        let mut by_layer: IndexMap<String, Vec<LineTime>> = IndexMap::new();
        for Line { layer, source, text, nanos } in &self.lines {
            let lines = by_layer.entry(recording::names().name(*layer).to_owned()).or_default();
            if lines.len() < LINES_KEPT {
                lines.push(LineTime { source: source.clone(), text: text.clone(), time: Nanos(*nanos) });
            }
        }
        by_layer
    }

    /// Gives each of the compiler's events the layers that ran its line.
    fn compilation(&self) -> Option<Compilation> {
        let mut compilation = self.compilation.clone()?;
        for CompilerEvent { source, layers, .. } in
            compilation.graph_breaks.iter_mut().chain(&mut compilation.recompiles)
        {
            let of_lines = self.lines.iter().map(|line| (line.layer, Some(&line.source)));
            let of_calls = self.calls.iter().flatten().map(|call| (call.layer, call.source.as_ref()));
            let running = of_lines.chain(of_calls).filter(|(_, line)| line.is_some() && *line == source.as_ref());
            let numbers = running.map(|(layer, _)| layer).sorted().dedup();
            *layers = numbers.map(|layer| recording::names().name(layer).to_owned()).collect();
        }
        Some(compilation)
    }

    /// `structure` is what `complete` has returned, and `operators` are all that have been seen.
    pub fn inspection(
        &self,
        structure: Structure,
        tape: &[TapeEntry],
        attribution: &mut Attribution,
        operators: &[Operator],
    ) -> Inspection {
        let mut inspection = Inspection {
            structure,
            layers: layers_on(tape, describe_mark),
            marked_at: sources_on(tape, describe_mark),
            slowest_lines: self.slowest_lines(),
            compilation: self.compilation(),
            fused_layers: self.modules.as_ref().map(Modules::fused_layers).unwrap_or_default(),
            // Python can branch on any value.
            may_branch: true,
            ..Inspection::default()
        };
        if let Some(calls) = self.calls.as_ref().filter(|_| inspection.structure.capabilities.operators.are_visible()) {
            let traced = |call: &Call| TracedCall {
                operator: call.operator,
                depth: call.depth,
                mark: mark_of(call.layer),
                site: None,
                producers: call.producers.clone(),
            };
            attribution.record_calls(
                &mut inspection,
                &calls.iter().map(traced).collect_vec(),
                operators,
                describe_mark,
            );
            inspection.calls.iter_mut().zip(calls).for_each(|(call, found)| call.source.clone_from(&found.source));
        }
        inspection
    }
}
