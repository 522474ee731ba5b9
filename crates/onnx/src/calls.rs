//! A kernel's run as calls of operators, each in a layer. A kernel makes one call for each of its leads.

use std::collections::HashMap;

use indexmap::IndexMap;
use latency_budget_core::model::{Arithmetic, Call, Inspection, LayerTree, Operator, is_within, lineage};
use latency_budget_core::quantity::Fraction;

use super::graph::{Flow, Graph, Layers, Node, weight_inputs};
use super::kernels::Kernels;
use super::ops::{self, Shapes};
use super::survey::Survey;
use super::timing::Profile;

/// What is known of a model, besides its runs.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub file: &'a Graph,
    pub layers: &'a Layers,
    pub kernels: &'a Kernels,
    pub survey: &'a Survey,
}

/// What a kernel does for one node of the file. Either is `None` where it cannot be found.
#[derive(Clone, Copy)]
pub struct Part {
    kernel: Option<usize>,
    lead: Option<usize>,
    /// Of the kernel's time.
    pub share: Fraction,
}

impl<'a> Known<'a> {
    pub fn parts(self, kernel: Option<usize>) -> Vec<Part> {
        let part = |lead, share| Part { kernel, lead, share: Fraction(share) };
        let leads = kernel.iter().flat_map(|kernel| &self.kernels.origins[*kernel].leads);
        let leads: Vec<usize> = leads.map(|lead| self.survey.twin_that_ran(*lead)).collect();
        match &leads[..] {
            leads @ ([] | [_]) => vec![part(leads.first().copied(), 1.0)],
            leads => {
                let macs = |lead: &usize| ops::macs(&self.file.nodes[*lead], self.survey.shapes(*lead, 0)?);
                let weight = |lead: &usize| macs(lead).unwrap_or(0).max(1) as f64;
                let whole: f64 = leads.iter().map(weight).sum();
                leads.iter().map(|lead| part(Some(*lead), weight(lead) / whole)).collect()
            }
        }
    }

