//! Tests of synchronisation and event timing, against tests/support/simulated_device.cpp.

use std::ffi::{CStr, c_char};
use std::rc::Rc;

use super::device::Device;
use super::value::Value;
use super::*;
use crate::backend::{Model, Probe, layer};
use crate::measure::{Accounts, Length, LocalSide, Threading, Timer, WarmUp};
use crate::profile::Settings;
use crate::quantity::Nanos;

#[link(name = "simulated_device", kind = "static")]
unsafe extern "C" {
    safe fn simulated_device_install();
    safe fn simulated_device_launch(nanos: i64);
    safe fn simulated_device_take_history() -> *const c_char;
}

const SHORT: Nanos = Nanos(10e6);
const LONG: Nanos = Nanos(300e6);

fn history() -> String {
    // SAFETY: the string lives until the next call.
    unsafe { CStr::from_ptr(simulated_device_take_history()) }.to_string_lossy().into_owned()
}

fn two_kernel_model() -> TorchModel {
    simulated_device_install();
    let name = "privateuseone:0";
    let device = Device {
        name: name.into(),
        handle: Value::device(name).unwrap(),
        placement: tch::Device::Cpu,
        asynchronous: true,
    };
    let forward = |_: &[tch::Tensor]| {
        for (name, nanos) in [("long", LONG), ("short", SHORT)] {
            let _layer = layer(name);
            simulated_device_launch(nanos.0 as i64);
        }
        Vec::new()
    };
    let builder: Builder = Box::new(move |_| Box::new(forward));
    let setup = Settings::default().setup;
    TorchModel::new(Box::new(RustModel::build(&builder, &setup, &device).unwrap()), &setup, Rc::new(device)).unwrap()
}

// One test, because the device and the tape are global.
#[test]
fn an_asynchronous_device_is_synchronised_around_runs_and_timed_by_events() {
    let mut model = two_kernel_model();
    let timer = Timer::new(Threading::Pool, Accounts::of_this_system());

    let (plain, _) = timer.run(&mut model, Probe::Plain).unwrap();
    assert_eq!(history(), "SKKS");
    assert!(plain.time >= LONG + SHORT);

    let unsynchronised = timer.unsynchronised(&mut model).unwrap();
    assert_eq!(history(), "KK");
    assert!(unsynchronised.0 < plain.time.0 / 2.0, "without the sync, a run should look nearly free");

    // The work that is still queued must not be charged to this run.
    let (_, segments) = timer.run(&mut model, Probe::Layers).unwrap();
    assert_eq!(history(), "SEEKEEKEES", "layers are timed by events, with no sync between them");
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
        LocalSide::new(Box::new(model), &Settings::default().setup, (Box::new(|| Ok(())), 1), Box::new(|| Ok(())))
            .unwrap();
    side.warm_up(&WarmUp { probes: Vec::new(), workload: false, length: Length::Runs(1), usual: 0 }).unwrap();
    assert!(history().starts_with("CS"), "the cache is emptied before warm-up");
}
