//! The memory into which an input's bytes are generated or read.
//!
//! A back end that keeps its inputs in its runtime's tensors has the bytes written straight into those. A temporary
//! copy would double the memory that a large input needs. It would also leave a hole in the heap beside each input,
//! and runs that later touch those holes would raise the `resident` memory that is measured for the model.

use anyhow::{Context, Result};

use crate::util::display;

/// Memory of a fixed capacity that is filled from its start.
pub trait Buffer: Sized {
    /// Allocates room for this many bytes without touching them, since a damaged file may never supply them.
    fn allocate(capacity: usize) -> Result<Self>;

    /// Adds bytes at the end. They must fit within the capacity.
    fn push_bytes(&mut self, bytes: &[u8]);

    /// Returns the bytes that have been added so far.
    fn filled(&self) -> &[u8];

    /// Returns a buffer that holds a copy of `bytes`.
    fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::allocate(bytes.len())?;
        buffer.push_bytes(bytes);
        Ok(buffer)
    }
}

impl Buffer for Vec<u8> {
    fn allocate(capacity: usize) -> Result<Self> {
        let mut bytes = Self::new();
        bytes
            .try_reserve_exact(capacity)
            .with_context(|| format!("there is no memory for a tensor of {}", display::bytes(capacity as f64)))?;
        Ok(bytes)
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }

    fn filled(&self) -> &[u8] {
        self
    }
}
