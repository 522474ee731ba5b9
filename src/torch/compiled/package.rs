//! A loaded AOTInductor package, as one of the model formats that the libtorch back end runs. libtorch loads and calls
//! the compiled code. This file adds what the harness needs around that: the inputs that the package expects, the
//! strides that it was compiled for, and which measurements it allows.

use std::ffi::c_char;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use latency_budget_core::backend::Instrumentation;
use latency_budget_core::backend::marks::Mark;
use latency_budget_core::formats::pytorch::export::call_spec::CallSpec;
use latency_budget_core::formats::pytorch::package::listing::{self, Listing};
use latency_budget_core::formats::pytorch::{self, FileKind};
use latency_budget_core::model::{Availability, PACKAGE_FORMAT, Structure, Visibility};
use latency_budget_core::profile::Setup;
use latency_budget_core::util::files::shortened;
use tch::Tensor;

use super::messages::{NOT_PROFILED, archive_name, not_compiled_from};
use crate::torch::arguments::{CallArguments, describe_arguments};
use crate::torch::device::Device;
use crate::torch::element::ElementType;
use crate::torch::export::{example_inputs_of, nesting};
use crate::torch::ffi::{Owned, Pointer, Shared, c_path, copy_lent_text};
use crate::torch::format::{DeclaredArgument, Format, NamedOutput, Runner};
use crate::torch::value::Value;
use crate::torch::{libraries, strides};

unsafe extern "C" {
    fn lb_package_free(package: Pointer);
    fn lb_package_load(path: *const c_char, device: Pointer, callers: usize) -> Pointer;
    fn lb_package_spec(package: Pointer, which: usize) -> *const c_char;
    fn lb_package_run(package: Pointer, arguments: Pointer) -> Pointer;
}

/// The indices at which `lb_package_spec` gives the nesting of the inputs and of the outputs.
const IN_SPEC: usize = 0;
const OUT_SPEC: usize = 1;

const NO_SOURCE: &str = "an AOTInductor package is machine code; name the torch.export archive that it was compiled from in `compiled_from`";
const OWN_STRIDES: &str = "`layout` has no effect, since a package gets the strides that it was compiled for";

/// A compiled model that is ready to run.
pub struct Package {
    path: PathBuf,
    package: Shared,
    call_spec: CallSpec,
    /// The JSON that says how the outputs are nested. It is parsed only if it is needed.
    out_spec: String,

    // `finish_loading` fills in the fields below, so that reading them is no part of the load time.
    structure: Structure,
    listing: Listing,
    compiled_from: Option<PathBuf>,
    /// The order in memory of the dimensions of each example input of the `compiled_from` archive. The listing does not
    /// have a stride that depends on a dynamic size, so such a stride is worked out from this.
    example_orders: Vec<Vec<usize>>,
}

/// Says what can be measured of a package. Counts need `compiled_from`, and the times of layers also need a package
/// that reports its kernels.
fn structure(listing: &Listing, setup: &Setup) -> Structure {
    let has_source = setup.compiled_from.is_some();
    let reports_kernels = !listing.kernels.is_empty();
    let mut structure = Structure { format: PACKAGE_FORMAT.to_owned(), ..Structure::default() };
    let knows_strides = has_source || listing.inputs.iter().all(|input| input.strides.len() == input.rank);
    if setup.has_layouts() && knows_strides {
        structure.warnings.push(OWN_STRIDES.to_owned());
    }
    let capabilities = &mut structure.capabilities;
    capabilities.layers = match (has_source, reports_kernels) {
        (true, true) => Visibility::Timed,
        (true, false) => Visibility::CountedOnly(NOT_PROFILED.to_owned()),
        (false, true) => Visibility::Hidden(NO_SOURCE.to_owned()),
        (false, false) => Visibility::Hidden(format!("{NO_SOURCE}. For times within it too: {NOT_PROFILED}")),
    };
    capabilities.operators = capabilities.layers.clone();
    if !has_source {
        capabilities.parameters = Availability::Unavailable(NO_SOURCE.to_owned());
    }
    structure
}

fn element_of(input: &listing::Input) -> Option<ElementType> {
    ElementType::named(input.dtype.as_deref()?)
}

// SAFETY, for each call below: `package` is loaded, and the other arguments outlive the call.
impl Package {
    /// Loads the package as a server would, with one runner for each of the profile's callers.
    pub fn load(path: &Path, setup: &Setup, device: &Device) -> Result<Self> {
        ensure!(setup.dtype.is_none(), "`dtype` cannot change an AOTInductor package; compile it in that type");
        libraries::load_umbrella_library();
        let package = unsafe {
            Owned::new(
                lb_package_load(c_path(path)?.as_ptr(), device.handle.get(), setup.scenario.callers()),
                lb_package_free,
            )
        }?;
        let call_spec = CallSpec::parse(&unsafe { copy_lent_text(lb_package_spec(package.get(), IN_SPEC)) }?, &[])?;
        let out_spec = unsafe { copy_lent_text(lb_package_spec(package.get(), OUT_SPEC)) }?;
        Ok(Self {
            path: path.to_owned(),
            package: Shared::new(package),
            call_spec,
            out_spec,
            structure: Structure::default(),
            listing: Listing::default(),
            compiled_from: None,
            example_orders: Vec::new(),
        })
    }

