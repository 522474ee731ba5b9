//! The options with which a session is opened, and those with which one run is profiled. [`Options`] is a plain Rust
//! value that can be copied and changed. It is turned into ONNX Runtime's own object when a session is opened.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use latency_budget_core::profile::{OnnxSettings, Optimization};

use super::api::{Api, Handle, Owned, Release, c_string};
use super::cuda::Cuda;

/// The key that names a separate file for the weights of a saved graph. The graph itself then stays small, and under
/// the limit of a protobuf message.
const FILE_OF_SAVED_WEIGHTS: &str = "session.optimized_model_external_initializers_file_name";

/// How a session is to be opened.
#[derive(Clone)]
pub struct Options {
    /// The number of threads that one operator may use.
    pub threads: usize,
    /// The profile's table `onnx`.
    pub settings: OnnxSettings,
    /// The shared libraries that define further operators.
    pub custom_ops: Vec<PathBuf>,
    /// The GPU to run on, or `None` for the CPU.
    pub cuda: Option<Cuda>,
    /// The seed for the nodes that draw random numbers, if the graph has any.
    pub seed: Option<u64>,
    /// The file in which the session is to save its optimised graph.
    pub save_graph_to: Option<PathBuf>,
    /// If this is set, all the session's runs are profiled, and `Session::end_profiling` writes the file in this
    /// folder.
    pub profile_into: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        let settings = OnnxSettings::default();
        Self {
            threads: 1,
            settings,
            custom_ops: Vec::new(),
            cuda: None,
            seed: None,
            save_graph_to: None,
            profile_into: None,
        }
    }
}

pub(super) fn c_path(path: &Path) -> Result<CString> {
    c_string(path.as_os_str().as_bytes())
}

/// Returns the start of the path of a profiler's file, to which the runtime appends the time.
fn profile_prefix(folder: &Path) -> Result<CString> {
    c_path(&folder.join("profile"))
}

impl Options {
    /// Returns the options for a session whose profiler reports the file's own nodes, each with all of its inputs.
    pub fn unoptimised(&self) -> Self {
        let mut options = self.clone();
        options.settings.optimization = Some(Optimization::None);
        // The profiler leaves out a weight that has been packed.
        options.settings.config.insert("session.disable_prepacking".to_owned(), "1".to_owned());
        options
    }

    /// Creates ONNX Runtime's object for these options. `seed` is not among them, since it changes the model.
    pub(super) fn create(&self, api: &'static Api) -> Result<Owned> {
        // SAFETY, throughout: the handle is live, and each call copies its strings.
        let owned = api.own(Release::SessionOptions, |out| unsafe { api.create_session_options(out) })?;
        let configure = |key: &str, value: &str| unsafe {
            api.add_config(owned.handle, c_string(key)?.as_ptr(), c_string(value)?.as_ptr())
        };
        unsafe { api.set_threads(owned.handle, self.threads as i32) }?;
        if let Some(optimization) = self.settings.optimization {
            // These are the values of the header's `GraphOptimizationLevel`.
            let level = match optimization {
                Optimization::None => 0,
                Optimization::Basic => 1,
                Optimization::Extended => 2,
                Optimization::All => 99,
            };
            unsafe { api.set_optimization(owned.handle, level) }?;
        }
        for (key, value) in &self.settings.config {
            configure(key, value).with_context(|| format!("cannot set `{key}` from `onnx.config`"))?;
        }
        for library in &self.custom_ops {
            unsafe { api.add_custom_operators(owned.handle, c_path(library)?.as_ptr()) }
                .with_context(|| format!("cannot load {} from `custom_ops`", library.display()))?;
        }
        if let Some(path) = &self.save_graph_to {
            unsafe { api.save_optimized_model(owned.handle, c_path(path)?.as_ptr()) }?;
            configure(FILE_OF_SAVED_WEIGHTS, "weights")?;
        }
        if let Some(folder) = &self.profile_into {
            unsafe { api.profile_session(owned.handle, profile_prefix(folder)?.as_ptr()) }?;
        }
        self.cuda.iter().try_for_each(|cuda| cuda.add_to(api, owned.handle))?;
        Ok(owned)
    }
}

/// The options for a run that is profiled.
pub struct RunProfiling(Owned);

impl RunProfiling {
    /// Returns options that make each run write its profiler's file in `folder`, or `None` if the runtime is too old to
    /// profile a single run.
    pub fn writing_to(folder: &Path) -> Result<Option<Self>> {
        let api = Api::get()?;
        // SAFETY: the table has these functions, and the prefix is copied.
        let create = || unsafe {
            let options = api.own(Release::RunOptions, |out| api.create_run_options(out))?;
            api.profile_run(options.handle, profile_prefix(folder)?.as_ptr()).map(|()| Self(options))
        };
        api.can_profile_a_run().then(create).transpose()
    }

    pub(super) fn handle(&self) -> Handle {
        self.0.handle
    }
}
