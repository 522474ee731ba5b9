//! Models as they are served: tokens, traffic and memory.

#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod generate;
#[cfg(all(feature = "libtorch", feature = "onnx"))]
mod models;
mod operators;
mod routines;
