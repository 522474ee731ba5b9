//! The harness from outside. Real timings are only ever held to tenfold margins.

mod baselines;
mod command_line;
mod counts;
mod faults;
mod inputs;
mod model_files;
mod nextest;
mod parity;
mod readme;
mod recording;
mod setup;
mod support;
mod timing;
