//! Reads the `.pt2` archive that `torch.export.save` writes. It is a zip file that holds the model's graph as JSON, the
//! bytes of its weights, and the example inputs that it was exported with. These files open the archive and describe
//! what is in it. Making tensors and running the graph is left to the libtorch back end.

pub mod archive;
pub mod call_spec;
pub mod dimensions;
pub mod module_paths;
pub mod schema;
mod sizes;
