//! The routines that both test binaries register. They need no runtime, and each behaves in one way that a test looks
//! for.

use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use crate::{Harness, layer};

/// Keeps the CPU busy. A unit takes some tens of microseconds.
pub fn work(units: i64) {
    for step in 0..units * 5_000 {
        black_box(step);
    }
}

struct SlowToDrop;

impl Drop for SlowToDrop {
    fn drop(&mut self) {
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Writes to each page of a temporary of this size.
fn touch_pages(bytes: usize) {
    let mut temporary = Vec::<u8>::with_capacity(bytes);
    for byte in temporary.spare_capacity_mut().iter_mut().step_by(4096) {
        byte.write(1);
    }
    std::hint::black_box(&mut temporary);
}

/// A routine that is long enough to be run in time slices in any build. It ends by calling `act` with the call's number.
fn long_and(act: fn(usize)) -> impl FnMut() {
    let mut calls = 0;
    move || {
        calls += 1;
        {
            let _layer = layer("same");
            work(400);
        }
        let _layer = layer("extra");
        act(calls);
    }
}

fn sleep_millis(millis: u64) {
    std::thread::sleep(Duration::from_millis(millis));
}

/// Starts a process that would outlive this one, and then crashes.
fn abandon_a_child() {
    let child = std::process::Command::new("sleep").arg("600").spawn().map(|child| child.id());
    std::fs::write("child.pid", child.unwrap().to_string()).unwrap();
    std::process::abort()
}

pub fn register(harness: Harness) -> Harness {
    harness
        .routine("stages", |point| {
            let units = point.get("units").unwrap_or(1);
            move || {
                {
                    let _layer = layer("tokenize");
                    work(1);
                }
                let _span = tracing::debug_span!("model").entered();
                (0..2).for_each(|_| tracing::trace_span!("block").in_scope(|| work(units)));
            }
        })
        .routine("slow_around", |_| {
            std::thread::sleep(Duration::from_millis(100));
            || SlowToDrop
        })
        .routine("fans_out", |_| {
            let helpers = 4 * std::thread::available_parallelism().map_or(1, usize::from);
            let help = || {
                let _layer = layer("helper");
                work(10);
            };
            move || {
                let _layer = layer("fan_out");
                std::thread::scope(|scope| (0..helpers).for_each(|_| _ = scope.spawn(help)));
            }
        })
        .routine("says_pool_size", |_| {
            println!("a pool of {}", std::env::var("RAYON_NUM_THREADS").unwrap());
            || ()
        })
        .routine("returns_an_error", |_| || "x".parse::<f32>())
        .routine("long", |_| long_and(|_| ()))
        .routine("long_and_longer", |_| long_and(|_| work(4_000)))
        .routine("brief", |_| || work(1))
        .routine("brief_and_stalls", |_| {
            let mut calls = 0;
            move || {
                calls += 1;
                work(if calls % 10 == 0 { 20 } else { 1 });
            }
        })
        .routine("touches_20_mib", |_| || touch_pages(20 << 20))
        .routine("touches_40_mib", |_| || touch_pages(40 << 20))
        .routine("long_and_sleeps", |_| long_and(|_| sleep_millis(150)))
        .routine("long_and_sleeps_once_warm", |_| long_and(|call| sleep_millis(if call > 4 { 150 } else { 0 })))
        .routine("long_and_aborts", |_| {
            long_and(|call| {
                if call > 12 {
                    std::process::abort()
                }
            })
        })
        .routine("asks_in_each_run", |point| {
            println!("set up");
            move || work(point.get("units").unwrap_or(1))
        })
        .shared_routine("naps", |_| || sleep_millis(20))
        .shared_routine("naps_in_turn", |_| {
            let lock = std::sync::Mutex::new(());
            move || lock.lock().map(|_turn| sleep_millis(20)).is_ok()
        })
        .shared_routine("fails_later", |point| {
            let (calls, hangs) = (AtomicUsize::new(0), point.get("hangs") == Some(1));
            move || match calls.fetch_add(1, Ordering::Relaxed) {
                200 if hangs => sleep_millis(600_000),
                200 => panic!("the 200th call"),
                _ => work(1),
            }
        })
        .shared_routine("keeps", |point| {
            let kibibytes = point.get("kibibytes").unwrap_or(0) as usize;
            move || black_box(vec![1_u8; kibibytes << 10].leak()).len()
        })
        .shared_routine("naps_and_keeps", |point| {
            let kibibytes = point.get("kibibytes").unwrap_or(0) as usize;
            move || (sleep_millis(1), black_box(vec![1_u8; kibibytes << 10].leak()).len())
        })
        .routine("holds", |point| {
            let weights = vec![1_u8; (point.get("mebibytes").unwrap_or(0) as usize) << 20];
            move || black_box(&weights).len()
        })
        .routine("returns_3_4", |_| || vec![3.0_f32, 4.0])
        .routine("returns_3_5", |_| || vec![3_u32, 5])
        .routine("hangs", |_| {
            || {
                std::fs::write("worker.pid", std::process::id().to_string()).unwrap();
                sleep_millis(600_000);
            }
        })
        .routine("abandons_a_child", |_| abandon_a_child)
        .routine("gives_up", |_| || panic!("the routine gave up"))
        .routine("cannot_start", |_| -> fn() { panic!("there are no weights") })
}
