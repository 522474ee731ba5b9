//! The error that the public API returns when a report cannot be measured or loaded. It wraps the harness's own error,
//! so that `anyhow` is no part of that API.

use std::fmt;

/// Why a report could not be measured or loaded.
#[derive(Debug)]
pub struct Error(pub(crate) anyhow::Error);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#}", self.0)
    }
}

impl std::error::Error for Error {}
