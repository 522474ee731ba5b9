//! Probed runs of a package that has a `compiled_from`.

use std::collections::{BTreeSet, HashMap};
use std::ffi::c_char;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use latency_budget_core::backend::marks::TapeEntry;
use latency_budget_core::backend::{Activity, Instrumentation, Segment, run_warnings};
use latency_budget_core::model::{Inspection, LayerTree, Operator, Structure, Visibility};
use latency_budget_core::profile::Setup;
use latency_budget_core::quantity::{Fraction, Nanos};

use super::fusion::{Event, Fusion};
use super::listing::Listing;
use super::source::{Source, Survey};
use crate::torch::device::Device;
use crate::torch::feed::failure;
use crate::torch::feeding::Feeding;
use crate::torch::ffi::{checked, lent};
use crate::torch::format::Format;
use crate::torch::operator_probes::OperatorProbes;
use crate::torch::probes::Probes;
use crate::torch::value::Value;
use crate::torch::{observer, tape};

unsafe extern "C" {
    safe fn lb_kernels_start();
    safe fn lb_kernels_stop();
    safe fn lb_kernels_name(number: usize) -> *const c_char;
}

const BRANCHES: &str = "a package does not say which layers the kernels within a branch or a loop are of";

/// Where a part of a kernel's time goes: a layer, an operator and a share.
type Destination = (usize, usize, Fraction);

/// The archive is not read until a run is instrumented.
pub struct KernelProbes {
    path: PathBuf,
    setup: Setup,
    device: Rc<Device>,
    listing: Listing,
    structure: Structure,
    /// Kept only where other inputs are still to be inspected, since it holds the weights a second time.
    source: Option<Source>,
    fusion: Option<Fusion>,
    /// By the shim's numbers.
    names: Vec<String>,
    destinations: HashMap<Event, Vec<Destination>>,
    layers: LayerTree,
    operators: Vec<Operator>,
    /// For each of `operators`, its event and its place among that event's parts.
    identities: IndexSet<(Event, usize)>,
}

/// A generated kernel reports itself as `graph_0_NAME`.
fn without_graph(event: &str) -> &str {
    let numbered = event.strip_prefix("graph_").and_then(|rest| rest.split_once('_'));
    numbered.filter(|(number, _)| number.parse::<u32>().is_ok()).map_or(event, |(_, name)| name)
}

impl KernelProbes {
    pub fn new(path: PathBuf, setup: &Setup, device: Rc<Device>, listing: Listing, structure: Structure) -> Self {
        let (source, fusion, names, destinations, layers, operators, identities) = Default::default();
        let setup = setup.clone();
        Self {
            path,
            setup,
            device,
            listing,
            structure,
            source,
            fusion,
            names,
            destinations,
            layers,
            operators,
            identities,
        }
    }

    fn survey(&mut self, feeding: &Feeding) -> Result<(Source, Survey)> {
        let load = || Source::load(&self.path, &self.setup, &self.device);
        let source = self.source.take().map_or_else(load, Ok);
        let mut source = source.with_context(|| format!("cannot load {}", super::named(&self.path)))?;
        source.check_listing(&self.listing).with_context(|| super::mismatch(&self.path))?;
        let mut probes = OperatorProbes::new(Rc::clone(&self.device), Structure::default());
        let survey = source.survey(feeding, &mut probes);
        Ok((source, survey.with_context(|| format!("cannot run {}", super::named(&self.path)))?))
    }

    /// On an accelerator, a block counts once a traced operator has returned it, and a package gets its buffers from
    /// such operators. It has at least its result, so a peak of zero means that none was seen.
    fn peak_memory(&self, feeding: &mut Feeding) -> Result<Option<u64>> {
        let (inputs, nothing) = (feeding.bound()?.fresh()?, Value::tuple([])?);
        let traced = || observer::tracing(&nothing, || feeding.format.call(&inputs, Instrumentation::Plain));
        let (_, peak) = observer::peak_memory(&self.device, traced)?;
        self.device.synchronize()?;
        Ok(Some(peak).filter(|peak| *peak > 0 || !self.device.asynchronous))
    }

    fn adopt(&mut self, survey: Survey) {
        self.fusion = Some(Fusion::new(survey.inspection, survey.nodes, &self.listing.kernels));
        self.destinations.clear();
    }

    /// The last run's tape, with the event of each entry that is a kernel. Kernels of one name are told apart by their order.
    fn read(&mut self) -> Result<Vec<(TapeEntry, Option<Event>)>> {
        let (mut entries, mut next) = (Vec::new(), 0);
        for entry in tape::finish()? {
            let Activity::Operator(number) = entry.activity else {
                entries.push((entry, None));
                continue;
            };
            while self.names.len() <= number {
                // SAFETY: the string is read at once.
                self.names.push(without_graph(&unsafe { lent(lb_kernels_name(self.names.len())) }?).to_owned());
            }
            let name = self.names[number].clone();
            let kernel = (next..self.listing.kernels.len()).find(|it| self.listing.kernels[*it].name == name);
            next = kernel.map_or(next, |kernel| kernel + 1);
            entries.push((entry, Some(Event { name, kernel })));
        }
        Ok(entries)
    }

