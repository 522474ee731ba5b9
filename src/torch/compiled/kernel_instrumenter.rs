//! Times the layers and operators of an AOTInductor package that has a `compiled_from` archive. A package has no layers
//! at run time, but it can report the start and end of each kernel. An instrumented run records those on the tape, and
//! each kernel's time is then divided among the nodes of the archive's graph that it stands for. The core crate's
//! `formats::pytorch::package` works out which nodes those are.

use std::collections::{BTreeSet, HashMap};
use std::ffi::c_char;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use latency_budget_core::backend::marks::TapeEntry;
use latency_budget_core::backend::{Activity, Instrumentation, Segment, run_warnings};
use latency_budget_core::formats::pytorch::package::fusion::{Fusion, KernelRun};
use latency_budget_core::formats::pytorch::package::listing::Listing;
use latency_budget_core::model::{Inspection, LayerTree, Operator, Structure, Visibility};
use latency_budget_core::profile::Setup;
use latency_budget_core::quantity::{Fraction, Nanos};

use super::messages::{NOT_PROFILED, archive_name, not_compiled_from};
use super::source_archive::{GraphTrace, SourceArchive};
use crate::torch::device::Device;
use crate::torch::ffi::{checked, copy_lent_text};
use crate::torch::format::Format;
use crate::torch::inputs::{ModelWithInputs, run_failure};
use crate::torch::instrumenter::Instrumenter;
use crate::torch::operator_instrumenter::OperatorInstrumenter;
use crate::torch::value::Value;
use crate::torch::{observer, tape};

unsafe extern "C" {
    safe fn lb_kernels_start();
    safe fn lb_kernels_stop();
    safe fn lb_kernels_name(number: usize) -> *const c_char;
}

const BRANCHES: &str = "a package does not say which layers the kernels within a branch or a loop are of";

/// Where one share of a kernel's time goes.
#[derive(Clone, Copy)]
struct Destination {
    /// An index into `KernelInstrumenter::layers`.
    layer: usize,
    /// An index into `KernelInstrumenter::operators`.
    operator: usize,
    share: Fraction,
}

/// One stretch of an instrumented run.
struct Stretch {
    entry: TapeEntry,
    /// This is `None` for the time between two kernels.
    kernel_run: Option<KernelRun>,
}

/// The state of a package's instrumented runs. The archive is not loaded until the first of them.
pub struct KernelInstrumenter {
    archive_path: PathBuf,
    setup: Setup,
    device: Rc<Device>,
    listing: Listing,
    structure: Structure,
    /// The archive holds the weights a second time, so it is kept only while inputs of other shapes may be inspected.
    source: Option<SourceArchive>,
    /// The nodes behind each kernel, from the latest trace of the archive.
    fusion: Option<Fusion>,
    /// The kernels' names, by the numbers that the shim puts on the tape.
    kernel_names: Vec<String>,
    /// Where each kernel's time goes. This is a cache of what `fusion` says.
    destinations: HashMap<KernelRun, Vec<Destination>>,
    layers: LayerTree,
    operators: Vec<Operator>,
    /// For each of the `operators`, its kernel and its place among that kernel's parts. This keeps an operator's index
    /// the same from one trace to the next.
    operator_keys: IndexSet<(KernelRun, usize)>,
}

/// Returns a kernel's name as the listing has it. A generated kernel reports itself as `graph_0_NAME`.
fn without_graph_prefix(reported: &str) -> &str {
    let numbered = reported.strip_prefix("graph_").and_then(|rest| rest.split_once('_'));
    numbered.filter(|(number, _)| number.parse::<u32>().is_ok()).map_or(reported, |(_, name)| name)
}

impl KernelInstrumenter {
    /// Returns `None` unless `format` is a package, and the profile gives it a `compiled_from`.
    pub fn for_package(format: &dyn Format, setup: &Setup, device: &Rc<Device>) -> Option<Self> {
        Some(Self {
            archive_path: setup.compiled_from.clone()?,
            setup: setup.clone(),
            device: Rc::clone(device),
            listing: format.package_listing()?.clone(),
            structure: format.structure().clone(),
            source: None,
            fusion: None,
            kernel_names: Vec::new(),
            destinations: HashMap::new(),
            layers: LayerTree::default(),
            operators: Vec::new(),
            operator_keys: IndexSet::new(),
        })
    }

