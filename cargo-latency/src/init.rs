//! `cargo latency init`.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use latency_budget_core::formats::files_of;
use latency_budget_core::report::Report;
use latency_budget_core::util::git::Git;
use toml_edit::Item;

use crate::dependency::Backends;
use crate::export::Export;
use crate::origin::Origin;
use crate::profile_file::ProfileFile;
use crate::project::Project;
use crate::starter::Starter;
use crate::test_target::TestTarget;
use crate::{gate, scaffold};

#[derive(clap::Args)]
pub struct Init {
    #[command(flatten)]
    starter: Starter,
    #[command(flatten)]
    export: Export,
    #[command(flatten)]
    origin: Origin,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let project = Project::around(&std::env::current_dir()?)?;
        let (mut file, name) = (ProfileFile::read(project.package.join("profiles.toml"))?, self.starter.name());
        self.export.make_if_missing(&self.starter.model)?;
        let model = self.starter.model_from(&project.package)?;
        let existing = file.profile(&name);
        ensure!(
            existing.is_none_or(|profile| profile.get("model").and_then(Item::as_str) == Some(&model)),
            "profiles.toml has a profile `{name}` for another model; choose a --name"
        );
        // An earlier run may have ended before it recorded.
        let is_recorded = existing.is_some_and(|profile| !gate::is_unrecorded(profile));
        let has_written_inputs = existing.is_some_and(|it| it.get("inputs").or(it.get("input_shape")).is_some());
        let git = Git(project.package.clone());
        // Git has no earlier version of a model that lies elsewhere.
        let is_within = |git: Git| {
            project.package.join(&model).with_file_name("").canonicalize().is_ok_and(|it| it.starts_with(git.0))
        };
        let branch = gate::default_branch(&git).filter(|_| Git::around(&git.0).is_ok_and(is_within));
        if !is_recorded {
            file.add(&name, &self.table(&project.package, branch.as_deref())?, &self.keys_given())?;
        }

        let is_tracked = git.tracks(Path::new(&model));
        let (ignored, others): (Vec<_>, Vec<_>) =
            files_of(&project.package.join(&model)).into_iter().partition(|path| git.ignores(path));
        let is_ignored = !ignored.is_empty();
        let to_ignore = if self.export.is_given() && !is_recorded && !is_tracked { others } else { Vec::new() };
        for changed in scaffold::plan(&project, &self.origin, self.backends(), &to_ignore)?.apply()? {
            println!("wrote {}", changed.strip_prefix(&project.workspace).unwrap_or(&changed).display());
        }
        if is_recorded {
            println!("profiles.toml already has `{name}`, which is left as it is");
            return Ok(());
        }
        file.write()?;
        println!("wrote profiles.toml");

        let unfinished = format!(
            "`{name}` is in profiles.toml, but has no recorded budgets yet. Run this again with other flags, or mend the profile and run it with none"
        );
        if self.starter.conditions.has_inputs() || !has_written_inputs {
            self.starter.check_inputs().map_err(|error| anyhow!("{error}\n{unfinished}"))?;
        }
        let first = if self.backends().onnx { "takes a minute" } else { "fetches libtorch and takes a few minutes" };
        println!("recording budgets for `{name}`; the first build {first}");
        let report = record(&project, &file, &name).map_err(|error| anyhow!("{error:#}\n{unfinished}"))?;
        let mut file = ProfileFile::read(file.path)?;
        if report.profiles.iter().all(|profile| profile.layers.is_empty()) && branch.is_some() {
            file.remove_budget_on_every_layer(&name);
            file.write()?;
        }
        self.say_what_is_next(
            branch.as_deref(),
            file.profile(&name).is_some_and(|it| it.get("build").is_some()),
            is_ignored,
        )
    }

    fn backends(&self) -> Backends {
        Backends::for_models(&[&self.starter.model])
    }

    fn table(&self, folder: &Path, branch: Option<&str>) -> Result<String> {
        let comparison = branch.map(|branch| gate::lines(&self.starter.name(), branch)).unwrap_or_default();
        Ok(self.starter.table(folder)? + &self.export.setting(folder)? + &comparison)
    }

    /// Those of an unrecorded profile that the command line replaces.
    fn keys_given(&self) -> Vec<&'static str> {
        let keys = self.starter.conditions.keys_given().into_iter().chain([("build", self.export.is_given())]);
        keys.filter(|(_, is_given)| *is_given).map(|(key, _)| key).collect()
    }

    fn say_what_is_next(&self, branch: Option<&str>, is_built: bool, is_ignored: bool) -> Result<()> {
        let model = match files_of(&self.starter.model).len() {
            _ if is_built || is_ignored => "",
            1 => " and the model",
            _ => " and the model, with its external data",
        };
        println!("\nCommit these files{model}. The gate is `cargo test --test latency`.");
        match branch {
            Some(branch) if is_ignored && !is_built => println!(
                "Git ignores the model, so it cannot be compared with {branch} until its profile says how it is made:\n  \
                 build = {{ command = \"python3 export.py\" }}"
            ),
            Some(branch) => println!("Once they are on {branch}, it compares each change with that branch."),
            None => println!("The model is not in this git repository, so it is compared with no earlier version."),
        }
        let dependency = self.origin.dependency()?;
        if let Some(folder) = dependency.as_inline_table().and_then(|it| it.get("path")?.as_str()) {
            println!(
                "latency-budget comes from {folder}. For other machines, give it a git URL or a version in Cargo.toml."
            );
        }
        Ok(())
    }
}

fn record(project: &Project, file: &ProfileFile, name: &str) -> Result<Report> {
    let (mut record, out) = (TestTarget::find(&project.package)?.harness(), tempfile::tempdir()?);
    record
        .args(["--record", "--force", "--profiles"])
        .arg(&file.path)
        .arg("--out")
        .arg(out.path())
        .arg(format!("{name}::"));
    // A filter matches anywhere within a name.
    for (other, _) in file.profiles().filter(|(other, _)| *other != name && other.ends_with(name)) {
        record.arg("--skip").arg(format!("{other}::"));
    }
    ensure!(record.status().context("cannot run cargo")?.success(), "recording failed, for the reason above");
    Ok(Report::load(out.path().join("report.json"))?)
}
