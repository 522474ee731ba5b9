//! Loads ONNX Runtime's shared library, and declares the functions of its C API that this crate calls. The crate `ort`
//! is not used, because Cargo allows only one release candidate of it in a build, and users have their own.
//!
//! The C API is one table of function pointers, to which releases only ever append. So each function is called by its
//! place in that table. The unit tests check every place against bindings that were made from ONNX Runtime's header.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use latency_budget_core::backend::NO_TELEMETRY;

use super::errors::without_cpp_places;
use super::library::{LIBRARY_VARIABLE, Library};

/// A pointer to one of ONNX Runtime's opaque objects.
pub(super) type Handle = *mut c_void;
/// A C string.
pub(super) type Text = *const c_char;

/// The oldest version of the C API that works. A version is the minor number of the release that brought it.
const OLDEST_API: u32 = 16;
/// The first version that can profile a single run, and the newest that this crate needs.
const API_THAT_PROFILES_A_RUN: u32 = 25;
/// The logging level. Errors come back as statuses, and at a lower level they would be printed as well.
const LOG_ONLY_FATAL: c_int = 4;

/// A loaded ONNX Runtime.
pub struct Api {
    /// The table of functions.
    table: *const *const c_void,
    /// The version of the C API that the table has.
    level: u32,
    /// The runtime's global state, in which every session is created.
    pub(super) environment: Handle,
    /// The release, such as `1.32.0`.
    pub version: String,
    /// The file that the library was loaded from.
    pub(crate) path: PathBuf,
}

// SAFETY: the table is constant, and the environment may be used from any thread.
unsafe impl Send for Api {}
unsafe impl Sync for Api {}

/// The header's `OrtApiBase`, which is the library's entry point.
#[repr(C)]
struct Base {
    api: unsafe extern "C" fn(u32) -> *const *const c_void,
    version: unsafe extern "C" fn() -> Text,
}

/// Stops the unit tests from compiling unless the function of this name has this place in the bindings of `ort-sys`.
macro_rules! check_place {
    ($place:literal $in_the_header:ident) => {
        #[cfg(test)]
        const _: () = assert!(std::mem::offset_of!(ort_sys::OrtApi, $in_the_header) == $place * size_of::<usize>());
    };
}

/// Declares the functions that return a status, as methods of [`Api`] that return a `Result`. Each line has the place
/// in the table, the name in the header, and the method's name and arguments.
macro_rules! functions {
    ($($place:literal $in_the_header:ident: $name:ident($($argument:ident: $type:ty),*);)*) => {
        $(check_place!($place $in_the_header);)*

        impl Api {$(
            #[allow(clippy::too_many_arguments)]
            pub(super) unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                unsafe { self.check(self.function::<unsafe extern "C" fn($($type),*) -> Handle>($place)($($argument),*)) }
            }
        )*}
    };
}

