//! `cargo latency init`.

use std::fs;

use anyhow::{Context, Result, bail};
use latency_budget::unstable::{Source, write_atomically};
use toml_edit::{DocumentMut, Item};

use crate::origin::Origin;
use crate::project::{Project, with_line_ends_of};
use crate::scaffold;
use crate::starter::Starter;

const HEADER: &str = "\
# Budgets for `cargo test --test latency`. Each limit is a test case.
#
# Times are medians, scaled by `calibration` to the machine that runs them. Counts are exact.
# To accept a change:         cargo test --test latency -- --record
# To see where the time goes: cargo test --test latency -- --table
# To catch a few percent, give a profile `baseline = { git = \"origin/main\" }`, and its total
# `slowdown = \"3%\"`.
";

#[derive(clap::Args)]
pub struct Init {
    #[command(flatten)]
    starter: Starter,
    #[command(flatten)]
    origin: Origin,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let project = Project::around(&std::env::current_dir()?)?;
        let (path, name) = (project.package.join("profiles.toml"), self.starter.name());
        let table = self.starter.table(&project.package)?;
        let old = path.exists().then(|| Source::read(&path)).transpose()?;
        let old_text = old.as_ref().map_or(HEADER, |old| &old.text);
        let profiles: DocumentMut = old_text.parse().with_context(|| format!("cannot parse {}", path.display()))?;
        let profiles = profiles.get("profile").and_then(Item::as_table_like);
        let existing = profiles.and_then(|profiles| profiles.get(&name));
        let model = self.starter.model_from(&project.package)?;
        if existing.is_some_and(|profile| profile.get("model").and_then(Item::as_str) != Some(&model)) {
            bail!("profiles.toml has a profile `{name}` for another model; choose a --name");
        }

        for changed in scaffold::plan(&project, &self.origin)?.apply()? {
            println!("wrote {}", changed.strip_prefix(&project.workspace).unwrap_or(&changed).display());
        }
        // An earlier run may have been interrupted before it recorded.
        if existing.is_some_and(|profile| {
            ["total", "layers", "ops", "at"].iter().any(|budgets| profile.get(budgets).is_some())
        }) {
            println!("profiles.toml already has `{name}`, which is left as it is");
            return Ok(());
        }

        let separator = if old_text.ends_with('\n') { "\n" } else { "\n\n" };
        let addition = if existing.is_some() { String::new() } else { format!("{separator}{table}") };
        let text = format!("{old_text}{}", with_line_ends_of(old_text, &addition));
        write_atomically(&path, &old.as_ref().map_or_else(|| text.clone().into(), |old| old.encode(&text)))?;
        println!("recording budgets for `{name}`; the first build fetches libtorch and takes a few minutes");
        let mut record = project.harness();
        record.args(["--record", "--force", "--profiles"]).arg(&path).arg(format!("{name}::"));
        // A filter matches anywhere within a name.
        for (other, _) in
            profiles.into_iter().flat_map(|profiles| profiles.iter()).filter(|(other, _)| other.ends_with(&name))
        {
            record.arg("--skip").arg(format!("{other}::"));
        }
        if !record.status().is_ok_and(|status| status.success()) {
            match &old {
                // The build takes long enough for someone to edit the file meanwhile.
                _ if Source::read(&path)?.text != text => {}
                Some(old) => write_atomically(&path, &old.encode(&old.text))?,
                None => fs::remove_file(&path)?,
            }
            bail!(
                "`{name}` could not be recorded; mend the cause above (TorchScript needs --input-shape) and run this again"
            );
        }
        println!("\nCommit these files and the model. The gate is `cargo test --test latency`.");
        let dependency = self.origin.dependency()?;
        if let Some(folder) = dependency.as_inline_table().and_then(|it| it.get("path")?.as_str()) {
            println!(
                "latency-budget comes from {folder}. For other machines, give it a git URL or a version in Cargo.toml."
            );
        }
        Ok(())
    }
}
