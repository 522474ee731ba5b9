//! An archive's traced run, as the package's kernels do it.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;
use latency_budget_core::model::{Arithmetic, Call, Inspection, LayerTree, Operator, is_within, lineage};
use latency_budget_core::quantity::Fraction;
use latency_budget_core::util::display::{abridged, printable};

use super::listing::Kernel;
use super::origins::{Node, Origin, is_generated, is_library_product, origins};

pub struct Fusion {
    source: Inspection,
    nodes: Vec<Node>,
    /// For each of the listing's kernels.
    origins: Vec<Origin>,
}

/// A kernel's run, and its place in the listing if it has one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Event {
    pub name: String,
    pub kernel: Option<usize>,
}

/// What a kernel does for one node.
pub struct Part<'a> {
    /// `None` where it leads back to none.
    pub node: Option<usize>,
    pub layer: &'a str,
    pub operator: Operator,
    pub share: Fraction,
}

impl Fusion {
    pub fn new(source: Inspection, nodes: Vec<Node>, kernels: &[Kernel]) -> Self {
        Self { origins: origins(kernels, &nodes), source, nodes }
    }

    fn call(&self, node: usize) -> &Call {
        &self.source.calls[self.nodes[node].calls.start]
    }

    fn layer(&self, node: usize) -> &str {
        self.source.layer_of(self.call(node))
    }

    fn origin(&self, event: &Event) -> Option<&Origin> {
        event.kernel.map(|kernel| &self.origins[kernel]).filter(|origin| !origin.leads.is_empty())
    }

    pub fn is_lost(&self, event: &Event) -> bool {
        self.origin(event).is_none()
    }

    pub fn parts(&self, event: &Event) -> Vec<Part<'_>> {
        let (name, arithmetic) = (printable(&event.name), Arithmetic::Macs(0));
        let Some(origin) = self.origin(event) else {
            let operator = Operator { name, kind: "unknown".to_owned(), arithmetic, ..Operator::default() };
            return vec![Part { node: None, layer: "", operator, share: Fraction(1.0) }];
        };
        let part = |&(node, share): &(usize, Fraction)| {
            let (own, name) = (self.source.operators[self.call(node).operator].clone(), name.clone());
            let operator = match (origin.multiplies, self.nodes[node].macs) {
                // `ignore_ops` takes the name that the graph has.
                (true, None) => own,
                (true, Some(macs)) => Operator { name, arithmetic: Arithmetic::Macs(macs), ..own },
                _ if self.nodes[node].is_product() && is_generated(&event.name) => {
                    Operator { name, arithmetic, kind: "reorder".to_owned(), ..own }
                }
                _ => Operator { name, arithmetic, ..own },
            };
            Part { node: Some(node), layer: self.layer(node), operator, share }
        };
        origin.leads.iter().map(part).collect()
    }

    /// Of the kernels that are listed, and did not report.
    fn silent(&self, events: &[Event]) -> impl Iterator<Item = &Origin> {
        let ran: HashSet<usize> = events.iter().filter_map(|event| event.kernel).collect();
        self.origins.iter().enumerate().filter(move |(kernel, _)| !ran.contains(kernel)).map(|(_, origin)| origin)
    }

    pub fn about_silent_kernels(&self, events: &[Event]) -> Option<String> {
        let describe = |&(node, _): &(usize, Fraction)| match (&self.nodes[node].kind, self.layer(node)) {
            (kind, "") => kind.clone(),
            (kind, layer) => format!("{kind} in {layer}"),
        };
        let names: BTreeSet<String> = self.silent(events).flat_map(|origin| &origin.leads).map(describe).collect();
        (!names.is_empty()).then(|| {
            format!(
                "some kernels do not report when they run, and count as the model's own code: {}",
                printable(&abridged(names))
            )
        })
    }

    /// Why no layer's time can be trusted, if a product's is not known.
    pub fn about_lost_products(&self, events: &[Event]) -> Option<String> {
        let silent = self.silent(events).filter(|origin| origin.multiplies);
        let silent = silent.flat_map(|origin| &origin.leads).map(|(node, _)| &self.nodes[*node].name);
        let lost = events.iter().filter(|event| self.is_lost(event) && is_library_product(&event.name));
        let names: BTreeSet<&String> = lost.map(|event| &event.name).chain(silent).collect();
        (!names.is_empty()).then(|| {
            format!(
                "the package does not tie some of its products to both a kernel and a node ({})",
                printable(&abridged(names))
            )
        })
    }

    pub fn unfused(&self) -> Inspection {
        self.source.clone()
    }

    /// With a call for each part of each event, and only the layers that have one.
    pub fn fused(&self, events: &[Event]) -> Inspection {
        let parts: Vec<Part> = events.iter().flat_map(|event| self.parts(event)).collect();
        let mut with_kernels = LayerTree::default();
        parts.iter().for_each(|part| _ = with_kernels.insert(part.layer));
        let layers = with_kernels.names().iter().map(|name| (name.clone(), self.source.layers[name])).collect();
        let before_fusing = self.source.layers.keys().cloned().collect();
        let mut fused = Inspection { calls: Vec::new(), layers, before_fusing, ..self.source.clone() };
        let mut add = |node: Option<usize>, operator: Option<Operator>| {
            let mut within = lineage(node.map_or("", |node| self.layer(node)));
            let layer = within.find_map(|name| fused.layers.get_index_of(name)).unwrap_or(0);
            let mut calls =
                node.map_or(vec![Call::default()], |it| self.source.calls[self.nodes[it].calls.clone()].to_vec());
            if let Some(operator) = operator {
                calls.truncate(if operator.arithmetic == Arithmetic::InItsCalls { calls.len() } else { 1 });
                calls[0].operator = fused.operators.len();
                fused.operators.push(operator);
            }
            fused.calls.extend(calls.into_iter().map(|call| Call { layer, producers: Vec::new(), ..call }));
        };
        parts.into_iter().for_each(|part| add(part.node, Some(part.operator)));
        // What the compiler worked out in advance, or found twice, is still the model's work.
        let origins = || events.iter().filter_map(|event| self.origin(event));
        let done: HashSet<usize> =
            origins().filter(|it| it.multiplies).flat_map(|it| &it.leads).map(|it| it.0).collect();
        (0..self.nodes.len())
            .filter(|it| self.nodes[*it].is_product() && !done.contains(it))
            .for_each(|it| add(Some(it), None));
        origins().for_each(|origin| self.record_guests(origin, &mut fused));
        fused
    }

    fn record_guests(&self, origin: &Origin, fused: &mut Inspection) {
        let guests = origin.nodes.iter().filter(|node| self.nodes[**node].computes());
        for (&(host, _), &guest) in itertools::iproduct!(&origin.leads, guests).filter(|(lead, it)| lead.0 != **it) {
            let add = |known: &mut IndexSet<String>, name: &str| _ = known.insert(name.to_owned());
            if !is_within(self.layer(host), self.layer(guest)) {
                add(fused.fused_layers.entry(self.layer(host).to_owned()).or_default(), self.layer(guest));
            }
            add(fused.fused_kinds.entry(self.nodes[host].kind.clone()).or_default(), &self.nodes[guest].kind);
        }
    }
}
