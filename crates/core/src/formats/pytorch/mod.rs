//! Reads PyTorch's model files as far as that needs no libtorch: `torch.export` archives, AOTInductor packages and
//! TorchScript. The libtorch back end loads and runs models on top of this. The subcommand uses the same code to check
//! a model's inputs before anything is built.

pub mod export;
mod kind;
pub mod package;
mod signature;

pub use kind::{FileKind, check_for_damage, identify};
pub use signature::{ForwardArgument, ForwardSignature};
