//! The test binary as a whole: its flags, its output, recording, and what it does when a process dies.

#[cfg(feature = "onnx")]
mod command_line;
mod crashes_and_interruptions;
#[cfg(feature = "onnx")]
mod nextest;
#[cfg(feature = "onnx")]
mod recording;
#[cfg(feature = "libtorch")]
mod released_formats;
