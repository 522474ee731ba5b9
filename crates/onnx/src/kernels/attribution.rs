//! Says which layer and which operator get a kernel's time. A kernel's *leads* are the nodes of the file that its time
//! goes to, and most kernels have one. A kernel with several, such as a fused attention, is divided into one part for
//! each, in proportion to their MACs. Each part then counts as a call of one operator in one layer.

use latency_budget_core::model::{Arithmetic, Operator};
use latency_budget_core::quantity::Fraction;

use super::session_kernels::Kernels;
use super::unoptimised_run::UnoptimisedRun;
use crate::analysis::Layers;
use crate::graph::{Graph, Node};
use crate::ops::{self, Shapes};

/// All that is known of a model and that is needed to attribute its kernels.
#[derive(Clone, Copy)]
pub struct Attributor<'a> {
    /// The graph of the model's file.
    pub file: &'a Graph,
    pub layers: &'a Layers,
    pub kernels: &'a Kernels,
    pub unoptimised_run: &'a UnoptimisedRun,
}

/// The work that one kernel does for one node of the file.
#[derive(Clone, Copy)]
pub struct KernelPart {
    /// This is `None` for an event that fits no kernel, and for work that the optimiser removed.
    pub(super) kernel: Option<usize>,
    /// The node of the file. It is `None` for a kernel that leads back to no node.
    pub(super) lead: Option<usize>,
    /// This part's share of the kernel's time.
    pub share: Fraction,
}

/// Identifies the operator of a [`KernelPart`] across sessions, which number their kernels differently.
#[derive(PartialEq, Eq, Hash)]
pub struct OperatorKey {
    lead: Option<usize>,
    kernel_type: String,
}

impl<'a> Attributor<'a> {
    /// Divides a kernel into its parts, of which there is always at least one.
    pub fn parts(self, kernel: Option<usize>) -> Vec<KernelPart> {
        let part = |lead, share| KernelPart { kernel, lead, share: Fraction(share) };
        let leads = kernel.iter().flat_map(|kernel| &self.kernels.origins[*kernel].leads);
        let leads: Vec<usize> = leads.map(|lead| self.unoptimised_run.twin_that_ran(*lead)).collect();
        if leads.len() <= 1 {
            return vec![part(leads.first().copied(), 1.0)];
        }
        let macs = |lead: &usize| ops::macs(&self.file.nodes[*lead], self.unoptimised_run.shapes(*lead, 0)?);
        let weight = |lead: &usize| macs(lead).unwrap_or(0).max(1) as f64;
        let whole: f64 = leads.iter().map(weight).sum();
        leads.iter().map(|lead| part(Some(*lead), weight(lead) / whole)).collect()
    }

    /// Returns whether a kernel leads back to no node, so that its time counts as the model's own code.
    pub fn is_untraced(self, kernel: Option<usize>) -> bool {
        self.parts(kernel).iter().all(|part| part.lead.is_none())
    }