    /// Returns what the listing says of each leaf of the arguments. It lists only tensors, so if any leaf is not one,
    /// the two cannot be matched and this is empty.
    fn leaves(&self) -> &[listing::Input] {
        if self.listing.inputs.len() == self.call_spec.leaf_count() { &self.listing.inputs } else { &[] }
    }
}

impl Format for Package {
    fn finish_loading(&mut self, setup: &Setup) -> Result<()> {
        if let Some(archive) = &setup.compiled_from {
            let kind = pytorch::identify(archive).with_context(|| format!("cannot load {}", archive_name(archive)))?;
            ensure!(
                matches!(kind, FileKind::Export),
                "cannot load {}: it is not a torch.export archive",
                archive_name(archive)
            );
            let examples = example_inputs_of(archive).and_then(|examples| self.bind(&examples).ok()?.tensors().ok());
            self.example_orders = examples.iter().flatten().map(strides::order_of).collect();
        }
        self.listing =
            Listing::read(&self.path).with_context(|| format!("cannot load {}", shortened(&self.path).display()))?;
        self.structure = structure(&self.listing, setup);
        self.compiled_from.clone_from(&setup.compiled_from);
        Ok(())
    }

    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn weight_type(&self) -> Option<ElementType> {
        self.listing.inputs.iter().filter_map(element_of).filter(|element| element.is_float()).all_equal_value().ok()
    }

    fn describe_expected_inputs(&self) -> String {
        let describe = |input: &listing::Input| {
            let mut sizes =
                input.fixed_sizes().into_iter().map(|size| size.map_or("N".to_owned(), |fixed| fixed.to_string()));
            format!("{} {}", element_of(input).map(|element| element.to_string()).unwrap_or_default(), sizes.join("×"))
        };
        self.call_spec
            .describe(&mut self.leaves().iter().map(describe).chain(std::iter::repeat("as compiled".to_owned())))
    }

    /// Returns the example inputs of the `compiled_from` archive, and fails if the package could not take them.
    fn example_inputs(&mut self) -> Result<CallArguments> {
        let Some(archive) = self.compiled_from.as_deref() else { return Ok(Vec::new()) };
        let Some(examples) = example_inputs_of(archive) else { return Ok(Vec::new()) };
        let tensors = self.bind(&examples).and_then(|bound| bound.tensors()).unwrap_or_default();
        let inputs = &self.listing.inputs;
        let all_fit = tensors.len() == inputs.len()
            && inputs.iter().zip(&tensors).all(|(input, tensor)| input.fits(&tensor.size()));
        ensure!(
            inputs.is_empty() || all_fit,
            "{}: their inputs differ\n  package  {}\n  archive  {}",
            not_compiled_from(archive),
            self.describe_expected_inputs(),
            describe_arguments(&examples)
        );
        Ok(examples)
    }

    /// Returns the strides that the package was compiled for, for each tensor that would not have them anyway.
    fn strides(&self, tensors: &[Tensor]) -> Vec<Option<Vec<i64>>> {
        let wanted = |(index, (tensor, input)): (usize, (&Tensor, &listing::Input))| {
            let shape = tensor.size();
            let known = (0..shape.len()).map(|axis| input.strides.get(&axis).copied()).collect_vec();
            let of_example = self.example_orders.get(index).filter(|order| order.len() == shape.len());
            let order = of_example.cloned().unwrap_or_else(|| strides::order_of(tensor));
            // A plain copy keeps the strides only of a tensor without gaps.
            let is_kept = |strides: &Vec<i64>| *strides == tensor.stride() && tensor.is_contiguous();
            Some(strides::completed(&shape, &known, &order)).filter(|strides| input.fits(&shape) && !is_kept(strides))
        };
        tensors.iter().zip(&self.listing.inputs).enumerate().map(wanted).collect()
    }

    fn package_listing(&self) -> Option<&Listing> {
        Some(&self.listing)
    }

    fn bind(&self, arguments: &CallArguments) -> Result<Value> {
        // Constants were compiled in and may be left out. The package itself checks the tensors.
        let leaves = nesting::flatten(&self.call_spec, arguments)?;
        Value::tuple(leaves.into_iter().filter_map(|leaf| Some(leaf.given?.to_value())))
    }

    fn call(&mut self, bound: &Value, _: Instrumentation) -> Result<Value> {
        unsafe { Value::adopt(lb_package_run(self.package.get(), bound.get())) }
    }

    fn declared_arguments(&self) -> Vec<DeclaredArgument> {
        let tensor = |leaf: usize| {
            let known = self.leaves().get(leaf).and_then(|input| Some((element_of(input)?, input.fixed_sizes())));
            // An input that the listing does not describe is taken for integers, as tokens and positions are.
            known.unwrap_or((ElementType::INT64, Vec::new()))
        };
        self.call_spec
            .graph_inputs()
            .map(|(name, leaf)| DeclaredArgument { name: name.to_owned(), tensor: leaf.map(tensor) })
            .collect()
    }

    fn split_outputs(&self, result: &Value) -> Result<Vec<NamedOutput>> {
        nesting::group_outputs(&self.out_spec, result)
    }

    fn runner(&self) -> Result<Runner> {
        let package = self.package.clone();
        Ok(Box::new(move |bound| unsafe { Value::adopt(lb_package_run(package.get(), bound.get())) }))
    }

    fn mark(&self, _: usize) -> Mark {
        Mark::default()
    }
}
