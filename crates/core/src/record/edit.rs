//! Puts recorded budgets into the text of a profile file, and leaves the rest of the text as it is.
//!
//! TOML can spell one budget in several ways: as `total = "4ms"`, in an inline table, under a header, or with dotted
//! keys. Each function here finds the spelling that the user chose, so that comments, order and spacing survive.

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, InlineTable, Item, Table, Value};

use super::proposal::{NewBudget, Proposal, toml_literal};
use crate::model::{Metric, Subject};
use crate::profile::{Calibration, ProfileSpec};
use crate::quantity::Quantity;
use crate::stats::Statistic;

/// Returns `text` with the proposals in it. With a `machine`, they go into that machine's table of each profile.
pub fn apply(text: &str, machine: Option<&str>, proposals: &[Proposal]) -> Result<String> {
    let mut document: DocumentMut = text.replace("\r\n", "\n").parse()?;
    for proposal in proposals {
        let table = table_of_profile(&mut document, proposal.spec, machine)?;
        if let Some(calibration) = &proposal.calibration {
            set_value(entry(table, "calibration")?, calibration_value(calibration)?);
        }
        for budget in &proposal.budgets {
            set_budget(table, budget)?;
        }
    }
    Ok(with_line_ends_of(text, &document.to_string()))
}

/// Finds or makes the table `profile.NAME`, or the one within it for this machine and this point of a sweep.
fn table_of_profile<'a>(
    document: &'a mut DocumentMut,
    spec: &ProfileSpec,
    machine: Option<&str>,
) -> Result<&'a mut Item> {
    let point = spec.label();
    let mut path = vec!["profile", &spec.table];
    if let Some(machine) = machine {
        path.extend(["machine", machine]);
    }
    if !point.is_empty() {
        path.extend(["at", &point]);
    }
    path.into_iter().try_fold(document.as_item_mut(), subtable)
}

fn calibration_value(Calibration { time, workload }: &Calibration) -> Result<Value> {
    let time = toml_literal(Quantity::Time(*time));
    let build = format!("{} = \"{}\"", workload.kind().key, workload.build);
    let threads = workload.threads.map(|threads| format!(", threads = {threads}")).unwrap_or_default();
    Ok(format!("{{ time = {time}, workload = {}, {build}{threads} }}", workload.number).parse()?)
}

fn set_budget(profile: &mut Item, budget: &NewBudget) -> Result<()> {
    let limit: Value = toml_literal(budget.limit).parse()?;
    // `layers` and `ops` may be `false`, which makes way for an empty table.
    let mut item = match &budget.subject {
        Subject::Total => subtable(profile, "total")?,
        Subject::Layer(name) | Subject::Pattern(name) => dotted_entry(expand(subtable(profile, "layers")?, ""), name)?,
        Subject::Op(kind) => entry(expand(subtable(profile, "ops")?, ""), kind)?,
    };
    // A median has the short forms `conv = "4ms"` and `conv.latency = "4ms"`, which are used unless a table is there.
    let takes_short_form = |item: &Item| budget.metric == Metric::MEDIAN && !item.is_table_like();
    if !takes_short_form(item) {
        item = entry(expand(item, "latency"), budget.metric.key())?;
    }
    if let Metric::Latency(statistic) = budget.metric
        && !takes_short_form(item)
    {
        item = statistic_entry(expand(item, "p50"), statistic)?;
    }
    set_value(item, limit);
    Ok(())
}

/// Returns the item under `key`, which is an empty place to fill if the table has none.
fn entry<'a>(table: &'a mut Item, key: &str) -> Result<&'a mut Item> {
    if let Some(inline) = table.as_inline_table_mut().filter(|inline| !inline.contains_key(key))
        && let Some((_, last)) = inline.iter_mut().last()
    {
        // The space before the closing brace belongs to the value that was last until now.
        last.decor_mut().set_suffix("");
    }
    table.get_mut(key).with_context(|| format!("`{key}` cannot go into a value that is not a table"))
}

/// Returns the table under `key`. A new one gets a `[header]` of its own if its parent has one, and is inline
/// otherwise.
fn subtable<'a>(parent: &'a mut Item, key: &str) -> Result<&'a mut Item> {
    let parent_has_header = parent.as_table().is_some_and(|table| !table.is_dotted());
    let child = entry(parent, key)?;
    if child.is_none() && parent_has_header {
        let mut table = Table::new();
        table.set_implicit(true);
        *child = Item::Table(table);
    } else if child.is_none() {
        *child = InlineTable::new().into();
    }
    Ok(child)
}

