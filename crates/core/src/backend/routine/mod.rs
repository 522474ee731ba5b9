//! The back end for routines. A routine is any Rust closure that the test's `main` registers under a name, such as a
//! tokeniser followed by a model. This back end needs no runtime, and is the smallest example of one.
//!
//! | File | Job |
//! |---|---|
//! | `routines` | Implements `Backend` and `Runtime`: it holds the registered closures, and sets one up |
//! | `routine_model` | Implements `Model` for a routine that has been set up |
//! | `runnable` | Hides the types of a closure and its result, and implements `Caller` |
//! | `point` | Tells a routine the values of its profile's variables |
//! | `observer` | Lets another back end show the operators that a routine calls |
//! | `outputs` | Reads the numbers in a routine's result |
//! | `calibration` | Has the calibration workload |

mod calibration;
mod observer;
mod outputs;
mod point;
mod routine_model;
mod routines;
mod runnable;

pub use observer::{OperatorObserver, Trace};
pub use point::Point;
pub use routines::{Routines, environment};
