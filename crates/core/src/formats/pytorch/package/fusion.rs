//! Describes a run of an AOTInductor package in terms of the model's layers and operators. It starts from a traced run
//! of the archive that the package was compiled from, and replaces the graph's operators by the kernels that did their
//! work. The result is an `Inspection` like that of any other model, which also records the layers that were fused into
//! others.

use std::collections::{BTreeSet, HashSet};

use super::listing::Kernel;
use super::origins::{Node, Origin, TimedNode, is_generated, is_library_product, origins};
use crate::model::{Arithmetic, Call, Inspection, LayerTree, Operator, is_within, lineage};
use crate::quantity::Fraction;
use crate::util::display::{abridged, printable};

/// A traced run of the exported graph, with the nodes that each kernel of the package stands for.
pub struct Fusion {
    /// The traced run of the graph, before any fusing.
    source: Inspection,
    nodes: Vec<Node>,
    /// The origin of each kernel in the package's listing.
    origins: Vec<Origin>,
}

/// One run of a kernel, as the package reported it to the profiler.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct KernelRun {
    pub name: String,
    /// The kernel's index in the package's listing, if it is listed.
    pub kernel: Option<usize>,
}

/// The part of a kernel's work that belongs to one node.
pub struct KernelPart<'a> {
    /// This is `None` if the kernel leads back to no node.
    pub node: Option<usize>,
    pub layer: &'a str,
    pub operator: Operator,
    /// The node's share of the kernel's time.
    pub share: Fraction,
}

impl Fusion {
    pub fn new(source: Inspection, nodes: Vec<Node>, kernels: &[Kernel]) -> Self {
        Self { origins: origins(kernels, &nodes), source, nodes }
    }

    /// Returns the node's own call in the traced run.
    fn call(&self, node: usize) -> &Call {
        &self.source.calls[self.nodes[node].calls.start]
    }

    fn layer(&self, node: usize) -> &str {
        self.source.layer_of(self.call(node))
    }

    /// Returns the kernel's origin, unless it leads back to no node.
    fn origin(&self, run: &KernelRun) -> Option<&Origin> {
        run.kernel.map(|kernel| &self.origins[kernel]).filter(|origin| !origin.timed_nodes.is_empty())
    }

    /// Whether the kernel leads back to no node, so that its time belongs to no layer.
    pub fn has_no_origin(&self, run: &KernelRun) -> bool {
        self.origin(run).is_none()
    }

