//! Small tools that know nothing of models or profiles.

pub mod display;
pub mod files;
pub mod git;
pub mod hash;
pub mod once;
pub mod patterns;
pub mod wheels;
