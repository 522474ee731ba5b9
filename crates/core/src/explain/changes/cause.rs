//! Puts the edits of one layer into words.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use super::edits::{Aspect, Difference, Edit};
use super::side::{Own, Side, Step, time_of};
use crate::model::SourceLine;
use crate::quantity::{Fraction, Nanos};
use crate::util::display::{plural, shape};

/// Calls that take less than this part of what their layer added cannot be the reason.
const BIG_ENOUGH: Fraction = Fraction(0.25);
const TRIFLE: Fraction = Fraction(0.02);
const REASONS_GIVEN: usize = 2;
const KINDS_NAMED: usize = 2;
const ARGUMENTS_NAMED: usize = 2;
/// A kind with more than this part of the time is named, wherever it runs among the others.
const DOMINANT: Fraction = Fraction(0.75);

/// Where an equal gist in another layer is taken to come from the same change.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reach {
    /// Only in the same layer of another block. Any number of changes could each add a layer, or widen one.
    #[default]
    Layer,
    /// Wherever the line of code is the same.
    Line,
    /// Anywhere, as with another dtype or another number of threads.
    Model,
}

#[derive(Clone, Default)]
pub struct Cause<'a> {
    /// What equal causes in other layers share with it.
    pub gist: String,
    /// What they may differ in.
    pub particulars: String,
    pub text: String,
    /// The kind of operator, and the other layer, at which the change began.
    pub origin: Option<(&'a str, &'a str)>,
    pub source: Option<&'a SourceLine>,
    /// Whether the layer does anything other than it did.
    pub is_other_work: bool,
    pub reach: Reach,
}

impl Cause<'_> {
    /// Whether it is that a tensor which the layer takes or returns has another shape.
    pub fn is_another_shape(&self) -> bool {
        ["input", "output"].contains(&&*self.gist)
    }

    pub fn plain(text: &str) -> Self {
        Self { gist: text.to_owned(), text: text.to_owned(), ..Self::default() }
    }
}

/// The edits that one phrase describes.
#[derive(PartialEq, Eq, Hash)]
enum Reason<'a> {
    /// Kinds of operator are new or gone.
    Kinds,
    Calls(&'a str),
    Other(String),
}

fn kind<'a>(step: &Step<'a>) -> &'a str {
    &step.operator.kind
}

/// A gist, and the whole phrase.
fn describe(difference: &Difference, edit: &Edit) -> (String, String) {
    let name = |step: Option<Step>| step.map(|step| step.operator.name.clone()).unwrap_or_default();
    let same = |text: String| (text.clone(), text);
    match difference {
        &Difference::Tensor { aspect, role, then, now } => {
            let role = if ["weight", "bias", "output"].contains(&role) { role } else { "input" };
            match aspect {
                Aspect::Dtype => same(format!("{} → {}", then.dtype, now.dtype)),
                Aspect::Layout => same(format!("its {role} went from {} to {}", then.layout, now.layout)),
                Aspect::Shape => {
                    (role.to_owned(), format!("its {role} went from {} to {}", shape(then.shape), shape(now.shape)))
                }
            }
        }
        Difference::Arguments(changed) => {
            let kind = edit.now.as_ref().map_or("", kind);
            let gist = format!("the {} of {kind}", changed[0].name);
            let mut text = format!("{gist} {}", changed[0].change());
            for other in changed.iter().take(ARGUMENTS_NAMED).skip(1) {
                text += &format!(", and its {} {}", other.name, other.change());
            }
            if changed.len() > ARGUMENTS_NAMED {
                text += &format!(", with {}", plural(changed.len() - ARGUMENTS_NAMED, "other change"));
            }
            (gist, text)
        }
        Difference::Kernel => same(format!("{} became {}", name(edit.then), name(edit.now))),
    }
}

/// In the order in which they run, so that noise does not reword a cause, but with the trifling ones last.
fn kinds<'a>(steps: impl Iterator<Item = Step<'a>>) -> Vec<&'a str> {
    let mut times: IndexMap<&str, Nanos> = IndexMap::new();
    steps.for_each(|step| *times.entry(kind(&step)).or_default() += time_of([&step]));
    let whole: Nanos = times.values().copied().sum();
    let ordered = times.into_iter().sorted_by_key(|(_, time)| *time < whole * TRIFLE).collect_vec();
    let dominant = ordered.iter().position(|(_, time)| *time > whole * DOMINANT);
    let mut kinds = ordered.into_iter().map(|(kind, _)| kind).collect_vec();
    if let Some(place) = dominant.filter(|place| *place >= KINDS_NAMED && kinds.len() > KINDS_NAMED + 1) {
        kinds[..=place].rotate_right(1);
    }
    kinds
}

/// The kinds of a layer's own calls, such as "abs, median and div".
pub fn kinds_in(layer: &Own) -> String {
    listed(&kinds(layer.steps.iter().copied()))
}

