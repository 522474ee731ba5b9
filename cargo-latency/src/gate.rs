//! The comparison with the default branch that `init` sets up.

use latency_budget_core::util::git::Git;
use toml_edit::{Item, Key, Value};

const ON_THE_TOTAL: &str = "3%";
const ON_A_LAYER: &str = "25%";
pub const EVERY_LAYER: &str = "**";

/// The branch that pull requests go into, as a remote has it if one does.
pub fn default_branch(git: &Git) -> Option<String> {
    let exists = |branch: &String| git.text(&["rev-parse", "--verify", branch]).is_ok();
    let remotes = git.text(&["remote"]).ok()?;
    let remote = remotes.lines().find(|name| *name == "origin").or(remotes.lines().next());
    let declared =
        remote.and_then(|remote| git.text(&["symbolic-ref", "--short", &format!("refs/remotes/{remote}/HEAD")]).ok());
    let usual = ["main", "master", "trunk", "develop"];
    let of_the_remote = remote.into_iter().flat_map(|remote| usual.map(|branch| format!("{remote}/{branch}")));
    let branches = git.text(&["for-each-ref", "--format=%(refname:short)", "refs/remotes"]).ok();
    let only_one = branches.filter(|branches| branches.lines().count() == 1);
    let mut candidates = declared.into_iter().chain(of_the_remote).chain(only_one).chain(usual.map(str::to_owned));
    candidates.find(exists).or_else(|| git.text(&["symbolic-ref", "--short", "HEAD"]).ok())
}

/// The end of the table of the profile `name`.
pub fn lines(name: &str, branch: &str) -> String {
    let (name, branch) = (Key::new(name), Value::from(branch));
    format!(
        "baseline = {{ git = {branch} }}\n\n\
         [profile.{name}.total]\nslowdown = \"{ON_THE_TOTAL}\"\n\n\
         [profile.{name}.layers]\n\"{EVERY_LAYER}\" = {{ slowdown = \"{ON_A_LAYER}\" }}\n"
    )
}

/// Whether a profile has no budgets but those of `lines`.
pub fn is_unrecorded(profile: &Item) -> bool {
    let only = |table: &'_ Item, key: &str| {
        table.as_table_like().is_some_and(|table| table.len() == 1 && table.contains_key(key))
    };
    let is_ours = |table: &Item, limit: &str| only(table, "slowdown") && table["slowdown"].as_str() == Some(limit);
    match ["total", "layers", "ops", "at"].map(|key| profile.get(key)) {
        [Some(total), Some(layers), None, None] => {
            is_ours(total, ON_THE_TOTAL) && only(layers, EVERY_LAYER) && is_ours(&layers[EVERY_LAYER], ON_A_LAYER)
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
