//! The files that `init` copies into a project. They are links to those that this repository uses itself.

use latency_budget_core::util::wheels::INSTALL_WHEELS;

/// The files that make libtorch appear, each with its path from the root of a workspace.
pub const LIBTORCH_SCRIPTS: [(&str, &str); 3] = [
    (".cargo/cxx-with-libtorch", include_str!("../templates/cxx-with-libtorch")),
    (".cargo/fetch_libtorch.py", include_str!("../templates/fetch_libtorch.py")),
    (".cargo/install_wheels.py", INSTALL_WHEELS),
];
pub const CARGO_CONFIG: &str = include_str!("../templates/config.toml");
pub const NEXTEST_CONFIG: &str = include_str!("../templates/nextest.toml");
