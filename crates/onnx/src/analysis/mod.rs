//! What can be learnt from a model's graph without running it. An ONNX file has nodes and no layers, so `layers` works
//! out the layer of each node from the traces that exporters leave. `parameters` and `weight_inputs` find the weights.
//! `origins` compares the file with the optimised graph, to find the nodes behind each kernel.

mod label;
mod labels;
mod layers;
#[cfg(test)]
mod malformed_graphs;
mod origins;
mod parameters;
mod path_names;
mod weight_inputs;
mod weight_names;

pub use layers::Layers;
pub use origins::{Origin, origins};
pub use parameters::parameters;
pub use weight_inputs::weight_inputs;
