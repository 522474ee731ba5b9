//! A gate as a team lives with it: intended slowdowns, a loosened gate, drift since a release, and the search for the
//! commit that is to blame. The models are the stand-ins, of which the heavy one is sixty times slower than the light.

mod accepting;
mod bisecting;
mod drift;
mod gate_changes;

use crate::support::Project;
use crate::support::stand_in_models::light_model;

const PROFILE: &str = "[profile.m]\nmodel = 'm.onnx'\nbaseline.git = 'main'\nsamples = 40\n";

/// The branch `main` has the profile `m` with these further lines, and the light model.
fn repository(settings: &str) -> Project {
    Project::without_libtorch(&format!("{PROFILE}{settings}\n")).on_a_branch(|project| {
        project.write("m.onnx", light_model());
        project.write("README.md", "");
    })
}

fn append(project: &Project, lines: &str) {
    project.write("profiles.toml", format!("{}\n{lines}\n", project.read("profiles.toml")));
}

/// Commits the work tree to `main`, as a merged pull request would, and stays on the branch `work`.
fn merge(project: &Project) {
    project.commit();
    project.git("branch -f main");
}

fn head(project: &Project) -> String {
    project.git("rev-parse HEAD").trim().to_owned()
}
