//! The comparison with the default branch that `cargo latency init` writes into a new profile.
//!
//! It consists of a git `baseline`, and of budgets on the slowdown of the whole model and of each layer.

use latency_budget_core::util::git::Git;
use toml_edit::{Item, Key, Value};

/// The slowdown that the whole model is allowed.
const TOTAL_SLOWDOWN: &str = "3%";
/// The slowdown that any one layer is allowed.
const LAYER_SLOWDOWN: &str = "25%";
/// The pattern that matches every layer.
pub const EVERY_LAYER: &str = "**";

/// Guesses the branch that pull requests go into. Returns `None` outside a repository.
///
/// A remote's branch is preferred, since a CI job has that and may have no local ones.
pub fn default_branch(git: &Git) -> Option<String> {
    const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];
    let remotes = git.text(&["remote"]).ok()?;
    let mut guesses = Vec::new();
    if let Some(remote) = remotes.lines().find(|name| *name == "origin").or(remotes.lines().next()) {
        guesses.extend(git.text(&["symbolic-ref", "--short", &format!("refs/remotes/{remote}/HEAD")]));
        guesses.extend(USUAL_NAMES.map(|branch| format!("{remote}/{branch}")));
    }
    let remote_branches = git.text(&["for-each-ref", "--format=%(refname:short)", "refs/remotes"]).ok();
    guesses.extend(remote_branches.filter(|branches| branches.lines().count() == 1));
    guesses.extend(USUAL_NAMES.map(str::to_owned));

    let exists = |branch: &String| git.text(&["rev-parse", "--verify", branch]).is_ok();
    let current_branch = || git.text(&["symbolic-ref", "--short", "HEAD"]).ok();
    guesses.into_iter().find(exists).or_else(current_branch)
}

/// Returns the lines that end the table of the profile `name`, and compare it with `branch`.
pub fn lines(name: &str, branch: &str) -> String {
    let name = Key::new(name);
    let branch = Value::from(branch);
    format!(
        "baseline = {{ git = {branch} }}\n\n\
         [profile.{name}.total]\nslowdown = \"{TOTAL_SLOWDOWN}\"\n\n\
         [profile.{name}.layers]\n\"{EVERY_LAYER}\" = {{ slowdown = \"{LAYER_SLOWDOWN}\" }}\n"
    )
}

/// Whether a profile has no budgets except those that `lines` gives, so that `init` has yet to record its counts.
pub fn is_unrecorded(profile: &Item) -> bool {
    let has_only_key = |table: &'_ Item, key: &str| {
        table.as_table_like().is_some_and(|table| table.len() == 1 && table.contains_key(key))
    };
    let is_default_budget =
        |table: &Item, limit: &str| has_only_key(table, "slowdown") && table["slowdown"].as_str() == Some(limit);
    match ["total", "layers", "ops", "at"].map(|key| profile.get(key)) {
        [Some(total), Some(layers), None, None] => {
            is_default_budget(total, TOTAL_SLOWDOWN)
                && has_only_key(layers, EVERY_LAYER)
                && is_default_budget(&layers[EVERY_LAYER], LAYER_SLOWDOWN)
        }
        budgets => budgets.iter().all(Option::is_none),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_branch_is_the_remotes_own_and_then_a_usual_one() {
        let folder = tempfile::tempdir().unwrap();
        let git = Git(folder.path().to_owned());
        assert_eq!(default_branch(&git), None);
        for (command, expected) in [
            ("init -b master", "master"),
            (
                "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit --allow-empty -m first",
                "master",
            ),
            ("checkout -b work", "master"),
            ("remote add upstream nowhere", "master"),
            ("update-ref refs/remotes/upstream/stable HEAD", "upstream/stable"),
            ("update-ref refs/remotes/upstream/main HEAD", "upstream/main"),
            ("update-ref refs/remotes/upstream/develop HEAD", "upstream/main"),
            ("remote set-head upstream develop", "upstream/develop"),
        ] {
            git.text(&command.split(' ').collect::<Vec<_>>()).unwrap();
            assert_eq!(default_branch(&git).as_deref(), Some(expected), "after {command}");
        }
    }
}
