//! Calls the objects of the Python package `_worker`.
//!
//! Arguments and results cross with serde, so each side works with its own plain types. An exception becomes an error
//! with the traceback of the user's code.

use std::fmt;

use anyhow::{Result, anyhow};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pythonize::{depythonize, pythonize};
use serde::Serialize;
use serde::de::DeserializeOwned;

const PACKAGE: &str = "latency_budget._worker";

/// The error for Python's exception of the same name. A profile may allow it.
#[derive(Debug)]
pub struct DeviceMissing(pub String);

impl fmt::Display for DeviceMissing {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for DeviceMissing {}

fn error_of(python: Python, exception: PyErr) -> anyhow::Error {
    let exception = exception.into_value(python).into_bound(python);
    let describe = || -> PyResult<anyhow::Error> {
        let errors = python.import(format!("{PACKAGE}.errors"))?;
        let text = errors.call_method1("describe", (&exception,))?.cast_into::<pyo3::types::PyString>()?;
        let text = text.to_string_lossy().into_owned();
        let is_of_the_device = exception.is_instance(&errors.getattr("DeviceMissing")?)?;
        Ok(if is_of_the_device { DeviceMissing(text).into() } else { anyhow!(text) })
    };
    describe().unwrap_or_else(|_| anyhow!("{exception}"))
}

/// Runs `body` with the interpreter's lock.
fn attached<T>(body: impl FnOnce(Python) -> PyResult<T>) -> Result<T> {
    Python::attach(|python| body(python).map_err(|exception| error_of(python, exception)))
}

/// Any Python object. Dropping it frees it at once, so that this never falls within a later timed run.
pub struct Object(Option<Py<PyAny>>);

impl Drop for Object {
    fn drop(&mut self) {
        Python::attach(|_| drop(self.0.take()));
    }
}

impl From<Bound<'_, PyAny>> for Object {
    fn from(object: Bound<PyAny>) -> Self {
        Self(Some(object.unbind()))
    }
}

impl Object {
    /// Imports one module of the worker's package.
    pub fn module(name: &str) -> Result<Self> {
        attached(|python| Ok(python.import(format!("{PACKAGE}.{name}"))?.into_any().into()))
    }

    pub fn bind<'py>(&self, python: Python<'py>) -> &Bound<'py, PyAny> {
        self.0.as_ref().expect("it is taken only when it is dropped").bind(python)
    }

    /// Calls a method. `arguments` is a tuple, which may be empty.
    pub fn call(&self, method: &str, arguments: impl Serialize) -> Result<Self> {
        attached(|python| {
            let arguments = pythonize(python, &arguments)?.cast_into::<PyTuple>().unwrap_or(PyTuple::empty(python));
            Ok(self.bind(python).call_method1(method, arguments)?.into())
        })
    }

    /// Calls a method, and reads its result.
    pub fn ask<T: DeserializeOwned>(&self, method: &str, arguments: impl Serialize) -> Result<T> {
        self.call(method, arguments)?.read()
    }

    /// Calls a method whose one argument is another object, and reads its result.
    pub fn ask_about<T: DeserializeOwned>(&self, method: &str, other: &Self) -> Result<T> {
        attached(|python| Ok(depythonize(&self.bind(python).call_method1(method, (other.bind(python),))?)?))
    }

    /// Calls the object itself, with no arguments.
    pub fn run(&self) -> Result<Self> {
        attached(|python| Ok(self.bind(python).call0()?.into()))
    }

    pub fn attribute(&self, name: &str) -> Result<Self> {
        attached(|python| Ok(self.bind(python).getattr(name)?.into()))
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        attached(|python| Ok(depythonize(self.bind(python))?))
    }

    /// Turns Python's `None` into Rust's.
    pub fn unless_none(self) -> Option<Self> {
        Python::attach(|python| !self.bind(python).is_none()).then_some(self)
    }

    pub fn share(&self) -> Self {
        Python::attach(|python| self.bind(python).clone().into())
    }
}
