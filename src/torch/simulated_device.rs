//! Tests how runs on an accelerator are synchronised, timed and measured for memory, on a machine that has none.
//!
//! tests/support/simulated_device.cpp registers a device with libtorch. Its kernels take a given time after they are
//! launched, and it keeps a history of what it was asked to do.

use std::ffi::{CStr, c_char};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::process::Command;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use latency_budget_core::backend::{Instrumentation, Model, layer};
use latency_budget_core::profile::Settings;
use latency_budget_core::protocol::{Threading, WarmUp, WarmUpLength};
use latency_budget_core::quantity::Nanos;
use latency_budget_core::system::thread_accounts::ThreadAccounts;
use latency_budget_core::worker::{LoadedModel, Timer};
use libloading::Library;

use super::device::Device;
use super::rust_model::{Builder, RustModel};
use super::torch_model::TorchModel;
use super::value::Value;

/// The simulated device is compiled when a test first needs it, so that no other build waits for it.
static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("device.so");
    let mut compiler = env!("LATENCY_COMPILER").split('\t');
    let mut command = Command::new(compiler.next().unwrap());
    command.args(compiler).args(["-O0", "-shared", "tests/support/simulated_device.cpp", "-o"]).arg(&path);
    command.arg(concat!("-L", env!("OUT_DIR"), "/libtorch")).args(["-ltorch_cpu", "-lc10"]);
    assert!(command.status().unwrap().success());
    // SAFETY: loading the library only registers a device.
    unsafe { Library::new(path) }.unwrap()
});

/// Calls the function `simulated_device_{name}` of the library.
fn call<Argument, Returned>(name: &str, argument: Argument) -> Returned {
    let name = format!("simulated_device_{name}");
    // SAFETY: each caller gives the types of the C++ function, or `()` for none.
    unsafe { LIBRARY.get::<extern "C" fn(Argument) -> Returned>(name.as_bytes()) }.unwrap()(argument)
}

const SHORT: Nanos = Nanos(10e6);
const LONG: Nanos = Nanos(300e6);

/// Returns what the device has been asked to do since the last call, with a letter for each step: `S` to synchronise,
/// `E` to record an event, `K` to launch a kernel and `C` to empty its cache.
fn history() -> String {
    // SAFETY: the string lives until the next call.
    unsafe { CStr::from_ptr(call::<(), *const c_char>("take_history", ())) }.to_string_lossy().into_owned()
}

/// Returns a model on the simulated device, each of whose runs calls `work`.
fn model_of(work: fn()) -> TorchModel {
    call::<(), ()>("install", ());
    let name = "privateuseone:0";
    let device = Device {
        name: name.into(),
        handle: Value::device(name).unwrap(),
        placement: tch::Device::Cpu,
        asynchronous: true,
    };
    let forward = move |_: &[tch::Tensor]| {
        work();
        Vec::new()
    };
    let builder: Builder = Box::new(move |_| Box::new(forward));
    let setup = Settings::default().setup;
    TorchModel::new(
        Box::new(RustModel::build(&builder, &setup, &device).unwrap()),
        &setup,
        Rc::new(device),
        &latency_budget_core::backend::NoLender,
    )
    .unwrap()
}

fn two_kernels() {
    for (name, nanos) in [("long", LONG), ("short", SHORT)] {
        let _layer = layer(name);
        call::<i64, ()>("launch", nanos.0 as i64);
    }
}

// These checks are one test, because the device and the record of marks are global.
#[test]
fn an_asynchronous_device() {
    is_synchronised_around_runs_and_timed_by_events();
    is_not_held_up_by_a_host_that_waits_once_all_is_launched();
    has_the_memory_of_its_tensors_whatever_ran_before();
}

/// This stands in for the kernel's account of how long the thread has waited for a CPU.
static SCHEDSTAT: LazyLock<File> = LazyLock::new(|| tempfile::tempfile().unwrap());

/// Behaves as a thread does that loses its CPU for more than ten times as long as the model's work takes.
extern "C" fn wait_for_a_cpu() {
    const WAIT: Duration = Duration::from_millis(1500);
    static SO_FAR: std::sync::Mutex<Duration> = std::sync::Mutex::new(Duration::ZERO);
    std::thread::sleep(WAIT);
    let mut so_far = SO_FAR.lock().unwrap();
    *so_far += WAIT;
    SCHEDSTAT.write_all_at(format!("1 {} 1", so_far.as_nanos()).as_bytes(), 0).unwrap();
}

fn is_not_held_up_by_a_host_that_waits_once_all_is_launched() {
    let timer = Timer::with_scripted_waits(SCHEDSTAT.try_clone().unwrap());
    let run = |work| {
        let (timing, _) = timer.run(&mut model_of(work), Instrumentation::Plain).unwrap();
        timing
    };
    let starved = run(|| {
        wait_for_a_cpu();
        call("launch", 100_000_000_i64)
    });
    assert!(starved.disturbed && starved.time > Nanos(1.5e9), "{starved:?}");

    let late = run(|| {
        call::<i64, ()>("launch", 100_000_000);
        call("while_synchronising", Some(wait_for_a_cpu as extern "C" fn()))
    });
    call::<_, ()>("while_synchronising", None::<extern "C" fn()>);
    assert!(!late.disturbed && late.time >= Nanos(1e8) && late.time < Nanos(1e9), "{late:?}");
}

fn has_the_memory_of_its_tensors_whatever_ran_before() {
    let mut model = model_of(|| [1000_i64, 3000].into_iter().for_each(|bytes| call("multiply", bytes)));
    assert_eq!([(); 2].map(|()| model.inspect().unwrap().peak_bytes), [Some(3000); 2]);
}

fn is_synchronised_around_runs_and_timed_by_events() {
    let mut model = model_of(two_kernels);
    let timer = Timer::new(Threading::Pool, ThreadAccounts::of_this_system());

    let (plain, _) = timer.run(&mut model, Instrumentation::Plain).unwrap();
    assert_eq!(history(), "SEKKES");
    assert!(plain.time >= LONG + SHORT);

    let unsynchronised = timer.unsynchronised(&mut model).unwrap();
    assert_eq!(history(), "SKK", "it starts on an idle device, and does not wait for the end");
    assert!(unsynchronised.0 < plain.time.0 / 2.0, "without the sync, a run should look nearly free");

    // The work that is still queued must not be charged to this run.
    let (_, segments) = timer.run(&mut model, Instrumentation::Layers).unwrap();
    assert_eq!(history(), "SEEEKEEKEEES", "layers are timed by events, with no sync between them");
    let time_of = |name: &str| -> Nanos {
        segments
            .iter()
            .filter(|segment| model.layers().names()[segment.layer] == name)
            .map(|segment| segment.time)
            .sum()
    };
    assert!(time_of("long") >= LONG && time_of("long").0 < 2.0 * LONG.0);
    assert!(time_of("short") >= SHORT && time_of("short").0 < 10.0 * SHORT.0);

    let mut side =
        LoadedModel::new(Box::new(model), &Settings::default().setup, (Box::new(|| Ok(())), 1), Box::new(|| Ok(())))
            .unwrap();
    side.warm_up(&WarmUp { instrumentations: Vec::new(), workload: false, length: WarmUpLength::Runs(1), usual: 0 })
        .unwrap();
    assert!(history().starts_with("CS"), "the cache is emptied before warm-up");
}
