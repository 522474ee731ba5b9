//! The comparison with the default branch that `cargo latency init` writes into a new profile.
//!
//! It consists of a git `baseline`, and of budgets on the slowdown of the whole model and of each layer, and on the
//! drift of the whole model.

use toml_edit::{Item, Key, Value};

/// The slowdown that the whole model is allowed.
const TOTAL_SLOWDOWN: &str = "3%";
/// The slowdown that the whole model is allowed from one release to the next.
const TOTAL_DRIFT: &str = "10%";
/// The slowdown that any one layer is allowed.
const LAYER_SLOWDOWN: &str = "25%";
/// The pattern that matches every layer.
pub const EVERY_LAYER: &str = "**";

/// Returns the lines that end the table of the profile `name`, and compare it with `branch`.
pub fn lines(name: &str, branch: &str) -> String {
    let name = Key::new(name);
    let branch = Value::from(branch);
    format!(
        "baseline = {{ git = {branch} }}\n\n\
         [profile.{name}.total]\nslowdown = \"{TOTAL_SLOWDOWN}\"\ndrift = \"{TOTAL_DRIFT}\"\n\n\
         [profile.{name}.layers]\n\"{EVERY_LAYER}\" = {{ slowdown = \"{LAYER_SLOWDOWN}\" }}\n"
    )
}

/// Whether a profile has no budgets except those that `lines` gives, so that `init` has yet to record its counts.
pub fn is_unrecorded(profile: &Item) -> bool {
    let has_only = |table: &Item, budgets: &[(&str, &str)]| {
        let is_one_of_them =
            |(key, limit): (&str, &Item)| limit.as_str().is_some_and(|it| budgets.contains(&(key, it)));
        table.as_table_like().is_some_and(|table| table.iter().all(is_one_of_them))
    };
    match ["total", "layers", "ops", "at"].map(|key| profile.get(key)) {
        [Some(total), Some(layers), None, None] => {
            has_only(total, &[("slowdown", TOTAL_SLOWDOWN), ("drift", TOTAL_DRIFT)])
                && layers.as_table_like().is_some_and(|layers| layers.len() == 1)
                && layers.get(EVERY_LAYER).is_some_and(|it| has_only(it, &[("slowdown", LAYER_SLOWDOWN)]))
        }
        budgets => budgets.iter().all(Option::is_none),
    }
}
