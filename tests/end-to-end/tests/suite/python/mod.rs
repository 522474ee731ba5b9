//! Python models, as `cargo test` runs them. These need no PyTorch, and tests/wheel has those that do.

mod baselines;
mod errors;
mod functions;

use crate::support::Project;

/// A project with one profile, `net`, whose set-up is the function of that name in `bench.py`.
fn project(settings: &str, bench: &str) -> Project {
    let project = Project::new(&format!("[profile.net]\nmodel.python = 'bench.py:net'\n{settings}"));
    project.write("bench.py", bench);
    project.with_empty_python()
}
