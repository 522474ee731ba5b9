//! Which nodes of the exported graph get each kernel's time. docs/compiled.md has the rule.
//!
//! A kernel lists every node that left a trace in it, such as the product whose result it only views, or the
//! convolution whose input it only reorders. So each product is first given to the one kernel that computes it.
//! After freezing, a library's kernel lists only the last node that it stands for, or none.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;
use latency_budget_core::quantity::Fraction;

use super::listing::Kernel;

const GENERATED: [&str; 3] = ["cpp_", "triton_", "mps_lib_"];
/// How a word in the name of a library's kernel ends.
const PRODUCTS: &str = "conv convolution mm matmul linear attention rnn lstm gru dot addmv";
/// The most nodes that a library fuses after its own: a norm, a sum, an activation and their conversions.
const FUSED_STEPS: usize = 8;
const ONLY_MOVE: &str = "alias clone contiguous detach dropout expand expand_as flatten permute reshape select slice \
                         split split_with_sizes squeeze t to transpose unbind unflatten unsqueeze view view_as chunk";

/// One that ran in the exported graph.
#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub kind: String,
    /// `None` where there is no formula.
    pub macs: Option<u64>,
    /// The elements of each of its operands that has several dimensions.
    pub matrices: Vec<u64>,
    /// The nodes whose results it read.
    pub producers: Vec<usize>,
    /// Its own call and those which that made, in the graph's inspection.
    pub calls: Range<usize>,
}

impl Node {
    pub fn is_product(&self) -> bool {
        self.macs != Some(0)
    }

    pub fn computes(&self) -> bool {
        let only_moves = self.kind.contains("quantize") || ONLY_MOVE.split_whitespace().any(|kind| kind == self.kind);
        !self.is_product() && !only_moves
    }

    fn has_operands_of(&self, kernel: &Kernel) -> bool {
        let unmatched = self.matrices.iter().filter(|size| !kernel.operands.contains(&Some(**size))).count();
        unmatched < self.matrices.len() && unmatched <= kernel.operands.iter().filter(|size| size.is_none()).count()
    }
}

/// Nodes are indices, in the order in which they ran.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    pub nodes: Vec<usize>,
    /// Those that get its time.
    pub leads: Vec<(usize, Fraction)>,
    /// Whether it does the MACs of its leads.
    pub multiplies: bool,
}

pub fn is_generated(kernel: &str) -> bool {
    GENERATED.iter().any(|prefix| kernel.starts_with(prefix))
}

pub fn is_library_product(kernel: &str) -> bool {
    let names_one = |word: &str| PRODUCTS.split(' ').any(|ending| word.ends_with(ending));
    !is_generated(kernel) && !kernel.contains("upsample") && kernel.split(|it: char| !it.is_alphabetic()).any(names_one)
}

/// The nearest node that `is_it` before any of `from`, with no product between, and then those on the way from it.
fn upstream(nodes: &[Node], from: &[usize], is_it: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
    let (mut paths, mut seen) = (from.iter().rev().map(|node| vec![*node]).collect_vec(), HashSet::new());
    for _ in 0..=FUSED_STEPS {
        if let Some(path) = paths.iter().find(|path| is_it(path[0])) {
            return Some(path.clone());
        }
        let open = paths.iter().filter(|path| !nodes[path[0]].is_product() && seen.insert(path[0]));
        paths = open.flat_map(|path| nodes[path[0]].producers.iter().map(|it| [&[*it], &path[..]].concat())).collect();
    }
    None
}

/// Which kernel does what.
struct Claims<'a> {
    kernels: &'a [Kernel],
    nodes: &'a [Node],
    /// For each kernel.
    listed: Vec<Vec<usize>>,
    /// For each product, and each node that a library has fused into one.
    done_by: HashMap<usize, usize>,
}

