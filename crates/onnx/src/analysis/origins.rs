//! Finds the nodes of the model's file that each kernel stands for. A kernel is a node of the graph that ONNX Runtime
//! made by optimising the file, and it may do the work of several. "Fused kernels" in docs/internals/kernels.md has the rule by
//! which its time is then given out.
//!
//! The optimiser keeps no record of what it did, but it leaves clues. It names a kernel after a node or a tensor, and
//! it keeps the names of the weights and of most tensors that still exist. Each kernel *claims* nodes by those clues,
//! the surest clue first, and no node is claimed twice.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::graph::{Flow, Graph, Tensor};
use crate::ops;

/// What the optimiser appends to a name, besides `_token_N` and `/…Fusion/`.
const SUFFIXES: [&str; 7] = ["/", "/duplicated", "_bn_nchwc", "_mul_nchwc", "_nchwc", "_new_reshape", "_sliced"];

/// What the optimiser puts before a name, for instance for a half-precision tensor that it computes in single
/// precision, or for a branch that it chose in advance.
const PREFIXES: [&str; 4] = ["InsertedPrecisionFreeCast_", "FusedBack_", "_if_then_branch_", "_if_else_branch_"];

/// The nodes of the file that one kernel stands for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// All the nodes whose work the kernel does.
    pub nodes: Vec<usize>,
    /// The nodes that get the kernel's time. They are those with MACs, or else the one that is most like the kernel.
    /// The list is empty if the kernel leads back to no node.
    pub leads: Vec<usize>,
    /// Whether the runtime added this kernel to serve another, for instance to change a layout. It then has no nodes,
    /// and its leads are those of the other kernel.
    pub is_inserted: bool,
}

/// Removes one of the optimiser's additions from a name, or returns `None` if it has none.
fn without_one_affix(name: &str) -> Option<&str> {
    let numbered =
        || name.rsplit_once("_token_").filter(|(_, number)| number.parse::<u64>().is_ok()).map(|(stem, _)| stem);
    let fused = || name.rsplit_once('/').filter(|(_, pass)| pass.ends_with("Fusion")).map(|(stem, _)| stem);
    let suffixed = || SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
    without_prefix(name).or_else(numbered).or_else(fused).or_else(suffixed)
}

fn without_prefix(name: &str) -> Option<&str> {
    PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))
}

/// The state of the search. A `node` is an index into `file`, and a `kernel` is an index into `optimized`.
struct Matcher<'a> {
    file: &'a Graph,
    optimized: &'a Graph,
    /// The file's nodes of each name.
    by_name: HashMap<&'a str, Vec<usize>>,
    /// For each tensor of `optimized`, the same tensor in `file`, if it is there.
    in_file: Vec<Option<usize>>,
    /// The file's tensors that still exist in `optimized`.
    surviving: HashSet<usize>,
    /// The scopes of the subgraphs that the optimiser kept.
    kept_subgraphs: HashSet<&'a str>,
    /// For each node, the kernel that has claimed it.
    owners: Vec<Option<usize>>,
    /// For each kernel, what has been found so far.
    origins: Vec<Origin>,
}

/// Returns the origin of each kernel, that is, of each node of `optimized`.
pub fn origins(file: &Graph, optimized: &Graph) -> Vec<Origin> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, node) in file.nodes.iter().enumerate().filter(|(_, node)| !node.proto.name.is_empty()) {
        by_name.entry(&node.proto.name).or_default().push(index);
    }
    let owners = vec![None; file.nodes.len()];
    let origins = vec![Origin::default(); optimized.nodes.len()];
    let find = |tensor: &Tensor| {
        std::iter::successors(Some(&*tensor.name), |name| without_prefix(name))
            .find_map(|name| file.find(name, &tensor.scope))
    };
    let in_file: Vec<Option<usize>> = optimized.tensors.iter().map(find).collect();
    let surviving = in_file.iter().flatten().copied().collect();
    let kept_subgraphs = optimized.subgraphs.iter().map(|subgraph| &*subgraph.scope).collect();
    let mut matcher = Matcher { file, optimized, by_name, in_file, surviving, kept_subgraphs, owners, origins };
    let steps = [
        Matcher::claim_namesake,
        Matcher::claim_by_outputs,
        Matcher::claim_back_to_inputs,
        Matcher::claim_product,
        Matcher::choose_leads,
    ];
    // Every kernel takes one step before any takes the next, so that a surer clue always wins.
    for step in steps {
        for kernel in &optimized.order {
            step(&mut matcher, *kernel);
        }
    }
    matcher.absorb_the_rest();
    matcher.attach_inserted();
    matcher.origins
}

