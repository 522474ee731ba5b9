//! Writes a new `accepted` entry as TOML.

use std::collections::BTreeMap;

use itertools::Itertools;
use toml_edit::{Array, InlineTable, Key, Value};

use crate::profile::{ANY_OUTPUTS, AcceptedAmounts};
use crate::quantity::Fraction;
use crate::util::display::{printable, signed_percent};

pub struct NewEntry<'a> {
    /// The name of the profile's table.
    pub table: &'a str,
    pub reason: &'a str,
    pub amounts: AcceptedAmounts,
    /// The slowdown that the run measured of the whole model, if a budget asked for it.
    pub measured: Option<Fraction>,
    /// When that run began.
    pub time: &'a str,
}

fn percentage(amount: Fraction) -> Value {
    // The rounding hides only the error of the multiplication.
    Value::from(if amount == ANY_OUTPUTS { "any".to_owned() } else { format!("{}%", (amount.0 * 100.0) as f32) })
}

impl NewEntry<'_> {
    /// Returns the entry's keys and values.
    pub fn fields(&self) -> Vec<(&'static str, Value)> {
        let AcceptedAmounts { at, slowdown, output_error, layers, ops } = &self.amounts;
        let by_name = |amounts: &BTreeMap<String, Fraction>| {
            let table = InlineTable::from_iter(amounts.iter().map(|(name, amount)| (name, percentage(*amount))));
            (!amounts.is_empty()).then(|| table.into())
        };
        let fields = [
            ("reason", Some(self.reason.into())),
            ("at", (!at.is_empty()).then(|| Array::from_iter(at).into())),
            ("slowdown", slowdown.map(percentage)),
            ("output_error", output_error.map(percentage)),
            ("layers", by_name(layers)),
            ("ops", by_name(ops)),
        ];
        fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }

    /// Returns the entry as a table under its own header, without a last line end.
    ///
    /// The comment gives two entries different first lines. If they do conflict, git then shows each with its header.
    pub fn text(&self) -> String {
        let measured = self.measured.map(|it| format!(", which measured {}", signed_percent(it.0))).unwrap_or_default();
        let fields = self.fields().into_iter().map(|(key, value)| format!("{key} = {value}")).join("\n");
        let (time, table) = (printable(self.time), Key::new(self.table));
        format!("# From the run at {time}{measured}.\n[[profile.{table}.accepted]]\n{fields}")
    }
}
