//! Where a baseline comes from: a file, a folder, another profile, or the merge base in git.

#[cfg(feature = "libtorch")]
mod files_and_profiles;
#[cfg(feature = "onnx")]
mod git_history;
#[cfg(feature = "onnx")]
mod renamed_profiles;
#[cfg(feature = "libtorch")]
mod settings_at_the_base;