fn reach_of(reason: &Reason, edit: &Edit) -> Reach {
    match (reason, &edit.difference) {
        (_, Some(Difference::Kernel | Difference::Tensor { aspect: Aspect::Dtype, .. })) => Reach::Model,
        (Reason::Kinds, _) | (_, Some(Difference::Arguments(_))) => Reach::Line,
        _ => Reach::Layer,
    }
}

fn listed(kinds: &[&str]) -> String {
    match kinds {
        [few @ .., last] if (1..=KINDS_NAMED).contains(&few.len()) => format!("{} and {last}", few.join(", ")),
        [_, _, ..] => format!("{} and {} more", kinds[..KINDS_NAMED].join(", "), kinds.len() - KINDS_NAMED),
        _ => kinds.concat(),
    }
}

fn new_and_gone(edits: &[&Edit]) -> (String, String) {
    let (gone, new) = (kinds(edits.iter().filter_map(|it| it.then)), kinds(edits.iter().filter_map(|it| it.now)));
    let text = match (gone.is_empty(), new.is_empty()) {
        (true, _) => format!("new {}", listed(&new)),
        (_, true) => format!("no more {}", listed(&gone)),
        _ => format!("{} became {}", listed(&gone), listed(&new)),
    };
    ([gone, new].map(|kinds| kinds.into_iter().sorted().join(" ")).join(" > "), text)
}

/// `None` if the two do the same work, as far as that could explain `added`. `side` is the model.
pub fn of_edits<'a>(
    [then, now]: [&Own<'a>; 2],
    edits: &[Edit<'a>],
    added: Option<Nanos>,
    side: &Side<'a>,
    origins: &HashMap<usize, usize>,
) -> Option<Cause<'a>> {
    let [calls_then, calls_now] = [then, now].map(|own| own.steps.iter().map(kind).counts());
    let mut reasons: IndexMap<Reason, Vec<&Edit>> = IndexMap::new();
    for edit in edits {
        let kind = edit.now.or(edit.then).as_ref().map_or("", kind);
        let reason = match &edit.difference {
            Some(difference) => Reason::Other(describe(difference, edit).0),
            None if calls_then.contains_key(kind) && calls_now.contains_key(kind) => Reason::Calls(kind),
            None => Reason::Kinds,
        };
        reasons.entry(reason).or_default().push(edit);
    }
    let times =
        |edits: &[&Edit]| [time_of(edits.iter().flat_map(|it| &it.then)), time_of(edits.iter().flat_map(|it| &it.now))];
    let is_timed = then.steps.iter().chain(&now.steps).any(|step| step.time.is_some());
    let least = added.filter(|_| is_timed).map_or(Nanos::ZERO, |added| Nanos(added.0.abs()) * BIG_ENOUGH);
    // One watched run tells how long calls take far better than how much longer.
    let weight = |edits: &[&Edit]| {
        let ([then, now], macs) = (times(edits), edits.iter().filter_map(|it| it.now.or(it.then)?.macs).sum::<u64>());
        (then.max(now), macs)
    };
    let by_weight =
        |a: &[&Edit], b: &[&Edit]| weight(b).0.0.total_cmp(&weight(a).0.0).then(weight(b).1.cmp(&weight(a).1));
    let reasons =
        reasons.into_iter().filter(|(_, edits)| weight(edits).0 >= least).sorted_by(|a, b| by_weight(&a.1, &b.1));
    let mut causes = reasons.take(REASONS_GIVEN).map(|(reason, edits)| {
        let heaviest = *edits.iter().min_by(|a, b| by_weight(&[a], &[b])).expect("a reason has an edit");
        let (gist, text) = match (&reason, &heaviest.difference) {
            (_, Some(difference)) => describe(difference, heaviest),
            (Reason::Calls(kind), _) => (
                format!("calls of {kind}"),
                format!("{kind} is called {}, not {}", plural(calls_now[kind], "time"), calls_then[kind]),
            ),
            _ => new_and_gone(&edits),
        };
        let made = edits.iter().filter(|it| it.now.is_some()).min_by(|a, b| by_weight(&[a], &[b]));
        let call = made.and_then(|edit| edit.now).map(|step| step.index);
        let origin = call.and_then(|call| origins.get(&call).copied());
        let elsewhere = origin.filter(|origin| call.is_some_and(|call| side.layer_of(call) != side.layer_of(*origin)));
        let kind_of = |call: usize| side.inspection.operators[side.inspection.calls[call].operator].kind.as_str();
        Cause {
            particulars: if reason == Reason::Kinds { String::new() } else { text.clone() },
            origin: elsewhere.map(|origin| (kind_of(origin), side.layer_of(origin))),
            source: origin.or(call).and_then(|call| side.source_of(call)),
            is_other_work: true,
            reach: reach_of(&reason, heaviest),
            gist,
            text,
        }
    });
    let first = causes.next()?;
    Some(Cause { text: [first.text.clone()].into_iter().chain(causes.map(|it| it.text)).join("; "), ..first })
}