impl Matcher<'_> {
    /// Returns whether `kernel` is in the branch that `node` is in. Two branches may share their names and their
    /// weights, and a kernel never does the work of the other branch.
    fn is_within_reach(&self, kernel: usize, node: usize) -> bool {
        let home = self.file.subgraph_of(node);
        if self.kept_subgraphs.contains(&*home.scope) {
            return home.scope == self.optimized.subgraph_of(kernel).scope;
        }
        // Where the optimiser chose a branch in advance, the kernel's name says which.
        let name = &self.optimized.nodes[kernel].proto.name;
        !name.starts_with("_if_") || name.contains(&home.attribute)
    }

    /// Gives `node` to `kernel` if no other has it, and returns whether it did. A kernel without MACs takes no node
    /// that has some. Otherwise a kernel that reads the result of a removed duplicate would take that duplicate.
    fn claim(&mut self, kernel: usize, node: usize) -> bool {
        let is_able = !ops::has_no_macs(&self.optimized.nodes[kernel]) || ops::family(&self.file.nodes[node]).is_none();
        let can_claim = self.owners[node].is_none() && is_able && self.is_within_reach(kernel, node);
        if can_claim {
            self.owners[node] = Some(kernel);
            self.origins[kernel].nodes.push(node);
        }
        can_claim
    }

    /// Returns the node of the file that writes a tensor of the optimised graph.
    fn producer_in_file(&self, tensor: usize) -> Option<usize> {
        self.file.tensors[self.in_file[tensor]?].producer
    }

    /// Claims the node that the kernel is named after. A kernel in the CPU's blocked layout, NCHWc, is named after a
    /// tensor instead, and claims the node that wrote it.
    fn claim_namesake(&mut self, kernel: usize) {
        let kernel_node = &self.optimized.nodes[kernel];
        let scope = &self.optimized.subgraph_of(kernel).scope;
        let node_called =
            |name: &str| self.by_name.get(name)?.iter().copied().find(|node| self.is_within_reach(kernel, *node));
        let maker_of = |name: &str| self.file.tensors[self.file.find(name, scope)?].producer;
        let mut names = std::iter::successors(Some(&*kernel_node.proto.name), |name| without_one_affix(name));
        let namesake = match kernel_node.proto.name.contains("_nchwc") {
            true => names.find_map(maker_of),
            // A name like `Transpose_token_3` is only the kernel's type.
            false => names
                .find_map(node_called)
                .filter(|node| !ops::only_moves(kernel_node) || self.file.nodes[*node].op() == kernel_node.op()),
        };
        if let Some(node) = namesake {
            self.claim(kernel, node);
        }
    }

    /// Claims the nodes that write the kernel's outputs in the file. A kernel that only moves data hands over a result
    /// that another kernel computed, so it claims only nodes that move data too.
    fn claim_by_outputs(&mut self, kernel: usize) {
        let kernel_node = &self.optimized.nodes[kernel];
        for tensor in kernel_node.writes() {
            let is_its_work = |node: &usize| !ops::only_moves(kernel_node) || ops::only_moves(&self.file.nodes[*node]);
            if let Some(node) = self.producer_in_file(tensor).filter(is_its_work) {
                self.claim(kernel, node);
            }
        }
    }

    /// Returns the nodes that write those inputs of `node` which no longer exist in the optimised graph.
    fn vanished_before(&self, node: usize) -> Vec<usize> {
        let vanished = self.file.nodes[node].reads().filter(|tensor| !self.surviving.contains(tensor));
        let vanished = vanished.map(|tensor| &self.file.tensors[tensor]);
        vanished.filter(|tensor| tensor.flow == Flow::Data).filter_map(|tensor| tensor.producer).collect()
    }

    /// Claims every node between the kernel's inputs and the nodes that it already has, provided that the file has all
    /// of those inputs too.
    fn claim_back_to_inputs(&mut self, kernel: usize) {
        let kernel_node = &self.optimized.nodes[kernel];
        let mut data = kernel_node.reads().filter(|tensor| self.optimized.tensors[*tensor].flow == Flow::Data);
        if ops::only_moves(kernel_node) || !data.all(|tensor| self.in_file[tensor].is_some()) {
            return;
        }
        let mut pending = self.origins[kernel].nodes.clone();
        while let Some(node) = pending.pop() {
            pending.extend(self.vanished_before(node).into_iter().filter(|earlier| self.claim(kernel, *earlier)));
        }
    }

    /// Finds the node with MACs for a kernel that has MACs and has claimed no such node yet. A fused convolution is
    /// named after its activation, so the nearest product before the kernel's nodes is taken. Failing that, it is the
    /// product that reads the same weight.
    fn claim_product(&mut self, kernel: usize) {
        let kernel_node = &self.optimized.nodes[kernel];
        let file = self.file;
        let is_product = |node: usize| ops::family(&file.nodes[node]).is_some();
        if ops::family(kernel_node).is_none() || self.origins[kernel].nodes.iter().any(|node| is_product(*node)) {
            return;
        }

        let mut nearest_first = VecDeque::from(self.origins[kernel].nodes.clone());
        let mut visited: HashSet<usize> = nearest_first.iter().copied().collect();
        while let Some(node) = nearest_first.pop_front() {
            if is_product(node) {
                self.claim(kernel, node);
                return;
            }
            let before = self.vanished_before(node).into_iter();
            nearest_first.extend(before.filter(|earlier| self.owners[*earlier].is_none() && visited.insert(*earlier)));
        }

        for node in self.readers_of_weights(kernel) {
            if is_product(node) && self.claim(kernel, node) {
                return;
            }
        }
    }

    /// Returns the nodes of the file that read one of the kernel's weights, directly or after it has been dequantised.
    fn readers_of_weights(&self, kernel: usize) -> Vec<usize> {
        let file = self.file;
        let inputs = self.optimized.nodes[kernel].reads().filter_map(|tensor| self.in_file[tensor]);
        let is_weight = |tensor: &&Tensor| tensor.stored.as_ref().is_some_and(|stored| !stored.shape.is_empty());
        let weights = inputs.map(|tensor| &file.tensors[tensor]).filter(is_weight);
        let through_dequantising = |node: &usize| match file.nodes[*node].flow {
            Flow::Constant => file.consumers(*node).collect(),
            _ => vec![*node],
        };
        weights.flat_map(|weight| &weight.consumers).flat_map(through_dequantising).collect()
    }

    /// Chooses the nodes that get the kernel's time, which are those that may have MACs. If there are none, it prefers
    /// a node of the kernel's own type, then one that does more than move data, and then the last.
    fn choose_leads(&mut self, kernel: usize) {
        let kernel_op = self.optimized.nodes[kernel].op();
        let nodes = &self.file.nodes;
        let origin = &mut self.origins[kernel];
        origin.leads = origin.nodes.iter().copied().filter(|node| !ops::has_no_macs(&nodes[*node])).collect();
        origin.leads.sort();
        if origin.leads.is_empty() {
            let preference = |node: &usize| (nodes[*node].op() == kernel_op, !ops::only_moves(&nodes[*node]), *node);
            origin.leads.extend(origin.nodes.iter().copied().max_by_key(preference));
        }
    }

    /// Gives out the nodes without MACs that no kernel has claimed. Each was either done within the last kernel that it
    /// needed, or not done at all. Only a padding joins the kernel after it, since it is folded into a convolution or a
    /// pooling.
    fn absorb_the_rest(&mut self) {
        let file = self.file;
        for padding in (0..file.nodes.len()).filter(|node| file.nodes[*node].op() == "Pad") {
            if let Some(next) = file.consumers(padding).find_map(|node| self.owners[node]) {
                self.claim(next, padding);
            }
        }

        let mut place_in_order = vec![0; self.origins.len()];
        for (place, kernel) in self.optimized.order.iter().enumerate() {
            place_in_order[*kernel] = place;
        }
        for &node in &file.order {
            let may_be_absorbed = file.nodes[node].flow == Flow::Data && ops::has_no_macs(&file.nodes[node]);
            let needed = file.producers(node).filter_map(|producer| self.owners[producer]);
            if may_be_absorbed && let Some(last) = needed.max_by_key(|kernel| place_in_order[*kernel]) {
                self.claim(last, node);
            }
        }
    }

    /// Attaches each kernel that stands for no node to a kernel that it serves. One that restores a tensor of the file
    /// goes with the kernel that computed the tensor. Any other goes with the kernel that it feeds, or as a last resort
    /// with one before it or around it.
    fn attach_inserted(&mut self) {
        let graph = self.optimized;
        for &kernel in &graph.order {
            if self.restores_a_tensor(kernel) {
                self.attach(kernel, graph.producers(kernel));
            }
        }
        for &kernel in graph.order.iter().rev() {
            self.attach(kernel, graph.consumers(kernel));
        }
        for &kernel in &graph.order {
            self.attach(kernel, graph.producers(kernel).chain(graph.nodes[kernel].parent));
        }
    }

    /// Returns whether a kernel turns one of the runtime's own tensors back into one that the file has.
    fn restores_a_tensor(&self, kernel: usize) -> bool {
        let kernel_node = &self.optimized.nodes[kernel];
        let is_in_file = |tensor: usize| self.in_file[tensor].is_some();
        kernel_node.op() == "ReorderOutput"
            || (kernel_node.writes().any(is_in_file) && !kernel_node.input(0).is_some_and(is_in_file))
    }

    /// Gives a kernel without leads those of the first of its `neighbours` that has some. The runtime never adds a
    /// product, so a product that leads nowhere must not pass for another kernel's helper.
    fn attach(&mut self, kernel: usize, neighbours: impl Iterator<Item = usize>) {
        if !self.origins[kernel].leads.is_empty() || !ops::has_no_macs(&self.optimized.nodes[kernel]) {
            return;
        }
        let served = neighbours.map(|neighbour| &self.origins[neighbour].leads).find(|leads| !leads.is_empty());
        if let Some(leads) = served.cloned() {
            self.origins[kernel] = Origin { nodes: Vec::new(), leads, is_inserted: true };
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::graph::test_graphs::graph;

    /// Returns a text for each kernel, with the outputs of its leads before a `/` and those of all its nodes after it.
    fn traced(file: &[&str], optimized: &[&str]) -> Vec<String> {
        let file = graph(file);
        let names = |nodes: &[usize]| nodes.iter().sorted().map(|node| &file.nodes[*node].proto.outputs[0]).join("");
        origins(&file, &graph(optimized))
            .iter()
            .map(|origin| format!("{}/{}", names(&origin.leads), names(&origin.nodes)))
            .collect()
    }

    #[test]
    fn blocked_convolutions_keep_what_follows_them_and_their_reorders() {
        let file = ["- Conv a x u", "- Relu b a", "- Conv c b w", "- Add d c b", "- Relu e d"];
        let optimized = [
            "ReorderInput ReorderInput t0 x",
            "b_nchwc Conv t1 t0 k",
            "c_nchwc Conv t2 t1 l t1",
            "R ReorderOutput e t2",
        ];
        assert_eq!(traced(&file, &optimized), ["a/", "a/ab", "c/cde", "c/"]);
    }

    #[test]
    fn a_kernel_with_several_products_has_them_all_as_leads() {
        let file = ["- MatMul q x u", "- MatMul k x w", "- MatMul s q k", "- Softmax p s", "- Add b p w", "- Erf g b"];
        assert_eq!(traced(&file, &["Attention Attention p x packed", "BiasGelu BiasGelu g p w"]), ["qks/qksp", "g/bg"]);
    }

    #[test]
    fn a_product_without_a_name_is_found_by_its_weight_and_a_stranger_by_nothing() {
        let file = ["- DequantizeLinear d w", "- Conv a x d", "- Conv b a u"];
        let optimized = ["_token_1 QLinearConv t0 x s z w", "_token_2 Conv t1 t0 u", "other Mystery t2 x"];
        assert_eq!(traced(&file, &optimized), ["a/a", "b/b", "/"]);
        assert_eq!(traced(&file, &["odd Conv t0 x k", "- Conv b t0 u"])[0], "/");
    }

    #[test]
    fn half_precision_is_traced_through_the_casts_that_a_cpu_adds() {
        let cast = |name: &str| format!("InsertedPrecisionFreeCast_{name}");
        let optimized = [
            format!("- Cast {} x", cast("x")),
            format!("{} Conv t0 {} k", cast("b_nchwc"), cast("x")),
            "R ReorderOutput b t0".into(),
        ];
        assert_eq!(
            traced(&["- Conv a x u", "- Relu b a"], &optimized.each_ref().map(String::as_str)),
            ["a/", "a/ab", "a/"]
        );
    }

    #[test]
    fn a_duplicate_product_goes_to_no_kernel_and_a_padding_to_the_next() {
        let file = ["- MatMul a x u", "- MatMul b x u", "- Mul c a a", "- Pad p b", "- Conv d p w"];
        assert_eq!(traced(&file, &["- MatMul b x u", "- Mul c b b", "- Conv d b w"]), ["b/b", "c/c", "d/pd"]);
    }
}