/// Returns the entry for a name with dots, whether the file quotes it, as `"a.b"`, or nests it, as `a.b`. A new one is
/// quoted.
fn dotted_entry<'a>(table: &'a mut Item, name: &str) -> Result<&'a mut Item> {
    // In `a = { macs = 1 }`, `macs` is a budget of `a`, and not the layer `a.macs`.
    let can_nest = !name.split('.').skip(1).any(|segment| Metric::ALL.iter().any(|metric| metric.key() == segment));
    let is_there_nested = || name.split('.').try_fold(&*table, |item, key| item.get(key)).is_some();
    let is_nested = table.get(name).is_none() && can_nest && is_there_nested();
    if is_nested { name.split('.').try_fold(table, entry) } else { entry(table, name) }
}

/// Returns the entry for `statistic` in a `latency` table, under the other spelling of its name if the file uses that.
fn statistic_entry(latency: &mut Item, statistic: Statistic) -> Result<&mut Item> {
    let spelling = match statistic {
        Statistic::P50 if latency.get("median").is_some() => "median",
        Statistic::P99_9 if latency.get("p99.9").or_else(|| latency.get("p99")?.get("9")).is_some() => "p99.9",
        _ => statistic.name(),
    };
    dotted_entry(latency, spelling)
}

/// Makes `item` a table if it is not one. The short form `"4ms"` becomes `{ key = "4ms" }`, and any other value is
/// dropped.
fn expand<'a>(item: &'a mut Item, key: &str) -> &'a mut Item {
    if !item.is_table_like() {
        let short_form = item.as_str().map(|text| (key, Value::from(text)));
        set_value(item, InlineTable::from_iter(short_form).into());
    }
    item
}

/// Replaces `item`, and keeps the spacing and the comment around it. A table that is not inline stays so.
fn set_value(item: &mut Item, mut value: Value) {
    if let (Some(table), Some(fields)) = (item.as_table_mut(), value.as_inline_table()) {
        table.retain(|key, _| fields.contains_key(key));
        for (key, field) in fields {
            set_value(&mut table[key], field.clone().decorated(" ", ""));
        }
        return;
    }
    if let Some(old) = item.as_value() {
        *value.decor_mut() = old.decor().clone();
    }
    *item = Item::Value(value);
}

/// Gives each line of `edited` the ending, LF or CRLF, that it had in `original`. A new line gets that of the line
/// before it. Lines are matched by their keys, since their values may have changed.
pub fn with_line_ends_of(original: &str, edited: &str) -> String {
    let mut original_lines = original.split_inclusive('\n').peekable();
    let ending_of = |line: &str| if line.ends_with("\r\n") { "\r\n" } else { "\n" };
    let key_of = |line: &str| line.split('=').next().unwrap_or_default().trim_end().to_owned();
    let mut ending = original_lines.peek().map_or("\n", |line| ending_of(line));
    let mut result = String::new();
    for line in edited.lines() {
        let original_line = original_lines.next_if(|next| key_of(next) == key_of(line));
        if let Some(original_line) = original_line.filter(|line| line.ends_with('\n')) {
            ending = ending_of(original_line);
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

    /// Returns `text` with a fixed set of budgets and a calibration recorded for its first profile.
    fn recorded(text: &str, machine: Option<&str>) -> String {
        let profiles =
            profile::parse(&Source::decode(Path::new("p.toml"), text.as_bytes()).unwrap(), ParseOptions::default())
                .unwrap();
        let budget = |subject, metric, limit| {
            let limit = if metric == Metric::Macs { Quantity::Count(limit) } else { Quantity::Time(Nanos(limit)) };
            NewBudget { subject, metric, limit, headroom: None }
        };
        let layer = |name: &str| Subject::Layer(name.to_owned());
        let budgets = vec![
            budget(Subject::Total, Metric::MEDIAN, 7e6),
            budget(Subject::Total, Metric::Macs, 1234.0),
            budget(layer("a.0"), Metric::MEDIAN, 250e3),
            budget(layer("b"), Metric::MEDIAN, 2e6),
            budget(layer("b"), Metric::Macs, 9.0),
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
