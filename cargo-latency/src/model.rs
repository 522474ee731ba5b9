//! A model as the command line names it: a file, or a Python function such as `bench.py:encoder`.

use std::convert::Infallible;
use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use latency_budget_core::formats::onnx::is_onnx;
use latency_budget_core::profile::split_python_name;
use toml_edit::{InlineTable, Value};

use crate::wheel;

#[derive(Clone)]
pub enum Model {
    File(PathBuf),
    Python {
        /// The file, or the name of the module, that has the function.
        place: String,
        function: String,
    },
}

impl FromStr for Model {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match split_python_name(text).filter(|_| !Path::new(text).exists()) {
            Some((place, function)) => Self::Python { place: place.to_owned(), function: function.to_owned() },
            None => Self::File(text.into()),
        })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Python { place, function } => write!(formatter, "{place}:{function}"),
        }
    }
}

impl Model {
    /// Returns the model's file, or `None` for a Python model.
    pub fn file(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    /// Returns the file that git would have the model in. For a module, that is taken to be in this folder.
    pub fn place(&self) -> &Path {
        match self {
            Self::File(path) => path,
            Self::Python { place, .. } => Path::new(place),
        }
    }

    /// Returns the function's name, or the file's up to its first dot.
    pub fn short_name(&self) -> String {
        match self {
            Self::Python { function, .. } => function.clone(),
            Self::File(path) => {
                let file = path.file_name().unwrap_or_default().to_string_lossy();
                let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or("model");
                stem.replace(|character: char| !character.is_alphanumeric() && character != '-', "_")
            }
        }
    }

    /// Fails if the model's file is missing, or is of a kind that cannot be run.
    pub fn check(&self) -> Result<()> {
        let place = self.place();
        let is_python_file = place.extension().is_some_and(|extension| extension == "py");
        if self.file().is_some() || is_python_file {
            place.metadata().with_context(|| format!("cannot read {}", place.display()))?;
        }
        let Some(file) = self.file() else { return Ok(()) };
        ensure!(!is_python_file, "name the function that returns the model too, as in {self}:FUNCTION");
        ensure!(
            is_onnx(file) || !wheel::is_running(),
            "the wheel runs only Python and ONNX models. Have a Python function load {self}, or use `cargo latency`"
        );
        Ok(())
    }

    /// Returns the value of the key `model`, for a profile file in `folder`.
    pub fn setting(&self, folder: &Path) -> Result<Value> {
        self.check()?;
        if let Self::File(path) = self {
            return Ok(path_from(folder, path)?.into());
        }
        // It runs in the working directory, as it would if the user ran it here.
        let here = pathdiff::diff_paths(std::env::current_dir()?, folder.canonicalize()?).unwrap_or_default();
        let own_folder = (here != Path::new("")).then(|| ("folder", here.to_string_lossy().into_owned()));
        Ok(InlineTable::from_iter([("python", self.to_string())].into_iter().chain(own_folder)).into())
    }
}

/// Rewrites a path that is relative to the working directory as one relative to `folder`. If the file itself is a link,
/// that is not resolved, so that the profile goes on following it.
pub fn path_from(folder: &Path, path: &Path) -> Result<String> {
    let path = std::path::absolute(path)?;
    let parent = path.parent().unwrap_or(&path);
    // The folder of a pattern may hold a wildcard, and then does not exist.
    let parent = parent.canonicalize().unwrap_or(parent.to_owned());
    let path = parent.join(path.file_name().unwrap_or_default());
    Ok(pathdiff::diff_paths(&path, folder.canonicalize()?).unwrap_or(path).to_string_lossy().into_owned())
}
