//! Runs TorchScript files, whether scripted, traced or frozen, as one of the model formats of the libtorch back end. A
//! plain run calls the model's method as any C++ program would. TorchScript modules take no hooks, so for instrumented
//! runs shim/script.cpp makes a copy of the method's graph with a mark at each layer's boundary. This file loads the
//! model through the shim, and says what can be measured of it.

use std::ffi::c_char;
use std::path::Path;

use anyhow::{Result, bail};
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::backend::{Instrumentation, frames};
use latency_budget_core::model::{SourceLine, Structure, Visibility};
use latency_budget_core::profile::Setup;
use latency_budget_core::util::display::abridged;
use serde::Deserialize;

use super::arguments::CallArguments;
use super::device::Device;
use super::element::ElementType;
use super::ffi::{Owned, Pointer, Shared, c_path, c_text, checked, copy_lent_text};
use super::format::{DeclaredArgument, Format, Runner, StateSnapshot};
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
    fn lb_script_run(script: Pointer, arguments: Pointer, instrumentation: i32) -> Pointer;
}

/// libtorch's error for a model that was saved after `optimize_for_inference`.
const LOST_CONSTANT_ERROR: &str = "required keyword attribute 'value' is undefined";
const SAVED_AFTER_OPTIMISING: &str = "it was saved after torch.jit.optimize_for_inference, which leaves out the weights that it converts, so nothing \
     can load it; save the result of torch.jit.freeze instead";

/// What the shim finds out about a model when it loads it.
#[derive(Deserialize)]
struct ScriptDescription {
    /// Whether `torch.jit.freeze` has folded the modules into one graph.
    frozen: bool,
    /// Whether the graph uses `torch.jit.fork`.
    forks: bool,
    /// The name and the class of each module.
    layers: Vec<(String, String)>,
    /// The marks in the instrumented graph, by their numbers.
    marks: Vec<Mark>,
    arguments: Vec<String>,
    /// The layers that call a module which is known only at run time, and so gets no marks.
    opaque_callers: Vec<String>,
    /// The layer that holds each tensor that `lb_script_take_parameters` returns.
    parameter_owners: Vec<String>,
}

impl ScriptDescription {
    /// Returns the model's layers, and what can be measured of them. The parameters are added afterwards.
    fn structure(&self) -> Structure {
        let declared = self.layers.iter().cloned().collect();
        let mut structure = Structure { format: "torchscript".to_owned(), declared, ..Default::default() };
        let frozen = self.frozen.then(|| "the model is frozen, which fused its layers into one graph".to_owned());
        structure.capabilities.layers.hide_if(frozen);
        if self.forks {
            let reason = "the model uses torch.jit.fork, whose work on other threads cannot be attributed";
            structure.capabilities.layers = Visibility::Hidden(reason.to_owned());
            structure.capabilities.operators = Visibility::Hidden(reason.to_owned());
        }
        if !self.opaque_callers.is_empty() {
            let callers =
                abridged(self.opaque_callers.iter().map(|name| if name.is_empty() { "the model" } else { name }));
            structure
                .warnings
                .push(format!("{callers} picks a layer by a computed index; that layer's time counts as its caller's"));
        }
        structure
    }
}

/// A TorchScript model that is ready to run.
pub struct TorchScriptModel {
    /// The shim's `TorchScriptModel`, which has the module and its instrumented graphs.
    script: Shared,
    structure: Structure,
    /// The type of the floating parameters as they were saved, if they all have the same.
    float_kind: Option<ElementType>,
    marks: Vec<Mark>,
    /// The method's arguments, each written as `name: type = default`.
    arguments: Vec<String>,
}

// SAFETY, for each call below: `script` is loaded, and the other arguments outlive the call.
impl TorchScriptModel {
    /// Loads the model onto `device`, finds the profile's `method`, and casts the weights to its `dtype`.
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        let path = c_path(path)?;
        let method = c_text(&setup.method)?;
        let loaded =
            unsafe { Owned::new(lb_script_load(path.as_ptr(), method.as_ptr(), device.handle.get()), lb_script_free) };
        let script = match loaded {
            Err(error) if error.to_string().contains(LOST_CONSTANT_ERROR) => bail!(SAVED_AFTER_OPTIMISING),
            other => other?,
        };
        let description: ScriptDescription =
            serde_json::from_str(&unsafe { copy_lent_text(lb_script_structure(script.get())) }?)?;
        let mut structure = description.structure();
        let ScriptDescription { marks, arguments, parameter_owners, .. } = description;

        let tensors = unsafe { Value::adopt(lb_script_take_parameters(script.get())) }?.tensors()?;
        let parameters: Vec<_> = parameter_owners.into_iter().zip(tensors).collect();
        let float_kind = weights::describe(&mut structure, &parameters)?;
        if let Some(dtype) = setup.dtype {
            checked(unsafe { lb_script_cast(script.get(), ElementType::from(dtype).number()) })?;
        }
        Ok(Self { script: Shared::new(script), structure, float_kind, marks, arguments })
    }
}

impl Format for TorchScriptModel {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn weight_type(&self) -> Option<ElementType> {
        self.float_kind
    }

    fn describe_expected_inputs(&self) -> String {
        self.arguments.join(", ")
    }

    fn bind(&self, arguments: &CallArguments) -> Result<Value> {
        let positional =
            Value::tuple(arguments.iter().filter(|(name, _)| name.is_none()).map(|(_, datum)| datum.to_value()))?;
        let keywords =
            Value::dict(arguments.iter().filter_map(|(name, datum)| Some((name.as_deref()?, datum.to_value()))))?;
        unsafe { Value::adopt(lb_script_bind(self.script.get(), positional.get(), keywords.get())) }
    }

    fn call(&mut self, bound: &Value, instrumentation: Instrumentation) -> Result<Value> {
        unsafe { Value::adopt(lb_script_run(self.script.get(), bound.get(), instrumentation as i32)) }
    }

    fn declared_arguments(&self) -> Vec<DeclaredArgument> {
        // TorchScript does not record a tensor's dtype. The harness only makes tokens and positions from a declaration,
        // so this says int64.
        let declare = |(name, r#type): (&str, &str)| DeclaredArgument {
            name: name.to_owned(),
            tensor: (r#type == "Tensor").then_some((ElementType::INT64, Vec::new())),
        };
        self.arguments.iter().filter_map(|argument| argument.split_once(": ")).map(declare).collect()
    }

    fn state(&self) -> Result<Option<StateSnapshot>> {
        Ok(Some(serde_json::from_str(&unsafe { copy_lent_text(lb_script_state(self.script.get())) }?)?))
    }

    fn runner(&self) -> Result<Runner> {
        let script = self.script.clone();
        Ok(Box::new(move |bound| unsafe {
            Value::adopt(lb_script_run(script.get(), bound.get(), Instrumentation::Plain as i32))
        }))
    }

    /// TorchScript's executor profiles the graph on the first run, and optimises it on the second.
    fn compiling_runs(&self) -> usize {
        2
    }

    fn mark(&self, id: usize) -> Mark {
        self.marks[id].clone()
    }

    fn source(&self, call: usize, _: Option<usize>) -> Result<Option<SourceLine>> {
        let stack = unsafe { copy_lent_text(lb_script_frames(self.script.get(), call)) }?;
        Ok(frames::of_torchscript(&stack))
    }
}
