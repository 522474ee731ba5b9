//! The graph of an ONNX model, in a form that is easy to walk. In the file, nodes refer to tensors by name, and
//! subgraphs are nested within attributes. Here all nodes and all tensors are in two flat lists, and refer to each
//! other by index. The same [`Graph`] type holds a model's file and the graph that ONNX Runtime optimised from it.

mod build;
mod export_notes;
mod structure;
#[cfg(test)]
pub mod test_graphs;

pub use export_notes::items_of_python_list;
pub use structure::{Flow, Graph, MAIN_GRAPH, Node, Tensor};