    fn destinations(&mut self, event: &Event) -> Result<&[Destination]> {
        if !self.destinations.contains_key(event) {
            let mut destinations = Vec::new();
            for (place, part) in
                self.fusion.as_ref().context("no run was prepared")?.parts(event).into_iter().enumerate()
            {
                // Each has the shapes of the latest inspection.
                let (operator, _) = self.identities.insert_full((event.clone(), place));
                self.operators.resize(self.identities.len(), Operator::default());
                self.operators[operator] = part.operator;
                destinations.push((self.layers.insert(part.layer), operator, part.share));
            }
            self.destinations.insert(event.clone(), destinations);
        }
        Ok(&self.destinations[event])
    }
}

fn about_lost_time(fusion: &Fusion, entries: &[(TapeEntry, Option<Event>)]) -> Option<String> {
    let kernels =
        || entries.iter().filter_map(|(entry, event)| Some((entry.time.less(entry.off_cpu), event.as_ref()?)));
    let lost = || kernels().filter(|(_, event)| fusion.is_lost(event));
    let part = lost().map(|(time, _)| time).sum::<Nanos>() / kernels().map(|(time, _)| time).sum::<Nanos>();
    run_warnings::lost_kernels(Fraction(part.0), lost().map(|(_, event)| &*event.name).collect::<BTreeSet<_>>())
}

impl Probes for KernelProbes {
    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn inspect(&mut self, feeding: &mut Feeding) -> Result<Inspection> {
        let bound = feeding.bound()?;
        let (inputs, comparison) = (bound.fresh()?, bound.comparison.clone());
        tape::start(&self.device)?;
        let mut run =
            || feeding.format.call(&inputs, Instrumentation::Plain).map_err(|error| failure(error, &comparison));
        let output = self.record(Instrumentation::Layers, &mut run)?;
        self.device.synchronize()?;
        let entries = self.read()?;

        let (mut source, survey) = self.survey(feeding)?;
        let unchecked = source.check_outputs(&survey, &output, feeding).with_context(|| super::mismatch(&self.path))?;
        self.adopt(survey);
        let fusion = self.fusion.as_ref().context("it was just surveyed")?;
        let events: Vec<Event> = entries.iter().filter_map(|(_, event)| event.clone()).collect();
        let untimed = (self.structure.capabilities.layers.why_untimed().cloned())
            .or_else(|| source.branches().then(|| BRANCHES.to_owned()))
            .or_else(|| fusion.about_lost_products(&events))
            .or_else(|| events.is_empty().then(|| super::NOT_PROFILED.to_owned()));
        let mut inspection = if untimed.is_some() { fusion.unfused() } else { fusion.fused(&events) };
        let visibility = untimed.clone().map_or(Visibility::Timed, Visibility::CountedOnly);
        self.structure.capabilities.operators = visibility.clone();
        self.structure.capabilities.layers = visibility;
        let Structure { declared, parameters, mut warnings, .. } = std::mem::take(&mut inspection.structure);
        warnings.extend(self.structure.warnings.iter().cloned());
        warnings.extend(unchecked);
        if untimed.is_none() {
            warnings.extend(about_lost_time(fusion, &entries).into_iter().chain(fusion.about_silent_kernels(&events)));
        }
        inspection.structure = Structure { declared, parameters, warnings, ..self.structure.clone() };
        (inspection.outputs, inspection.peak_bytes) = (Some(output.describe()?), self.peak_memory(feeding)?);
        self.source = (feeding.shapes().len() > 1).then_some(source);
        Ok(inspection)
    }

    fn prepare(&mut self, feeding: &Feeding) -> Result<()> {
        if self.fusion.is_none() {
            let (_, survey) = self.survey(feeding)?;
            self.adopt(survey);
        }
        tape::start(&self.device)
    }

    fn record(&self, _: Instrumentation, run: &mut dyn FnMut() -> Result<Value>) -> Result<Value> {
        checked(lb_kernels_start())?;
        let result = tape::record(run);
        checked(lb_kernels_stop()).and(result)
    }

    fn segments(&mut self, _: &dyn Format, probe: Instrumentation) -> Result<Vec<Segment>> {
        let mut segments = Vec::new();
        for (TapeEntry { time, off_cpu, .. }, event) in self.read()? {
            let Some(event) = event else {
                segments.push(Segment { layer: 0, activity: Activity::Other, time, off_cpu });
                continue;
            };
            segments.extend(self.destinations(&event)?.iter().map(|&(layer, operator, share)| Segment {
                layer,
                activity: if probe == Instrumentation::Operators {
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
