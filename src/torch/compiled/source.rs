//! The archive that `compiled_from` names: what one run of it shows, and whether the package is really of it.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::count::Counts;
use latency_budget_core::model::{Inspection, Operand};
use latency_budget_core::profile::{Settings, Setup};
use latency_budget_core::util::display::{self, abridged, printable};
use tch::Tensor;

use super::listing::Listing;
use super::origins::Node;
use super::outputs;
use crate::torch::device::Device;
use crate::torch::export::Exported;
use crate::torch::feed::Bound;
use crate::torch::feeding::Feeding;
use crate::torch::format::Format;
use crate::torch::operator_probes::OperatorProbes;
use crate::torch::value::Value;

const NARROW_TYPES: [&str; 4] = ["float16", "float8", "int8", "int16"];
/// The compiler adds a few nodes of its own before it records their names.
const UNKNOWN_NODES: f64 = 0.25;

pub struct Source(Exported);

/// One traced run of the archive, on the package's inputs.
pub struct Survey {
    pub inspection: Inspection,
    pub nodes: Vec<Node>,
    outputs: Vec<Tensor>,
}

impl Source {
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        Exported::load(path, setup, device).map(Self)
    }

    pub fn branches(&self) -> bool {
        self.0.outline().branches
    }

    pub fn survey(&mut self, feeding: &Feeding, probes: &mut OperatorProbes) -> Result<Survey> {
        let bound = Bound::new(&self.0, &feeding.arguments())?;
        let (mut inspection, output, sites) = probes.trace(&mut self.0, &bound, feeding.feed())?;
        inspection.structure.warnings.retain(|warning| warning != crate::torch::export::REFERENCE_FORM);
        let (counts, calls) = (Counts::new(&inspection, &Settings::default()), &inspection.calls);
        let starts = (0..calls.len()).filter(|call| calls[*call].depth == 0).chain([calls.len()]).collect_vec();
        let node = |(&start, &end): (&usize, &usize)| {
            let operator = &inspection.operators[calls[start].operator];
            let matrices = operator.input_shapes().into_iter().filter(|shape| shape.len() > 1);
            Node {
                name: sites[start].map(|site| self.0.node_at(site).to_owned()).unwrap_or_default(),
                kind: operator.kind.clone(),
                macs: counts.of_call(start),
                matrices: matrices.map(|shape| shape.iter().product::<i64>() as u64).collect(),
                producers: calls[start].producers.iter().flat_map(|call| starts.binary_search(call)).collect(),
                calls: start..end,
            }
        };
        let nodes = starts.iter().tuple_windows().map(node).collect();
        Ok(Survey { nodes, inspection, outputs: output.tensors()? })
    }

    /// By all that can be told without running either.
    pub fn check_listing(&self, listing: &Listing) -> Result<()> {
        let outline = self.0.outline();
        let in_package: HashMap<&str, &[i64]> = listing.constants.iter().map(|it| (&*it.name, &*it.shape)).collect();
        // The compiler's own constants, such as folded ones, begin with an underscore.
        for constant in listing.constants.iter().filter(|it| it.is_parameter && !it.name.starts_with('_')) {
            let name = printable(&constant.name);
            let shape = outline.shapes.get(&constant.name).with_context(|| format!("only the package has `{name}`"))?;
            let [ours, theirs] = [shape, &constant.shape].map(|shape| display::shape(shape));
            ensure!(*shape == constant.shape, "`{name}` is {ours} in the archive, and {theirs} in the package");
        }
        if !in_package.is_empty() && in_package.keys().all(|name| outline.shapes.contains_key(*name)) {
            let lacks = |names: &&Vec<String>| !names.iter().any(|name| in_package.contains_key(&**name));
            if let Some(names) = outline.needed_matrices.iter().find(lacks) {
                bail!("only the archive has `{}`", printable(&names[0]));
            }
        }
        let nodes: HashSet<&str> =
            listing.kernels.iter().flat_map(|kernel| &kernel.nodes).map(String::as_str).collect();
        let unknown = nodes.difference(&self.0.nodes()).copied().sorted().collect_vec();
        ensure!(
            self.branches() || unknown.len() as f64 <= UNKNOWN_NODES * nodes.len() as f64,
            "the package was compiled from nodes that the archive lacks ({}), as if one of them had been decomposed",
            printable(&abridged(unknown))
        );
        Ok(())
    }

    /// `of_package` is what the package returned for the inputs of the survey. Returns a warning if that settles nothing.
    pub fn check_outputs(&mut self, survey: &Survey, of_package: &Value, feeding: &Feeding) -> Result<Option<String>> {
        let theirs = of_package.tensors()?;
        let bound = Bound::new(&self.0, &feeding.arguments())?;
        let again = self.0.call(&bound.fresh()?, Instrumentation::Plain)?.tensors()?;
        let tensors = survey.inspection.operators.iter().flat_map(|it| it.outputs.iter().chain(&it.inputs));
        let is_narrow =
            tensors.flat_map(Operand::tensors).any(|it| NARROW_TYPES.iter().any(|name| it.dtype.contains(name)));
        let excuse = if self.0.outline().has_stand_ins {
            Some("has no weights")
        } else if !outputs::are_equal(&survey.outputs, &again)? {
            Some("keeps a state or draws random numbers")
        } else {
            // The number of detections, say, can turn on a rounding.
            survey.inspection.may_branch.then_some("branches on values")
        };
        outputs::check(&survey.outputs, &theirs, is_narrow, excuse)
    }
}
