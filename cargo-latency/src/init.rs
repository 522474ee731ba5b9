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
use toml_edit::{Item, Value};

use crate::build_flags::BuildFlags;
use crate::dependency::Backends;
use crate::model::path_from;
use crate::model_flags::ModelFlags;
use crate::origin::Origin;
use crate::profile_file::ProfileFile;
use crate::project::Project;
use crate::test_target::TestTarget;
use crate::wheel;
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
            branch: git.default_branch().filter(|_| Git::at_root_of(package).is_ok_and(holds_the_model)),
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
        let model = &self.model_flags.model;
        match model.file() {
            Some(path) => self.build_flags.make_if_missing(path)?,
            None => ensure!(!self.build_flags.is_given(), "--build is for a model file, and {model} needs no export"),
        }
        let setting = model.setting(&project.package)?;

        let existing = file.profile(&name);
        ensure!(
            existing.is_none_or(|profile| profile.get("model").is_some_and(|it| is_same_model(it, &setting))),
            "profiles.toml has a profile `{name}` for another model; choose a --name"
        );
        // An earlier run may have written the profile, and ended before it recorded the budgets.
        let is_recorded = existing.is_some_and(|profile| !comparison::is_unrecorded(profile));
        let has_written_inputs =
            existing.is_some_and(|profile| profile.get("inputs").or(profile.get("input_shape")).is_some());
        let in_git = ModelInGit::examine(&project.package, Path::new(&path_from(&project.package, model.place())?));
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
        let first_build = match self.backends().libtorch {
            _ if wheel::is_running() => "",
            true => "; the first build fetches libtorch and takes a few minutes",
            false => "; the first build takes a minute",
        };
        println!("recording budgets for `{name}`{first_build}");
        let report = record(&project, &file, &name).map_err(|error| anyhow!("{error:#}\n{unfinished}"))?;

        // Recording has changed the file. A budget on every layer would be an error for a model that has none to time.
        let mut file = ProfileFile::read(file.path)?;
        if report.profiles.iter().all(|profile| profile.layers.is_empty() || profile.layers_untimed.is_some())
            && in_git.branch.is_some()
        {
            file.remove_budget_on_every_layer(&name);
            file.write()?;
        }
        let has_build = file.profile(&name).is_some_and(|profile| profile.get("build").is_some());
        self.print_next_steps(&in_git, has_build)
    }

    /// Gives the project the files that it lacks, and has git ignore `built_files`.
    fn scaffold(&self, project: &Project, built_files: &[PathBuf]) -> Result<()> {
        let edits = match wheel::is_running() {
            true => scaffold::plan_for_the_wheel(project, built_files)?,
            false => scaffold::plan(project, &self.origin, self.backends(), built_files)?,
        };
        for changed in edits.apply()? {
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
        let model = match files_of(self.model_flags.model.place()).len() {
            _ if has_build || in_git.is_ignored => "",
            1 => " and the model",
            _ => " and the model, with its external data",
        };
        println!("\nCommit these files{model}. The gate is `{}`.", wheel::gate());
        match &in_git.branch {
            Some(branch) if in_git.is_ignored && !has_build => println!(
                "Git ignores the model, so it cannot be compared with {branch} until its profile says how it is made:\n  \
                 build = {{ command = \"python3 export.py\" }}"
            ),
            Some(branch) => println!("Once they are on {branch}, it compares each change with that branch."),
            None => println!("The model is not in this git repository, so it is compared with no earlier version."),
        }
        if wheel::is_running() {
            return Ok(());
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

/// Whether a profile's `model`, which may be a table in any form, says the same as `setting`.
fn is_same_model(model: &Item, setting: &Value) -> bool {
    let setting = Item::Value(setting.clone());
    let texts = |item: &Item| {
        [Some(item), item.get("python"), item.get("folder")].map(|part| part?.as_str().map(str::to_owned))
    };
    texts(model) == texts(&setting)
}

/// Runs the harness with `--record` on the profile `name` alone, and returns its report.
fn record(project: &Project, file: &ProfileFile, name: &str) -> Result<Report> {
    let mut record = match wheel::harness() {
        Some(harness) => harness,
        None => TestTarget::find(&project.package)?.harness(),
    };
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
    ensure!(record.status().context("cannot start the harness")?.success(), "recording failed, for the reason above");
    Ok(Report::load(out.path().join("report.json"))?)
}
