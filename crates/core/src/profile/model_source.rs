//! Where a profile's model comes from, as its `model` key says. It is a file, a Python function, or Rust code that the
//! test's `main` has registered under a name. The back end that runs the profile is chosen from this.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::sweep::SweepPoint;
use crate::util::display::printable;
use crate::util::files::shortened;

/// The model that a profile measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ModelSource {
    File(PathBuf),
    /// A tch model, which takes the profile's inputs. Any name that is not registered as a routine is taken for one.
    Rust(String),
    /// Rust code that makes its own model and inputs.
    Routine(RoutineCall),
    Python(PythonCall),
}

/// A routine, with the values that its sweep variables have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RoutineCall {
    pub name: String,
    pub point: SweepPoint,
    /// The variables that the routine must read, because nothing else in the profile gives them an effect.
    pub must_read: Vec<String>,
}

/// A set-up in Python, with all that is needed to call it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PythonCall {
    /// A file or a module, a colon, and the function's name.
    pub name: String,
    /// The folder that it runs in, and that its file or module is looked for in.
    pub folder: PathBuf,
    pub point: SweepPoint,
    /// The variables that it must have parameters for, because nothing else in the profile gives them an effect.
    pub must_read: Vec<String>,
    /// Those of `inputs`, `dtype` and `method` that the profile itself gives. The ones from `[defaults]` are ignored
    /// where they do not apply, and these are then an error.
    pub own_keys: Vec<String>,
    /// More folders to import from, with which the base's packages hide the work tree's. No key sets this.
    pub import_roots: Vec<PathBuf>,
    /// The variables to set or remove first, so that the base's lead to its own files. No key sets this.
    pub variables: Vec<(String, Option<String>)>,
}

impl ModelSource {
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// Returns the name of a model that is code, whether in Rust or in Python, or `None` for a file.
    pub fn code_name(&self) -> Option<&str> {
        match self {
            Self::File(_) => None,
            Self::Rust(name) | Self::Routine(RoutineCall { name, .. }) => Some(name),
            Self::Python(call) => Some(&call.name),
        }
    }

    pub fn is_rust_code(&self) -> bool {
        matches!(self, Self::Rust(_) | Self::Routine(_))
    }

    pub fn python(&self) -> Option<&PythonCall> {
        if let Self::Python(call) = self { Some(call) } else { None }
    }

    /// Returns the values of the sweep's variables, for code that is given them.
    pub fn point(&self) -> Option<&SweepPoint> {
        match self {
            Self::File(_) | Self::Rust(_) => None,
            Self::Routine(RoutineCall { point, .. }) | Self::Python(PythonCall { point, .. }) => Some(point),
        }
    }
}

impl fmt::Display for ModelSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => shortened(path).display().fmt(formatter),
            Self::Rust(name) => write!(formatter, "the Rust model `{name}`"),
            Self::Python(call) => formatter.write_str(&printable(&call.name)),
            Self::Routine(call) => write!(formatter, "the routine `{}`", call.name),
        }
    }
}
