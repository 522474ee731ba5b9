//! TorchScript: scripted, traced and frozen modules.

use std::ffi::c_char;
use std::path::Path;

use anyhow::{Result, anyhow};
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::model::{SourceLine, Structure, Visibility};
use latency_budget_core::profile::Setup;
use latency_budget_core::util::display::abridged;
use serde::Deserialize;

use super::device::Device;
use super::element::Element;
use super::ffi::{Owned, Pointer, Shared, c_path, c_text, checked, lent};
use super::format::{Declared, Format, Runner, State};
use super::inputs::ModelInputs;
use super::value::Value;
use super::weights;

unsafe extern "C" {
    fn lb_script_free(script: Pointer);
    fn lb_script_load(path: *const c_char, method: *const c_char, device: Pointer) -> Pointer;
    fn lb_script_structure(script: Pointer) -> *const c_char;
    fn lb_script_frames(script: Pointer, call: usize) -> *const c_char;
    fn lb_script_state(script: Pointer) -> *const c_char;
    fn lb_script_take_parameters(script: Pointer) -> Pointer;
    fn lb_script_cast(script: Pointer, dtype: i32);
    fn lb_script_bind(script: Pointer, positional: Pointer, keywords: Pointer) -> Pointer;
    fn lb_script_run(script: Pointer, arguments: Pointer, probe: i32) -> Pointer;
}

const LOST_CONSTANT: &str = "required keyword attribute 'value' is undefined";
const OPTIMISED: &str = "it was saved after torch.jit.optimize_for_inference, which leaves out the weights that it converts, so nothing \
     can load it; save the result of torch.jit.freeze instead";

#[derive(Deserialize)]
struct Outline {
    frozen: bool,
    forks: bool,
    layers: Vec<(String, String)>,
    marks: Vec<Mark>,
    arguments: Vec<String>,
    opaque_callers: Vec<String>,
    parameter_owners: Vec<String>,
}

pub struct Script {
    script: Shared,
    structure: Structure,
    float_kind: Option<Element>,
    marks: Vec<Mark>,
    /// Each as `name: type = default`.
    arguments: Vec<String>,
}

// SAFETY, for each call below: `script` is loaded, and the other arguments outlive the call.
impl Script {
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        let (path, method) = (c_path(path)?, c_text(&setup.method)?);
        let script =
            unsafe { Owned::new(lb_script_load(path.as_ptr(), method.as_ptr(), device.handle.get()), lb_script_free) };
        let script = script
            .map_err(|error| if error.to_string().contains(LOST_CONSTANT) { anyhow!(OPTIMISED) } else { error })?;
        let found: Outline = serde_json::from_str(&unsafe { lent(lb_script_structure(script.get())) }?)?;
        let mut structure = Structure {
            format: "torchscript".to_owned(),
            declared: found.layers.into_iter().collect(),
            ..Default::default()
        };
        let frozen = found.frozen.then(|| "the model is frozen, which fused its layers into one graph".to_owned());
        structure.capabilities.layers.hide_if(frozen);
        if found.forks {
            let reason = "the model uses torch.jit.fork, whose work on other threads cannot be attributed";
            structure.capabilities.layers = Visibility::Hidden(reason.to_owned());
            structure.capabilities.operators = Visibility::Hidden(reason.to_owned());
        }
        if !found.opaque_callers.is_empty() {
            let callers =
                abridged(found.opaque_callers.iter().map(|name| if name.is_empty() { "the model" } else { name }));
            structure
                .warnings
                .push(format!("{callers} picks a layer by a computed index; that layer's time counts as its caller's"));
        }
        let parameters = unsafe { Value::adopt(lb_script_take_parameters(script.get())) }?.tensors()?;
        let float_kind =
            weights::describe(&mut structure, &found.parameter_owners.into_iter().zip(parameters).collect::<Vec<_>>())?;
        if let Some(dtype) = setup.dtype {
            checked(unsafe { lb_script_cast(script.get(), Element::from(dtype).number()) })?;
        }
        Ok(Self { script: Shared::new(script), structure, float_kind, marks: found.marks, arguments: found.arguments })
    }
}

impl Format for Script {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn float_kind(&self) -> Option<Element> {
        self.float_kind
    }

    fn expects(&self) -> String {
        self.arguments.join(", ")
    }

    fn bind(&self, arguments: &ModelInputs) -> Result<Value> {
        let positional =
            Value::tuple(arguments.iter().filter(|(name, _)| name.is_none()).map(|(_, datum)| datum.to_value()))?;
        let keywords =
            Value::dict(arguments.iter().filter_map(|(name, datum)| Some((name.as_deref()?, datum.to_value()))))?;
        unsafe { Value::adopt(lb_script_bind(self.script.get(), positional.get(), keywords.get())) }
    }

    fn call(&mut self, bound: &Value, probe: Instrumentation) -> Result<Value> {
        unsafe { Value::adopt(lb_script_run(self.script.get(), bound.get(), probe as i32)) }
    }

    fn declared(&self) -> Vec<Declared> {
        // It does not say which type a tensor has, and only tokens and positions are ever made for it.
        let declare = |(name, r#type): (&str, &str)| Declared {
            name: name.to_owned(),
            tensor: (r#type == "Tensor").then_some((Element::INT64, Vec::new())),
        };
        self.arguments.iter().filter_map(|argument| argument.split_once(": ")).map(declare).collect()
    }

    fn state(&self) -> Result<Option<State>> {
        Ok(Some(serde_json::from_str(&unsafe { lent(lb_script_state(self.script.get())) }?)?))
    }

    fn runner(&self) -> Result<Runner> {
        let script = self.script.clone();
        Ok(Box::new(move |bound| unsafe {
            Value::adopt(lb_script_run(script.get(), bound.get(), Instrumentation::Plain as i32))
        }))
    }

    /// It profiles on the first run and optimises on the second.
    fn compiling_runs(&self) -> usize {
        2
    }

    fn mark(&self, id: usize) -> Mark {
        self.marks[id].clone()
    }

    fn source(&self, call: usize, _: Option<usize>) -> Result<Option<SourceLine>> {
        Ok(latency_budget_core::backend::frames::of_torchscript(&unsafe {
            lent(lb_script_frames(self.script.get(), call))
        }?))
    }
}
