//! The cause for a layer that has no edits to tell it.

use itertools::Itertools;

use super::cause::{Cause, Reach, kinds_in};
use super::side::{self, Own, Side};
use crate::model::Inspection;
use crate::quantity::Nanos;
use crate::util::display::{layer_name, plural};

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
    let reach = if settings.is_empty() { Reach::Layer } else { Reach::Model };
    let unchanged = |text: String| Cause { reach, ..Cause::plain(&text) };
    match (then.calls, now.calls) {
        (then, now) if then != now && then > 0 && now > 0 && is_outside => Cause {
            is_other_work: true,
            ..Cause::plain(&format!("it is called {}, not {then}", plural(now as usize, "time")))
        },
        _ if is_outside && now.steps.is_empty() => unchanged(format!("its own code is {pace}{with}")),
        _ if is_outside => unchanged(format!("its code between the operators is {pace}{with}")),
        _ => unchanged(format!("the same work runs {pace}{with}")),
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

fn with_class(noun: &str, class: &str) -> String {
    if class.is_empty() { noun.to_owned() } else { format!("{noun} ({class})") }
}

/// For a layer that only one side has.
pub fn whole_layer<'a>(gist: &str, class: &str) -> Cause<'a> {
    Cause { gist: gist.to_owned(), text: with_class(gist, class), is_other_work: true, ..Cause::default() }
}

/// For a container that only the model has, around layers that both sides have. Its line is that of its slowest call.
pub fn added_wrapper<'a>(wrapper: &Own, class: &str, side: &Side<'a>) -> Cause<'a> {
    let work = if wrapper.steps.is_empty() { "its own code".to_owned() } else { kinds_in(wrapper) };
    let timed = wrapper.steps.iter().filter_map(|step| Some((step.time?.0, step.index)));
    let slowest = timed.max_by(|a, b| a.0.total_cmp(&b.0));
    Cause {
        text: format!("{} adds {work}", with_class("a wrapper", class)),
        source: slowest.and_then(|(_, call)| side.source_of(call)),
        ..whole_layer("a wrapper", class)
    }
}

/// The same for one that only the baseline has.
pub fn removed_wrapper<'a>(wrapper: &Own, class: &str) -> Cause<'a> {
    let work = if wrapper.steps.is_empty() { "own code".to_owned() } else { kinds_in(wrapper) };
    Cause {
        text: format!("{} is gone, with its {work}", with_class("a wrapper", class)),
        ..whole_layer("a wrapper is gone", class)
    }
}
