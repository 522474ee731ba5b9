//! A profile's `accepted` entries, each of which allows one intended change to make the model slower, or to change its
//! outputs.
//!
//! ```toml
//! [[profile.net.accepted]]
//! reason = "Adds the reranking head"
//! slowdown = "12%"
//! layers = { head = "80%" }
//! ```
//!
//! An entry counts only against a revision whose own file lacks it. So it lapses when its pull request merges, and goes
//! on counting against the last release until a release has it too.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::node::{Node, Read, Value, find};
use super::pattern::Pattern;
use super::source::Source;
use super::units;
use crate::model::{Metric, Subject, lineage};
use crate::quantity::Fraction;

pub const ACCEPTED_KEYS: [&str; 6] = ["reason", "at", "slowdown", "output_error", "layers", "ops"];

/// The `output_error` that allows any outputs, even of another shape. The file has it as "any".
pub const ANY_OUTPUTS: Fraction = Fraction(f64::INFINITY);

/// One entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Accepted {
    pub reason: String,
    pub amounts: AcceptedAmounts,
    /// The line of the profile file at which the entry begins, from 1.
    pub line: usize,
}

/// What one entry allows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AcceptedAmounts {
    /// The points of the sweep that the entry is for, such as `batch_8`. If this is empty, it is for all of them.
    pub at: Vec<String>,
    pub slowdown: Option<Fraction>,
    pub output_error: Option<Fraction>,
    /// The slowdown of each layer, by its name or a pattern.
    pub layers: BTreeMap<String, Fraction>,
    /// The slowdown of each kind of operator.
    pub ops: BTreeMap<String, Fraction>,
}

impl Accepted {
    /// Reads all the entries of one profile.
    pub(super) fn read_all(node: &Node, source: &Source) -> Read<Vec<Self>> {
        let Value::Array(entries) = &node.value else {
            return Err(node.expected("entries that each begin with [[profile.NAME.accepted]], in double brackets"));
        };
        entries.iter().map(|entry| Self::read(entry, source)).collect()
    }

    fn read(node: &Node, source: &Source) -> Read<Self> {
        let table = node.table_of(&ACCEPTED_KEYS)?;
        let field = |key| find(table, key).map(|entry| &entry.node);
        let reason = field("reason").map(Node::text).transpose()?.unwrap_or_default().trim();
        if reason.is_empty() {
            return Err(node.problem("this needs a `reason`, which tells a reviewer why the change is worth its cost"));
        }
        let label = |point: &Node| point.text().map(str::to_owned);
        let output_error = |node: &Node| if node.is_word("any") { Ok(ANY_OUTPUTS) } else { amount(node) };
        let amounts = AcceptedAmounts {
            at: field("at").map(|points| points.each(label)).transpose()?.unwrap_or_default(),
            slowdown: field("slowdown").map(amount).transpose()?,
            output_error: field("output_error").map(output_error).transpose()?,
            layers: field("layers").map(amounts_by_name).transpose()?.unwrap_or_default(),
            ops: field("ops").map(amounts_by_name).transpose()?.unwrap_or_default(),
        };
        if amounts.is_empty() {
            return Err(node.problem("this accepts nothing; give it a `slowdown`, `output_error`, `layers` or `ops`"));
        }
        Ok(Self { reason: reason.to_owned(), amounts, line: source.line_of(node.span.start) })
    }

    /// Returns those of `entries` that are not among the `earlier` ones. Each earlier entry accounts for one with the same
    /// amounts, so that rewording a reason does not allow its slowdown a second time.
    pub fn not_among(entries: &[Self], earlier: &[Self]) -> Vec<Self> {
        let mut lacking = entries.to_vec();
        let is_kept = |old: &Self| entries.iter().any(|it| it.reason == old.reason && it.amounts == old.amounts);
        for old in earlier.iter().sorted_by_key(|old| !is_kept(old)) {
            let alike = lacking.iter().positions(|it| it.amounts == old.amounts);
            if let Some(index) = alike.min_by_key(|index| lacking[*index].reason != old.reason) {
                lacking.remove(index);
            }
        }
        lacking
    }
}

fn amount(node: &Node) -> Read<Fraction> {
    node.positive(units::percentage).map(Fraction)
}

/// Reads a table such as `{ head = "80%" }`. A name with dots needs no quotes.
fn amounts_by_name(node: &Node) -> Read<BTreeMap<String, Fraction>> {
    let mut amounts = BTreeMap::new();
    for entry in node.table()? {
        Pattern::new(&entry.key).map_err(|message| entry.problem(message))?;
        match entry.node.table() {
            Ok(inner) if inner.iter().all(|it| it.dotted && it.key != Metric::Slowdown.key()) => {
                let inner = amounts_by_name(&entry.node)?.into_iter();
                amounts.extend(inner.map(|(rest, amount)| (format!("{}.{rest}", entry.key), amount)));
            }
            Ok(_) => return Err(entry.node.expected("a percentage alone, like \"80%\"")),
            Err(_) => _ = amounts.insert(entry.key.clone(), amount(&entry.node)?),
        }
    }
    Ok(amounts)
}

impl AcceptedAmounts {
    pub fn is_empty(&self) -> bool {
        self.slowdown.is_none() && self.output_error.is_none() && self.layers.is_empty() && self.ops.is_empty()
    }

    /// Returns whether the entry is for the point of a sweep that has this label. `batch_8` stands for every point
    /// with that value.
    pub fn is_for_point(&self, label: &str) -> bool {
        let stands_for_it = |at: &String| at.split("::").all(|part| label.split("::").contains(&part));
        self.at.is_empty() || self.at.iter().any(stands_for_it)
    }

    /// Returns what the entry allows of one budget.
    pub fn of(&self, subject: &Subject, metric: Metric) -> Option<Fraction> {
        match subject {
            Subject::Total if metric == Metric::OutputError => self.output_error,
            _ if !metric.is_paired() => None,
            Subject::Total => self.slowdown,
            Subject::Op(kind) => self.ops.get(kind).copied(),
            Subject::Layer(layer) => self.of_layer(layer),
            Subject::Pattern(_) => None,
        }
    }

    /// A layer's time includes its children's, so what is allowed of a layer is allowed of those that contain it.
    fn of_layer(&self, layer: &str) -> Option<Fraction> {
        let covers = |name: &str| lineage(name).any(|it| Pattern::new(it).is_ok_and(|pattern| pattern.matches(layer)));
        self.layers.iter().filter(|(name, _)| covers(name)).map(|(_, amount)| amount.0).reduce(f64::max).map(Fraction)
    }
}
