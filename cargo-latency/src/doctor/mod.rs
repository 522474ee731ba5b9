//! `cargo latency doctor`, which checks whether this machine can build and run the gate.
//!
//! It looks for the C++ compiler, libtorch, ONNX Runtime, Python, a GPU and a CPU quota as a run would find them, and
//! builds nothing. Each finding is printed on one line, with what to do about it if it is a problem.

mod command;
mod finding;
mod libtorch;
mod machine;
mod onnx;
mod python;
mod scripts;
mod torch_version;
mod variables;

pub use command::Doctor;
