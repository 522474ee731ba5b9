//! Decides which layer each node of an exported graph belongs to. The graph is flat, but each node records the modules
//! that it was called from. The compiler follows those from node to node, and inserts a *mark* wherever the layer
//! changes. An instrumented run reads the clock at each mark, which gives the layers' times.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::formats::pytorch::export::module_paths::ModulePaths;
use latency_budget_core::formats::pytorch::export::schema::{Graph, GraphModule};
use latency_budget_core::model::parent_of;

/// The layers of a graph, and the marks that have been made for them so far.
pub struct Ownership {
    /// The class of every module by its name. A class is empty until a node's stack has shown it.
    pub declared: IndexMap<String, String>,
    /// The marks by their numbers. Mark 0 is the start of the run.
    pub marks: Vec<Mark>,
    /// The layer that the latest mark gave the time to.
    pub owner: String,
    paths: ModulePaths,
    /// The calls of modules that have been entered, so that each call is counted once.
    calls_begun: HashSet<String>,
}

/// Returns the layer that holds the stored tensor of this name.
pub fn holder(name: &str) -> String {
    parent_of(name).unwrap_or_default().to_owned()
}

/// Puts each quantise or dequantise node in the module of the node that reads its result. PyTorch's quantiser adds
/// these nodes without a module, so their time would otherwise belong to no layer.
pub fn lend_modules_to_quantizers(graph: &mut Graph) {
    let mut stacks_of_readers: HashMap<String, String> = HashMap::new();
    for node in graph.nodes.iter_mut().rev() {
        // A stack with no semicolon has only the model itself in it.
        if node.quantizes() && node.metadata.nn_module_stack.as_ref().is_none_or(|stack| !stack.contains(';')) {
            let lent = node.outputs.iter().find_map(|output| stacks_of_readers.get(output.name()?));
            node.metadata.nn_module_stack = lent.cloned().or(node.metadata.nn_module_stack.take());
        }
        if let Some(stack) = node.metadata.nn_module_stack.as_ref().filter(|stack| stack.contains(';')) {
            stacks_of_readers.extend(node.reads().map(|name| (name.to_owned(), stack.clone())));
        }
    }
}

impl Ownership {
    pub fn new(module: &GraphModule) -> Self {
        let modules = || module.module_call_graph.iter().map(|module| module.fqn.as_str());
        let stored = module
            .graph
            .inputs
            .iter()
            .zip(&module.signature.input_specs)
            .filter_map(|(input, spec)| Some((input.name()?, holder(spec.stored()?))));
        let holders: HashMap<&str, String> = stored.collect();
        let mut paths = ModulePaths::new(modules());
        for node in module.graph.all_nodes() {
            let holder = node.reads().find_map(|name| holders.get(name));
            paths.note_slices(node.metadata.nn_module_stack.as_deref().unwrap_or_default(), holder.map(String::as_str));
        }
        Self {
            declared: modules().map(|name| (name.to_owned(), String::new())).collect(),
            marks: vec![Mark::default()],
            owner: String::new(),
            paths,
            calls_begun: HashSet::new(),
        }
    }

    /// Moves on to a node with this `nn_module_stack`. Returns a new mark to pass before the node, if the node is in
    /// another layer or begins another call of one.
    pub fn follow(&mut self, stack: &str) -> Option<usize> {
        let mut owner = None;
        let mut entered = Vec::new();
        for frame in self.paths.frames(stack) {
            self.declared.insert(frame.path.clone(), frame.class.to_owned());
            if !frame.path.is_empty() && self.calls_begun.insert(format!("{},{}", frame.key, frame.path)) {
                entered.push(frame.path.clone());
            }
            owner = Some(frame.path);
        }
        let owner = owner?;
        (owner != self.owner || !entered.is_empty()).then(|| self.new_mark(owner, entered))
    }

    /// Adds a mark that gives the time to `owner` and begins a call of each `entered` layer, and returns its number.
    pub fn new_mark(&mut self, owner: String, entered: Vec<String>) -> usize {
        self.owner.clone_from(&owner);
        self.marks.push(Mark { owner, entered, source: None });
        self.marks.len() - 1
    }
}
