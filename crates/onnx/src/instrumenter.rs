//! Makes the instrumented runs of one ONNX model. It has ONNX Runtime profile a run, and then gives each kernel's time
//! to the layers and operators that the kernel stands for. The result is either the segments of a timed run, or the
//! calls of an inspection.

use std::collections::HashMap;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use latency_budget_core::backend::{Activity, Instrumentation, Segment};
use latency_budget_core::model::{Detail, Inspection, LayerTree, Operator};
use latency_budget_core::quantity::{Fraction, Nanos};

use crate::graph::Graph;
use crate::kernels::{Attributor, KernelPart, Kernels, OperatorKey, UnoptimisedRun, record_calls};
use crate::model_file::ModelFile;
use crate::runtime::{Feeds, Outputs, Session};
use crate::timing::{Overhead, Profiler, ProfilerError, RunClock, fit_to_plain_run, kernel_times, needs_plain_runs};
use crate::warnings;

/// The layers and the operators that runs have met so far. Segments refer to them by their indices.
#[derive(Default)]
pub struct Seen {
    pub layers: LayerTree,
    pub operators: Vec<Operator>,
    /// The key of each of `operators`, in the same order.
    keys: IndexSet<OperatorKey>,
}

impl Seen {
    /// Returns the index of an operator. If it is new, it is added with the result of `describe`.
    fn operator_index(&mut self, key: OperatorKey, describe: impl FnOnce() -> Operator) -> usize {
        let (index, is_new) = self.keys.insert_full(key);
        self.operators.extend(is_new.then(describe));
        index
    }

    /// Returns where the time of a kernel goes, and adds those layers and operators if they are new.
    fn recipients_of(&mut self, kernel: Option<usize>, attributor: Attributor) -> Vec<Recipient> {
        let recipient = |part: KernelPart| Recipient {
            layer: self.layers.insert(attributor.layer(part)),
            operator: self.operator_index(attributor.operator_key(part), || attributor.operator(part)),
            share: part.share,
        };
        attributor.parts(kernel).into_iter().map(recipient).collect()
    }
}

/// A layer and an operator, as indices into [`Seen`], that get a share of one kernel's time.
struct Recipient {
    layer: usize,
    operator: usize,
    share: Fraction,
}

/// The state behind one model's instrumented runs. Its parts are worked out when the first such run needs them, so that
/// a model which only has plain runs does not pay for them.
pub struct Instrumenter {
    profiler: Profiler,
    /// The optimised graph of the model's session, until `prepare` turns it into `kernels`.
    optimized: Option<Graph>,
    kernels: Option<Kernels>,
    /// The recipients of each kernel that has run. The key `None` is for events whose kernel is unknown.
    recipients: HashMap<Option<usize>, Vec<Recipient>>,
    unoptimised_run: Option<UnoptimisedRun>,
    overhead: Option<Overhead>,
    pub seen: Seen,
}

impl Instrumenter {
    /// Opens the model's session in such a way that its runs can be instrumented.
    pub fn with_session(file: &ModelFile) -> Result<(Self, Session)> {
        let instrumenter = Self::for_plain_runs_only()?;
        let (session, optimized) = instrumenter.profiler.open(&file.path, &file.options)?;
        Ok((Self { optimized, ..instrumenter }, session))
    }

    /// Returns an instrumenter for a session that was opened elsewhere, and whose optimised graph is therefore not
    /// known.
    pub fn for_plain_runs_only() -> Result<Self> {
        Ok(Self {
            profiler: Profiler::new()?,
            optimized: None,
            kernels: None,
            recipients: HashMap::new(),
            unoptimised_run: None,
            overhead: None,
            seen: Seen::default(),
        })
    }

    /// Gets ready for a call of `run`, outside the timer.
    pub fn prepare(&mut self, file: &ModelFile, feeds: &Feeds) -> Result<(), ProfilerError> {
        if self.overhead.is_none() {
            self.overhead = Some(Overhead::measure(file.options.threads)?);
        }
        let of_a_new_session = self.profiler.prepare(&file.path, &file.options, feeds)?;
        if let Some(optimized) = of_a_new_session.or(self.optimized.take()) {
            let kernels = self.kernels.insert(Kernels::new(&file.graph, optimized));
            self.recipients.clear();
            // The nodes' shapes take another session to find. They are needed only to share a kernel's time among
            // several nodes by their MACs.
            let needs_shapes = kernels.origins.iter().any(|origin| origin.leads.len() > 1);
            if needs_shapes && self.unoptimised_run.is_none() {
                self.unoptimised_run = Some(UnoptimisedRun::make(&file.graph, &file.path, &file.options, feeds)?);
            }
        }
        Ok(())
    }

