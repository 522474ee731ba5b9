//! Puts budgets into the text of a profile file, leaving the rest of it as it is.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value};

use super::proposal::{NewBudget, Proposal, literal};
use crate::model::{Metric, Subject};
use crate::quantity::Quantity;
use crate::stats::Statistic;

pub fn apply(text: &str, machine: Option<&str>, proposals: &[Proposal]) -> Result<String> {
    let mut document: DocumentMut = text.replace("\r\n", "\n").parse()?;
    for proposal in proposals {
        let point = proposal.spec.label();
        let mut path = vec!["profile", &proposal.spec.table];
        path.extend(machine.into_iter().flat_map(|label| ["machine", label]));
        path.extend((!point.is_empty()).then_some(["at", point.as_str()]).into_iter().flatten());
        let table = path.into_iter().try_fold(document.as_item_mut(), section)?;
        if let Some(calibration) = &proposal.calibration {
            let (time, workload) = (literal(Quantity::Time(calibration.time)), &calibration.workload);
            let (number, key, build) = (workload.number, workload.kind().key, &workload.build);
            let threads = workload.threads.map(|threads| format!(", threads = {threads}")).unwrap_or_default();
            set(
                entry(table, "calibration")?,
                format!("{{ time = {time}, workload = {number}, {key} = \"{build}\"{threads} }}").parse()?,
            );
        }
        proposal.budgets.iter().try_for_each(|budget| set_budget(table, budget))?;
    }
    Ok(with_line_ends_of(text, &document.to_string()))
}

fn entry<'a>(table: &'a mut Item, key: &str) -> Result<&'a mut Item> {
    if let Some(inline) = table.as_inline_table_mut().filter(|inline| !inline.contains_key(key)) {
        // The space before the closing brace belongs to the value that was last until now.
        inline.iter_mut().last().into_iter().for_each(|(_, value)| value.decor_mut().set_suffix(""));
    }
    table.get_mut(key).with_context(|| format!("`{key}` cannot go into a value that is not a table"))
}

/// The table under `key`, with a header of its own if it is new and its parent can have one.
fn section<'a>(parent: &'a mut Item, key: &str) -> Result<&'a mut Item> {
    let has_header = parent.as_table().is_some_and(|table| !table.is_dotted());
    let child = entry(parent, key)?;
    if child.is_none() && has_header {
        let mut table = Table::new();
        table.set_implicit(true);
        *child = Item::Table(table);
    } else if child.is_none() {
        *child = InlineTable::new().into();
    }
    Ok(child)
}

/// The entry for a dotted name, whether the file quotes it or nests it.
fn dotted_entry<'a>(table: &'a mut Item, name: &str) -> Result<&'a mut Item> {
    // In `a = { macs = 1 }`, `macs` is a budget of `a`, and not the layer `a.macs`.
    let can_nest = !name.split('.').skip(1).any(|segment| Metric::ALL.iter().any(|metric| metric.key() == segment));
    let is_there_nested = || name.split('.').try_fold(&*table, |item, key| item.get(key)).is_some();
    let is_nested = table.get(name).is_none() && can_nest && is_there_nested();
    if is_nested { name.split('.').try_fold(table, entry) } else { entry(table, name) }
}

/// Keeps the spacing and the comment around a value that it replaces.
fn set(item: &mut Item, mut value: Value) {
    if let (Some(table), Some(fields)) = (item.as_table_mut(), value.as_inline_table()) {
        table.retain(|key, _| fields.contains_key(key));
        return fields.iter().for_each(|(key, field)| set(&mut table[key], field.clone().decorated(" ", "")));
    }
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

/// Turns the short form `"4ms"` into `{ key = "4ms" }`.
fn expand<'a>(item: &'a mut Item, key: &str) -> &'a mut Item {
    if !item.is_table_like() {
        let short = item
            .as_value()
            .filter(|value| value.is_str())
            .map(|value| (key, Value::from(value.as_str().unwrap_or_default())));
        set(item, InlineTable::from_iter(short).into());
    }
    item
}

fn set_budget(profile: &mut Item, budget: &NewBudget) -> Result<()> {
    let value: Value = literal(budget.limit).parse()?;
    let subject = match &budget.subject {
        Subject::Total => section(profile, "total")?,
        Subject::Layer(name) | Subject::Pattern(name) => dotted_entry(expand(section(profile, "layers")?, ""), name)?,
        Subject::Op(kind) => entry(expand(section(profile, "ops")?, ""), kind)?,
    };
    let is_short = |item: &Item| budget.metric == Metric::MEDIAN && !item.is_table_like();
    let target = if is_short(subject) { subject } else { entry(expand(subject, "latency"), budget.metric.key())? };
    let target = match budget.metric {
        Metric::Latency(statistic) if !is_short(target) => statistic_entry(expand(target, "p50"), statistic)?,
        _ => target,
    };
    set(target, value);
    Ok(())
}

