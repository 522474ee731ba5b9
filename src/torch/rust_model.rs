//! Models written with tch.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::backend::marks::{Mark, PassMark};
use latency_budget_core::backend::{Instrumentation, scopes, user_code};
use latency_budget_core::model::{ModelKind, Structure, lineage, parent_of};
use latency_budget_core::profile::Setup;
use tch::{Tensor, nn};

use super::device::Device;
use super::element::Element;
use super::format::{Format, Runner};
use super::inputs::{Datum, ModelInputs};
use super::value::Value;
use super::{tape, weights};

type Forward = Box<dyn FnMut(&[Tensor]) -> Vec<Tensor>>;
pub type Builder = Box<dyn Fn(&nn::Path) -> Forward>;

pub struct RustModel {
    forward: Forward,
    structure: Structure,
    float_kind: Option<Element>,
    /// The layer that holds each parameter, by the address of its data.
    owners: HashMap<usize, String>,
}

impl RustModel {
    pub fn build(builder: &Builder, setup: &Setup, device: &Device) -> Result<Self> {
        tch::manual_seed(setup.seed as i64);
        let mut store = nn::VarStore::new(device.placement);
        let forward = user_code::set_up(|| builder(&store.root()))?;

        let mut variables: Vec<(String, Tensor)> =
            store.variables().into_iter().filter(|(_, tensor)| tensor.requires_grad()).collect();
        variables.sort_by(|a, b| a.0.cmp(&b.0));
        variables.iter_mut().for_each(|(name, _)| name.truncate(parent_of(name).map_or(0, str::len)));
        let declared =
            variables.iter().flat_map(|(owner, _)| lineage(owner)).map(|name| (name.to_owned(), String::new()));
        let mut structure = Structure {
            format: "rust".to_owned(),
            kind: ModelKind::TchCode,
            declared: declared.collect(),
            ..Structure::default()
        };
        let float_kind = weights::describe(&mut structure, &variables)?;
        if let Some(dtype) = setup.dtype {
            store.set_kind(Element::from(dtype).kind().context("tch cannot compute in this `dtype`")?);
        }
        // After the cast, which moves them.
        let owners = variables.into_iter().map(|(owner, tensor)| (tensor.data_ptr() as usize, owner)).collect();
        Ok(Self { forward, structure, float_kind, owners })
    }
}

impl Format for RustModel {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn float_kind(&self) -> Option<Element> {
        self.float_kind
    }

    fn expects(&self) -> String {
        "tensors, by position".to_owned()
    }

    fn bind(&self, arguments: &ModelInputs) -> Result<Value> {
        let plain = |(name, datum): &(Option<String>, Datum)| name.is_none() && matches!(datum, Datum::Tensor(_));
        ensure!(arguments.iter().all(plain), "a Rust model takes no names, containers or plain values");
        Value::tuple(arguments.iter().map(|(_, datum)| datum.to_value()))
    }

    fn call(&mut self, bound: &Value, probe: Instrumentation) -> Result<Value> {
        let inputs = bound.tensors()?;
        let pass = (probe != Instrumentation::Plain).then_some(tape::mark as PassMark);
        Value::tuple(user_code::run(pass, || (self.forward)(&inputs))?.iter().map(Value::tensor))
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
