//! The reasons why a count such as MACs or parameters cannot be given. A budget on such a count is an error, and never
//! passes on a zero. `explain/` turns each reason into advice for the user.

use std::collections::BTreeSet;

/// Why a count cannot be given.
#[derive(Clone, Debug, PartialEq)]
pub enum Uncounted {
    /// The back end cannot see the figure, for this reason.
    Hidden(String),
    /// The profile has `count = false`.
    TurnedOff,
    /// These operators have no formula for their MACs.
    NoFormula(BTreeSet<String>),
    /// The subject did not run in the traced run.
    DidNotRun,
    /// Rust code did its work outside the operators that can be seen.
    OutsideOperators,
    /// A Rust layer reads the parameters of the layer at this path.
    WeightsUnder(String),
    /// Rust code reads weights that are not its registered parameters.
    UnknownWeights,
}
