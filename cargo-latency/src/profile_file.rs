//! The edits that `cargo latency init` makes to `profiles.toml`.
//!
//! The user's comments, layout, line ends and encoding are kept. An added profile is checked with the harness's own
//! parser before the file is written.

use std::path::PathBuf;

use anyhow::{Context, Result};
use latency_budget_core::harness::{helper_command, test_command};
use latency_budget_core::profile::Source;
use latency_budget_core::tooling::check_profile;
use latency_budget_core::util::files::write_atomically;
use toml_edit::{DocumentMut, Item};

use crate::comparison::EVERY_LAYER;
use crate::edits::with_line_ends_of;
use crate::wheel;

/// Returns the comment that a new file begins with.
fn header() -> String {
    let (gate, with_flags, helper) = (wheel::gate(), test_command(), helper_command());
    format!(
        "\
# Budgets for `{gate}`. Each limit is a test case.
#
# `slowdown` is against the `baseline`, which runs with its own model, settings and code.
# `drift` is against the last release, so it catches what small slowdowns add up to.
# To hold the outputs to the baseline's too, give a total `output_error = \"1%\"`.
# Counts are exact. A `latency` is a median, scaled by `calibration` to the machine that runs it.
# To accept an intended slowdown: {helper} accept --reason TEXT
# To renew the counts and times:  {with_flags} --record
# To see where the time goes:     {with_flags} --table
"
    )
}

/// A profile file that is being edited in memory.
pub struct ProfileFile {
    pub path: PathBuf,
    /// The file as it was read, which knows its encoding. It is `None` if the file did not exist.
    source: Option<Source>,
    text: String,
    /// The parsed form of `text`. Each edit updates both.
    document: DocumentMut,
}

impl ProfileFile {
    pub fn read(path: PathBuf) -> Result<Self> {
        let source = path.exists().then(|| Source::read(&path)).transpose()?;
        let text = source.as_ref().map_or_else(header, |source| source.text.clone());
        let document = text.parse().with_context(|| format!("cannot parse {}", path.display()))?;
        Ok(Self { path, text, source, document })
    }

    /// Returns the name and the table of each profile.
    pub fn profiles(&self) -> impl Iterator<Item = (&str, &Item)> {
        self.document.get("profile").and_then(Item::as_table_like).into_iter().flat_map(|profiles| profiles.iter())
    }

    pub fn profile(&self, name: &str) -> Option<&Item> {
        self.profiles().find(|(known, _)| *known == name).map(|(_, profile)| profile)
    }

    /// Adds the profile `name`, whose text is `table`. If the file has that profile already, it gets only the keys that
    /// it lacks and those in `replaced`.
    pub fn add(&mut self, name: &str, table: &str, replaced: &[&str]) -> Result<()> {
        match self.profile(name) {
            None => self.append(table)?,
            Some(_) => self.merge(name, table, replaced)?,
        }
        check_profile(&self.path, &self.text, name).context("nothing was written, because with these flags")
    }

    fn append(&mut self, table: &str) -> Result<()> {
        let separator = if self.text.ends_with('\n') { "\n" } else { "\n\n" };
        self.text += &with_line_ends_of(&self.text, &format!("{separator}{table}"));
        self.document = self.text.parse().context("cannot add a profile to profiles.toml")?;
        Ok(())
    }

    fn merge(&mut self, name: &str, table: &str, replaced: &[&str]) -> Result<()> {
        let new: DocumentMut = table.parse()?;
        let old = self.document["profile"][name].as_table_like_mut().context("the profile is not a table")?;
        replaced.iter().for_each(|key| _ = old.remove(key));
        // A profile may have only one of these two keys.
        let has_inputs = old.contains_key("inputs") || old.contains_key("input_shape");
        for (key, item) in new["profile"][name].as_table().into_iter().flatten() {
            let mut item = item.clone();
            // Without a position of its own, a table is written with the rest of its profile.
            if let Some(table) = item.as_table_mut() {
                table.set_position(None);
            }
            if !(has_inputs && key.starts_with("input")) {
                old.entry(key).or_insert(item);
            }
        }
        self.update_text();
        Ok(())
    }

    pub fn remove_budget_on_every_layer(&mut self, name: &str) {
        let Some(profile) = self.document["profile"][name].as_table_like_mut() else { return };
        let Some(layers) = profile.get_mut("layers").and_then(Item::as_table_like_mut) else { return };
        layers.remove(EVERY_LAYER);
        if layers.is_empty() {
            profile.remove("layers");
        }
        self.update_text();
    }

    fn update_text(&mut self) {
        self.text = with_line_ends_of(&self.text, &self.document.to_string());
    }

    /// Writes the file, in the encoding that it had.
    pub fn write(&self) -> Result<()> {
        write_atomically(
            &self.path,
            &self.source.as_ref().map_or_else(|| self.text.clone().into(), |old| old.encode(&self.text)),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_without_layers_is_left_no_empty_table_for_them() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = ProfileFile::read(folder.path().join("profiles.toml")).unwrap();
        file.add("m", &format!("[profile.m]\nmodel = 'm.pt'\n{}", crate::comparison::lines("m", "main")), &[]).unwrap();
        file.remove_budget_on_every_layer("m");
        assert!(file.text.ends_with("[profile.m.total]\nslowdown = \"3%\"\ndrift = \"10%\"\n"), "{}", file.text);
    }
}
