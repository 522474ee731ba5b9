//! AOTInductor packages, which can only be timed as a whole.

use std::ffi::c_char;
use std::path::Path;

use anyhow::{Result, ensure};
use tch::Kind;

use super::device::Device;
use super::export::{CallSpec, ResultSpec};
use super::ffi::{Owned, Pointer, Shared, c_path, lent};
use super::format::{Declared, Format, Returned, Runner};
use super::inputs::ModelInputs;
use super::value::Value;
use crate::backend::Probe;
use crate::backend::marks::Mark;
use crate::model::Structure;
use crate::profile::Setup;

unsafe extern "C" {
    fn lb_package_free(package: Pointer);
    fn lb_package_load(path: *const c_char, device: Pointer, callers: usize) -> Pointer;
    fn lb_package_spec(package: Pointer, which: usize) -> *const c_char;
    fn lb_package_run(package: Pointer, arguments: Pointer) -> Pointer;
}

const OPAQUE: &str = "an AOTInductor package is machine code, with no layers or operators left to see; budget the torch.export archive that it was compiled from";

pub struct Package {
    package: Shared,
    structure: Structure,
    spec: CallSpec,
    results: String,
}

// SAFETY, for each call below: `package` is loaded, and the other arguments outlive the call.
impl Package {
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        ensure!(setup.dtype.is_none(), "`dtype` cannot change an AOTInductor package; compile it in that type");
        super::libraries::load_umbrella_library();
        let package = unsafe {
            Owned::new(
                lb_package_load(c_path(path)?.as_ptr(), device.handle.get(), setup.scenario.callers()),
                lb_package_free,
            )
        }?;
        let spec = CallSpec::parse(&unsafe { lent(lb_package_spec(package.get(), 0)) }?, &[])?;
        let structure = Structure {
            format: "aotinductor".to_owned(),
            without_layers: Some(OPAQUE.to_owned()),
            without_operators: Some(OPAQUE.to_owned()),
            without_parameters: Some(OPAQUE.to_owned()),
            ..Structure::default()
        };
        let results = unsafe { lent(lb_package_spec(package.get(), 1)) }?;
        Ok(Self { package: Shared::new(package), structure, spec, results })
    }
}

impl Format for Package {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn float_kind(&self) -> Option<Kind> {
        None
    }

    fn expects(&self) -> String {
        self.spec.describe(&mut std::iter::repeat("as compiled".to_owned()))
    }

    fn bind(&self, arguments: &ModelInputs) -> Result<Value> {
        // Constants were compiled in and may be left out. The package itself checks the tensors.
        Value::tuple(self.spec.flatten(arguments)?.into_iter().filter_map(|(_, datum)| Some(datum?.to_value())))
    }

    fn call(&mut self, bound: &Value, _: Probe) -> Result<Value> {
        unsafe { Value::adopt(lb_package_run(self.package.get(), bound.get())) }
    }

    fn declared(&self) -> Vec<Declared> {
        // As in TorchScript, it does not say which type a tensor has.
        self.spec
            .arguments()
            .map(|(name, leaf)| Declared { name: name.to_owned(), tensor: leaf.map(|_| (Kind::Int64, Vec::new())) })
            .collect()
    }

    fn returned(&self, result: &Value) -> Result<Vec<Returned>> {
        ResultSpec::parse(&self.results)?.group(result)
    }

    fn runner(&self) -> Result<Runner> {
        let package = self.package.clone();
        Ok(Box::new(move |bound| unsafe { Value::adopt(lb_package_run(package.get(), bound.get())) }))
    }

    fn mark(&self, _: usize) -> Mark {
        Mark::default()
    }
}