impl Claims<'_> {
    fn open_products(&self, kernel: usize) -> impl Iterator<Item = usize> {
        self.listed[kernel]
            .iter()
            .copied()
            .filter(|node| self.nodes[*node].is_product() && !self.done_by.contains_key(node))
    }

    /// Whether a library's kernel after this one lists the product, and could be the one that does it.
    fn is_done_later(&self, node: usize, kernel: usize) -> bool {
        let mut later = std::iter::zip(self.kernels, &self.listed).skip(kernel + 1);
        later.any(|(kernel, listed)| {
            let mut products = listed.iter().map(|it| &self.nodes[*it]).filter(|it| it.is_product());
            let is_alike = products.next_back().is_some_and(|last| last.kind == self.nodes[node].kind);
            listed.contains(&node)
                && is_library_product(&kernel.name)
                && (is_alike || self.nodes[node].has_operands_of(kernel))
        })
    }

    fn of_library(&self, index: usize) -> Vec<usize> {
        let (kernel, nodes) = (&self.kernels[index], self.nodes);
        // A kernel also lists the next product, if that views its result.
        let (later, now): (Vec<_>, Vec<_>) = self.open_products(index).partition(|it| self.is_done_later(*it, index));
        let open = if now.is_empty() { later.into_iter().take(1).collect() } else { now };
        let is_product = is_library_product(&kernel.name);
        if let Some(own) = open.last().map(|last| &nodes[*last]).filter(|own| is_product || own.macs.is_none()) {
            // Products of one input can be merged, into one with other operands.
            let first = if own.has_operands_of(kernel) { open.len() - 1 } else { 0 };
            return open[first..].iter().copied().filter(|node| nodes[*node].kind == own.kind).collect();
        }
        let fits = |node: usize| {
            is_product
                && nodes[node].is_product()
                && !self.done_by.contains_key(&node)
                && nodes[node].has_operands_of(kernel)
        };
        let is_a_further_part = self.listed[index].last().is_some_and(|last| nodes[*last].is_product());
        // Two products with the same operands cost the same, so it matters little if their order has changed.
        let first_that_fits = || (0..nodes.len()).find(|node| !is_a_further_part && fits(*node)).map(|node| vec![node]);
        // A kernel whose result is later written over lists the node that does that.
        let is_due = |path: &Vec<usize>| upstream(nodes, &nodes[path[0]].producers, fits).is_none();
        upstream(nodes, &self.listed[index], fits).filter(is_due).or_else(first_that_fits).unwrap_or_default()
    }

    fn claim(&mut self) {
        let (generated, of_libraries): (Vec<usize>, Vec<usize>) =
            (0..self.kernels.len()).partition(|index| is_generated(&self.kernels[*index].name));
        for index in of_libraries {
            let own = self.of_library(index);
            self.done_by.extend(own.iter().map(|node| (*node, index)));
            self.listed[index] = own.iter().chain(&self.listed[index]).copied().sorted().dedup().collect();
        }
        for index in generated.into_iter().sorted_by_cached_key(|index| self.open_products(*index).count()) {
            let own = self.open_products(index).collect_vec();
            self.done_by.extend(own.into_iter().map(|node| (node, index)));
        }
    }

    fn products_of(&self, kernel: usize) -> Vec<usize> {
        let is_own = |node: &usize| self.nodes[*node].is_product() && self.done_by.get(node) == Some(&kernel);
        self.listed[kernel].iter().copied().filter(is_own).collect()
    }

    /// For a kernel that does no MACs.
    fn lead(&self, index: usize) -> Option<usize> {
        let (name, nodes, listed) = (&self.kernels[index].name, self.nodes, &self.listed[index]);
        if is_library_product(name) {
            return listed.iter().copied().rfind(|node| nodes[*node].is_product());
        }
        let has_its_own = |node: &usize| {
            !listed.contains(node)
                && (0..index).any(|it| self.kernels[it].name == *name && self.listed[it].contains(node))
        };
        let is_of_its_type = |node: usize| {
            !is_generated(name) && nodes[node].computes() && name.contains(&nodes[node].kind) && !has_its_own(&node)
        };
        let computed = listed.iter().copied().rfind(|node| nodes[*node].computes() && !self.done_by.contains_key(node));
        let prepared = listed.iter().filter_map(|node| self.done_by.get(node)).find(|later| **later > index);
        (upstream(nodes, listed, is_of_its_type).map(|path| path[0]).or(computed))
            .or_else(|| self.products_of(*prepared?).first().copied())
            .or(listed.last().copied())
    }

    fn origin(&self, index: usize) -> Origin {
        let own = self.products_of(index);
        let weight = |node: &usize| self.nodes[*node].macs.unwrap_or(1) as f64;
        let whole: f64 = own.iter().map(weight).sum();
        let leads = match own.is_empty() {
            true => self.lead(index).map(|node| (node, Fraction(1.0))).into_iter().collect(),
            false => own.iter().map(|node| (*node, Fraction(weight(node) / whole))).collect(),
        };
        let is_here = |node: &usize| self.done_by.get(node).is_none_or(|kernel| *kernel == index);
        Origin {
            nodes: self.listed[index].iter().copied().filter(is_here).collect(),
            leads,
            multiplies: !own.is_empty(),
        }
    }
}

