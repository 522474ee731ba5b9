//! The messages between the controller and a worker, and how they travel.
//!
//! The two ends may be different builds of the harness, since the baseline is built from another commit. So each begins
//! by naming its [`VERSION`], which must be raised with any change to a type in this folder or to what one holds.

mod footprint;
mod input_schedule;
mod interleave;
mod messages;
mod per_side;
mod readings;
mod run_order;
mod threading;
mod traffic;
pub mod trial;
mod warm_up;
mod wire;

pub use footprint::{Footprint, Growth, MemoryRequest, Resident};
pub use input_schedule::{InputChoice, InputSchedule, InputTicket};
pub use interleave::{Runner, interleave};
pub use messages::{Job, Reply, Request};
pub use per_side::{PerSide, naming_the_side};
pub use readings::{
    Batch, Details, Iteration, Loaded, PartNames, PartTimes, RequestTimes, SlotTimings, Timing, WarmedUp,
};
pub use run_order::{CACHE_SENSITIVE, LONG_RUN, RunOptions, RunOrder, RunSlot, instrumentation_for, slice_for};
pub use threading::{TOLERATED_TIME, Threading, tolerated_in};
pub use traffic::{ServedRequest, ServedRound, Traffic};
pub use warm_up::{LONGEST_WARM_UP, WarmUp, WarmUpLength};
pub use wire::{
    HEARTBEAT, VERSION, WORKER_VARIABLE, check_greeting, exchange_greetings, receive, receive_file, send, send_file,
};