    pub fn layer(self, part: Part) -> &'a str {
        part.lead.map_or("", |lead| self.layers.of_node(lead))
    }

    fn is_inserted(self, part: Part) -> bool {
        part.kernel.is_some_and(|kernel| self.kernels.origins[kernel].is_inserted)
    }

    /// The node whose MACs this part does, if it may have any.
    fn counted(self, part: Part) -> Option<usize> {
        part.lead.filter(|lead| !self.is_inserted(part) && !ops::is_free(&self.file.nodes[*lead]))
    }

    /// The same for all the parts that `operator` names alike, in any session.
    pub fn identity(self, part: Part) -> (Option<usize>, String) {
        (part.lead, part.kernel.map(|kernel| ops::name(&self.kernels.graph.nodes[kernel].proto)).unwrap_or_default())
    }

    /// Without its operands.
    pub fn operator(self, part: Part) -> Operator {
        let kernel = part.kernel.map(|kernel| (&self.kernels.graph.nodes[kernel], &self.kernels.origins[kernel]));
        let lead = part.lead.map(|lead| (&self.file.nodes[lead], self.layers.torch_op(lead)));
        let of_kernel = |node: &Node, torch_op| ops::kind(&self.kernels.graph, node, torch_op);
        let kind = match (kernel, lead) {
            (Some((node, origin)), Some(_)) if origin.is_inserted && ops::only_moves(node) => of_kernel(node, ""),
            (Some((node, origin)), Some((_, torch_op))) if origin.nodes.len() > 1 && ops::is_free(node) => {
                of_kernel(node, torch_op)
            }
            (_, Some((node, torch_op))) => ops::kind(self.file, node, torch_op),
            (Some((node, _)), None) => of_kernel(node, ""),
            (None, None) => "unknown".to_owned(),
        };
        // `ignore_ops` takes the name that the file has.
        let has_no_formula = |node: &&Node| !ops::is_free(node) && ops::family(node).is_none();
        let lead = lead.map(|(node, _)| node);
        let named = lead.filter(has_no_formula).or(kernel.map(|(node, _)| node)).or(lead);
        Operator {
            name: named.map_or(kind.clone(), |node| ops::name(&node.proto)),
            short_name: lead.map(|node| node.proto.op_type.clone()).unwrap_or_default(),
            arithmetic: Arithmetic::Macs(0),
            kind,
            ..Operator::default()
        }
    }

    fn with_operands(self, part: Part, Shapes { mut inputs, outputs }: Shapes) -> Operator {
        let mut operator = self.operator(part);
        let counted = self.counted(part).map(|lead| &self.file.nodes[lead]);
        let family = counted.and_then(ops::family);
        let role = |position: usize| match family {
            _ if position == 0 => "input".to_owned(),
            Some(family) if position == family.weight && operator.kind != "matmul" => "weight".to_owned(),
            Some(family) if Some(position) == family.bias => "bias".to_owned(),
            _ => format!("input {position}"),
        };
        operator.input_names = (0..inputs.len()).map(role).collect();
        if let Some(node) = counted {
            let shapes = Shapes { inputs: inputs.clone(), outputs: outputs.clone() };
            operator.arithmetic = ops::macs(node, &shapes).map_or(Arithmetic::Unknown, Arithmetic::Macs);
        }
        let lead = part.lead.filter(|_| !self.is_inserted(part)).map(|lead| &self.file.nodes[lead]);
        let kernel = part.kernel.map(|kernel| &self.kernels.graph.nodes[kernel]);
        for (name, value) in ops::attributes(lead, kernel, inputs.first()) {
            operator.input_names.push(name);
            inputs.push(value);
        }
        Operator { inputs, outputs, ..operator }
    }

    /// Fills in the layers, the calls and the fusions. `kernels` are those of the profile's events.
    /// Returns the first operator of each identity.
    pub fn record(
        self,
        inspection: &mut Inspection,
        profile: &Profile,
        kernels: &[Option<usize>],
    ) -> Vec<(Part, usize)> {
        let (mut tree, mut made, mut last_calls) = (LayerTree::default(), HashMap::new(), HashMap::new());
        let (mut operators, mut recorded) = (IndexMap::new(), Vec::new());
        let mut add = |part: Part, shapes: Shapes, layer: usize, producers: Vec<usize>| {
            let operator = self.with_operands(part, shapes);
            let (operator, _) = operators.insert_full(format!("{operator:?}"), operator);
            let source = part.lead.and_then(|lead| Layers::source(self.file, lead));
            inspection.calls.push(Call { operator, depth: 0, layer, producers, source });
            recorded.push((part, operator));
            inspection.calls.len() - 1
        };
        for (event, kernel) in profile.events.iter().zip(kernels) {
            let earlier = kernel.iter().flat_map(|kernel| self.kernels.graph.producers(*kernel));
            let producers: Vec<usize> = earlier.filter_map(|kernel| last_calls.get(&Some(kernel)).copied()).collect();
            for part in self.parts(*kernel) {
                let shapes = match self.counted(part) {
                    None => Shapes { inputs: event.inputs.clone(), outputs: event.outputs.clone() },
                    Some(lead) => {
                        let calls: &mut usize = made.entry(lead).or_default();
                        self.survey.shapes(lead, std::mem::replace(calls, *calls + 1)).cloned().unwrap_or_default()
                    }
                };
                last_calls.insert(*kernel, add(part, shapes, tree.insert(self.layer(part)), producers.clone()));
            }
        }
        // What the optimiser computed in advance, or found twice, is still the model's work.
        for (lead, calls) in &self.survey.calls {
            let part = Part { kernel: None, lead: Some(*lead), share: Fraction(0.0) };
            let layer = lineage(self.layer(part)).find_map(|name| tree.names().get_index_of(name)).unwrap_or(0);
            for shapes in calls.iter().skip(made.get(lead).copied().unwrap_or(0)) {
                add(part, shapes.clone(), layer, Vec::new());
            }
        }
        inspection.operators = operators.into_values().collect();
        let calls = self.layers.calls(self.file, |node| self.survey.has_run(node));
        inspection.layers =
            tree.names().iter().map(|name| (name.clone(), calls.get(name).map_or(1, |it| *it))).collect();
        inspection.weight_inputs = weight_inputs(self.file, self.layers);
        kernels.iter().flatten().for_each(|kernel| self.record_fusions(inspection, *kernel));
        inspection.before_fusing = inspection.fused_layers.values().flatten().cloned().collect();
        recorded
    }

    fn record_fusions(self, inspection: &mut Inspection, kernel: usize) {
        let origin = &self.kernels.origins[kernel];
        for (lead, node) in itertools::iproduct!(&origin.leads, &origin.nodes) {
            let (host, guest) = (self.layers.of_node(*lead), &self.file.nodes[*node]);
            let own = (guest.flow == Flow::Data).then(|| self.layers.of_node(*node));
            for layer in self.layers.folded_into(*node).into_iter().chain(own).filter(|it| !is_within(host, it)) {
                inspection.fused_layers.entry(host.to_owned()).or_default().insert(layer.to_owned());
            }
            if !origin.leads.contains(node) {
                let [host, guest] =
                    [lead, node].map(|it| ops::kind(self.file, &self.file.nodes[*it], self.layers.torch_op(*it)));
                inspection.fused_kinds.entry(host).or_default().insert(guest);
            }
        }
    }

    /// Whether the part's time goes to the model's own code for want of anything better.
    pub fn is_lost(self, kernel: Option<usize>) -> bool {
        self.parts(kernel)[0].lead.is_none()
    }
}
