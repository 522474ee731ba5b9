//! A loaded model, and its runs.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::null_mut;

use anyhow::{Context, Result};
use latency_budget_core::model::{Detail, Values};
use latency_budget_core::profile::{OnnxSettings, Optimization};

use super::api::{Api, Handle, Owned, Release, Text, text};
use super::binding::Destinations;
use super::value::{self, Tensor, View};
use super::{Cuda, advice};
use crate::array::Array;
use crate::{file, seeding};

/// Beside the graph, so that it stays small and under the limit of a protobuf message.
const WEIGHTS_APART: (&str, &str) = ("session.optimized_model_external_initializers_file_name", "weights");

/// For a model that is loaded from memory, and so has no folder of its own.
const FOLDER_OF_WEIGHTS: &str = "session.model_external_initializers_file_folder_path";

#[derive(Clone)]
pub struct Options {
    pub threads: usize,
    pub settings: OnnxSettings,
    pub custom_ops: Vec<PathBuf>,
    pub cuda: Option<Cuda>,
    /// For a graph that draws random numbers.
    pub seed: Option<u64>,
    /// Where to write the graph that will run.
    pub save_graph_to: Option<PathBuf>,
    /// The folder for the profile of all the session's runs.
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

fn path_text(path: &Path) -> Result<CString> {
    text(path.as_os_str().as_bytes())
}

fn profile_prefix(folder: &Path) -> Result<CString> {
    path_text(&folder.join("profile"))
}

impl Options {
    /// For a session whose profile has the file's own nodes, each with all of its inputs.
    pub fn unoptimised(&self) -> Self {
        let mut options = self.clone();
        options.settings.optimization = Some(Optimization::None);
        // A weight that has been packed is missing from the profile.
        options.settings.config.insert("session.disable_prepacking".to_owned(), "1".to_owned());
        options
    }

    fn create(&self, api: &'static Api) -> Result<Owned> {
        // SAFETY, throughout: the handle is live, and each call copies its strings.
        let owned = api.own(Release::SessionOptions, |out| unsafe { api.create_session_options(out) })?;
        let configure = |key: &str, value: &str| unsafe {
            api.add_config(owned.handle, text(key)?.as_ptr(), text(value)?.as_ptr())
        };
        unsafe { api.set_threads(owned.handle, self.threads as i32) }?;
        if let Some(optimization) = self.settings.optimization {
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
            unsafe { api.add_custom_operators(owned.handle, path_text(library)?.as_ptr()) }
                .with_context(|| format!("cannot load {} from `custom_ops`", library.display()))?;
        }
        if let Some(path) = &self.save_graph_to {
            unsafe { api.save_optimized_model(owned.handle, path_text(path)?.as_ptr()) }?;
            configure(WEIGHTS_APART.0, WEIGHTS_APART.1)?;
        }
        if let Some(folder) = &self.profile_into {
            unsafe { api.profile_session(owned.handle, profile_prefix(folder)?.as_ptr()) }?;
        }
        self.cuda.iter().try_for_each(|cuda| cuda.add_to(api, owned.handle))?;
        Ok(owned)
    }
}

/// C's list of strings.
struct Names {
    _owned: Vec<CString>,
    pointers: Vec<Text>,
}

impl Names {
    fn new<'a>(names: impl Iterator<Item = &'a String>) -> Result<Self> {
        let owned: Vec<CString> = names.map(text).collect::<Result<_>>()?;
        Ok(Self { pointers: owned.iter().map(|name| name.as_ptr()).collect(), _owned: owned })
    }
}

/// The inputs of a run, and the names of its outputs.
pub struct Feeds {
    api: &'static Api,
    tensors: Vec<Tensor>,
    handles: Vec<Handle>,
    names: Names,
    output_names: Names,
    /// Without them, every output comes to the host.
    destinations: Option<Destinations>,
}

impl Feeds {
    pub fn new(inputs: &[(String, Array)], outputs: &[String]) -> Result<Self> {
        let api = Api::get()?;
        let tensors: Vec<Tensor> = inputs.iter().map(|(_, array)| Tensor::new(api, array)).collect::<Result<_>>()?;
        Ok(Self {
            api,
            handles: tensors.iter().map(|tensor| tensor.value.handle).collect(),
            tensors,
            names: Names::new(inputs.iter().map(|(name, _)| name))?,
            output_names: Names::new(outputs.iter())?,
            destinations: None,
        })
    }

    /// An output that then stays on a device may only be carried, and never viewed or read.
    pub fn bind(&mut self, destinations: Destinations) {
        self.destinations = Some(destinations);
    }

    /// Gives an input other values, from the start of `bytes`.
    pub fn fill(&mut self, input: usize, bytes: &[u8]) {
        self.tensors[input].fill(bytes);
    }

    /// Gives an input another tensor, which `fill` then leaves alone.
    pub fn set(&mut self, input: usize, array: &Array) -> Result<()> {
        Tensor::new(self.api, array).map(|tensor| self.replace(input, tensor.value))
    }

