//! A session, which is ONNX Runtime's word for a loaded and optimised model. Several threads can run one session at
//! once. [`Session::run`] is the call that the harness times.

use std::path::Path;
use std::ptr::null_mut;

use anyhow::Result;
use latency_budget_core::formats::onnx::file;

use super::api::{Api, Handle, Owned, Release};
use super::errors;
use super::feeds::{Feeds, Outputs};
use super::options::{Options, RunProfiling, c_path};
use crate::seeding;

/// The key that tells a model which is loaded from memory where its external data lies.
const FOLDER_OF_WEIGHTS: &str = "session.model_external_initializers_file_folder_path";

/// A model that ONNX Runtime has loaded.
pub struct Session(Owned);

impl Session {
    /// Loads and optimises the model at `path`. If the options have a seed, a seeded copy is loaded from memory.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let api = Api::get()?;
        // SAFETY, in both branches: the model or its path, and the options, outlive the call.
        let session = if let Some(seed) = options.seed {
            let model = seeding::seeded(&file::map(path)?, seed)?;
            let mut options = options.clone();
            let folder = std::path::absolute(path)?.with_file_name("").to_string_lossy().into_owned();
            options.settings.config.insert(FOLDER_OF_WEIGHTS.to_owned(), folder);
            let options = options.create(api)?;
            api.own(Release::Session, |out| unsafe {
                api.create_session_from_memory(api.environment, model.as_ptr(), model.len(), options.handle, out)
            })
        } else {
            let path = c_path(path)?;
            let options = options.create(api)?;
            api.own(Release::Session, |out| unsafe {
                api.create_session(api.environment, path.as_ptr(), options.handle, out)
            })
        };
        session.map(Self).map_err(|error| errors::on_loading(error, &api.version))
    }

    /// Makes one run, and does nothing else, so that it can be timed. `outputs` must come from `feeds.empty_outputs()`.
    pub fn run(&self, feeds: &Feeds, profiling: Option<&RunProfiling>, outputs: &mut Outputs) -> Result<()> {
        let options = profiling.map_or(null_mut(), RunProfiling::handle);
        assert_eq!(outputs.handles.len(), feeds.output_names.pointers.len());
        let Some(destinations) = &feeds.destinations else { return self.run_to_the_host(feeds, options, outputs) };
        let inputs = feeds.names.pointers.iter().copied().zip(feeds.handles.iter().copied());
        // SAFETY: all are live, and there is a place for each output.
        unsafe { destinations.run(self.0.handle, options, inputs, &feeds.output_names.pointers, &mut outputs.handles) }
    }

    /// Makes a run whose outputs are all copied to the host's memory.
    fn run_to_the_host(&self, feeds: &Feeds, options: Handle, outputs: &mut Outputs) -> Result<()> {
        // SAFETY: each list has the length that it is said to have.
        unsafe {
            self.0.api.run(
                self.0.handle,
                options,
                feeds.names.pointers.as_ptr(),
                feeds.handles.as_ptr(),
                feeds.handles.len(),
                feeds.output_names.pointers.as_ptr(),
                outputs.handles.len(),
                outputs.handles.as_mut_ptr(),
            )
        }
    }

    /// Makes an untimed run without the profiler. All of its outputs are on the host, and so can be read.
    pub fn run_plainly(&self, feeds: &Feeds) -> Result<Outputs> {
        let mut outputs = feeds.empty_outputs();
        self.run_to_the_host(feeds, null_mut(), &mut outputs).map(|()| outputs)
    }

    /// Writes the profiler's file that `Options::profile_into` asked for.
    pub fn end_profiling(&self) -> Result<()> {
        let api = self.0.api;
        let mut path = null_mut();
        let allocator = api.allocator()?;
        // SAFETY: the path is the allocator's to free.
        unsafe { api.end_profiling(self.0.handle, allocator, &mut path).and_then(|()| api.free(allocator, path)) }
    }
}
