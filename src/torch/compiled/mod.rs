//! Runs AOTInductor packages, which are models that have been compiled to machine code.
//!
//! `package` loads and calls one, which is enough to time it as a whole. Its layers and counts are known only through
//! the `torch.export` archive that it was compiled from, which a profile names in `compiled_from`. `source_archive`
//! traces that archive and checks that the two belong together, and `kernel_instrumenter` times the layers.

mod kernel_instrumenter;
mod messages;
mod outputs;
mod package;
mod source_archive;

pub use kernel_instrumenter::KernelInstrumenter;
pub use package::Package;
