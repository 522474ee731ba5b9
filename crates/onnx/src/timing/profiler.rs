//! Has ONNX Runtime profile one run at a time, so that its limit on the number of events is never used up. From release
//! 1.25 on, the model's own session can profile a single run. Older releases can only profile a whole session, so there
//! each profiled run gets a new session. [`Profiler`] hides that difference.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::model::Detail;
use tempfile::TempDir;

use super::error::{MAX_BYTES, ProfilerError};
use super::timeline::Timeline;
use crate::graph::Graph;
use crate::runtime::{Feeds, Options, Outputs, RunProfiling, Session};

/// The number of slow runs with which a session starts. The first sizes the buffers, and the second allocates them.
pub const COLD_RUNS: usize = 2;

/// Profiles the runs of one model. Call `open` once, and then `prepare`, `run` and `read` for each run.
pub struct Profiler {
    /// The folder in which ONNX Runtime writes its file, which is deleted as soon as it has been read.
    folder: TempDir,
    /// This is `None` before ONNX Runtime 1.25.
    run_profiling: Option<RunProfiling>,
    /// Before 1.25, this is the session for the run between `prepare` and `read`.
    single_use_session: Option<Session>,
}

/// Opens a session, and returns its optimised graph too. The names in that graph differ from one session to the next,
/// so each session must save its own.
fn open_with_graph(model: &Path, options: &Options) -> Result<(Session, Graph)> {
    let folder = tempfile::tempdir()?;
    let saved = folder.path().join("optimized.onnx");
    let session = Session::open(model, &Options { save_graph_to: Some(saved.clone()), ..options.clone() })?;
    let graph = Graph::decode(fs::read(saved)?.into()).context("cannot read the graph that ONNX Runtime optimised")?;
    Ok((session, graph))
}

/// Reads and deletes the one file in `folder`, which should hold this many `runs`, and returns the last of them.
fn take_timeline(folder: &Path, runs: usize, detail: Detail) -> Result<Timeline, ProfilerError> {
    let entry = folder.read_dir()?.next().context("ONNX Runtime wrote no profile; is the temporary folder full?")?;
    let path = entry?.path();
    // The file's size stands in for its number of events, which only reading it would tell.
    let bytes = (path.metadata()?.len() <= MAX_BYTES).then(|| fs::read(&path)).transpose()?;
    fs::remove_file(path)?;
    let bytes = bytes.ok_or(ProfilerError::TooManyEvents)?;
    Timeline::parse(&String::from_utf8_lossy(&bytes), runs, detail)
}

impl Profiler {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self { run_profiling: RunProfiling::writing_to(folder.path())?, folder, single_use_session: None })
    }

    /// Opens the session for the runs that are not profiled. If the profiled runs will use it too, its optimised graph is
    /// returned with it.
    pub fn open(&self, model: &Path, options: &Options) -> Result<(Session, Option<Graph>)> {
        match self.run_profiling {
            Some(_) => open_with_graph(model, options).map(|(session, graph)| (session, Some(graph))),
            None => Ok((Session::open(model, options)?, None)),
        }
    }

    /// Gets ready for a call of `run`. If that takes a new session, it is warmed up, and its optimised graph is
    /// returned.
    pub fn prepare(&mut self, model: &Path, options: &Options, feeds: &Feeds) -> Result<Option<Graph>> {
        if self.run_profiling.is_some() {
            return Ok(None);
        }
        let profile_into = Some(self.folder.path().to_owned());
        let (session, graph) = open_with_graph(model, &Options { profile_into, ..options.clone() })?;
        (0..COLD_RUNS).try_for_each(|_| session.run_plainly(feeds).map(drop))?;
        self.single_use_session = Some(session);
        Ok(Some(graph))
    }

    /// Makes one profiled run. `plain` is the session that `open` returned.
    pub fn run(&self, plain: &Session, feeds: &Feeds, outputs: &mut Outputs) -> Result<()> {
        self.single_use_session.as_ref().unwrap_or(plain).run(feeds, self.run_profiling.as_ref(), outputs)
    }

    /// Returns the timeline of the last `run`.
    pub fn read(&mut self, detail: Detail) -> Result<Timeline, ProfilerError> {
        let mut runs_in_file = 1;
        if let Some(session) = self.single_use_session.take() {
            session.end_profiling()?;
            runs_in_file += COLD_RUNS;
        }
        take_timeline(self.folder.path(), runs_in_file, detail)
    }

    /// Opens a new session, and returns the timeline of its first run, with the kernels' types and shapes.
    pub fn profile_a_new_session(model: &Path, options: &Options, feeds: &Feeds) -> Result<Timeline, ProfilerError> {
        let folder = tempfile::tempdir()?;
        let session =
            Session::open(model, &Options { profile_into: Some(folder.path().to_owned()), ..options.clone() })?;
        session.run_plainly(feeds).and_then(|_| session.end_profiling())?;
        take_timeline(folder.path(), 1, Detail::Contents)
    }
}
