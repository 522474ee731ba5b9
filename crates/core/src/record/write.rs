//! Replaces the profile file with one that has the recorded budgets, once it is sure that this does no harm.
//!
//! A profile's budgets can come from several tables, so the new text is parsed again to see that each recorded limit is
//! the one in force. If any check fails, the file is left as it was.

use anyhow::{Context, Result, ensure};

use super::edit;
use super::proposal::Proposal;
use crate::profile::{self, ParseOptions, ProfileSpec, Source};
use crate::util::files;

/// Writes `proposals` into the file of `source`, in one step. `options` are those that the file was read with.
pub fn write(source: &Source, options: ParseOptions, proposals: &[Proposal]) -> Result<()> {
    let text = with_proposals(source, options.machine, proposals, |edited| profile::parse(edited, options))?;
    replace(source, &text)
}

/// Returns the text of the file with `proposals` in it. `parse` reads the new text as the old one was read.
pub fn with_proposals(
    source: &Source,
    machine: Option<&str>,
    proposals: &[Proposal],
    parse: impl Fn(&Source) -> Result<Vec<ProfileSpec>>,
) -> Result<String> {
    let path = source.path.display();
    let text = edit::apply(&source.text, machine, proposals).with_context(|| format!("cannot edit {path}"))?;
    let new_specs = Source::decode(&source.path, text.as_bytes())
        .and_then(|edited| parse(&edited))
        .with_context(|| format!("the recorded budgets do not fit into {path}, which is unchanged"))?;
    for proposal in proposals {
        let new_spec = new_specs.iter().find(|spec| spec.name == proposal.spec.name);
        for budget in &proposal.budgets {
            ensure!(
                new_spec.and_then(|spec| budget.limit_in(spec)) == Some(budget.limit),
                "another entry in {path} would override {}; the file is unchanged",
                budget.id(proposal.spec)
            );
        }
    }
    Ok(text)
}

/// Gives the file of `source` a new text, unless someone has edited it since it was read.
pub fn replace(source: &Source, text: &str) -> Result<()> {
    ensure!(
        Source::read(&source.path)?.text == source.text,
        "{} was edited while it was being recorded, and is left as it is; record again",
        source.path.display()
    );
    files::write_atomically(&source.path, &source.encode(text))
}
