//! AOTInductor packages. What is inside one is known only through the archive that it was compiled from.

mod fusion;
mod kernel_probes;
mod listing;
mod origins;
mod outputs;
mod source;

use std::ffi::c_char;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::formats::pytorch::{self, FileKind};
use latency_budget_core::model::{Availability, PACKAGE_FORMAT, Structure, Visibility};
use latency_budget_core::profile::Setup;
use latency_budget_core::util::files::shortened;
use tch::Tensor;

use super::device::Device;
use super::element::Element;
use super::export::{CallSpec, ResultSpec, example_inputs_of};
use super::ffi::{Owned, Pointer, Shared, c_path, lent};
use super::format::{Declared, Format, Returned, Runner};
use super::inputs::{ModelInputs, describe_arguments};
use super::probes::Probes;
use super::strides;
use super::value::Value;
use kernel_probes::KernelProbes;
use listing::Listing;

unsafe extern "C" {
    fn lb_package_free(package: Pointer);
    fn lb_package_load(path: *const c_char, device: Pointer, callers: usize) -> Pointer;
    fn lb_package_spec(package: Pointer, which: usize) -> *const c_char;
    fn lb_package_run(package: Pointer, arguments: Pointer) -> Pointer;
}

const NO_SOURCE: &str = "an AOTInductor package is machine code; name the torch.export archive that it was compiled from in `compiled_from`";
const NOT_PROFILED: &str = "the package does not report its kernels; compile it with \
    inductor_configs={\"cpp.enable_kernel_profile\": True, \"trace.provenance_tracking_level\": 1}";
const OWN_STRIDES: &str = "`layout` has no effect, since a package gets the strides that it was compiled for";

pub struct Package {
    path: PathBuf,
    package: Shared,
    structure: Structure,
    spec: CallSpec,
    results: String,
    listing: Listing,
    compiled_from: Option<PathBuf>,
    /// How the archive's examples lie in memory. The package keeps quiet about a stride that depends on a size.
    example_orders: Vec<Vec<usize>>,
}

fn named(archive: &Path) -> String {
    format!("{}, which `compiled_from` names", shortened(archive).display())
}

fn mismatch(archive: &Path) -> String {
    format!("the package was not compiled from {}", named(archive))
}

fn structure(listing: &Listing, setup: &Setup) -> Structure {
    let untimed = listing.kernels.is_empty().then(|| NOT_PROFILED.to_owned());
    let mut structure = Structure { format: PACKAGE_FORMAT.to_owned(), ..Structure::default() };
    let knows_strides = setup.compiled_from.is_some() || listing.inputs.iter().all(|it| it.strides.len() == it.rank);
    structure.warnings.extend((setup.has_layouts() && knows_strides).then(|| OWN_STRIDES.to_owned()));
    let capabilities = &mut structure.capabilities;
    capabilities.layers = if setup.compiled_from.is_some() {
        untimed.map_or(Visibility::Timed, Visibility::CountedOnly)
    } else {
        capabilities.parameters = Availability::Unavailable(NO_SOURCE.to_owned());
        Visibility::Hidden(
            untimed.map_or(NO_SOURCE.to_owned(), |how| format!("{NO_SOURCE}. For times within it too: {how}")),
        )
    };
    capabilities.operators = capabilities.layers.clone();
    structure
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
        let results = unsafe { lent(lb_package_spec(package.get(), 1)) }?;
        let (structure, listing, compiled_from, example_orders) = Default::default();
        Ok(Self {
            path: path.to_owned(),
            package: Shared::new(package),
            structure,
            spec,
            results,
            listing,
            compiled_from,
            example_orders,
        })
    }

    /// What is known of each leaf of the arguments, if all of them are tensors.
    fn leaves(&self) -> &[listing::Input] {
        if self.listing.inputs.len() == self.spec.leaves() { &self.listing.inputs } else { &[] }
    }
}

