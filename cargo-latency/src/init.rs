//! `cargo latency init`, which adds the gate for one model to a repository.
//!
//! It writes the model's profile, gives the project the test target and whatever else it lacks, and then runs the
//! harness once to record the first budgets. It can be run again, for another model or after a failure, and leaves
//! alone what is already there.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use latency_budget_core::formats::files_of;
use latency_budget_core::report::Report;
use latency_budget_core::util::git::Git;
use toml_edit::Item;

use crate::build_flags::BuildFlags;
use crate::dependency::Backends;
use crate::model_flags::ModelFlags;
use crate::origin::Origin;
use crate::profile_file::ProfileFile;
use crate::project::Project;
use crate::test_target::TestTarget;
use crate::{comparison, scaffold};

/// The arguments of `cargo latency init`.
#[derive(clap::Args)]
pub struct Init {
    #[command(flatten)]
    model_flags: ModelFlags,
    #[command(flatten)]
    build_flags: BuildFlags,
    #[command(flatten)]
    origin: Origin,
}

/// What git knows of the model, before `init` changes anything.
struct ModelInGit {
    /// The branch to compare with. There is none if the model lies outside the repository, where git has no earlier
    /// one.
    branch: Option<String>,
    is_tracked: bool,
    /// Whether git ignores the model, or any of its external data.
    is_ignored: bool,
    files_not_ignored: Vec<PathBuf>,
}

impl ModelInGit {
    /// `model` is relative to the folder `package`.
    fn examine(package: &Path, model: &Path) -> Self {
        let git = Git(package.to_owned());
        let path = package.join(model);
        let holds_the_model =
            |root: Git| path.with_file_name("").canonicalize().is_ok_and(|folder| folder.starts_with(root.folder()));
        let (ignored, files_not_ignored): (Vec<_>, Vec<_>) =
            files_of(&path).into_iter().partition(|file| git.ignores(file));
        Self {
            branch: comparison::default_branch(&git).filter(|_| Git::at_root_of(package).is_ok_and(holds_the_model)),
            is_tracked: git.tracks(model),
            is_ignored: !ignored.is_empty(),
            files_not_ignored,
        }
    }
}

impl Init {
    pub fn run(self) -> Result<()> {
        let project = Project::around(&std::env::current_dir()?)?;
        let mut file = ProfileFile::read(project.package.join("profiles.toml"))?;
        let name = self.model_flags.name();
        self.build_flags.make_if_missing(&self.model_flags.model)?;
        let model = self.model_flags.model_from(&project.package)?;

        let existing = file.profile(&name);
        ensure!(
            existing.is_none_or(|profile| profile.get("model").and_then(Item::as_str) == Some(&model)),
            "profiles.toml has a profile `{name}` for another model; choose a --name"
        );
        // An earlier run may have written the profile, and ended before it recorded the budgets.
        let is_recorded = existing.is_some_and(|profile| !comparison::is_unrecorded(profile));
        let has_written_inputs =
            existing.is_some_and(|profile| profile.get("inputs").or(profile.get("input_shape")).is_some());
        let in_git = ModelInGit::examine(&project.package, Path::new(&model));
        if is_recorded {
            self.scaffold(&project, &[])?;
            println!("profiles.toml already has `{name}`, which is left as it is");
            return Ok(());
        }

        // The profile is checked before anything is written.
        file.add(&name, &self.table(&project.package, in_git.branch.as_deref())?, &self.keys_given())?;
        let is_built = self.build_flags.is_given() && !in_git.is_tracked;
        self.scaffold(&project, if is_built { &in_git.files_not_ignored } else { &[] })?;
        file.write()?;
        println!("wrote profiles.toml");

        let unfinished = format!(
            "`{name}` is in profiles.toml, but has no recorded budgets yet. Run this again with other flags, or mend the profile and run it with none"
        );
        if self.model_flags.run_flags.has_inputs() || !has_written_inputs {
            self.model_flags.check_inputs().map_err(|error| anyhow!("{error}\n{unfinished}"))?;
        }
        let first = if self.backends().onnx { "takes a minute" } else { "fetches libtorch and takes a few minutes" };
        println!("recording budgets for `{name}`; the first build {first}");
        let report = record(&project, &file, &name).map_err(|error| anyhow!("{error:#}\n{unfinished}"))?;

        // Recording has changed the file. A budget on every layer would be an error for a model that has none.
        let mut file = ProfileFile::read(file.path)?;
        if report.profiles.iter().all(|profile| profile.layers.is_empty()) && in_git.branch.is_some() {
            file.remove_budget_on_every_layer(&name);
            file.write()?;
        }
        let has_build = file.profile(&name).is_some_and(|profile| profile.get("build").is_some());
        self.print_next_steps(&in_git, has_build)
    }

