//! The four kinds of table in which a profile's keys can stand, and the keys that each allows. The parser uses this to
//! refuse a misplaced key with a hint, and the JSON Schema lists the same keys.

use super::node::Entry;
use super::setting_keys::SETTINGS;
use super::source::Problem;
use crate::model::Metric;

/// The keys that say what a run is given. `runs.rs` reads them.
const RUN_KEYS: [&str; 6] = ["inputs", "input_shape", "mix", "generate", "carry", "load"];
/// The keys that hold budgets. `budgets.rs` reads them.
pub const BUDGET_KEYS: [&str; 3] = ["total", "layers", "ops"];

/// A kind of table in the profile file.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// `[defaults]`, which applies to every profile.
    Defaults,
    /// `[profile.NAME]`.
    Profile,
    /// `[profile.NAME.machine.LABEL]`, which applies on one kind of machine.
    Machine,
    /// `[profile.NAME.at.POINT]`, which applies to some points of a sweep. A machine's table can have these too.
    At,
}

impl Level {
    /// Returns the keys that such a table allows besides those of `SETTINGS`.
    pub fn keys(self) -> impl Iterator<Item = &'static str> {
        let own: &[&str] = match self {
            Self::At => &[],
            Self::Defaults => &["sweep"],
            Self::Machine => &["sweep", "at"],
            Self::Profile => &["sweep", "at", "machine", "accepted"],
        };
        RUN_KEYS.into_iter().chain(BUDGET_KEYS).chain(own.iter().copied())
    }

    /// Returns every key that such a table allows.
    pub fn all_keys(self) -> impl Iterator<Item = &'static str> {
        SETTINGS.iter().map(|(key, _)| *key).chain(self.keys())
    }

    /// Returns the problem with `entry`, whose key such a table does not allow. It says where the key belongs, if
    /// anywhere.
    pub fn refuse(self, entry: &Entry) -> Problem {
        if Self::Profile.keys().any(|key| key == entry.key) {
            entry.problem(format!("`{}` belongs directly under [profile.NAME]", entry.key))
        } else if Metric::ALL.iter().any(|metric| metric.key() == entry.key) {
            entry.problem(format!("`{}` is a budget: put it under the profile's `total` or `layers`", entry.key))
        } else {
            entry.unknown(self.all_keys())
        }
    }
}
