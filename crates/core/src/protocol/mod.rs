//! The messages between the controller and a worker.

/// Raise this with any change to a message.
pub const VERSION: u32 = 12;