    /// Makes one profiled run.
    pub fn run(&self, session: &Session, feeds: &Feeds, outputs: &mut Outputs) -> Result<()> {
        self.profiler.run(session, feeds, outputs)
    }

    /// Returns the segments of the last `run`, which `clock` timed from outside. The last segment has all the time that
    /// is not a kernel's, which counts as the profiler's. `time_plainly` times the same run without the profiler, and
    /// is called only if the kernels are very short.
    pub fn segments(
        &mut self,
        file: &ModelFile,
        instrumentation: Instrumentation,
        clock: &RunClock,
        time_plainly: impl FnOnce() -> Result<Nanos>,
    ) -> Result<Vec<Segment>> {
        let timeline = self.profiler.read(Detail::Shapes)?;
        let kernels = self.kernels.as_mut().context("no run was prepared")?;
        let kernel_of_each_event = kernels.of_events(&timeline);
        let no_run = UnoptimisedRun::default();
        let unoptimised_run = self.unoptimised_run.as_ref().unwrap_or(&no_run);
        let attributor = Attributor { file: &file.graph, layers: &file.layers, kernels, unoptimised_run };

        let overhead = self.overhead.unwrap_or_default();
        let mut times = kernel_times(&timeline, overhead, clock);
        // A graph that draws random numbers does other work in its next run, so a plain run says nothing of this one.
        if needs_plain_runs(&times, overhead) && file.options.seed.is_none() {
            fit_to_plain_run(&mut times, overhead, time_plainly()?);
        }

        let mut segments = Vec::new();
        for (kernel, kernel_time) in kernel_of_each_event.into_iter().zip(times) {
            let recipients =
                self.recipients.entry(kernel).or_insert_with(|| self.seen.recipients_of(kernel, attributor));
            segments.extend(recipients.iter().map(|recipient| Segment {
                layer: recipient.layer,
                activity: match instrumentation {
                    Instrumentation::Operators => Activity::Operator(recipient.operator),
                    _ => Activity::Other,
                },
                time: kernel_time.time * recipient.share,
                off_cpu: kernel_time.off_cpu * recipient.share,
            }));
        }
        segments.push(profilers_segment(&segments, clock));
        Ok(segments)
    }

    /// Makes a profiled run, and fills in the layers, the calls and the warnings that it shows.
    pub fn inspect(
        &mut self,
        file: &ModelFile,
        session: &Session,
        feeds: &Feeds,
        device: &str,
        inspection: &mut Inspection,
    ) -> Result<(), ProfilerError> {
        // An earlier unoptimised run may have had inputs of other shapes.
        self.unoptimised_run = None;
        self.unoptimised_run = Some(UnoptimisedRun::make(&file.graph, &file.path, &file.options, feeds)?);
        self.prepare(file, feeds)?;
        self.run(session, feeds, &mut feeds.empty_outputs())?;
        let timeline = self.profiler.read(Detail::Contents)?;

        let (kernels, unoptimised_run) =
            self.kernels.as_mut().zip(self.unoptimised_run.as_ref()).context("no run was prepared")?;
        let kernel_of_each_event = kernels.of_events(&timeline);
        let attributor = Attributor { file: &file.graph, layers: &file.layers, kernels, unoptimised_run };
        let part_of_each_call = record_calls(attributor, &timeline, &kernel_of_each_event, inspection);

        // Timed runs report no shapes, so each of their operators takes those of its first call in the latest
        // inspection. Going backwards lets the first call overwrite the others.
        for (part, call) in part_of_each_call.into_iter().rev().zip(inspection.calls.iter().rev()) {
            let index = self.seen.operator_index(attributor.operator_key(part), Operator::default);
            self.seen.operators[index] = inspection.operators[call.operator].clone();
        }

        let structure = &mut inspection.structure;
        structure.capabilities.layers.hide_if(warnings::why_layers_are_unreliable(attributor, &kernel_of_each_event));
        structure.warnings.extend(warnings::about_nodes_on_the_cpu(&timeline, device));
        structure.warnings.extend(warnings::about_untraced_kernels(attributor, &timeline, &kernel_of_each_event));
        Ok(())
    }
}

/// Returns the segment for all of a run's time that the segments of its kernels do not cover.
fn profilers_segment(of_kernels: &[Segment], clock: &RunClock) -> Segment {
    let time = clock.wall.saturating_sub(of_kernels.iter().map(|segment| segment.time).sum());
    let all_waits: Nanos = clock.waits.iter().map(|wait| wait.end - wait.start).sum();
    let off_cpu = all_waits.saturating_sub(of_kernels.iter().map(|segment| segment.off_cpu).sum()).min(time);
    Segment { layer: 0, activity: Activity::Profiler, time, off_cpu }
}
