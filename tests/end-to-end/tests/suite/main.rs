//! The harness from outside. Real timings are only ever held to tenfold margins.

#[cfg(feature = "libtorch")]
mod allocation;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod array_files;
#[cfg(feature = "libtorch")]
mod base_revision;
#[cfg(feature = "libtorch")]
mod baselines;
#[cfg(feature = "libtorch")]
mod build_outputs;
#[cfg(feature = "libtorch")]
mod build_reads;
#[cfg(feature = "libtorch")]
mod builds;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod causes;
#[cfg(feature = "libtorch")]
mod command_line;
#[cfg(feature = "libtorch")]
mod compiled;
#[cfg(feature = "libtorch")]
mod counts;
#[cfg(feature = "libtorch")]
mod culprits;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod damaged_archives;
#[cfg(feature = "libtorch")]
mod differences;
#[cfg(feature = "libtorch")]
mod drivers;
#[cfg(feature = "libtorch")]
mod faults;
#[cfg(feature = "libtorch")]
mod ignored_files;
#[cfg(feature = "libtorch")]
mod inputs;
#[cfg(feature = "libtorch")]
mod model_files;
#[cfg(feature = "libtorch")]
mod nextest;
#[cfg(feature = "onnx")]
mod onnx;
#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod open_inputs;
#[cfg(feature = "libtorch")]
mod outputs;
mod pairs;
#[cfg(feature = "libtorch")]
mod parity;
#[cfg(feature = "libtorch")]
mod python_packages;
#[cfg(feature = "libtorch")]
mod rarer_counts;
#[cfg(feature = "libtorch")]
mod readme;
#[cfg(feature = "libtorch")]
mod recording;
#[cfg(any(feature = "libtorch", feature = "onnx"))]
mod references;
mod routines;
#[cfg(feature = "libtorch")]
mod rust_counts;
mod serving;
#[cfg(feature = "libtorch")]
mod setup;
#[cfg(feature = "libtorch")]
mod shipped;
#[cfg_attr(not(feature = "libtorch"), expect(dead_code, reason = "the tests of routines use a part of this"))]
mod support;
#[cfg(feature = "libtorch")]
mod timing;