functions! {
    3 CreateEnv: create_environment(severity: c_int, name: Text, out: *mut Handle);
    6 DisableTelemetryEvents: disable_telemetry(environment: Handle);
    7 CreateSession: create_session(environment: Handle, path: Text, options: Handle, out: *mut Handle);
    8 CreateSessionFromArray: create_session_from_memory(environment: Handle, model: *const u8, length: usize,
        options: Handle, out: *mut Handle);
    9 Run: run(session: Handle, options: Handle, names: *const Text, inputs: *const Handle, count: usize,
        output_names: *const Text, output_count: usize, outputs: *mut Handle);
    10 CreateSessionOptions: create_session_options(out: *mut Handle);
    11 SetOptimizedModelFilePath: save_optimized_model(options: Handle, path: Text);
    14 EnableProfiling: profile_session(options: Handle, prefix: Text);
    23 SetSessionGraphOptimizationLevel: set_optimization(options: Handle, level: c_int);
    24 SetIntraOpNumThreads: set_threads(options: Handle, threads: c_int);
    39 CreateRunOptions: create_run_options(out: *mut Handle);
    48 CreateTensorAsOrtValue: create_tensor(allocator: Handle, shape: *const i64, rank: usize, element: c_int,
        out: *mut Handle);
    51 GetTensorMutableData: tensor_data(value: Handle, out: *mut *mut u8);
    60 GetTensorElementType: element_type(description: Handle, out: *mut c_int);
    61 GetDimensionsCount: rank(description: Handle, out: *mut usize);
    62 GetDimensions: dimensions(description: Handle, out: *mut i64, rank: usize);
    65 GetTensorTypeAndShape: describe_tensor(value: Handle, out: *mut Handle);
    67 GetValueType: value_type(value: Handle, out: *mut c_int);
    68 CreateMemoryInfo: create_memory_info(name: Text, allocator: c_int, device: c_int, memory: c_int, out: *mut Handle);
    76 AllocatorFree: free(allocator: Handle, memory: *mut c_char);
    78 GetAllocatorWithDefaultOptions: default_allocator(out: *mut Handle);
    80 GetValue: item(value: Handle, index: c_int, allocator: Handle, out: *mut Handle);
    81 GetValueCount: item_count(value: Handle, out: *mut usize);
    110 SessionEndProfiling: end_profiling(session: Handle, allocator: Handle, out: *mut *mut c_char);
    125 GetAvailableProviders: providers(out: *mut *mut Text, count: *mut c_int);
    126 ReleaseAvailableProviders: release_providers(providers: *mut Text, count: c_int);
    127 GetStringTensorElementLength: text_length(value: Handle, index: usize, out: *mut usize);
    128 GetStringTensorElement: text(value: Handle, length: usize, index: usize, out: *mut u8);
    130 AddSessionConfigEntry: add_config(options: Handle, key: Text, value: Text);
    133 RunWithBinding: run_with_binding(session: Handle, options: Handle, binding: Handle);
    134 CreateIoBinding: create_binding(session: Handle, out: *mut Handle);
    136 BindInput: bind_input(binding: Handle, name: Text, value: Handle);
    138 BindOutputToDevice: bind_output(binding: Handle, name: Text, memory: Handle);
    140 GetBoundOutputValues: bound_outputs(binding: Handle, allocator: Handle, out: *mut *mut Handle, count: *mut usize);
    192 HasValue: has_value(value: Handle, out: *mut c_int);
    203 SynchronizeBoundOutputs: synchronize_outputs(binding: Handle);
    204 SessionOptionsAppendExecutionProvider_CUDA_V2: add_cuda(options: Handle, cuda: Handle);
    205 CreateCUDAProviderOptions: create_cuda_options(out: *mut Handle);
    206 UpdateCUDAProviderOptions: update_cuda_options(cuda: Handle, keys: *const Text, values: *const Text, count: usize);
    228 RegisterCustomOpsLibrary_V2: add_custom_operators(options: Handle, path: Text);
    415 RunOptionsEnableProfiling: profile_run(options: Handle, prefix: Text);
}

/// Declares an enum whose values are the places of functions that return no status.
macro_rules! places {
    ($(#[$about:meta])* $list:ident { $($place:literal $in_the_header:ident: $name:ident,)* }) => {
        $(check_place!($place $in_the_header);)*

        $(#[$about])*
        #[derive(Clone, Copy)]
        pub(super) enum $list {
            $($name = $place,)*
        }
    };
}

places! {
    /// The functions that read a status.
    OfStatus {
        2 GetErrorMessage: Message,
    }
}

places! {
    /// The function that frees each kind of object.
    Release {
        93 ReleaseStatus: Status,
        94 ReleaseMemoryInfo: MemoryInfo,
        95 ReleaseSession: Session,
        96 ReleaseValue: Value,
        97 ReleaseRunOptions: RunOptions,
        99 ReleaseTensorTypeAndShapeInfo: TensorDescription,
        100 ReleaseSessionOptions: SessionOptions,
        135 ReleaseIoBinding: Binding,
        208 ReleaseCUDAProviderOptions: CudaOptions,
    }
}

/// An object that ONNX Runtime allocated, and that is freed when this is dropped.
pub(super) struct Owned {
    pub api: &'static Api,
    pub handle: Handle,
    pub release: Release,
}

// SAFETY: the runtime's objects belong to no thread. A shared one is only ever a session, which may run on several at
// once.
unsafe impl Send for Owned {}
unsafe impl Sync for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: nothing else owns it, and each of these functions accepts null.
        unsafe { self.api.release(self.release, self.handle) }
    }
}

pub(super) fn c_string(bytes: impl AsRef<[u8]>) -> Result<CString> {
    CString::new(bytes.as_ref()).context("a name holds a NUL character")
}

