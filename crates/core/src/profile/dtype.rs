//! Reads a `dtype` in a profile, by PyTorch's name for the type or by a common short form of it.
//!
//! The types themselves are in `model::DType`. A profile may name any of them but the complex ones.

use super::node::{Node, Read};
use crate::model::DType;

impl DType {
    pub fn read(node: &Node) -> Read<Self> {
        let text = node.text()?.trim().to_lowercase();
        Ok(match text.strip_prefix("torch.").unwrap_or(&text) {
            "float" | "f32" | "fp32" => Self::Float32,
            "half" | "f16" | "fp16" => Self::Float16,
            "bf16" => Self::BFloat16,
            "double" | "f64" | "fp64" => Self::Float64,
            "long" | "i64" => Self::Int64,
            "int" | "i32" => Self::Int32,
            "short" | "i16" => Self::Int16,
            "i8" => Self::Int8,
            "u8" => Self::Uint8,
            name => match Self::NAMES.iter().find(|(known, _)| *known == name) {
                Some((_, dtype)) => *dtype,
                // This makes the error, which lists the names and suggests the nearest.
                None => node.choice(Self::NAMES)?,
            },
        })
    }

    /// Returns whether a profile may give this value to an input of this type.
    pub(super) fn holds(self, value: f64) -> bool {
        self.is_float() || (value.fract() == 0.0 && self.whole_numbers().contains(&value))
    }
}
