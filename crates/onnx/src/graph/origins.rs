//! Finds which nodes of the file each kernel of the optimised graph stands for. "Fused kernels" in docs/onnx.md has the rule.
//!
//! The optimiser keeps no record, but leaves clues: it names a kernel after a node or a tensor, and keeps the
//! names of the weights and of most tensors that still exist.

use std::collections::{HashMap, HashSet, VecDeque};

use super::{Flow, Graph, Tensor};
use crate::ops;

/// What the optimiser appends to a name, besides `_token_N` and `/…Fusion/`.
const SUFFIXES: [&str; 7] = ["/", "/duplicated", "_bn_nchwc", "_mul_nchwc", "_nchwc", "_new_reshape", "_sliced"];

/// What it puts before one, for a half-precision tensor that it computes in single precision or a branch that it chose in advance.
const PREFIXES: [&str; 4] = ["InsertedPrecisionFreeCast_", "FusedBack_", "_if_then_branch_", "_if_else_branch_"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// All the nodes that it does the work of.
    pub nodes: Vec<usize>,
    /// Those that get its time. Empty if nothing leads back.
    pub leads: Vec<usize>,
    /// Whether the runtime added it for another kernel, whose leads these are.
    pub is_inserted: bool,
}

fn shortened(name: &str) -> Option<&str> {
    let numbered = || name.rsplit_once("_token_").filter(|(_, number)| number.parse::<u64>().is_ok()).map(|it| it.0);
    let fused = || name.rsplit_once('/').filter(|(_, pass)| pass.ends_with("Fusion")).map(|it| it.0);
    let suffixed = || SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
    without_prefix(name).or_else(numbered).or_else(fused).or_else(suffixed)
}

fn without_prefix(name: &str) -> Option<&str> {
    PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix))
}

struct Matcher<'a> {
    file: &'a Graph,
    optimized: &'a Graph,
    by_name: HashMap<&'a str, Vec<usize>>,
    /// For each tensor of `optimized`, the same one in `file`.
    in_file: Vec<Option<usize>>,
    surviving: HashSet<usize>,
    /// The scopes of the subgraphs that the optimiser kept.
    kept_subgraphs: HashSet<&'a str>,
    /// For each node, the kernel that has it.
    owners: Vec<Option<usize>>,
    origins: Vec<Origin>,
}

/// For each node of `optimized`.
pub fn origins(file: &Graph, optimized: &Graph) -> Vec<Origin> {
    let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, node) in file.nodes.iter().enumerate().filter(|(_, node)| !node.proto.name.is_empty()) {
        by_name.entry(&node.proto.name).or_default().push(index);
    }
    let (owners, origins) = (vec![None; file.nodes.len()], vec![Origin::default(); optimized.nodes.len()]);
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
    steps.into_iter().for_each(|step| optimized.order.iter().for_each(|kernel| step(&mut matcher, *kernel)));
    matcher.absorb_the_rest();
    matcher.attach_inserted();
    matcher.origins
}

