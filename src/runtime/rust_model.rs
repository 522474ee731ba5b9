//! Models written with tch, and the guard that marks their layers.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use tch::{Kind, Tensor, nn};

use super::device::Device;
use super::ffi::cause_of;
use super::format::{Format, Mark};
use super::inputs::{Arguments, Datum, kind_of};
use super::model::Probe;
use super::value::Value;
use super::{tape, weights};
use crate::display::did_you_mean;
use crate::model::{Structure, lineage, parent_of};
use crate::profile::Setup;

type Forward = Box<dyn FnMut(&[Tensor]) -> Vec<Tensor>>;
type Builder = Box<dyn Fn(&nn::Path) -> Forward>;

#[derive(Default)]
pub struct RustModels(IndexMap<String, Builder>);

impl RustModels {
    pub fn insert(&mut self, name: &str, builder: Builder) {
        assert!(self.0.insert(name.to_owned(), builder).is_none(), "two models are registered as `{name}`");
    }

    pub(super) fn build(&self, name: &str, setup: &Setup, device: &Device) -> Result<RustModel> {
        let builder = self.0.get(name).with_context(|| {
            format!(
                "no model is registered under that name in the test's `main`{}",
                did_you_mean(name, self.0.keys().map(String::as_str))
            )
        })?;
        tch::manual_seed(setup.seed as i64);
        let mut store = nn::VarStore::new(device.placement);
        let forward = without_panic(|| builder(&store.root()))?;

        let mut variables: Vec<(String, Tensor)> =
            store.variables().into_iter().filter(|(_, tensor)| tensor.requires_grad()).collect();
        variables.sort_by(|a, b| a.0.cmp(&b.0));
        variables.iter_mut().for_each(|(name, _)| name.truncate(parent_of(name).map_or(0, str::len)));
        let declared =
            variables.iter().flat_map(|(owner, _)| lineage(owner)).map(|name| (name.to_owned(), String::new()));
        let mut structure =
            Structure { format: "rust".to_owned(), declared: declared.collect(), ..Structure::default() };
        let float_kind = weights::describe(&mut structure, &variables)?;
        if let Some(dtype) = setup.dtype {
            store.set_kind(kind_of(dtype));
        }
        Ok(RustModel { forward, structure, float_kind })
    }
}

fn without_panic<T>(body: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|panic| {
        let message =
            panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        // tch unwraps libtorch's errors, which escapes their line breaks.
        anyhow!("it panicked: {}", cause_of(&message.unwrap_or("no message").replace("\\n", "\n")))
    })
}

pub(super) struct RustModel {
    forward: Forward,
    structure: Structure,
    float_kind: Option<Kind>,
}

impl Format for RustModel {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn float_kind(&self) -> Option<Kind> {
        self.float_kind
    }

    fn expects(&self) -> String {
        "tensors, by position".to_owned()
    }

    fn bind(&self, arguments: &Arguments) -> Result<Value> {
        let plain = |(name, datum): &(Option<String>, Datum)| name.is_none() && matches!(datum, Datum::Tensor(_));
        ensure!(arguments.iter().all(plain), "a Rust model takes no names, containers or plain values");
        Value::tuple(arguments.iter().map(|(_, datum)| datum.to_value()))
    }

    fn call(&mut self, bound: &Value, probe: Probe) -> Result<Value> {
        let inputs = bound.tensors()?;
        CURRENT.set((probe != Probe::Plain).then_some(0));
        let outputs = without_panic(|| (self.forward)(&inputs));
        CURRENT.set(None);
        Value::tuple(outputs?.iter().map(Value::tensor))
    }

    fn mark(&self, id: usize) -> Mark {
        let owner = SCOPES.with_borrow(|scopes| scopes[id / 2].path.clone());
        Mark { entered: if id % 2 == 1 { vec![owner.clone()] } else { Vec::new() }, owner }
    }
}

/// A layer that has been entered at least once. Scope `n` resumes at mark `2n`, and is entered at `2n + 1`.
#[derive(Default)]
struct Scope {
    path: String,
    children: HashMap<String, usize>,
}

thread_local! {
    /// The scope that is running, during a probed run.
    static CURRENT: Cell<Option<usize>> = const { Cell::new(None) };
    static SCOPES: RefCell<Vec<Scope>> = RefCell::new(vec![Scope::default()]);
}

/// Marks the rest of the enclosing scope as a layer of a model written in Rust.
///
/// Names nest: `layer("fc")` within `layer("head")` is `head.fc`. The layer's parameters are the
/// variables under the same path. Outside a measurement, and on any thread but the one that
/// called the model, this only reads a thread-local flag.
///
/// ```
/// # use latency_budget::tch::{Tensor, nn};
/// fn classify(fc: &nn::Linear, features: &Tensor) -> Tensor {
///     let _layer = latency_budget::layer("fc");
///     features.apply(fc)
/// }
/// ```
#[inline]
pub fn layer(name: &str) -> LayerGuard {
    let parent = CURRENT.get();
    if let Some(parent) = parent {
        enter(parent, name);
    }
    LayerGuard { parent, on_one_thread: PhantomData }
}

fn enter(parent: usize, name: &str) {
    let scope = SCOPES.with_borrow_mut(|scopes| {
        scopes[parent].children.get(name).copied().unwrap_or_else(|| {
            let path = if parent == 0 { name.to_owned() } else { format!("{}.{name}", scopes[parent].path) };
            let scope = scopes.len();
            scopes.push(Scope { path, ..Scope::default() });
            scopes[parent].children.insert(name.to_owned(), scope);
            scope
        })
    });
    CURRENT.set(Some(scope));
    tape::mark(2 * scope + 1);
}

/// Ends the [`layer`] that returned it when dropped.
#[must_use = "the layer ends when the guard is dropped"]
#[derive(Debug)]
pub struct LayerGuard {
    parent: Option<usize>,
    on_one_thread: PhantomData<*const ()>,
}

impl Drop for LayerGuard {
    #[inline]
    fn drop(&mut self) {
        if let Some(parent) = self.parent.filter(|_| CURRENT.get().is_some()) {
            CURRENT.set(Some(parent));
            tape::mark(2 * parent);
        }
    }
}
