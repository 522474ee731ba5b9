//! Reads a profile's budgets from its `total`, `layers` and `ops` tables. Each budget is a limit on one metric of one
//! subject. Tables are read in the order in which they override one another, so a later limit replaces an earlier one,
//! and `false` removes it.
//!
//! ```toml
//! total = "4ms"
//! layers."layer*.0" = { macs = "120M", latency = { p95 = "1ms" } }
//! ops.conv2d.share = "80%"
//! ```
//!
//! The keys are those of `Metric::ALL`. A new metric needs only an arm in `limit_value`, at the end of this file, which
//! says how its limit is written.

use indexmap::IndexMap;

use super::node::{Entry, Node, Read, Value};
use super::pattern::{Pattern, is_pattern};
use super::source::{Problem, Source};
use super::units::{self, Counted};
use crate::model::{Metric, Subject};
use crate::quantity::{Fraction, Quantity, Rate};
use crate::stats::Statistic;

/// The limit of one budget.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limit {
    pub value: Quantity,
    /// The line of the profile file that sets the limit, from 1.
    pub line: usize,
}

/// A profile's budgets, in the order of the file. A limit is `None` if `false` removed it, which also exempts a layer
/// from patterns.
pub type Budgets = IndexMap<(Subject, Metric), Option<Limit>>;

/// Reads tables of budgets into `budgets`, and adds any mistakes to `problems`.
pub struct BudgetReader<'a> {
    pub source: &'a Source,
    pub budgets: &'a mut Budgets,
    pub problems: &'a mut Vec<Problem>,
}

impl BudgetReader<'_> {
    /// Lays a `total`, `layers` or `ops` entry over the budgets read so far.
    pub fn read(&mut self, section: &Entry) {
        if section.key == "total" {
            return self.read_subject(Subject::Total, section);
        }
        let on_layers = section.key == "layers";
        if section.node.is_false() {
            self.budgets.retain(|(subject, _), _| match subject {
                Subject::Total => true,
                Subject::Layer(_) | Subject::Pattern(_) => !on_layers,
                Subject::Op(_) => on_layers,
            });
            if on_layers {
                // This mark tells `--record` not to bring the layers' budgets back.
                Metric::ALL.into_iter().for_each(|metric| self.remove(&Subject::Pattern("**".to_owned()), metric));
            }
            return;
        }
        match section.node.table() {
            Ok(table) => table.iter().for_each(|entry| {
                let subject = if on_layers { layer_or_pattern } else { Subject::Op };
                self.read_subject(subject(entry.key.clone()), entry);
            }),
            Err(problem) => self.problems.push(problem),
        }
    }

    /// Reads the value for one subject. It is a table of metrics, a bare time that limits the median, or `false`.
    fn read_subject(&mut self, subject: Subject, entry: &Entry) {
        if subject == Subject::Layer(String::new()) {
            return self.problems.push(entry.problem("the whole model's budgets go under `total`"));
        }
        if let Subject::Pattern(pattern) = &subject {
            let removes = |node: &Node| {
                node.is_false() || node.table().is_ok_and(|table| table.iter().any(|member| member.node.is_false()))
            };
            if removes(&entry.node) && !self.budgets.keys().any(|(known, _)| *known == subject) {
                let message = "`false` removes the same pattern from an earlier table, and there is none; to exempt a layer, give its exact name";
                return self.problems.push(entry.problem(message));
            }
            if let Err(message) = Pattern::new(pattern) {
                return self.problems.push(entry.problem(message));
            }
        }
        match &entry.node.value {
            Value::Bool(false) => Metric::ALL.into_iter().for_each(|metric| self.remove(&subject, metric)),
            Value::Table(table) if table.is_empty() && subject != Subject::Total => {
                self.problems.push(entry.problem("this sets no budget"));
            }
            Value::Table(table) => table.iter().for_each(|entry| self.read_member(&subject, entry)),
            _ => {
                let read = self.read_limit(&subject, Metric::MEDIAN, entry);
                self.problems.extend(read.err());
            }
        }
    }

    /// Reads one entry of a subject's table. Its key is a metric, or the next segment of a layer's name that has no
    /// quotes, as the `0` of `layers.layer1.0`.
    fn read_member(&mut self, subject: &Subject, entry: &Entry) {
        let metric = Metric::ALL.into_iter().find(|metric| metric.key() == entry.key);
        let child = match subject {
            Subject::Layer(parent) | Subject::Pattern(parent) if entry.dotted => {
                Some(format!("{parent}.{}", entry.key))
            }
            _ => None,
        };
        let read = match (metric, &child) {
            (Some(metric), _) => self.read_metric(subject, metric, entry),
            (None, Some(child)) => return self.read_subject(layer_or_pattern(child.clone()), entry),
            (None, None) if Statistic::ALL.iter().any(|statistic| statistic.name() == entry.key) => {
                Err(entry.problem(format!("unknown key `{0}`; write latency = {{ {0} = \"...\" }}", entry.key)))
            }
            (None, None) => {
                Err(entry.unknown(Metric::ALL.into_iter().filter(|metric| metric.applies_to(subject)).map(Metric::key)))
            }
        };
        if let Err(mut problem) = read {
            if let Some(child) = child {
                problem.message += &format!(". If `{}` is a layer, quote its whole name: \"{child}\"", entry.key);
            }
            self.problems.push(problem);
        }
    }

    /// Reads the value for one metric. It is a limit, `false`, or for `latency` a table with a limit for each
    /// statistic.
    fn read_metric(&mut self, subject: &Subject, metric: Metric, entry: &Entry) -> Read<()> {
        if !metric.applies_to(subject) {
            let place = match subject {
                Subject::Total => "the total",
                Subject::Layer(_) | Subject::Pattern(_) => "a layer",
                Subject::Op(_) => "an operator",
            };
            return Err(entry.problem(format!("`{}` cannot be budgeted on {place}", entry.key)));
        }
        match (metric, &entry.node.value) {
            (_, Value::Bool(false)) => self.remove(subject, metric),
            (Metric::Latency(_), Value::Table(table)) if table.is_empty() => {
                return Err(entry.problem("this sets no budget"));
            }
            (Metric::Latency(_), Value::Table(table)) => {
                for entry in table {
                    let read = statistic(entry)
                        .and_then(|(statistic, entry)| self.read_limit(subject, Metric::Latency(statistic), entry));
                    self.problems.extend(read.err());
                }
            }
            _ => self.read_limit(subject, metric, entry)?,
        }
        Ok(())
    }

    /// Marks the budget as removed. For `latency`, that covers every statistic.
    fn remove(&mut self, subject: &Subject, metric: Metric) {
        let metrics = match metric {
            Metric::Latency(_) => Statistic::ALL.map(Metric::Latency).to_vec(),
            _ => vec![metric],
        };
        self.budgets.extend(metrics.into_iter().map(|metric| ((subject.clone(), metric), None)));
    }

    /// Reads one limit, or `false`, and stores it with its line.
    fn read_limit(&mut self, subject: &Subject, metric: Metric, entry: &Entry) -> Read<()> {
        let value = entry.node.unless_false(|| limit_value(metric, &entry.node))?;
        let line = self.source.line_of(entry.key_span.start);
        self.budgets.insert((subject.clone(), metric), value.map(|value| Limit { value, line }));
        Ok(())
    }
}