    /// Loads the archive unless it was kept, checks it against the package's listing, and traces one run of it on the
    /// current inputs.
    fn trace_archive(&mut self, model: &ModelWithInputs) -> Result<(SourceArchive, GraphTrace)> {
        let load = || SourceArchive::load(&self.archive_path, &self.setup, &self.device);
        let source = self.source.take().map_or_else(load, Ok);
        let mut source = source.with_context(|| format!("cannot load {}", archive_name(&self.archive_path)))?;
        source.check_listing(&self.listing).with_context(|| not_compiled_from(&self.archive_path))?;
        let mut instrumenter = OperatorInstrumenter::new(Rc::clone(&self.device), Structure::default());
        let graph_trace = source.trace(model, &mut instrumenter);
        Ok((source, graph_trace.with_context(|| format!("cannot run {}", archive_name(&self.archive_path)))?))
    }

    /// Measures the peak memory of one run of the package. On an accelerator, a block counts once a traced operator has
    /// returned it, and a package gets its buffers from such operators. A run allocates at least its result, so a peak
    /// of zero there means that the allocations were not seen, and gives `None`.
    fn peak_memory(&self, model: &mut ModelWithInputs) -> Result<Option<u64>> {
        let inputs = model.bound()?.copy_for_run()?;
        let nothing = Value::tuple([])?;
        let traced = || observer::tracing(&nothing, || model.format.call(&inputs, Instrumentation::Plain));
        let (_, peak) = observer::peak_memory(&self.device, traced)?;
        self.device.synchronize()?;
        Ok(Some(peak).filter(|peak| *peak > 0 || !self.device.asynchronous))
    }

    /// Ties the kernels to the nodes of a new trace of the archive.
    fn use_trace(&mut self, graph_trace: GraphTrace) {
        self.fusion = Some(Fusion::new(graph_trace.inspection, graph_trace.nodes, &self.listing.kernels));
        self.destinations.clear();
    }

    /// Reads the last run's tape, and finds each kernel in the listing. Kernels of the same name are told apart by
    /// their order.
    fn read_stretches(&mut self) -> Result<Vec<Stretch>> {
        let mut stretches = Vec::new();
        let mut next_kernel = 0;
        for entry in tape::finish()? {
            let Activity::Operator(number) = entry.activity else {
                stretches.push(Stretch { entry, kernel_run: None });
                continue;
            };
            while self.kernel_names.len() <= number {
                // SAFETY: the string is copied before the next call of the shim.
                let reported = unsafe { copy_lent_text(lb_kernels_name(self.kernel_names.len())) }?;
                self.kernel_names.push(without_graph_prefix(&reported).to_owned());
            }
            let name = self.kernel_names[number].clone();
            let listed = &self.listing.kernels;
            let kernel = (next_kernel..listed.len()).find(|index| listed[*index].name == name);
            next_kernel = kernel.map_or(next_kernel, |kernel| kernel + 1);
            stretches.push(Stretch { entry, kernel_run: Some(KernelRun { name, kernel }) });
        }
        Ok(stretches)
    }

    /// Returns where a kernel's time goes, and adds its layers and operators when it is first met.
    fn destinations(&mut self, run: &KernelRun) -> Result<&[Destination]> {
        if !self.destinations.contains_key(run) {
            let parts = self.fusion.as_ref().context("no run was prepared")?.parts(run);
            let mut destinations = Vec::new();
            for (place, part) in parts.into_iter().enumerate() {
                let (operator, _) = self.operator_keys.insert_full((run.clone(), place));
                self.operators.resize(self.operator_keys.len(), Operator::default());
                // An operator that is already known is replaced, so that it has the shapes of the latest trace.
                self.operators[operator] = part.operator;
                destinations.push(Destination { layer: self.layers.insert(part.layer), operator, share: part.share });
            }
            self.destinations.insert(run.clone(), destinations);
        }
        Ok(&self.destinations[run])
    }
}

/// Returns a warning if much of the kernels' time is in kernels that lead back to no node.
fn unattributed_time_warning(fusion: &Fusion, stretches: &[Stretch]) -> Option<String> {
    let mut total = Nanos::ZERO;
    let mut unattributed = Nanos::ZERO;
    let mut names = BTreeSet::new();
    for Stretch { entry, kernel_run } in stretches {
        let Some(run) = kernel_run else { continue };
        let time = entry.time.saturating_sub(entry.off_cpu);
        total += time;
        if fusion.has_no_origin(run) {
            unattributed += time;
            names.insert(run.name.as_str());
        }
    }
    run_warnings::untraced_kernels(Fraction((unattributed / total).0), names)
}