    /// Gives the project the files that it lacks, and has git ignore `built_files`.
    fn scaffold(&self, project: &Project, built_files: &[PathBuf]) -> Result<()> {
        for changed in scaffold::plan(project, &self.origin, self.backends(), built_files)?.apply()? {
            println!("wrote {}", changed.strip_prefix(&project.workspace).unwrap_or(&changed).display());
        }
        Ok(())
    }

    fn backends(&self) -> Backends {
        Backends::for_models(&[&self.model_flags.model])
    }

    /// Returns the profile's table, for a profile file in `folder`.
    fn table(&self, folder: &Path, branch: Option<&str>) -> Result<String> {
        let budgets = branch.map(|branch| comparison::lines(&self.model_flags.name(), branch)).unwrap_or_default();
        Ok(self.model_flags.table(folder)? + &self.build_flags.setting(folder)? + &budgets)
    }

    /// Returns the keys that the command line gives, which replace those of a profile that is not recorded yet.
    fn keys_given(&self) -> Vec<&'static str> {
        let mut keys = self.model_flags.run_flags.keys_given();
        keys.extend(self.build_flags.is_given().then_some("build"));
        keys
    }

    /// Says what to commit, and what the gate will then do. `has_build` is whether the profile has a `build`.
    fn print_next_steps(&self, in_git: &ModelInGit, has_build: bool) -> Result<()> {
        let model = match files_of(&self.model_flags.model).len() {
            _ if has_build || in_git.is_ignored => "",
            1 => " and the model",
            _ => " and the model, with its external data",
        };
        println!("\nCommit these files{model}. The gate is `cargo test --test latency`.");
        match &in_git.branch {
            Some(branch) if in_git.is_ignored && !has_build => println!(
                "Git ignores the model, so it cannot be compared with {branch} until its profile says how it is made:\n  \
                 build = {{ command = \"python3 export.py\" }}"
            ),
            Some(branch) => println!("Once they are on {branch}, it compares each change with that branch."),
            None => println!("The model is not in this git repository, so it is compared with no earlier version."),
        }
        let dependency = self.origin.dependency()?;
        if let Some(folder) = dependency.as_inline_table().and_then(|keys| keys.get("path")?.as_str()) {
            println!(
                "latency-budget comes from {folder}. For other machines, give it a git URL or a version in Cargo.toml."
            );
        }
        Ok(())
    }
}

/// Runs the harness with `--record` on the profile `name` alone, and returns its report.
fn record(project: &Project, file: &ProfileFile, name: &str) -> Result<Report> {
    let mut record = TestTarget::find(&project.package)?.harness();
    let out = tempfile::tempdir()?;
    record
        .args(["--record", "--force", "--profiles"])
        .arg(&file.path)
        .arg("--out")
        .arg(out.path())
        .arg(format!("{name}::"));
    // A filter matches anywhere within a case's name, so the profiles whose names end with this one's must be skipped.
    for (other, _) in file.profiles().filter(|(other, _)| *other != name && other.ends_with(name)) {
        record.arg("--skip").arg(format!("{other}::"));
    }
    ensure!(record.status().context("cannot run cargo")?.success(), "recording failed, for the reason above");
    Ok(Report::load(out.path().join("report.json"))?)
}
