//! The types that an input can have.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::node::{Node, Read};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DType {
    Float16,
    BFloat16,
    Float32,
    Float64,
    Float8E4m3fn,
    Float8E5m2,
    Float8E4m3fnuz,
    Float8E5m2fnuz,
    Float8E8m0fnu,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    Int8,
    Int16,
    Int32,
    Int64,
    Bool,
}

impl DType {
    pub(super) const NAMES: &[(&str, DType)] = &[
        ("float32", Self::Float32),
        ("float16", Self::Float16),
        ("bfloat16", Self::BFloat16),
        ("float64", Self::Float64),
        ("int64", Self::Int64),
        ("int32", Self::Int32),
        ("int16", Self::Int16),
        ("int8", Self::Int8),
        ("uint8", Self::Uint8),
        ("bool", Self::Bool),
        ("uint16", Self::Uint16),
        ("uint32", Self::Uint32),
        ("uint64", Self::Uint64),
        ("float8_e4m3fn", Self::Float8E4m3fn),
        ("float8_e5m2", Self::Float8E5m2),
        ("float8_e4m3fnuz", Self::Float8E4m3fnuz),
        ("float8_e5m2fnuz", Self::Float8E5m2fnuz),
        ("float8_e8m0fnu", Self::Float8E8m0fnu),
    ];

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
            name => return Self::named(name).map_or_else(|| node.choice(Self::NAMES), Ok),
        })
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, dtype)| *dtype)
    }

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, dtype)| *dtype == self).expect("each has a name").0
    }

    pub fn is_float(self) -> bool {
        self.name().contains("float")
    }

    pub(super) fn bytes(self) -> f64 {
        match self {
            Self::Float16 | Self::BFloat16 | Self::Int16 | Self::Uint16 => 2.0,
            Self::Float32 | Self::Int32 | Self::Uint32 => 4.0,
            Self::Float64 | Self::Int64 | Self::Uint64 => 8.0,
            _ => 1.0,
        }
    }

    /// The values of a type that is not floating.
    pub fn whole_numbers(self) -> std::ops::Range<f64> {
        let signed = 2f64.powf(self.bytes() * 8.0 - 1.0);
        match self {
            Self::Bool => 0.0..2.0,
            Self::Uint8 | Self::Uint16 | Self::Uint32 => 0.0..2.0 * signed,
            // Its values are drawn as signed ones.
            Self::Uint64 => 0.0..signed,
            _ => -signed..signed,
        }
    }

    pub(super) fn holds(self, value: f64) -> bool {
        self.is_float() || (value.fract() == 0.0 && self.whole_numbers().contains(&value))
    }
}

impl fmt::Display for DType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