fn statistic_entry(latency: &mut Item, statistic: Statistic) -> Result<&mut Item> {
    let name = statistic.name();
    let spelling = match statistic {
        Statistic::P50 if latency.get("median").is_some() => "median",
        Statistic::P99_9 if latency.get("p99.9").or_else(|| latency.get("p99")?.get("9")).is_some() => "p99.9",
        _ => name,
    };
    dotted_entry(latency, spelling)
}

/// Gives each line of `edited` the ending that it had in `original`, or that of the line before it.
fn with_line_ends_of(original: &str, edited: &str) -> String {
    let mut originals = original.split_inclusive('\n').peekable();
    let ending_of = |line: &str| if line.ends_with("\r\n") { "\r\n" } else { "\n" };
    let key_of = |line: &'_ str| line.split('=').next().unwrap_or_default().trim_end().to_owned();
    let mut ending = originals.peek().map_or("\n", |line| ending_of(line));
    let mut result = String::new();
    for line in edited.lines() {
        if let Some(same) = originals.next_if(|next| key_of(next) == key_of(line)).filter(|same| same.ends_with('\n')) {
            ending = ending_of(same);
        }
        result.extend([line, ending]);
    }
    result
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::profile::{self, Calibration, ParseOptions, Source, Workload};
    use crate::quantity::Nanos;

    fn recorded(text: &str, machine: Option<&str>) -> String {
        let profiles =
            profile::parse(&Source::decode(Path::new("p.toml"), text.as_bytes()).unwrap(), ParseOptions::default())
                .unwrap();
        let change = |subject, metric, limit| {
            let limit = if metric == Metric::Macs { Quantity::Count(limit) } else { Quantity::Time(Nanos(limit)) };
            NewBudget { subject, metric, limit, headroom: None }
        };
        let layer = |name: &str| Subject::Layer(name.to_owned());
        let budgets = vec![
            change(Subject::Total, Metric::MEDIAN, 7e6),
            change(Subject::Total, Metric::Macs, 1234.0),
            change(layer("a.0"), Metric::MEDIAN, 250e3),
            change(layer("b"), Metric::MEDIAN, 2e6),
            change(layer("b"), Metric::Macs, 9.0),
        ];
        let calibration = Some(Calibration {
            time: Nanos(412e3),
            workload: Workload { number: 1, build: "2.15.0".into(), threads: Some(2) },
        });
        apply(text, machine, &[Proposal { spec: &profiles[0], budgets, calibration, warnings: Vec::new() }]).unwrap()
    }

    #[test]
    fn comments_order_and_line_ends_survive() {
        let before = "# top\n[profile.m]\nmodel = 'm.pt'   # why\n\n[profile.m.layers]\n# slow\na.0 = '1ms' # was\n\n\
                      [profile.m.total]\nlatency = { p95 = '9ms', p50 = '1ms' }\n\n[profile.z]\nmodel = 'z.pt'\n# end\n";
        let after = "# top\n[profile.m]\nmodel = 'm.pt'   # why\ncalibration = { time = \"412us\", workload = 1, torch = \"2.15.0\", threads = 2 }\n\n\
                     [profile.m.layers]\n# slow\na.0 = \"250us\" # was\nb = { latency = \"2ms\", macs = 9 }\n\n\
                     [profile.m.total]\nlatency = { p95 = '9ms', p50 = \"7ms\" }\nmacs = 1_234\n\n[profile.z]\nmodel = 'z.pt'\n# end\n";
        assert_eq!(recorded(before, None), after);
        assert_eq!(recorded(after, None), after);
        assert_eq!(recorded(&before.replace('\n', "\r\n"), None), after.replace('\n', "\r\n"));
    }

    #[test]
    fn a_machine_and_a_sweep_point_get_their_own_table() {
        let before =
            "[profile.m]\nmodel = 'm.pt'\nsweep = { n = [1], k = [2] }\ninput_shape = ['n', 'k']\ntotal = '1s'\n";
        let after = recorded(before, Some("ci"));
        assert!(after.starts_with(before), "{after}");
        assert!(after.contains("\n[profile.m.machine.ci.at.\"n_1::k_2\".total]\nlatency = \"7ms\"\n"), "{after}");
    }
}
