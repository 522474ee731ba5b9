//! PyTorch's file formats.

mod kind;

pub use kind::{FileKind, check_for_damage, identify};
