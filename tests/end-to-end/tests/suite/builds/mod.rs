//! A profile's `build` makes its model, both in the work tree and at the merge base.

mod commands;
mod dependencies;
mod ignored_weights;
mod output_files;
mod python_packages;
