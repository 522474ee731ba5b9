//! What an ONNX graph declares about each of its inputs: the name, the type and the dimensions.
//!
//! A dimension is either a fixed size or a symbol such as `batch`, which several inputs may share. Once one input has
//! given a symbol its size, the shapes of the other inputs can follow from it.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail, ensure};
use itertools::Itertools;
use latency_budget_core::formats::onnx::proto::Dimension;
use latency_budget_core::model::DType;
use latency_budget_core::util::display::{self, printable};

use super::kv_cache;
use crate::array::ElementType;
use crate::graph::Graph;

/// One input as the graph declares it.
pub struct DeclaredInput<'a> {
    pub name: &'a str,
    pub dtype: DType,
    /// This is `None` if the graph does not even give the rank.
    dimensions: Option<&'a [Dimension]>,
    /// The last size of a key-value cache, as the graph's operators show it. It serves where that size is a symbol.
    head_size: Option<i64>,
}

/// The size of each symbolic dimension that is known so far.
pub type SymbolSizes<'a> = HashMap<&'a str, i64>;

/// Returns the graph's inputs in order. Fails if one of them is not a tensor of numbers.
pub fn declared_inputs(graph: &Graph) -> Result<Vec<DeclaredInput<'_>>> {
    let mut declared = Vec::new();
    for input in &graph.inputs {
        let tensor = input.r#type.as_ref().and_then(|r#type| r#type.tensor.as_ref());
        let element = tensor.and_then(|tensor| ElementType::with_code(tensor.element));
        let Some((tensor, element)) = tensor.zip(element) else {
            bail!("its input `{}` is not a tensor of numbers; run the model in a routine", printable(&input.name))
        };
        declared.push(DeclaredInput {
            name: &input.name,
            dtype: element.dtype,
            dimensions: tensor.shape.as_ref().map(|shape| &shape.dimensions[..]),
            head_size: kv_cache::head_size(graph, &input.name),
        });
    }
    Ok(declared)
}

/// Returns the size of a dimension if the file fixes it. Some exporters write -1 for one that they leave open.
fn fixed_size(dimension: &Dimension) -> Option<i64> {
    dimension.size.filter(|size| *size >= 0)
}

fn known_size(dimension: &Dimension, symbols: &SymbolSizes) -> Option<i64> {
    fixed_size(dimension).or_else(|| symbols.get(&*dimension.symbol).copied())
}

impl<'a> DeclaredInput<'a> {
    /// Returns the dimensions, of which there are none if the rank is not known.
    fn dimensions(&self) -> &'a [Dimension] {
        self.dimensions.unwrap_or_default()
    }

    /// Returns the names of the symbolic dimensions.
    pub fn symbols(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.dimensions().iter().map(|dimension| dimension.symbol.as_str()).filter(|symbol| !symbol.is_empty())
    }

    /// Returns each size that the file fixes, and `None` for the others. The list is empty if the rank is not known.
    pub fn sizes(&self) -> Vec<Option<i64>> {
        let mut sizes = self.dimensions().iter().map(fixed_size).collect_vec();
        if let Some(last) = sizes.last_mut() {
            *last = last.or(self.head_size);
        }
        sizes
    }

    /// Returns each dimension as text: its size, or else its symbol, or else `?`.
    fn dimension_labels(&self) -> Vec<String> {
        let label = |dimension: &Dimension| match fixed_size(dimension) {
            Some(size) => size.to_string(),
            None if dimension.symbol.is_empty() => "?".to_owned(),
            None => printable(&dimension.symbol),
        };
        self.dimensions.map_or(vec!["?".to_owned()], |dimensions| dimensions.iter().map(label).collect())
    }

    /// Describes the input for a message, as in `input_ids: int64 1×length`.
    pub fn describe(&self) -> String {
        let labels = self.dimension_labels();
        let shape = if labels.is_empty() { "scalar".to_owned() } else { labels.join("×") };
        format!("{}: {} {shape}", printable(self.name), self.dtype)
    }

    /// Checks `shape` against the fixed sizes, and records the size that it gives to each symbol. ONNX Runtime lets two
    /// inputs disagree about a symbol, so that is no error here, and the first size is kept.
    pub fn accept_shape(&self, shape: &[i64], symbols: &mut SymbolSizes<'a>) -> Result<()> {
        let Some(dimensions) = self.dimensions else { return Ok(()) };
        let fits = |(dimension, size): (&Dimension, &i64)| fixed_size(dimension).is_none_or(|fixed| fixed == *size);
        ensure!(
            dimensions.len() == shape.len() && dimensions.iter().zip(shape).all(fits),
            "`{}` cannot be {}",
            printable(self.name),
            display::shape(shape)
        );
        for (dimension, size) in dimensions.iter().zip(shape).filter(|(dimension, _)| !dimension.symbol.is_empty()) {
            symbols.entry(&dimension.symbol).or_insert(*size);
        }
        Ok(())
    }

    /// Returns the shape that follows from the fixed sizes and `symbols`.
    pub fn infer_shape(&self, symbols: &SymbolSizes) -> Result<Vec<i64>> {
        let size = |dimension| known_size(dimension, symbols);
        let shape = self.dimensions.and_then(|dimensions| dimensions.iter().map(size).collect());
        shape.ok_or_else(|| self.unknown_sizes_error(symbols))
    }

    /// Returns the error that names the dimensions without a size, and says how to give them one.
    fn unknown_sizes_error(&self, symbols: &SymbolSizes) -> anyhow::Error {
        let labels = self.dimension_labels();
        let labelled = self.dimensions().iter().zip(&labels);
        let unknown = labelled.filter(|(dimension, _)| known_size(dimension, symbols).is_none());
        let unknown = unknown.map(|(_, label)| label).unique().collect_vec();

        let name = printable(self.name);
        let dimensions = match unknown.is_empty() {
            true => "any dimension".to_owned(),
            false => unknown.iter().map(|label| format!("`{label}`")).join(" and "),
        };
        let example = labels.iter().map(|label| if label.parse::<i64>().is_ok() { label } else { "N" }).join("x");
        let is_variable_name = |label: &&String| label.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        let sweep = if !unknown.is_empty() && unknown.iter().all(is_variable_name) {
            format!(", or set sweep = {{ {} }}", unknown.iter().map(|label| format!("{label} = [SIZE]")).join(", "))
        } else {
            String::new()
        };
        anyhow!(
            "nothing gives the size of {dimensions} in `{name}`; give it a shape in `inputs` or with --input {name}={example}{sweep}"
        )
    }
}