impl Api {
    /// Returns the library that this process has loaded. If there is none yet, it loads the one that is used when
    /// `onnx.version` is not set.
    pub fn get() -> Result<&'static Self> {
        Self::load(Library::chosen)
    }

    /// Loads the library that `choose` returns, unless this process has loaded one already. It is never unloaded. A
    /// worker runs one profile, and so needs only one.
    pub(crate) fn load(choose: impl FnOnce() -> Result<Library>) -> Result<&'static Self> {
        static API: OnceLock<Result<Api, String>> = OnceLock::new();
        let open = || {
            let Library { path, fetched } = choose()?;
            let fix = match fetched.is_some() {
                true => "delete it to have it fetched again".to_owned(),
                false => format!("{LIBRARY_VARIABLE} names it; unset that to have one fetched"),
            };
            Self::open(path.clone()).map_err(|cause| anyhow!("cannot use {}: {cause:#}; {fix}", path.display()))
        };
        API.get_or_init(|| open().map_err(|error| error.to_string())).as_ref().map_err(|error| anyhow!("{error}"))
    }

    /// Loads the library at `path`, whichever one the process otherwise uses.
    pub fn open(path: PathBuf) -> Result<Self> {
        let (telemetry_variable, off) = NO_TELEMETRY;
        if std::env::var_os(telemetry_variable).is_none() {
            // SAFETY: a worker is started with the variable set, and the controller's threads run no C that reads the
            // environment.
            unsafe { std::env::set_var(telemetry_variable, off) };
        }
        // SAFETY: the library is trusted as much as the user's model, and has these signatures.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(&path)?));
            let base = &*library.get::<unsafe extern "C" fn() -> *const Base>(b"OrtGetApiBase\0")?();
            let version = CStr::from_ptr((base.version)()).to_string_lossy().into_owned();
            let minor = version.strip_prefix("1.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
            let level = minor.unwrap_or(u32::MAX).min(API_THAT_PROFILES_A_RUN);
            ensure!(level >= OLDEST_API, "it is ONNX Runtime {version}, and the oldest that works is 1.{OLDEST_API}");
            let mut api = Self { table: (base.api)(level), level, environment: null_mut(), version, path };
            ensure!(!api.table.is_null(), "it does not have version {level} of the C API");
            let mut environment = null_mut();
            api.create_environment(LOG_ONLY_FATAL, c"latency-budget".as_ptr(), &mut environment)?;
            api.environment = environment;
            api.disable_telemetry(environment).map(|()| api)
        }
    }

    /// Returns whether the library was built with the CUDA provider.
    pub fn has_cuda(&self) -> Result<bool> {
        let mut names = null_mut();
        let mut count = 0;
        // SAFETY: the runtime gives `count` strings, which stay until they are released.
        unsafe {
            self.providers(&mut names, &mut count)?;
            let has_it = (0..count as usize).any(|index| CStr::from_ptr(*names.add(index)) == c"CUDAExecutionProvider");
            self.release_providers(names, count).map(|()| has_it)
        }
    }

    /// Returns whether a single run can be profiled. An older release can only profile a whole session, once.
    pub fn can_profile_a_run(&self) -> bool {
        self.level >= API_THAT_PROFILES_A_RUN
    }

    /// Returns the entry at `place` in the table, whose signature must be `Function`.
    unsafe fn function<Function: Copy>(&self, place: usize) -> Function {
        unsafe { self.table.add(place).cast::<Function>().read() }
    }

    pub(super) unsafe fn release(&self, release: Release, handle: Handle) {
        unsafe { self.function::<unsafe extern "C" fn(Handle)>(release as usize)(handle) }
    }

    /// Turns a status into a `Result`, and frees it. A null status means success.
    unsafe fn check(&self, status: Handle) -> Result<()> {
        if status.is_null() {
            return Ok(());
        }
        unsafe {
            let message = self.function::<unsafe extern "C" fn(Handle) -> Text>(OfStatus::Message as usize)(status);
            let message = without_cpp_places(&CStr::from_ptr(message).to_string_lossy());
            self.release(Release::Status, status);
            bail!(message)
        }
    }

    /// Creates an object that `release` frees. `create` is given the address at which to store the new object's handle.
    pub(super) fn own(
        &'static self,
        release: Release,
        create: impl FnOnce(*mut Handle) -> Result<()>,
    ) -> Result<Owned> {
        let mut owned = Owned { api: self, handle: null_mut(), release };
        create(&mut owned.handle).map(|()| owned)
    }

    /// Returns the runtime's allocator for the host's memory.
    pub(super) fn allocator(&self) -> Result<Handle> {
        let mut allocator = null_mut();
        // SAFETY: the call writes one handle, which is never to be freed.
        unsafe { self.default_allocator(&mut allocator) }.map(|()| allocator)
    }
}
