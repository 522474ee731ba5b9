//! A program that can be started as a worker, with the folder, variables and libraries that it needs.
//!
//! A program that Cargo built for another profile or revision must find its own shared libraries, and not those that
//! Cargo gave the controller.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use super::environment::{Environment, LIBRARY_PATH};
use crate::backend::python::{PythonExtension, WHEEL};

/// A program and the way to start it. Two that are equal run the same code on the same libraries.
#[derive(Clone, Debug, PartialEq)]
pub struct Executable {
    pub(super) path: PathBuf,
    /// The arguments that an interpreter needs to become a worker.
    pub(super) arguments: Vec<PathBuf>,
    /// The folders of its own shared libraries, which are searched before those that Cargo gave this process.
    pub(super) library_folders: Vec<PathBuf>,
    /// Its working directory, if that is not the controller's.
    pub(super) folder: Option<PathBuf>,
    pub(super) environment: Environment,
}

impl Executable {
    /// Returns the program that is running now.
    pub(super) fn running() -> Result<Self> {
        match WHEEL.get() {
            Some(wheel) => Ok(Self::python(wheel.interpreter.clone(), &wheel.extension, None)),
            None => std::env::current_exe().map(Self::at).context("cannot find this program"),
        }
    }

    /// Returns an interpreter that starts as a worker, in `folder` if one is given.
    pub fn python(interpreter: PathBuf, extension: &PythonExtension, folder: Option<PathBuf>) -> Self {
        Self { arguments: extension.arguments().into(), folder, ..Self::at(interpreter) }
    }

    pub fn at(path: PathBuf) -> Self {
        Self {
            path,
            arguments: Vec::new(),
            library_folders: Vec::new(),
            folder: None,
            environment: Environment::default(),
        }
    }

    pub fn with_environment(self, environment: Environment) -> Self {
        Self { environment, ..self }
    }

    /// Has the program start without this variable.
    pub fn remove_variable(&mut self, name: &str) {
        self.environment.set(name, None);
    }

    /// Returns a command that starts the program.
    pub fn command(&self) -> Command {
        let mut environment = self.environment.clone();
        environment.prepend(LIBRARY_PATH, self.library_folders.iter().map(PathBuf::as_path));
        let mut command = Command::new(&self.path);
        command.args(&self.arguments);
        environment.apply(&mut command);
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command
    }
}