impl Instrumenter for KernelInstrumenter {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn inspect(&mut self, model: &mut ModelWithInputs) -> Result<Inspection> {
        // One run of the package shows which kernels it calls.
        let bound = model.bound()?;
        let inputs = bound.copy_for_run()?;
        let comparison = bound.comparison.clone();
        tape::start(&self.device)?;
        let mut run =
            || model.format.call(&inputs, Instrumentation::Plain).map_err(|error| run_failure(error, &comparison));
        let output = self.record(Instrumentation::Layers, &mut run)?;
        self.device.synchronize()?;
        let stretches = self.read_stretches()?;
        let runs: Vec<KernelRun> = stretches.iter().filter_map(|stretch| stretch.kernel_run.clone()).collect();

        // One run of the archive shows the layers and the counts, and must give the same outputs.
        let (mut source, graph_trace) = self.trace_archive(model)?;
        let outputs_warning = source
            .check_outputs(&graph_trace, &output, model)
            .with_context(|| not_compiled_from(&self.archive_path))?;
        self.use_trace(graph_trace);
        let fusion = self.fusion.as_ref().context("the archive was just traced")?;

        // The layers are timed only if every product can be tied to its kernel. Otherwise they are only counted.
        let why_untimed = (self.structure.capabilities.layers.why_untimed().cloned())
            .or_else(|| source.branches().then(|| BRANCHES.to_owned()))
            .or_else(|| fusion.why_products_are_untimed(&runs))
            .or_else(|| runs.is_empty().then(|| NOT_PROFILED.to_owned()));
        let is_timed = why_untimed.is_none();
        let mut inspection = if is_timed { fusion.fused(&runs) } else { fusion.unfused() };
        let visibility = why_untimed.map_or(Visibility::Timed, Visibility::CountedOnly);
        self.structure.capabilities.operators = visibility.clone();
        self.structure.capabilities.layers = visibility;

        // The layers and parameters are those of the archive, and the rest of the structure is the package's.
        let Structure { declared, parameters, mut warnings, .. } = std::mem::take(&mut inspection.structure);
        warnings.extend(self.structure.warnings.iter().cloned());
        warnings.extend(outputs_warning);
        if is_timed {
            warnings.extend(unattributed_time_warning(fusion, &stretches));
            warnings.extend(fusion.silent_kernels_warning(&runs));
        }
        inspection.structure = Structure { declared, parameters, warnings, ..self.structure.clone() };
        inspection.outputs = Some(output.describe()?);
        inspection.peak_bytes = self.peak_memory(model)?;
        self.source = (model.shapes().len() > 1).then_some(source);
        Ok(inspection)
    }

    fn prepare(&mut self, model: &ModelWithInputs) -> Result<()> {
        if self.fusion.is_none() {
            let (_, graph_trace) = self.trace_archive(model)?;
            self.use_trace(graph_trace);
        }
        tape::start(&self.device)
    }

    fn record(&self, _: Instrumentation, run: &mut dyn FnMut() -> Result<Value>) -> Result<Value> {
        checked(lb_kernels_start())?;
        let result = tape::record(run);
        checked(lb_kernels_stop()).and(result)
    }

    fn segments(&mut self, _: &dyn Format, instrumentation: Instrumentation) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for Stretch { entry: TapeEntry { time, off_cpu, .. }, kernel_run } in self.read_stretches()? {
            let Some(run) = kernel_run else {
                // The time between kernels belongs to layer 0, which is the model itself.
                segments.push(Segment { layer: 0, activity: Activity::Other, time, off_cpu });
                continue;
            };
            segments.extend(self.destinations(&run)?.iter().map(|&Destination { layer, operator, share }| Segment {
                layer,
                activity: if instrumentation == Instrumentation::Operators {
                    Activity::Operator(operator)
                } else {
                    Activity::Other
                },
                time: time * share,
                off_cpu: off_cpu * share,
            }));
        }
        Ok(segments)
    }

    fn layers(&self) -> &LayerTree {
        &self.layers
    }

    fn operators(&self) -> &[Operator] {
        &self.operators
    }
}