impl Format for Package {
    fn finish_loading(&mut self, setup: &Setup) -> Result<()> {
        if let Some(archive) = &setup.compiled_from {
            let kind = pytorch::identify(archive).with_context(|| format!("cannot load {}", named(archive)))?;
            ensure!(
                matches!(kind, FileKind::Export),
                "cannot load {}: it is not a torch.export archive",
                named(archive)
            );
            let examples = example_inputs_of(archive).and_then(|it| self.bind(&it).ok()?.tensors().ok());
            self.example_orders = examples.iter().flatten().map(strides::order_of).collect();
        }
        self.listing =
            Listing::read(&self.path).with_context(|| format!("cannot load {}", shortened(&self.path).display()))?;
        (self.structure, self.compiled_from) = (structure(&self.listing, setup), setup.compiled_from.clone());
        Ok(())
    }

    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn float_kind(&self) -> Option<Element> {
        self.listing.inputs.iter().filter_map(|input| input.element).filter(|it| it.is_float()).all_equal_value().ok()
    }

    fn expects(&self) -> String {
        let describe = |input: &listing::Input| {
            let mut sizes =
                input.fixed_sizes().into_iter().map(|size| size.map_or("N".to_owned(), |it| it.to_string()));
            format!("{} {}", input.element.map(|it| it.to_string()).unwrap_or_default(), sizes.join("×"))
        };
        self.spec.describe(&mut self.leaves().iter().map(describe).chain(std::iter::repeat("as compiled".to_owned())))
    }

    fn own_inputs(&mut self) -> Result<ModelInputs> {
        let Some((path, examples)) = self.compiled_from.as_deref().and_then(|it| Some((it, example_inputs_of(it)?)))
        else {
            return Ok(Vec::new());
        };
        let tensors = self.bind(&examples).and_then(|bound| bound.tensors()).unwrap_or_default();
        let inputs = &self.listing.inputs;
        ensure!(
            inputs.is_empty()
                || (tensors.len() == inputs.len()
                    && inputs.iter().zip(&tensors).all(|(it, tensor)| it.fits(&tensor.size()))),
            "{}: their inputs differ\n  package  {}\n  archive  {}",
            mismatch(path),
            self.expects(),
            describe_arguments(&examples)
        );
        Ok(examples)
    }

    fn strides(&self, tensors: &[Tensor]) -> Vec<Option<Vec<i64>>> {
        let wanted = |(index, (tensor, input)): (usize, (&Tensor, &listing::Input))| {
            let (shape, own) = (tensor.size(), tensor.stride());
            let known = (0..shape.len()).map(|axis| input.strides.get(&axis).copied()).collect_vec();
            let of_example = self.example_orders.get(index).filter(|order| order.len() == shape.len());
            let order = of_example.cloned().unwrap_or_else(|| strides::order_of(tensor));
            // A plain copy keeps the strides only of a tensor without gaps.
            let is_kept = |strides: &Vec<i64>| *strides == own && tensor.is_contiguous();
            Some(strides::completed(&shape, &known, &order)).filter(|strides| input.fits(&shape) && !is_kept(strides))
        };
        tensors.iter().zip(&self.listing.inputs).enumerate().map(wanted).collect()
    }

    fn probes(&self, setup: &Setup, device: &Rc<Device>) -> Option<Box<dyn Probes>> {
        let (path, listing) = (self.compiled_from.clone()?, self.listing.clone());
        Some(Box::new(KernelProbes::new(path, setup, Rc::clone(device), listing, self.structure.clone())))
    }

    fn bind(&self, arguments: &ModelInputs) -> Result<Value> {
        // Constants were compiled in and may be left out. The package itself checks the tensors.
        Value::tuple(self.spec.flatten(arguments)?.into_iter().filter_map(|(_, datum)| Some(datum?.to_value())))
    }

    fn call(&mut self, bound: &Value, _: Instrumentation) -> Result<Value> {
        unsafe { Value::adopt(lb_package_run(self.package.get(), bound.get())) }
    }

    fn declared(&self) -> Vec<Declared> {
        let tensor = |leaf: usize| {
            let known = self.leaves().get(leaf).and_then(|input| Some((input.element?, input.fixed_sizes())));
            known.unwrap_or((Element::INT64, Vec::new()))
        };
        self.spec.arguments().map(|(name, leaf)| Declared { name: name.to_owned(), tensor: leaf.map(tensor) }).collect()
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