    /// Returns the name of the layer that gets the part's time. The empty name is the model's own code.
    pub fn layer(self, part: KernelPart) -> &'a str {
        part.lead.map_or("", |lead| self.layers.of_node(lead))
    }

    fn kernel_node(self, part: KernelPart) -> Option<&'a Node> {
        part.kernel.map(|kernel| &self.kernels.graph.nodes[kernel])
    }

    fn lead_node(self, part: KernelPart) -> Option<&'a Node> {
        part.lead.map(|lead| &self.file.nodes[lead])
    }

    /// Returns whether the runtime added the part's kernel to serve another one, as it does a change of layout.
    fn is_inserted(self, part: KernelPart) -> bool {
        part.kernel.is_some_and(|kernel| self.kernels.origins[kernel].is_inserted)
    }

    /// Returns the node whose MACs this part does, if it may have any.
    pub(super) fn node_with_macs(self, part: KernelPart) -> Option<usize> {
        part.lead.filter(|lead| !self.is_inserted(part) && !ops::has_no_macs(&self.file.nodes[*lead]))
    }

    /// Returns a key that is equal for all the parts that `operator` describes alike.
    pub fn operator_key(self, part: KernelPart) -> OperatorKey {
        let kernel_type = self.kernel_node(part).map(|kernel| ops::name(&kernel.proto)).unwrap_or_default();
        OperatorKey { lead: part.lead, kernel_type }
    }

    /// Returns the kind of operator that a part counts as, such as `conv2d`. That is the kind of its lead, unless the
    /// kernel itself says more.
    fn kind(self, part: KernelPart) -> String {
        let torch_op = part.lead.map_or("", |lead| self.layers.torch_op(lead));
        let is_fused = part.kernel.is_some_and(|kernel| self.kernels.origins[kernel].nodes.len() > 1);
        let kind_of_kernel = |kernel: &Node, torch_op| ops::kind(&self.kernels.graph, kernel, torch_op);
        match (self.kernel_node(part), self.lead_node(part)) {
            // A reorder for a convolution is a reorder, although the convolution's layer gets its time.
            (Some(kernel), Some(_)) if self.is_inserted(part) && ops::only_moves(kernel) => kind_of_kernel(kernel, ""),
            // A GELU that was fused from `Erf` and some arithmetic is a GELU, and not any one of its nodes.
            (Some(kernel), Some(_)) if is_fused && ops::has_no_macs(kernel) => kind_of_kernel(kernel, torch_op),
            (_, Some(lead)) => ops::kind(self.file, lead, torch_op),
            (Some(kernel), None) => kind_of_kernel(kernel, ""),
            (None, None) => "unknown".to_owned(),
        }
    }

    /// Describes the part's operator by its names and its kind, without operands or MACs.
    pub fn operator(self, part: KernelPart) -> Operator {
        let kind = self.kind(part);
        let lead = self.lead_node(part);
        // An operator without a formula keeps the name that it has in the file, since `ignore_ops` takes that name.
        let has_no_formula = |node: &&Node| !ops::has_no_macs(node) && ops::family(node).is_none();
        let named_after = lead.filter(has_no_formula).or(self.kernel_node(part)).or(lead);
        Operator {
            name: named_after.map_or(kind.clone(), |node| ops::name(&node.proto)),
            short_name: lead.map(|node| node.proto.op_type.clone()).unwrap_or_default(),
            arithmetic: Arithmetic::Macs(0),
            kind,
            ..Operator::default()
        }
    }

    /// Describes one call of the part's operator in full, with its operands, its attributes and its MACs.
    pub(super) fn operator_with_operands(self, part: KernelPart, shapes: Shapes) -> Operator {
        let mut operator = self.operator(part);
        let node_with_macs = self.node_with_macs(part).map(|lead| &self.file.nodes[lead]);
        if let Some(node) = node_with_macs {
            operator.arithmetic = ops::macs(node, &shapes).map_or(Arithmetic::Unknown, Arithmetic::Macs);
        }

        let Shapes { mut inputs, outputs } = shapes;
        let family = node_with_macs.and_then(ops::family);
        let input_name = |position: usize| match family {
            _ if position == 0 => "input".to_owned(),
            Some(family) if position == family.weight && operator.kind != "matmul" => "weight".to_owned(),
            Some(family) if Some(position) == family.bias => "bias".to_owned(),
            _ => format!("input {position}"),
        };
        operator.input_names = (0..inputs.len()).map(input_name).collect();

        // The attributes follow the tensors, as further named inputs.
        let lead = self.lead_node(part).filter(|_| !self.is_inserted(part));
        for (name, value) in ops::attributes(lead, self.kernel_node(part), inputs.first()) {
            operator.input_names.push(name);
            inputs.push(value);
        }
        Operator { inputs, outputs, ..operator }
    }
}
