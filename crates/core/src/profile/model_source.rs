//! Where a profile's model comes from, as its `model` key says. It is a file, or Rust code that the test's `main` has
//! registered under a name. The back end that runs the profile is chosen from this.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sweep::SweepPoint;
use crate::util::files::shortened;

/// The model that a profile measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelSource {
    File(PathBuf),
    /// A tch model, which takes the profile's inputs. Any name that is not registered as a routine is taken for one.
    Rust(String),
    /// Rust code that makes its own model and inputs.
    Routine(RoutineCall),
}

/// A routine, with the values that its sweep variables have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoutineCall {
    pub name: String,
    pub point: SweepPoint,
    /// The variables that the routine must read, because nothing else in the profile gives them an effect.
    pub must_read: Vec<String>,
}

impl ModelSource {
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// Returns the name under which the test's `main` registered the model, or `None` for a file.
    pub fn rust_name(&self) -> Option<&str> {
        match self {
            Self::File(_) => None,
            Self::Rust(name) | Self::Routine(RoutineCall { name, .. }) => Some(name),
        }
    }
}

impl fmt::Display for ModelSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => shortened(path).display().fmt(formatter),
            Self::Rust(name) => write!(formatter, "the Rust model `{name}`"),
            Self::Routine(call) => write!(formatter, "the routine `{}`", call.name),
        }
    }
}