impl Matcher<'_> {
    /// Two branches may share their names and their weights, and a kernel never does the work of the other branch.
    fn is_within_reach(&self, kernel: usize, node: usize) -> bool {
        let home = self.file.subgraph_of(node);
        if self.kept_subgraphs.contains(&*home.scope) {
            return home.scope == self.optimized.subgraph_of(kernel).scope;
        }
        // Where the optimiser chose a branch in advance, the kernel's name says which.
        let name = &self.optimized.nodes[kernel].proto.name;
        !name.starts_with("_if_") || name.contains(&home.attribute)
    }

    /// Whether it was free. A kernel without MACs takes no node that has some, as one that reads a duplicate's result would.
    fn claim(&mut self, kernel: usize, node: usize) -> bool {
        let is_able = !ops::is_free(&self.optimized.nodes[kernel]) || ops::family(&self.file.nodes[node]).is_none();
        let is_free = self.owners[node].is_none() && is_able && self.is_within_reach(kernel, node);
        if is_free {
            self.owners[node] = Some(kernel);
            self.origins[kernel].nodes.push(node);
        }
        is_free
    }

    fn producer_in_file(&self, tensor: usize) -> Option<usize> {
        self.file.tensors[self.in_file[tensor]?].producer
    }

    fn claim_namesake(&mut self, kernel: usize) {
        let own = &self.optimized.nodes[kernel];
        let scope = &self.optimized.subgraph_of(kernel).scope;
        let node_called =
            |name: &str| self.by_name.get(name)?.iter().copied().find(|node| self.is_within_reach(kernel, *node));
        let maker_of = |name: &str| self.file.tensors[self.file.find(name, scope)?].producer;
        let mut names = std::iter::successors(Some(&*own.proto.name), |name| shortened(name));
        let namesake = match own.proto.name.contains("_nchwc") {
            true => names.find_map(maker_of),
            // A name like `Transpose_token_3` is only the kernel's type.
            false => names
                .find_map(node_called)
                .filter(|node| !ops::only_moves(own) || self.file.nodes[*node].op() == own.op()),
        };
        namesake.into_iter().for_each(|node| _ = self.claim(kernel, node));
    }

    /// A reorder hands over a result that another kernel computed.
    fn claim_by_outputs(&mut self, kernel: usize) {
        let own = &self.optimized.nodes[kernel];
        for tensor in own.writes() {
            let is_its_work = |node: &usize| !ops::only_moves(own) || ops::only_moves(&self.file.nodes[*node]);
            let producer = self.producer_in_file(tensor).filter(is_its_work);
            producer.into_iter().for_each(|node| _ = self.claim(kernel, node));
        }
    }

    /// The nodes that make those inputs of `node` which no longer exist.
    fn vanished_before(&self, node: usize) -> Vec<usize> {
        let vanished =
            self.file.nodes[node].reads().filter(|it| !self.surviving.contains(it)).map(|it| &self.file.tensors[it]);
        vanished.filter(|tensor| tensor.flow == Flow::Data).filter_map(|tensor| tensor.producer).collect()
    }

    /// A kernel whose inputs the file has too replaced all that lies between those and its outputs.
    fn claim_back_to_inputs(&mut self, kernel: usize) {
        let own = &self.optimized.nodes[kernel];
        let mut data = own.reads().filter(|tensor| self.optimized.tensors[*tensor].flow == Flow::Data);
        if ops::only_moves(own) || !data.all(|tensor| self.in_file[tensor].is_some()) {
            return;
        }
        let mut pending = self.origins[kernel].nodes.clone();
        while let Some(node) = pending.pop() {
            pending.extend(self.vanished_before(node).into_iter().filter(|earlier| self.claim(kernel, *earlier)));
        }
    }

    /// A convolution is named after its activation, and may have no name at all.
    fn claim_product(&mut self, kernel: usize) {
        let (own, file) = (&self.optimized.nodes[kernel], self.file);
        let is_product = |node: usize| ops::family(&file.nodes[node]).is_some();
        if ops::family(own).is_none() || self.origins[kernel].nodes.iter().any(|node| is_product(*node)) {
            return;
        }
        let weights = own.reads().filter_map(|tensor| self.in_file[tensor]);
        let weights = weights.filter(|it| file.tensors[*it].stored.as_ref().is_some_and(|it| !it.shape.is_empty()));
        let mut nearest_first = VecDeque::from(self.origins[kernel].nodes.clone());
        let readers: Vec<usize> = weights.flat_map(|weight| file.tensors[weight].consumers.iter().copied()).collect();
        let mut is_met: HashSet<usize> = nearest_first.iter().copied().collect();
        while let Some(node) = nearest_first.pop_front() {
            if is_product(node) {
                self.claim(kernel, node);
                return;
            }
            let earlier = self.vanished_before(node).into_iter();
            nearest_first.extend(earlier.filter(|it| self.owners[*it].is_none() && is_met.insert(*it)));
        }
        let through_dequantising = readers.into_iter().flat_map(|node| match file.nodes[node].flow {
            Flow::Constant => file.consumers(node).collect(),
            _ => vec![node],
        });
        through_dequantising.filter(|node| is_product(*node)).any(|node| self.claim(kernel, node));
    }

    fn choose_leads(&mut self, kernel: usize) {
        let (own, origin) = (&self.optimized.nodes[kernel], &mut self.origins[kernel]);
        let node = |index: &usize| &self.file.nodes[*index];
        origin.leads = origin.nodes.iter().filter(|it| !ops::is_free(node(it))).copied().collect();
        origin.leads.sort();
        let likeness = |it: &&usize| (node(it).op() == own.op(), !ops::only_moves(node(it)), **it);
        if origin.leads.is_empty() {
            origin.leads.extend(origin.nodes.iter().max_by_key(likeness));
        }
    }

    /// What is left was done within the last kernel that it needed, or not at all. Only a padding joins the next one.
    fn absorb_the_rest(&mut self) {
        for padding in (0..self.owners.len()).filter(|node| self.file.nodes[*node].op() == "Pad") {
            let next = self.file.consumers(padding).find_map(|node| self.owners[node]);
            next.into_iter().for_each(|kernel| _ = self.claim(kernel, padding));
        }
        let mut turn = vec![0; self.origins.len()];
        self.optimized.order.iter().enumerate().for_each(|(place, kernel)| turn[*kernel] = place);
        for node in self.file.order.iter().copied() {
            let last = self.file.producers(node).filter_map(|it| self.owners[it]).max_by_key(|kernel| turn[*kernel]);
            let may_be_absorbed = self.file.nodes[node].flow == Flow::Data && ops::is_free(&self.file.nodes[node]);
            last.filter(|_| may_be_absorbed).into_iter().for_each(|kernel| _ = self.claim(kernel, node));
        }
    }

    /// A kernel that restores a tensor of the file goes with the one that computed it, and any other with the one that it feeds.
    fn attach_inserted(&mut self) {
        let graph = self.optimized;
        let restores = |kernel: usize| {
            let own = &graph.nodes[kernel];
            let is_in_file = |tensor: usize| self.in_file[tensor].is_some();
            own.op() == "ReorderOutput" || (own.writes().any(is_in_file) && !own.input(0).is_some_and(is_in_file))
        };
        let backwards = graph.order.iter().filter(|it| restores(**it)).map(|it| (*it, graph.producers(*it).collect()));
        let forwards = graph.order.iter().rev().map(|it| (*it, graph.consumers(*it).collect()));
        let last_resort =
            graph.order.iter().map(|it| (*it, graph.producers(*it).chain(graph.nodes[*it].parent).collect()));
        let candidates: Vec<(usize, Vec<usize>)> = backwards.chain(forwards).chain(last_resort).collect();
        // The runtime never adds a product, so one that leads nowhere must not pass for another kernel's helper.
        for (kernel, neighbours) in candidates.into_iter().filter(|(kernel, _)| ops::is_free(&graph.nodes[*kernel])) {
            let served = neighbours.into_iter().map(|it| &self.origins[it].leads).find(|leads| !leads.is_empty());
            if let Some(leads) = served.filter(|_| self.origins[kernel].leads.is_empty()).cloned() {
                self.origins[kernel] = Origin { nodes: Vec::new(), leads, is_inserted: true };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::graph::sketch::graph;

    /// For each kernel, the outputs of its leads, and then of all its nodes.
    fn traced(file: &[&str], optimized: &[&str]) -> Vec<String> {
        let file = graph(file);
        let names = |nodes: &[usize]| nodes.iter().sorted().map(|node| &file.nodes[*node].proto.outputs[0]).join("");
        origins(&file, &graph(optimized))
            .iter()
            .map(|it| format!("{}/{}", names(&it.leads), names(&it.nodes)))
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
