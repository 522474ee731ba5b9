//! Loads and traces the `torch.export` archive that a profile's `compiled_from` names. The trace supplies the layers
//! and the counts that an AOTInductor package does not have. A stale or wrong archive would give wrong figures without
//! any error, so this file also checks that the package was really compiled from it: by their weights, their nodes and
//! their outputs.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::count::Counts;
use latency_budget_core::formats::pytorch::package::listing::Listing;
use latency_budget_core::formats::pytorch::package::origins::Node;
use latency_budget_core::model::{Inspection, Operand};
use latency_budget_core::profile::{Settings, Setup};
use latency_budget_core::util::display::{self, abridged, printable};
use tch::Tensor;

use super::outputs::{self, Precision};
use crate::torch::device::Device;
use crate::torch::export::{ExportedModel, REFERENCE_FORM};
use crate::torch::format::Format;
use crate::torch::inputs::{BoundArguments, ModelWithInputs};
use crate::torch::operator_instrumenter::OperatorInstrumenter;
use crate::torch::value::Value;

/// A model that has a tensor with one of these in the name of its type is allowed a larger difference in its outputs.
const NARROW_TYPES: [&str; 4] = ["float16", "float8", "int8", "int16"];
/// The fraction of the nodes in the package's listing that the archive may lack. The compiler adds a few nodes of its
/// own before it records their names.
const MAX_UNKNOWN_NODES: f64 = 0.25;

/// The exported model that a package is said to be compiled from.
pub struct SourceArchive {
    model: ExportedModel,
}

/// One traced run of the archive, on the package's inputs.
pub struct GraphTrace {
    pub inspection: Inspection,
    /// A node for each outermost call of the inspection.
    pub nodes: Vec<Node>,
    outputs: Vec<Tensor>,
}

impl SourceArchive {
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        ExportedModel::load(path, setup, device).map(|model| Self { model })
    }

    /// Whether the graph has a branch or a loop.
    pub fn branches(&self) -> bool {
        self.model.outline().branches
    }

    /// Runs the archive once on the package's current inputs, and records its operators.
    pub fn trace(&mut self, package: &ModelWithInputs, instrumenter: &mut OperatorInstrumenter) -> Result<GraphTrace> {
        let bound = BoundArguments::new(&self.model, &package.arguments())?;
        let (mut inspection, output, sites) = instrumenter.trace(&mut self.model, &bound, package.current_variant())?;
        // That warning advises compiling the model, which has been done.
        inspection.structure.warnings.retain(|warning| warning != REFERENCE_FORM);
        let counts = Counts::new(&inspection, &Settings::default());
        let calls = &inspection.calls;
        // A node's calls run from its outermost call up to the next one.
        let starts = (0..calls.len()).filter(|call| calls[*call].depth == 0).chain([calls.len()]).collect_vec();
        let node = |(&start, &end): (&usize, &usize)| {
            let operator = &inspection.operators[calls[start].operator];
            let matrices = operator.input_shapes().into_iter().filter(|shape| shape.len() > 1);
            Node {
                name: sites[start].map(|site| self.model.node_at(site).to_owned()).unwrap_or_default(),
                kind: operator.kind.clone(),
                macs: counts.of_call(start),
                matrices: matrices.map(|shape| shape.iter().product::<i64>() as u64).collect(),
                producers: calls[start].producers.iter().flat_map(|call| starts.binary_search(call)).collect(),
                calls: start..end,
            }
        };
        let nodes = starts.iter().tuple_windows().map(node).collect();
        Ok(GraphTrace { nodes, inspection, outputs: output.tensors()? })
    }

    /// Fails if the package's weights or nodes show that it was compiled from another archive. Neither has to run.
    pub fn check_listing(&self, listing: &Listing) -> Result<()> {
        self.check_weights(listing)?;
        self.check_nodes(listing)
    }

    fn check_weights(&self, listing: &Listing) -> Result<()> {
        let outline = self.model.outline();
        // The compiler's own constants, such as folded ones, begin with an underscore.
        for constant in
            listing.constants.iter().filter(|constant| constant.is_parameter && !constant.name.starts_with('_'))
        {
            let name = printable(&constant.name);
            let shape = outline.shapes.get(&constant.name).with_context(|| format!("only the package has `{name}`"))?;
            ensure!(
                *shape == constant.shape,
                "`{name}` is {} in the archive, and {} in the package",
                display::shape(shape),
                display::shape(&constant.shape)
            );
        }
        // A weight that the package lacks proves nothing if the compiler may have folded it into a constant of its own.
        let in_package: HashSet<&str> = listing.constants.iter().map(|constant| constant.name.as_str()).collect();
        if !in_package.is_empty() && in_package.iter().all(|name| outline.shapes.contains_key(*name)) {
            let is_missing = |names: &&Vec<String>| !names.iter().any(|name| in_package.contains(name.as_str()));
            if let Some(names) = outline.needed_matrices.iter().find(is_missing) {
                bail!("only the archive has `{}`", printable(&names[0]));
            }
        }
        Ok(())
    }

    fn check_nodes(&self, listing: &Listing) -> Result<()> {
        let nodes: HashSet<&str> =
            listing.kernels.iter().flat_map(|kernel| &kernel.nodes).map(String::as_str).collect();
        let unknown = nodes.difference(&self.model.nodes()).copied().sorted().collect_vec();
        ensure!(
            self.branches() || unknown.len() as f64 <= MAX_UNKNOWN_NODES * nodes.len() as f64,
            "the package was compiled from nodes that the archive lacks ({}), as if one of them had been decomposed",
            printable(&abridged(unknown))
        );
        Ok(())
    }

    /// Fails if what the package returned for the inputs of the `trace` differs from what the archive returned. If the
    /// right archive could differ in that way too, this returns a warning instead.
    pub fn check_outputs(
        &mut self,
        trace: &GraphTrace,
        package_result: &Value,
        package: &ModelWithInputs,
    ) -> Result<Option<String>> {
        let package_outputs = package_result.tensors()?;
        let bound = BoundArguments::new(&self.model, &package.arguments())?;
        let second_outputs = self.model.call(&bound.copy_for_run()?, Instrumentation::Plain)?.tensors()?;
        let tensors =
            trace.inspection.operators.iter().flat_map(|operator| operator.outputs.iter().chain(&operator.inputs));
        let is_narrow = |dtype: &str| NARROW_TYPES.iter().any(|name| dtype.contains(name));
        let has_narrow_types = tensors.flat_map(Operand::tensors).any(|tensor| is_narrow(tensor.dtype));
        let precision = if has_narrow_types { Precision::Narrow } else { Precision::Full };
        let why_may_differ = if self.model.outline().has_stand_ins {
            Some("has no weights")
        } else if !outputs::are_equal(&trace.outputs, &second_outputs)? {
            Some("keeps a state or draws random numbers")
        } else {
            // One rounding can change a decision, and with it the number of detections, for example.
            trace.inspection.may_branch.then_some("branches on values")
        };
        outputs::check(&trace.outputs, &package_outputs, precision, why_may_differ)
    }
}
