//! Small tools that know nothing of models or profiles: files, glob patterns, git, and the formatting of figures. Every
//! other module may use them.

pub mod ci;
pub mod display;
pub mod files;
pub mod git;
pub mod git_history;
pub mod hash;
pub mod memo;
pub mod patterns;
pub mod wheels;
