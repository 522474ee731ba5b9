//! `--record`: measures a profile and writes budgets for it into the file.

mod edit;
mod proposal;

use anyhow::{Context, Result, ensure};

pub use proposal::{Proposal, propose};

use crate::files;
use crate::profile::{self, NewMachine, Source};

/// Replaces the file in one step, or leaves it as it is.
pub fn write(source: &Source, machine: Option<&str>, proposals: &[Proposal]) -> Result<()> {
    let path = source.path.display();
    let edited =
        source.encode(&edit::apply(&source.text, machine, proposals).with_context(|| format!("cannot edit {path}"))?);
    let profiles =
        Source::decode(&source.path, &edited).and_then(|edited| profile::parse(&edited, machine, NewMachine::Allow));
    let profiles =
        profiles.with_context(|| format!("the recorded budgets do not fit into {path}, which is unchanged"))?;
    for proposal in proposals {
        let budgets =
            profiles.iter().find(|profile| profile.name == proposal.profile.name).map(|profile| &profile.budgets);
        for change in &proposal.changes {
            let in_force = budgets.and_then(|budgets| *budgets.get(&(change.subject.clone(), change.metric))?);
            let name = crate::gate::case_name(proposal.profile, &change.subject, change.metric);
            ensure!(
                in_force.is_some_and(|limit| limit.value == change.limit),
                "another entry in {path} would override {name}; the file is unchanged"
            );
        }
    }
    ensure!(
        Source::read(&source.path)?.text == source.text,
        "{path} was edited while it was being recorded, and is left as it is; record again"
    );
    files::write_atomically(&source.path, &edited)
}
