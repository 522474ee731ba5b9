//! The cause for a layer that has no edits to tell it.

use itertools::Itertools;

use super::cause::Cause;
use super::side::{self, Own};
use crate::display::{layer_name, plural};
use crate::model::Inspection;
use crate::quantity::Nanos;

/// For a layer in which no operator changed.
pub fn same_work<'a>([then, now]: [&Own; 2], added: Nanos, is_rust_code: bool, settings: &[String]) -> Cause<'a> {
    let [in_then, in_now] = [then, now].map(|own| side::time_of(&own.steps));
    let is_outside = now.steps.is_empty() || (is_rust_code && (in_now - in_then).0.abs() < added.0.abs() / 2.0);
    let pace = if added < Nanos::ZERO { "faster" } else { "slower" };
    let weights = |own: &Own| own.fingerprints.iter().copied().sorted().collect_vec();
    let is_drastic = then.time.is_some_and(|time| added.0.abs() > time.0 / 2.0);
    let with = match settings {
        // Weights change in most pull requests, and noise is not their doing.
        [] if weights(then) != weights(now) && !is_outside && is_drastic => ", on other weights".to_owned(),
        [] => String::new(),
        _ => format!(", with {}", settings.join(" and ")),
    };
    match (then.calls, now.calls) {
        (then, now) if then != now && then > 0 && now > 0 && is_outside => Cause {
            is_other_work: true,
            ..Cause::plain(&format!("it is called {}, not {then}", plural(now as usize, "time")))
        },
        _ if is_outside && now.steps.is_empty() => Cause::plain(&format!("its own code is {pace}{with}")),
        _ if is_outside => Cause::plain(&format!("its code between the operators is {pace}{with}")),
        _ => Cause::plain(&format!("the same work runs {pace}{with}")),
    }
}

/// For a layer that has no kernel of its own on one `side`.
pub fn fusion<'a>(gist: &str, side: &Inspection, name: &str) -> Option<Cause<'a>> {
    let hosts = side.hosts_of(name);
    let text = format!("{gist} {}", hosts.iter().map(|host| layer_name(host)).join(" and "));
    let cause =
        Cause { gist: gist.to_owned(), particulars: text.clone(), text, is_other_work: true, ..Cause::default() };
    (!name.is_empty() && !hosts.is_empty()).then_some(cause)
}

/// For a layer that only one side has.
pub fn whole_layer<'a>(gist: &str, name: &str, class: &str) -> Cause<'a> {
    let text = match class {
        _ if name.is_empty() => "a wrapper's code".to_owned(),
        "" => gist.to_owned(),
        _ => format!("{gist} ({class})"),
    };
    Cause { gist: gist.to_owned(), text, is_other_work: true, ..Cause::default() }
}