    /// The same with an output, which is moved and not copied.
    pub fn carry(&mut self, input: usize, outputs: &mut Outputs, output: usize) {
        let handle = std::mem::replace(&mut outputs.handles[output], null_mut());
        self.replace(input, Owned { api: self.api, handle, release: Release::Value });
    }

    fn replace(&mut self, input: usize, value: Owned) {
        self.handles[input] = value.handle;
        self.tensors[input] = Tensor::fixed(value);
    }

    pub fn view(&self, input: usize) -> Result<Option<View<'_>>> {
        // SAFETY: it lives as long as this is borrowed.
        unsafe { value::view(self.api, self.handles[input]) }
    }

    /// `None` unless it is a tensor, which may be on a device.
    pub fn shape(&self, input: usize) -> Result<Option<Vec<i64>>> {
        // SAFETY: it is live.
        Ok(unsafe { value::type_of(self.api, self.handles[input]) }?.map(|(_, shape)| shape))
    }

    /// For one run.
    pub fn empty_outputs(&self) -> Outputs {
        Outputs { api: self.api, handles: vec![null_mut(); self.output_names.pointers.len()] }
    }
}

pub struct Outputs {
    api: &'static Api,
    handles: Vec<Handle>,
}

// SAFETY: each points only to what it owns, and the runtime's values belong to no thread.
unsafe impl Send for Feeds {}
unsafe impl Send for Outputs {}

impl Outputs {
    pub fn view(&self, output: usize) -> Result<Option<View<'_>>> {
        let handle = self.handles[output];
        // SAFETY: a run made it, and it lives as long as this is borrowed.
        if handle.is_null() { Ok(None) } else { unsafe { value::view(self.api, handle) } }
    }

    pub fn read(&self, detail: Detail) -> Result<Vec<Values>> {
        let made = self.handles.iter().filter(|handle| !handle.is_null());
        // SAFETY: a run made each of them.
        made.map(|handle| unsafe { value::read(self.api, *handle, detail) }).collect()
    }
}

impl Drop for Outputs {
    fn drop(&mut self) {
        // SAFETY: each is a run's value, or null.
        self.handles.iter().for_each(|handle| unsafe { self.api.release(Release::Value, *handle) });
    }
}

/// Has a run write its profile.
pub struct RunProfiling(Owned);

impl RunProfiling {
    /// `None` where the runtime is too old.
    pub fn into(folder: &Path) -> Result<Option<Self>> {
        let api = Api::get()?;
        // SAFETY: the table has these functions, and the prefix is copied.
        let create = || unsafe {
            let options = api.own(Release::RunOptions, |out| api.create_run_options(out))?;
            api.profile_run(options.handle, profile_prefix(folder)?.as_ptr()).map(|()| Self(options))
        };
        api.can_profile_a_run().then(create).transpose()
    }
}

pub struct Session(Owned);

impl Session {
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        let api = Api::get()?;
        // SAFETY, for both: the model or its path, and the options, outlive the call.
        let session = if let Some(seed) = options.seed {
            let (model, mut options) = (seeding::seeded(&file::map(path)?, seed)?, options.clone());
            let folder = std::path::absolute(path)?.with_file_name("").to_string_lossy().into_owned();
            options.settings.config.insert(FOLDER_OF_WEIGHTS.to_owned(), folder);
            let options = options.create(api)?;
            api.own(Release::Session, |out| unsafe {
                api.create_session_from_memory(api.environment, model.as_ptr(), model.len(), options.handle, out)
            })
        } else {
            let (path, options) = (path_text(path)?, options.create(api)?);
            api.own(Release::Session, |out| unsafe {
                api.create_session(api.environment, path.as_ptr(), options.handle, out)
            })
        };
        session.map(Self).map_err(|error| advice::on_loading(error, &api.version))
    }

    /// All that a timer holds is this one call. `outputs` come from these `feeds`.
    pub fn run(&self, feeds: &Feeds, profiling: Option<&RunProfiling>, outputs: &mut Outputs) -> Result<()> {
        let options = profiling.map_or(null_mut(), |profiling| profiling.0.handle);
        assert_eq!(outputs.handles.len(), feeds.output_names.pointers.len());
        let Some(destinations) = &feeds.destinations else { return self.run_to_the_host(feeds, options, outputs) };
        let inputs = feeds.names.pointers.iter().copied().zip(feeds.handles.iter().copied());
        // SAFETY: all are live, and there is a place for each output.
        unsafe { destinations.run(self.0.handle, options, inputs, &feeds.output_names.pointers, &mut outputs.handles) }
    }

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

    /// All of its outputs can be read.
    pub fn run_plainly(&self, feeds: &Feeds) -> Result<Outputs> {
        let mut outputs = feeds.empty_outputs();
        self.run_to_the_host(feeds, null_mut(), &mut outputs).map(|()| outputs)
    }

    /// Writes the profile that `Options::profile_into` asked for.
    pub fn end_profiling(&self) -> Result<()> {
        let (api, mut path) = (self.0.api, null_mut());
        let allocator = api.allocator()?;
        // SAFETY: the path is the allocator's to free.
        unsafe { api.end_profiling(self.0.handle, allocator, &mut path).and_then(|()| api.free(allocator, path)) }
    }
}
