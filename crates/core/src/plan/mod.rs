//! Decides which test cases a profile has. Each budget is one case, named for its profile, subject and metric, and a
//! pattern gives a case for each layer that it matches. The harness lists and filters these cases, and the gate gives
//! each of them a verdict.

mod case;
mod expansion;
mod selection;

pub use case::{Budget, CaseId, NameTemplate, PlannedCase};
pub use expansion::{MatchableLayers, Plan};
pub use selection::{Everything, Selection};
