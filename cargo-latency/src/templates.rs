//! The files that `cargo latency init` copies into a project.
//!
//! They are compiled into this tool. Those in `templates/` are symbolic links to the files that this repository uses
//! itself, so its own builds test them.

use latency_budget_core::util::wheels::INSTALL_WHEELS;

/// The scripts that fetch libtorch during a project's first build: each one's path from the workspace's root, and its
/// text.
pub const LIBTORCH_SCRIPTS: [(&str, &str); 3] = [
    (".cargo/cxx-with-libtorch", include_str!("../templates/cxx-with-libtorch")),
    (".cargo/fetch_libtorch.py", include_str!("../templates/fetch_libtorch.py")),
    (".cargo/install_wheels.py", INSTALL_WHEELS),
];
/// The configuration that has Cargo use those scripts.
pub const CARGO_CONFIG: &str = include_str!("../templates/config.toml");
pub const NEXTEST_CONFIG: &str = include_str!("../templates/nextest.toml");
