//! Profiled runs of one model, as segments and as an inspection.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use latency_budget_core::backend::{Activity, Instrumentation, Segment};
use latency_budget_core::model::{Detail, Inspection, LayerTree, Operator};
use latency_budget_core::profile::Setup;
use latency_budget_core::quantity::{Fraction, Nanos};

use super::calls::{Known, Part};
use super::graph::{Graph, Layers};
use super::kernels::Kernels;
use super::runtime::{Feeds, Options, Outputs, Session};
use super::survey::Survey;
use super::timing::{Cost, Profiler, fit_to_plain_run, kernel_times, needs_plain_runs};
use super::{file, seeding, warnings};

/// A model's file, and how it is to be run.
pub struct Source {
    pub path: PathBuf,
    pub options: Options,
    pub graph: Graph,
    pub layers: Layers,
}

impl Source {
    pub fn read(path: &Path, setup: &Setup, options: Options) -> Result<Self> {
        let graph = file::read_checked(path)?;
        let options = Options { seed: seeding::is_needed(&graph).then(|| setup.runtime_seed()), ..options };
        Ok(Self { path: path.to_owned(), options, layers: Layers::of(&graph), graph })
    }
}

/// The layers and operators that runs have met so far.
#[derive(Default)]
pub struct Met {
    pub layers: LayerTree,
    pub operators: Vec<Operator>,
    /// For each of `operators`.
    identities: IndexSet<(Option<usize>, String)>,
}

impl Met {
    fn operator(&mut self, known: Known, part: Part, describe: impl FnOnce() -> Operator) -> usize {
        let (index, is_new) = self.identities.insert_full(known.identity(part));
        self.operators.extend(is_new.then(describe));
        index
    }
}

/// Where a part of a kernel's time goes: a layer, an operator and a share.
type Destination = (usize, usize, Fraction);

/// Nothing here is worked out until a run is instrumented.
pub struct Probes {
    profiler: Profiler,
    optimized: Option<Graph>,
    kernels: Option<Kernels>,
    /// For each of those that has run.
    destinations: std::collections::HashMap<Option<usize>, Vec<Destination>>,
    survey: Option<Survey>,
    cost: Option<Cost>,
    pub met: Met,
}

impl Probes {
    /// Also returns the session for plain runs.
    pub fn open(source: &Source) -> Result<(Self, Session)> {
        let probes = Self::without_a_graph()?;
        let (session, optimized) = probes.profiler.open(&source.path, &source.options)?;
        Ok((Self { optimized, ..probes }, session))
    }

    /// For a session that will only have plain runs.
    pub fn without_a_graph() -> Result<Self> {
        let (profiler, (destinations, met)) = (Profiler::new()?, Default::default());
        Ok(Self { profiler, optimized: None, kernels: None, destinations, survey: None, cost: None, met })
    }

    fn survey(&mut self, source: &Source, feeds: &Feeds) -> Result<()> {
        if self.survey.is_none() {
            self.survey = Some(Survey::take(&source.graph, &source.path, &source.options, feeds)?);
        }
        Ok(())
    }

    pub fn prepare(&mut self, source: &Source, feeds: &Feeds) -> Result<()> {
        self.cost = Some(self.cost.map_or_else(|| Cost::measure(source.options.threads), Ok)?);
        if let Some(optimized) = self.profiler.prepare(&source.path, &source.options, feeds)?.or(self.optimized.take())
        {
            let kernels = self.kernels.insert(Kernels::new(&source.graph, optimized));
            self.destinations.clear();
            // Only a kernel that is shared by MACs needs the shapes, which take another session.
            if kernels.origins.iter().any(|origin| origin.leads.len() > 1) {
                self.survey(source, feeds)?;
            }
        }
        Ok(())
    }

    pub fn run(&self, session: &Session, feeds: &Feeds, outputs: &mut Outputs) -> Result<()> {
        self.profiler.run(session, feeds, outputs)
    }

    /// Of the last `run`, which took `wall`. All that is not a kernel's is the profiler's. `time_plainly` times the
    /// same run without it.
    pub fn segments(
        &mut self,
        source: &Source,
        probe: Instrumentation,
        absences: &[Range<Nanos>],
        wall: Nanos,
        time_plainly: impl FnOnce() -> Result<Nanos>,
    ) -> Result<Vec<Segment>> {
        let (profile, no_survey) = (self.profiler.read(Detail::Shapes)?, Survey::default());
        let kernels = self.kernels.as_mut().context("no run was prepared")?;
        let of_events = kernels.of_events(&profile);
        let survey = self.survey.as_ref().unwrap_or(&no_survey);
        let known = Known { file: &source.graph, layers: &source.layers, kernels, survey };
        let cost = self.cost.unwrap_or_default();
        let mut times = kernel_times(&profile, cost, absences, wall);
        // A graph that draws random numbers does other work in its next run.
        if needs_plain_runs(&times, cost) && source.options.seed.is_none() {
            fit_to_plain_run(&mut times, cost, time_plainly()?);
        }
        let mut segments = Vec::new();
        for (kernel, (time, off_cpu)) in of_events.into_iter().zip(times) {
            let destination = |part: Part| {
                (
                    self.met.layers.insert(known.layer(part)),
                    self.met.operator(known, part, || known.operator(part)),
                    part.share,
                )
            };
            let destinations = self
                .destinations
                .entry(kernel)
                .or_insert_with(|| known.parts(kernel).into_iter().map(destination).collect());
            segments.extend(destinations.iter().map(|&(layer, operator, share)| Segment {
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
        let time = wall.less(segments.iter().map(|segment| segment.time).sum());
        let absent: Nanos = absences.iter().map(|absence| absence.end - absence.start).sum();
        let off_cpu = absent.less(segments.iter().map(|segment| segment.off_cpu).sum()).min(time);
        segments.push(Segment { layer: 0, activity: Activity::Profiler, time, off_cpu });
        Ok(segments)
    }

    /// Fills in what one profiled run shows.
    pub fn inspect(
        &mut self,
        source: &Source,
        session: &Session,
        feeds: &Feeds,
        device: &str,
        inspection: &mut Inspection,
    ) -> Result<()> {
        // An earlier one may be of other shapes.
        self.survey = None;
        self.survey(source, feeds)?;
        self.prepare(source, feeds)?;
        self.run(session, feeds, &mut feeds.empty_outputs())?;
        let profile = self.profiler.read(Detail::Contents)?;
        let (kernels, survey) = self.kernels.as_mut().zip(self.survey.as_ref()).context("no run was prepared")?;
        let of_events = kernels.of_events(&profile);
        let known = Known { file: &source.graph, layers: &source.layers, kernels, survey };
        // Each takes the shapes of its first call in the latest inspection.
        for (part, operator) in known.record(inspection, &profile, &of_events).into_iter().rev() {
            let met = self.met.operator(known, part, Operator::default);
            self.met.operators[met] = inspection.operators[operator].clone();
        }
        let found = [warnings::about_placement(&profile, device), warnings::about_origins(known, &profile, &of_events)];
        inspection.structure.capabilities.layers.hide_if(warnings::about_lost_products(known, &of_events));
        inspection.structure.warnings.extend(found.into_iter().flatten());
        Ok(())
    }
}
