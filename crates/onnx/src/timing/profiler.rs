//! Has ONNX Runtime profile one run at a time, so that its limit on events is never used up.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use latency_budget_core::model::Detail;
use tempfile::TempDir;

use super::events::{MAX_BYTES, Profile, TooManyEvents};
use crate::file;
use crate::graph::Graph;
use crate::runtime::{Feeds, Options, Outputs, RunProfiling, Session};

/// The first run sizes the buffers, and the second allocates them.
pub const COLD_RUNS: usize = 2;

pub struct Profiler {
    folder: TempDir,
    /// `None` before ONNX Runtime 1.25, where each profiled run needs a session of its own.
    of_runs: Option<RunProfiling>,
    own_session: Option<Session>,
}

/// Names in the optimised graph differ from one session to the next, so each must save its own.
fn open_with_graph(model: &Path, options: &Options) -> Result<(Session, Graph)> {
    let folder = tempfile::tempdir()?;
    let saved = folder.path().join("optimized.onnx");
    let session = Session::open(model, &Options { save_graph_to: Some(saved.clone()), ..options.clone() })?;
    let graph = file::decode(fs::read(saved)?.into()).context("cannot read the graph that ONNX Runtime optimised")?;
    Ok((session, graph))
}

fn take_profile(folder: &Path, runs: usize, detail: Detail) -> Result<Profile> {
    let path =
        folder.read_dir()?.next().context("ONNX Runtime wrote no profile; is the temporary folder full?")??.path();
    let bytes = (path.metadata()?.len() <= MAX_BYTES).then(|| fs::read(&path)).transpose()?;
    fs::remove_file(path)?;
    ensure!(bytes.is_some(), TooManyEvents);
    Profile::parse(&String::from_utf8_lossy(&bytes.unwrap_or_default()), runs, detail)
}

impl Profiler {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        Ok(Self { of_runs: RunProfiling::into(folder.path())?, folder, own_session: None })
    }

    /// The session for plain runs, with its graph if profiled runs will be its too.
    pub fn open(&self, model: &Path, options: &Options) -> Result<(Session, Option<Graph>)> {
        match self.of_runs {
            Some(_) => open_with_graph(model, options).map(|(session, graph)| (session, Some(graph))),
            None => Ok((Session::open(model, options)?, None)),
        }
    }

    /// Call this before each `run`. Returns the graph of the session that it opened for that, if it did.
    pub fn prepare(&mut self, model: &Path, options: &Options, feeds: &Feeds) -> Result<Option<Graph>> {
        if self.of_runs.is_some() {
            return Ok(None);
        }
        let profile_into = Some(self.folder.path().to_owned());
        let (session, graph) = open_with_graph(model, &Options { profile_into, ..options.clone() })?;
        (0..COLD_RUNS).try_for_each(|_| session.run_plainly(feeds).map(drop))?;
        self.own_session = Some(session);
        Ok(Some(graph))
    }

    pub fn run(&self, plain: &Session, feeds: &Feeds, outputs: &mut Outputs) -> Result<()> {
        self.own_session.as_ref().unwrap_or(plain).run(feeds, self.of_runs.as_ref(), outputs)
    }

    /// Of the last `run`.
    pub fn read(&mut self, detail: Detail) -> Result<Profile> {
        let earlier = self.own_session.take().map(|session| session.end_profiling().map(|()| COLD_RUNS)).transpose()?;
        take_profile(self.folder.path(), 1 + earlier.unwrap_or(0), detail)
    }

    /// The first run of a new session.
    pub fn once(model: &Path, options: &Options, feeds: &Feeds) -> Result<Profile> {
        let folder = tempfile::tempdir()?;
        let session =
            Session::open(model, &Options { profile_into: Some(folder.path().to_owned()), ..options.clone() })?;
        session.run_plainly(feeds).and_then(|_| session.end_profiling())?;
        take_profile(folder.path(), 1, Detail::Contents)
    }
}
