//! Why a model could not be loaded. A missing device is told apart from other failures, since a profile may allow it.

/// Why a model could not be loaded.
#[derive(Debug)]
pub enum LoadError {
    /// The machine lacks the device, for this reason. With `if_unavailable = "skip"`, the profile is skipped.
    Unavailable(String),
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for LoadError {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

/// Callers that cannot skip anything treat a missing device like any other error.
impl From<LoadError> for anyhow::Error {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Unavailable(reason) => Self::msg(reason),
            LoadError::Failed(error) => error,
        }
    }
}
