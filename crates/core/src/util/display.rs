//! Formats figures and names for messages and reports. Each kind of figure has one function here, so that a time or a
//! size reads the same wherever it appears.

use std::fmt::Display;

use itertools::Itertools;

/// Writes a number with three significant digits and no trailing zeros. Whole digits are never dropped.
pub fn number(value: f64) -> String {
    let magnitude = if value == 0.0 { 0 } else { value.abs().log10().floor() as i32 };
    let text = format!("{value:.*}", (2 - magnitude).clamp(0, 9) as usize);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// Writes `value` in the largest of the `units` that it fills. Each unit is `step` times the one before.
fn scaled(value: f64, step: f64, units: &[&str]) -> String {
    let mut value = value;
    let mut unit = 0;
    while value.abs() >= step - 0.5 && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    format!("{} {}", number(value), units[unit]).trim_end().to_owned()
}

/// Writes a time, such as `3.41 ms`.
pub fn duration(nanos: f64) -> String {
    scaled(nanos, 1000.0, &["ns", "µs", "ms", "s"])
}

/// Writes a rounded count, such as `1.81 G`.
pub fn count(value: f64) -> String {
    scaled(value, 1000.0, &["", "k", "M", "G", "T", "P"])
}

/// Writes a size, such as `64 MiB`.
pub fn bytes(value: f64) -> String {
    scaled(value, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub fn rate(items_a_second: f64) -> String {
    format!("{} items/s", count(items_a_second))
}

pub fn token_rate(tokens_a_second: f64) -> String {
    format!("{} tokens/s", count(tokens_a_second))
}

/// Writes a fraction with only the digits that it needs, such as `3%` or `99.9%`.
pub fn percent(fraction: f64) -> String {
    format!("{}%", number((fraction * 1e6).round() / 1e4))
}

/// Writes a measured fraction to a tenth of a percent, such as `3.0%`, so that a column of them lines up.
pub fn share(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

pub fn signed_duration(nanos: f64) -> String {
    format!("{}{}", if nanos < 0.0 { "-" } else { "+" }, duration(nanos.abs()))
}

/// Returns the name to show for a layer. The layer with the empty name is what the model does outside any other.
pub fn layer_name(name: &str) -> &str {
    if name.is_empty() { "the model's own code" } else { name }
}

/// Names a group of `layers` by the `pattern` that matches them, such as `layer.*.act (6 layers)`. A pattern that is
/// only wildcards says less than the layers' names, so those are listed instead.
pub fn layers_name(pattern: &str, layers: &[impl Display]) -> String {
    match layers.len() {
        0 | 1 => layer_name(pattern).to_owned(),
        _ if pattern.chars().all(|character| "*.".contains(character)) => abridged(layers),
        count => format!("{pattern} ({})", plural(count, "layer")),
    }
}

/// Returns `text` with its control characters escaped, so that a name cannot break a line or drive a terminal.
pub fn printable(text: &str) -> String {
    let escape = |character: char| match character.is_control() {
        true => character.escape_default().to_string(),
        false => character.to_string(),
    };
    text.chars().map(escape).collect()
}

/// Sets `text` in single quotes, so that a shell reads it as one word and expands nothing in it.
pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub fn signed_percent(fraction: f64) -> String {
    format!("{:+.1}%", fraction * 100.0)
}

/// Writes every digit of a number, in groups of three.
pub fn exact(value: u64) -> String {
    let digits = value.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// Writes a tensor's shape, such as `1×3×224×224`.
pub fn shape(sizes: &[i64]) -> String {
    if sizes.is_empty() { "scalar".to_owned() } else { sizes.iter().join("×") }
}

/// Writes an amount with its noun, such as `1 layer` or `2 processes`.
pub fn plural(amount: usize, noun: &str) -> String {
    let ending = match amount {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", exact(amount as u64))
}

/// Writes a range of two formatted figures, such as `3.3 to 3.55 ms`. An open end is `None`.
pub fn range(lower: Option<String>, upper: Option<String>) -> String {
    match (lower, upper) {
        (None, None) => "unbounded".to_owned(),
        (Some(lower), None) => format!("{lower} or more"),
        (None, Some(upper)) => format!("{upper} or less"),
        (Some(lower), Some(upper)) => match (lower.split_once(' '), upper.split_once(' ')) {
            (Some((number, unit)), Some((_, same))) if unit == same => format!("{number} to {upper}"),
            _ => format!("{lower} to {upper}"),
        },
    }
}

/// Lists the first few of `items`, and says how many more there are.
pub fn abridged(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Returns a clause to append to an error, which suggests the valid name that is nearest to `given`. It is empty if
/// there are no valid names.
pub fn did_you_mean<'a>(given: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let given = given.to_lowercase();
    // A name that contains the given one, or is contained in it, counts as at most two edits away.
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let related = name.contains(&given) || given.contains(&name);
        let edits = strsim::osa_distance(&given, &name);
        (if related { edits.min(2) } else { edits }, edits)
    };
    let nearest = valid.into_iter().min_by_key(|name| distance(name));
    nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_and_change_unit_before_a_fourth() {
        assert_eq!(duration(3_414_000.0), "3.41 ms");
        assert_eq!(duration(2e6), "2 ms");
        assert_eq!(duration(999_700.0), "1 ms");
        assert_eq!(duration(0.0), "0 ns");
        assert_eq!(duration(1.2e12), "1200 s");
        assert_eq!(count(48.0), "48");
        assert_eq!(count(1_814_073_344.0), "1.81 G");
        assert_eq!(bytes(67_108_864.0), "64 MiB");
        assert_eq!(percent(0.999), "99.9%");
        assert_eq!(exact(1_814_073_344), "1,814,073,344");
    }

    #[test]
    fn suggestions_prefer_a_longer_form_of_the_name() {
        assert_eq!(did_you_mean("input", ["count", "input_shape"]), "; did you mean `input_shape`?");
        assert_eq!(did_you_mean("thraeds", ["seed", "threads"]), "; did you mean `threads`?");
        assert_eq!(did_you_mean("x", []), "");
    }
}
