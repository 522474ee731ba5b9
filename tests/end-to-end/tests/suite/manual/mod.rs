//! The README and the manual stay true: their examples work, and their links lead somewhere.

mod examples;
mod links;
