//! Models as they are served: tokens, traffic and memory.

#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod generate;
#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod models;
#[cfg(feature = "libtorch")]
mod operators;
mod routines;
