//! The back end for Python models, as an extension module for Python's stable ABI.
//!
//! The user's interpreter loads this module and so becomes a worker, whose loop, clocks and counting are the core's.
//! Whatever must touch torch or the user's objects is in the Python package beside this folder, in `_worker`. With the
//! feature `command`, the module also has the wheel's command line.
//!
//! | File | Job |
//! |---|---|
//! | `entry_points` | What Python calls to become a worker, to make a trial run, or to be the command |
//! | `backend`, `python_model` | Implement `Backend`, `Runtime` and `Model` |
//! | `interpreter` | Calls Python's objects, and turns their exceptions into errors |
//! | `inputs` | Makes the profile's inputs as bytes, for Python to wrap in tensors |
//! | `layer_names`, `recording` | Name the layers, and note when a run passes from one to another |
//! | `inspection` | Turns what a traced run showed into the core's `Inspection` |

mod backend;
mod entry_points;
mod inputs;
mod inspection;
mod interpreter;
mod layer_names;
mod python_model;
mod recording;

use latency_budget_core::count::aten;
use latency_budget_core::model::fingerprint;
use pyo3::prelude::*;

/// Using this makes the compiler name it in its list of sources, by which latency-budget finds this library.
const _: &str = env!("OUT_DIR");

#[pyfunction]
fn counts_through_its_calls(name: String, is_elementwise: bool) -> bool {
    aten::counts_through_its_calls(name, is_elementwise)
}

#[pyfunction]
fn places_in_a_fingerprint(elements: u64) -> Vec<u64> {
    fingerprint::places(elements).collect()
}

#[pymodule]
mod _native {
    #[cfg(feature = "command")]
    #[pymodule_export]
    use super::entry_points::command;
    #[pymodule_export]
    use super::entry_points::{make_trial_run, serve};
    #[pymodule_export]
    use super::recording::{
        LayerTimer, begin_operator, current_layer, end_operator, enter_stage, leave_stage, resume_layer,
    };
    #[pymodule_export]
    use super::{counts_through_its_calls, places_in_a_fingerprint};
}