    /// Divides a kernel's run among the nodes that get its time. A kernel with no origin has one part, in no layer.
    pub fn parts(&self, run: &KernelRun) -> Vec<KernelPart<'_>> {
        let name = printable(&run.name);
        let arithmetic = Arithmetic::Macs(0);
        let Some(origin) = self.origin(run) else {
            let operator = Operator { name, kind: "unknown".to_owned(), arithmetic, ..Operator::default() };
            return vec![KernelPart { node: None, layer: "", operator, share: Fraction(1.0) }];
        };
        let part = |&TimedNode { node, share }: &TimedNode| {
            let own = self.source.operators[self.call(node).operator].clone();
            let name = name.clone();
            let operator = match (origin.multiplies, self.nodes[node].macs) {
                // An operator without a formula keeps its name in the graph, since that is what `ignore_ops` lists.
                (true, None) => own,
                (true, Some(macs)) => Operator { name, arithmetic: Arithmetic::Macs(macs), ..own },
                // A generated kernel that does not compute its product only lays out the operands.
                _ if self.nodes[node].is_product() && is_generated(&run.name) => {
                    Operator { name, arithmetic, kind: "reorder".to_owned(), ..own }
                }
                _ => Operator { name, arithmetic, ..own },
            };
            KernelPart { node: Some(node), layer: self.layer(node), operator, share }
        };
        origin.timed_nodes.iter().map(part).collect()
    }

    /// Returns the origins of the kernels that are listed, but did not report a run.
    fn origins_of_silent_kernels(&self, runs: &[KernelRun]) -> impl Iterator<Item = &Origin> {
        let ran: HashSet<usize> = runs.iter().filter_map(|run| run.kernel).collect();
        self.origins.iter().enumerate().filter(move |(kernel, _)| !ran.contains(kernel)).map(|(_, origin)| origin)
    }

    /// Returns a warning if the time of some nodes is missing, since their kernels did not report a run.
    pub fn silent_kernels_warning(&self, runs: &[KernelRun]) -> Option<String> {
        let describe = |&TimedNode { node, .. }: &TimedNode| match (&self.nodes[node].kind, self.layer(node)) {
            (kind, "") => kind.clone(),
            (kind, layer) => format!("{kind} in {layer}"),
        };
        let names: BTreeSet<String> =
            self.origins_of_silent_kernels(runs).flat_map(|origin| &origin.timed_nodes).map(describe).collect();
        (!names.is_empty()).then(|| {
            format!(
                "some kernels do not report when they run, and count as the model's own code: {}",
                printable(&abridged(names))
            )
        })
    }

    /// Returns the reason why no layer's time can be trusted, if the time of some product is not known.
    pub fn why_products_are_untimed(&self, runs: &[KernelRun]) -> Option<String> {
        let silent = self.origins_of_silent_kernels(runs).filter(|origin| origin.multiplies);
        let nodes_without_run = silent.flat_map(|origin| &origin.timed_nodes).map(|timed| &self.nodes[timed.node].name);
        let runs_without_node = runs.iter().filter(|run| self.has_no_origin(run) && is_library_product(&run.name));
        let names: BTreeSet<&String> = runs_without_node.map(|run| &run.name).chain(nodes_without_run).collect();
        (!names.is_empty()).then(|| {
            format!(
                "the package does not tie some of its products to both a kernel and a node ({})",
                printable(&abridged(names))
            )
        })
    }

    /// Returns the traced run of the graph as it is, for a package whose layers can be counted but not timed.
    pub fn unfused(&self) -> Inspection {
        self.source.clone()
    }

    /// Returns the run as the kernels made it. It has a call for each part of each of the `runs`, and only the layers
    /// that have such a call.
    pub fn fused(&self, runs: &[KernelRun]) -> Inspection {
        let parts: Vec<KernelPart> = runs.iter().flat_map(|run| self.parts(run)).collect();
        let mut with_kernels = LayerTree::default();
        for part in &parts {
            with_kernels.insert(part.layer);
        }
        let layers = with_kernels.names().iter().map(|name| (name.clone(), self.source.layers[name])).collect();
        let before_fusing = self.source.layers.keys().cloned().collect();
        let mut fused = Inspection { calls: Vec::new(), layers, before_fusing, ..self.source.clone() };
        for part in parts {
            self.add_calls(&mut fused, part.node, Some(part.operator));
        }

        // A product that the compiler worked out in advance, or found twice, still counts as the model's work.
        let origins = || runs.iter().filter_map(|run| self.origin(run));
        let multiplying = origins().filter(|origin| origin.multiplies);
        let computed: HashSet<usize> =
            multiplying.flat_map(|origin| &origin.timed_nodes).map(|timed| timed.node).collect();
        for node in (0..self.nodes.len()).filter(|node| self.nodes[*node].is_product() && !computed.contains(node)) {
            self.add_calls(&mut fused, Some(node), None);
        }

        origins().for_each(|origin| self.record_fused_nodes(origin, &mut fused));
        fused
    }

    /// Copies a node's calls to `fused`, under the nearest layer that has a kernel. If there is a `kernel`, it takes
    /// the place of the node's own operator.
    fn add_calls(&self, fused: &mut Inspection, node: Option<usize>, kernel: Option<Operator>) {
        let mut enclosing_layers = lineage(node.map_or("", |node| self.layer(node)));
        let layer = enclosing_layers.find_map(|name| fused.layers.get_index_of(name)).unwrap_or(0);
        let mut calls = match node {
            Some(node) => self.source.calls[self.nodes[node].calls.clone()].to_vec(),
            None => vec![Call::default()],
        };
        if let Some(kernel) = kernel {
            if kernel.arithmetic != Arithmetic::InItsCalls {
                calls.truncate(1);
            }
            calls[0].operator = fused.operators.len();
            fused.operators.push(kernel);
        }
        fused.calls.extend(calls.into_iter().map(|call| Call { layer, producers: Vec::new(), ..call }));
    }

    /// Records which layers and kinds of operator a kernel has fused into those that get its time. A *host* is a node
    /// that gets the time, and a *guest* is another node whose work is in the same kernel.
    fn record_fused_nodes(&self, origin: &Origin, fused: &mut Inspection) {
        for &TimedNode { node: host, .. } in &origin.timed_nodes {
            for &guest in origin.nodes.iter().filter(|node| **node != host && self.nodes[**node].computes()) {
                if !is_within(self.layer(host), self.layer(guest)) {
                    let layers = fused.fused_layers.entry(self.layer(host).to_owned()).or_default();
                    layers.insert(self.layer(guest).to_owned());
                }
                let kinds = fused.fused_kinds.entry(self.nodes[host].kind.clone()).or_default();
                kinds.insert(self.nodes[guest].kind.clone());
            }
        }
    }
}
