//! Which layer each node of a graph belongs to.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::model::parent_of;

use super::module_paths::ModulePaths;
use super::schema::{Graph, GraphModule};

pub struct Ownership {
    /// Every module, with its type once a node has shown it.
    pub declared: IndexMap<String, String>,
    pub marks: Vec<Mark>,
    pub owner: String,
    paths: ModulePaths,
    calls_begun: HashSet<String>,
}

/// The layer that has a stored tensor.
pub fn holder(name: &str) -> String {
    parent_of(name).unwrap_or_default().to_owned()
}

/// The quantiser gives the nodes that it adds no module. Each takes that of the node which reads its result.
pub fn lend_modules_to_quantizers(graph: &mut Graph) {
    let mut of_readers: HashMap<String, String> = HashMap::new();
    for node in graph.nodes.iter_mut().rev() {
        if node.quantizes() && node.metadata.nn_module_stack.as_ref().is_none_or(|stack| !stack.contains(';')) {
            let lent = node.outputs.iter().find_map(|output| of_readers.get(output.name()?));
            node.metadata.nn_module_stack = lent.cloned().or(node.metadata.nn_module_stack.take());
        }
        if let Some(stack) = node.metadata.nn_module_stack.as_ref().filter(|stack| stack.contains(';')) {
            of_readers.extend(node.reads().map(|name| (name.to_owned(), stack.clone())));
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
        let (holders, mut paths): (HashMap<_, _>, _) = (stored.collect(), ModulePaths::new(modules()));
        for node in module.graph.all_nodes() {
            let holder = node.reads().find_map(|name| holders.get(name));
            paths.note(node.metadata.nn_module_stack.as_deref().unwrap_or_default(), holder.map(String::as_str));
        }
        Self {
            declared: modules().map(|name| (name.to_owned(), String::new())).collect(),
            marks: vec![Mark::default()],
            owner: String::new(),
            paths,
            calls_begun: HashSet::new(),
        }
    }

    /// Follows a node's `nn_module_stack`, and returns the mark to pass first, if any.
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
        (owner != self.owner || !entered.is_empty()).then(|| self.mark(owner, entered))
    }

    pub fn mark(&mut self, owner: String, entered: Vec<String>) -> usize {
        self.owner.clone_from(&owner);
        self.marks.push(Mark { owner, entered, source: None });
        self.marks.len() - 1
    }
}
