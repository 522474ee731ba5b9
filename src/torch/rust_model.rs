//! Runs a model that the user wrote in Rust with tch, and registered with the harness under a name. Its parameters come
//! from the `VarStore` that it is built in, and its layers from the `latency_budget::layer` guards in its code. This is
//! one of the model formats of the libtorch back end, beside those that are loaded from files.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::backend::marks::{Mark, RecordMark};
use latency_budget_core::backend::{Instrumentation, scopes, user_code};
use latency_budget_core::model::{ModelKind, Structure, lineage, parent_of};
use latency_budget_core::profile::Setup;
use tch::{Tensor, nn};

use super::arguments::{CallArguments, InputValue};
use super::device::Device;
use super::element::ElementType;
use super::format::{Format, Runner};
use super::value::Value;
use super::{tape, weights};

/// The model's forward pass.
type Forward = Box<dyn FnMut(&[Tensor]) -> Vec<Tensor>>;
/// The user's function that creates the model's variables under a path, and returns its forward pass.
pub type Builder = Box<dyn Fn(&nn::Path) -> Forward>;

/// A tch model that is ready to run.
pub struct RustModel {
    forward: Forward,
    structure: Structure,
    /// The type of the floating parameters before any cast, if they all have the same.
    float_kind: Option<ElementType>,
    /// The layer that holds each parameter, by the address of its data.
    owners: HashMap<usize, String>,
}

impl RustModel {
    /// Builds the model on `device` with seeded weights, and casts it to the profile's `dtype`.
    pub fn build(builder: &Builder, setup: &Setup, device: &Device) -> Result<Self> {
        tch::manual_seed(setup.seed as i64);
        let mut store = nn::VarStore::new(device.placement);
        let forward = user_code::set_up(|| builder(&store.root()))?;

        let parameters = parameters_with_owners(&store);
        let declared =
            parameters.iter().flat_map(|(owner, _)| lineage(owner)).map(|name| (name.to_owned(), String::new()));
        let mut structure = Structure {
            format: "rust".to_owned(),
            kind: ModelKind::TchCode,
            declared: declared.collect(),
            ..Structure::default()
        };
        let float_kind = weights::describe(&mut structure, &parameters)?;
        if let Some(dtype) = setup.dtype {
            store.set_kind(ElementType::from(dtype).kind().context("tch cannot compute in this `dtype`")?);
        }
        // The addresses are taken after the cast, which moves the data.
        let owners = parameters.into_iter().map(|(owner, tensor)| (tensor.data_ptr() as usize, owner)).collect();
        Ok(Self { forward, structure, float_kind, owners })
    }
}

/// Returns the trainable variables in the order of their names, each with the layer that holds it.
fn parameters_with_owners(store: &nn::VarStore) -> Vec<(String, Tensor)> {
    let trainable: BTreeMap<String, Tensor> =
        store.variables().into_iter().filter(|(_, tensor)| tensor.requires_grad()).collect();
    trainable.into_iter().map(|(name, tensor)| (parent_of(&name).unwrap_or_default().to_owned(), tensor)).collect()
}

impl Format for RustModel {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn weight_type(&self) -> Option<ElementType> {
        self.float_kind
    }

    fn describe_expected_inputs(&self) -> String {
        "tensors, by position".to_owned()
    }

    fn bind(&self, arguments: &CallArguments) -> Result<Value> {
        let is_plain_tensor =
            |(name, datum): &(Option<String>, InputValue)| name.is_none() && matches!(datum, InputValue::Tensor(_));
        ensure!(arguments.iter().all(is_plain_tensor), "a Rust model takes no names, containers or plain values");
        Value::tuple(arguments.iter().map(|(_, datum)| datum.to_value()))
    }

    fn call(&mut self, bound: &Value, instrumentation: Instrumentation) -> Result<Value> {
        let inputs = bound.tensors()?;
        let record_mark = (instrumentation != Instrumentation::Plain).then_some(tape::mark as RecordMark);
        Value::tuple(user_code::run(record_mark, || (self.forward)(&inputs))?.iter().map(Value::tensor))
    }

    fn runner(&self) -> Result<Runner> {
        bail!(
            "several callers cannot share a tch model, whose tensors are not `Sync`; serve it from a `shared_routine`"
        )
    }

    fn mark(&self, id: usize) -> Mark {
        scopes::describe_mark(id)
    }

    fn owner_of_weight(&self, address: usize) -> Option<String> {
        self.owners.get(&address).cloned()
    }
}
