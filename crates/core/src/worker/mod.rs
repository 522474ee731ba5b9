//! What runs in a worker: the process that loads one model and runs it when the controller asks.
//!
//! A worker is the test's own executable, started again. It warms the model up, gives it inputs and times its runs. It
//! reaches no verdicts, and a crash in it ends only this process.

mod caller_pool;
mod contention;
mod dispatcher;
mod footprint;
mod forks;
mod inputs;
mod loaded_model;
mod server;
mod settling;
#[cfg(test)]
mod tests;
mod timer;
mod warm_up;

pub use dispatcher::Dispatcher;
pub use inputs::{InputDriver, UntimedRunner};
pub use loaded_model::LoadedModel;
pub use server::serve_if_asked;
pub use timer::Timer;