pub fn origins(kernels: &[Kernel], nodes: &[Node]) -> Vec<Origin> {
    let by_name: HashMap<&str, usize> = nodes.iter().enumerate().map(|(index, node)| (&*node.name, index)).collect();
    let list =
        |kernel: &Kernel| kernel.nodes.iter().filter_map(|name| by_name.get(&**name).copied()).sorted().collect();
    let mut claims = Claims { kernels, nodes, listed: kernels.iter().map(list).collect(), done_by: HashMap::new() };
    claims.claim();
    (0..kernels.len()).map(|index| claims.origin(index)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nodes form a chain, and are named after their kinds, with a digit. A product's one operand is as large as its MACs.
    /// Each kernel is its name, and then its nodes and the sizes of its operands.
    fn leads(nodes: &[(&str, u64)], kernels: &[&str]) -> Vec<String> {
        let node = |(index, (name, macs)): (usize, &(&str, u64))| Node {
            name: (*name).to_owned(),
            kind: name.trim_end_matches(char::is_numeric).to_owned(),
            macs: Some(*macs),
            matrices: vec![*macs],
            producers: index.checked_sub(1).into_iter().collect(),
            calls: 0..0,
        };
        let kernel = |text: &&str| {
            let mut words = text.split(' ').map(str::to_owned);
            let operands = words.clone().flat_map(|word| word.parse()).map(Some).collect();
            Kernel { name: words.next().unwrap(), nodes: words.collect(), operands }
        };
        let origins =
            origins(&kernels.iter().map(kernel).collect_vec(), &nodes.iter().enumerate().map(node).collect_vec());
        origins
            .iter()
            .map(|it| it.leads.iter().map(|(node, share)| format!("{} {}", nodes[*node].0, share.0)).join(", "))
            .collect()
    }

    #[test]
    fn a_kernel_that_only_prepares_or_follows_a_product_does_not_do_it() {
        let nodes = [("conv1", 9), ("norm1", 0), ("relu1", 0), ("view1", 0), ("conv2", 9)];
        let kernels =
            ["cpp_0 conv1", "convolution conv1", "cpp_1 conv2 view1 relu1 norm1 conv1", "convolution conv2", "cpp_2"];
        assert_eq!(leads(&nodes, &kernels), ["conv1 1", "conv1 1", "relu1 1", "conv2 1", ""]);
    }

    #[test]
    fn attention_does_not_take_the_projections_that_it_views() {
        let nodes = [("linear1", 4), ("linear2", 4), ("attention1", 2)];
        let kernels = [
            "cpp_mask linear1 linear2 attention1",
            "cpp_gemm linear1",
            "addmm linear2",
            "attention linear1 linear2 attention1",
        ];
        assert_eq!(leads(&nodes, &kernels), ["linear1 1", "linear1 1", "linear2 1", "attention1 1"]);
    }

    #[test]
    fn a_library_does_not_take_the_product_before_its_own() {
        let kernels = ["cpp_gemm linear1", "addmm linear1 linear2 6"];
        assert_eq!(leads(&[("linear1", 4), ("linear2", 6)], &kernels), ["linear1 1", "linear2 1"]);
    }

    #[test]
    fn nor_the_one_after_it() {
        let nodes = [("conv1", 9), ("linear1", 4), ("linear2", 4), ("linear3", 4)];
        let kernels = ["conv conv1 linear1", "addmm linear1 linear2", "mm linear2 linear3", "addmm linear3"];
        assert_eq!(leads(&nodes, &kernels), ["conv1 1", "linear1 1", "linear2 1", "linear3 1"]);
    }

    #[test]
    fn a_node_that_has_its_kernel_does_not_get_the_next_of_that_name() {
        assert_eq!(
            leads(&[("sort1", 0), ("argsort1", 0)], &["sort sort1", "sort argsort1"]),
            ["sort1 1", "argsort1 1"]
        );
    }

    #[test]
    fn a_product_is_known_by_a_whole_word() {
        for name in ["aoti_torch_cpu_addmm_out", "aoti_torch_cpu__qconv2d_pointwise", "mkldnn::_linear_pointwise"] {
            assert!(is_library_product(name), "{name}");
        }
        for name in ["aoti_torch_cpu_cummax", "_convert_weight_to_int4pack", "upsample_bilinear2d", "cpp_fused_mm_0"] {
            assert!(!is_library_product(name), "{name}");
        }
    }

    #[test]
    fn merged_products_share_by_their_macs_and_a_split_one_has_all_its_kernels() {
        let nodes = [("linear1", 1), ("linear2", 3), ("lstm1", 8), ("sort1", 0), ("add1", 0)];
        let kernels = ["addmm linear1 linear2", "mm lstm1", "mm lstm1", "sort lstm1 sort1 add1"];
        assert_eq!(leads(&nodes, &kernels), ["linear1 0.25, linear2 0.75", "lstm1 1", "lstm1 1", "sort1 1"]);
    }

    #[test]
    fn a_frozen_product_is_found_from_its_last_node_or_by_its_operands_and_never_guessed() {
        let nodes = [
            ("conv1", 9),
            ("norm1", 0),
            ("relu1", 0),
            ("pool1", 0),
            ("quantize1", 0),
            ("linear1", 5),
            ("linear2", 7),
            ("tanh1", 0),
        ];
        let kernels = ["cpp_0 relu1", "conv relu1 9", "pool quantize1", "linear 5", "linear tanh1 8"];
        assert_eq!(leads(&nodes, &kernels), ["conv1 1", "conv1 1", "pool1 1", "linear1 1", ""]);
        let twice = [("conv1", 9), ("conv2", 9), ("relu1", 0)];
        assert_eq!(leads(&twice, &["conv relu1 9", "conv relu1 9"]), ["conv1 1", "conv2 1"]);
    }
}
