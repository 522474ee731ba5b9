//! The harness, tested from outside. Each test writes a project in a temporary folder, runs one of the test binaries
//! of ../../src in it, and reads the output and the report. The helpers are in ../support.
//!
//! Four habits keep these tests quick and steady on a busy machine:
//!
//! - A test that is not about PyTorch uses `Project::without_libtorch`, and one that is gives all of its examples to
//!   one run, because libtorch is slow to start.
//! - A test that only asks which model ran has a budget on counts or on outputs, which needs no timing.
//! - A real timing is only ever held to a tenfold margin. A fixed number of `samples` then settles it, where the
//!   default would go on for seconds to rule out rare stalls.
//! - A line of a message is found by its words and not by its place, because noise can add lines.
//!
//! The tests that are `#[ignore]`d say what they need. Those whose names begin with `zoo_` need `scripts/zoo`.

#[cfg_attr(
    not(all(feature = "libtorch", feature = "onnx")),
    allow(dead_code, unused_imports, reason = "the tests of one back end use a part of this")
)]
#[path = "../support/mod.rs"]
mod support;

mod baselines;
#[cfg(feature = "onnx")]
mod builds;
mod comparisons;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod damaged_files;
#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod generated_inputs;
mod harness;
mod manual;
#[cfg(feature = "onnx")]
mod onnx;
#[cfg(feature = "onnx")]
mod over_time;
mod python;
#[cfg(feature = "libtorch")]
mod pytorch;
mod routines;
mod serving;