fn layer_or_pattern(name: String) -> Subject {
    if is_pattern(&name) { Subject::Pattern(name) } else { Subject::Layer(name) }
}

/// Returns the statistic that `entry` names, and the entry that holds its limit.
fn statistic(entry: &Entry) -> Read<(Statistic, &Entry)> {
    // TOML reads an unquoted p99.9 as a table.
    if let ("p99", Ok([inner])) = (entry.key.as_str(), entry.node.table())
        && inner.key == "9"
    {
        return Ok((Statistic::P99_9, inner));
    }
    let name = entry.key.to_lowercase().replace('.', "_").replace("median", "p50");
    let statistic = Statistic::ALL.into_iter().find(|statistic| statistic.name() == name);
    statistic.map(|statistic| (statistic, entry)).ok_or_else(|| entry.unknown(Statistic::ALL.map(Statistic::name)))
}

/// Reads the limit for `metric`, and checks its range.
///
/// The variant of `Quantity` decides how messages print the figure, and its `unit` in the report. `node.positive`
/// refuses zero, and `node.quantity` allows any number. Both take a parser from `units.rs`, and `node.whole` reads a
/// plain integer. `limit` in `schema.rs` must accept the same forms.
fn limit_value(metric: Metric, node: &Node) -> Read<Quantity> {
    let count = |counted| node.positive(|text| units::count(text, counted)).map(Quantity::Count);
    match metric {
        Metric::Latency(_) | Metric::FirstRun | Metric::LoadTime => node.time().map(Quantity::Time),
        Metric::Share => match node.positive(units::percentage)? {
            share if share > 1.0 => Err(node.problem("a share cannot be more than 100%")),
            share => Ok(Quantity::Fraction(Fraction(share))),
        },
        Metric::Slowdown | Metric::Drift => match node.quantity(units::percentage)? {
            0.0 => Err(node.problem(
                "no measurement can show that an unchanged model is within 0%; this must be greater than zero, or below it to require a speed-up",
            )),
            ..=-1.0 => Err(node.problem("no model is 100% faster; \"-50%\" requires half the time")),
            slowdown => Ok(Quantity::Fraction(Fraction(slowdown))),
        },
        Metric::OutputError => match node.quantity(units::percentage)? {
            error if error < 0.0 => Err(node.problem("this cannot be negative")),
            error => Ok(Quantity::Fraction(Fraction(error))),
        },
        Metric::Macs => count(Counted::Macs),
        Metric::Flops => count(Counted::Flops),
        Metric::Params => count(Counted::Params),
        Metric::GraphBreaks | Metric::Recompiles => node.whole(0, u32::MAX.into()).map(|it| Quantity::Count(it as f64)),
        Metric::Memory | Metric::Resident | Metric::Growth => node.positive(units::size).map(Quantity::Bytes),
        Metric::Throughput => node.positive(units::rate).map(Rate).map(Quantity::Rate),
    }
}
