//! Reads a model's file into a `Graph`.

use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::formats::onnx::file;
use prost::bytes::Bytes;

pub use latency_budget_core::formats::onnx::file::{cannot_load, map};

use super::graph::Graph;

/// Also makes sure that the model's external data is all there.
pub fn read_checked(path: &Path) -> Result<Graph> {
    Graph::new(file::read_checked(path)?).with_context(|| cannot_load(path))
}

pub fn decode(bytes: Bytes) -> Result<Graph> {
    Graph::new(file::decode(bytes)?)
}
