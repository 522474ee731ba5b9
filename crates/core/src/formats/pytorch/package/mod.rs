//! Reads an AOTInductor package, and relates its kernels to the layers of the model that it was compiled from.
//!
//! A package is machine code, in which one kernel may do the work of several nodes of the exported graph. `listing`
//! reads what the package records of its inputs and kernels. `origins` decides which nodes get each kernel's time, and
//! `fusion` applies that to a traced run of the graph.

pub mod fusion;
pub mod listing;
pub mod origins;
