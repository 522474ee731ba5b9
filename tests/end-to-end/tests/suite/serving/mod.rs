//! Models as they are served: generating tokens, taking a mix of inputs, under load, and holding memory.

#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod generation;
#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod models;
#[cfg(feature = "libtorch")]
mod operator_times;
mod routines;
