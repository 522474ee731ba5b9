//! Parses quantities as people type them in a profile, such as `"4ms"`, `"3.7 GFLOPs"`, `"64MiB"` and `"3%"`. Each
//! parser returns a plain number in a base unit. What is ambiguous is refused, with a message that says what to write
//! instead.

use crate::util::display::did_you_mean;

/// A parsed value, or a message for the user.
pub type Parsed<T> = Result<T, String>;

/// What a count counts, which decides the units that it may carry.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Counted {
    Macs,
    Flops,
    Params,
}

/// A quantity that has been split into its number and its unit.
struct Written<'a> {
    digits: String,
    exponent: i32,
    unit: &'a str,
}

impl Written<'_> {
    /// Returns the number times 10 to the `power`. It scales in decimal, so that `3.7G` is exactly 3,700,000,000.
    fn times_ten_to(&self, power: i32) -> Parsed<f64> {
        let value = format!("{}e{}", self.digits, self.exponent.saturating_add(power)).parse::<f64>();
        value.ok().filter(|value| value.is_finite()).ok_or_else(|| "the number must be finite".to_owned())
    }
}

fn split(text: &str) -> Parsed<Written<'_>> {
    static FORM: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
        regex_lite::Regex::new(r"(?s)^([+-]?(?:\d[\d,_]*(?:\.\d*)?|\.\d+))(?:[eE]([+-]?\d{1,4}))?(.*)$").expect("valid")
    });
    let parts = FORM.captures(text.trim()).ok_or_else(|| format!("`{text}` does not start with a number"))?;
    let digits = parts[1].replace('_', "");
    let whole = digits.trim_start_matches(['+', '-']).split('.').next().unwrap_or_default();
    let groups: Vec<&str> = whole.split(',').collect();
    // One comma may be a decimal mark: "1,500ms" is 1.5 ms to half the world.
    let grouped = groups[1..].iter().all(|group| group.len() == 3) && groups[0].len() <= 3;
    let unit = parts.get(3).map_or("", |unit| unit.as_str().trim());
    let unmistakable = groups.len() > 2 || digits.contains('.') || unit.is_empty();
    if groups.len() > 1 && !(grouped && unmistakable) {
        return Err(format!("the comma in `{text}` is ambiguous: write decimals with a point, or leave the comma out"));
    }
    let exponent = parts.get(2).and_then(|exponent| exponent.as_str().parse().ok()).unwrap_or(0);
    Ok(Written { digits: digits.replace(',', ""), exponent, unit })
}

fn unknown_unit(unit: &str, what: &str, valid: &[&str]) -> String {
    let units = valid.join(", ");
    if unit.is_empty() {
        format!("{what} needs a unit: {units}")
    } else {
        format!("`{unit}` is not a unit for {what} ({units}){}", did_you_mean(unit, valid.iter().copied()))
    }
}

/// Parses a time, and returns it in nanoseconds.
pub fn duration(text: &str) -> Parsed<f64> {
    let quantity = split(text)?;
    match quantity.unit.to_lowercase().replace(['\u{b5}', '\u{3bc}'], "u").as_str() {
        "ns" => quantity.times_ten_to(0),
        "us" | "usec" => quantity.times_ten_to(3),
        "ms" | "msec" => quantity.times_ten_to(6),
        "s" | "sec" => quantity.times_ten_to(9),
        "m" | "min" => quantity.times_ten_to(9).and_then(|nanos| finite(nanos * 60.0)),
        "h" => quantity.times_ten_to(9).and_then(|nanos| finite(nanos * 3600.0)),
        _ => Err(unknown_unit(quantity.unit, "a duration", &["ns", "us", "ms", "s", "m", "h"])),
    }
}

fn finite(value: f64) -> Parsed<f64> {
    if value.is_finite() { Ok(value) } else { Err("the number must be finite".to_owned()) }
}

/// Returns the power of ten that a lower-case SI prefix stands for.
fn decimal_prefix(prefix: &str) -> Option<i32> {
    ["", "k", "m", "g", "t", "p"].iter().position(|known| *known == prefix).map(|step| 3 * step as i32)
}

/// Parses a count such as `11.7M`. Its unit may name what is counted, as in `3.7 GFLOPs`, which must then agree with
/// `counted`.
pub fn count(text: &str, counted: Counted) -> Parsed<f64> {
    let quantity = split(text)?;
    let unit = quantity.unit.to_lowercase();
    let nouns = [("mac", Counted::Macs), ("flop", Counted::Flops), ("param", Counted::Params)];
    let named =
        nouns.iter().find_map(|(noun, kind)| Some((unit.trim_end_matches('s').strip_suffix(noun)?, noun, *kind)));
    let prefix = match named {
        Some((_, noun, kind)) if kind != counted => {
            return Err(format!("`{text}` counts {noun}s, so it belongs under `{noun}s`; one MAC is two FLOPs"));
        }
        Some((prefix, ..)) => prefix.trim(),
        None => &unit,
    };
    let billions = (prefix == "b" && counted == Counted::Params).then_some(9);
    match decimal_prefix(prefix).or(billions) {
        Some(power) => quantity.times_ten_to(power),
        None => Err(unknown_unit(quantity.unit, "a count", &["k", "M", "G", "T", "P"])),
    }
}

/// Parses an amount of memory, and returns it in bytes.
pub fn size(text: &str) -> Parsed<f64> {
    let quantity = split(text)?;
    let unit = quantity.unit.to_lowercase();
    if let Some(power) = unit.strip_suffix("ib").and_then(decimal_prefix).filter(|power| *power > 0) {
        return finite(quantity.times_ten_to(0)? * 1024f64.powi(power / 3));
    }
    match unit.strip_suffix('b').and_then(decimal_prefix) {
        Some(power) => quantity.times_ten_to(power),
        None => Err(unknown_unit(quantity.unit, "a size", &["B", "kB", "MB", "GB", "KiB", "MiB", "GiB"])),
    }
}

/// Parses a percentage, and returns it as a fraction.
pub fn percentage(text: &str) -> Parsed<f64> {
    let quantity = split(text)?;
    match quantity.unit {
        "%" => quantity.times_ten_to(-2),
        _ => Err(format!("`{text}` could be a fraction or a percentage: write it with a percent sign, like \"40%\"")),
    }
}

/// Parses a throughput, and returns it in items a second.
pub fn rate(text: &str) -> Parsed<f64> {
    let quantity = split(text)?;
    let unit = quantity.unit.to_lowercase();
    let prefix =
        ["items/s", "samples/s", "tokens/s", "/s"].iter().find_map(|noun| unit.strip_suffix(noun)).unwrap_or(&unit);
    match decimal_prefix(prefix.trim()) {
        Some(power) => quantity.times_ten_to(power),
        None => Err(unknown_unit(quantity.unit, "a throughput", &["/s", "k/s", "M/s"])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn quantities_are_read_as_people_type_them() {
        for text in ["250us", "250 \u{b5}s", "250\u{3bc}s", "0.25 MS", " .25ms ", "2.5e5ns", "250_000ns", "250\u{a0}us"]
        {
            assert_eq!(duration(text), Ok(250_000.0), "{text}");
        }
        assert_eq!(duration("5m"), Ok(3e11));
        for text in ["3.7G", "3.7 GFLOPs", "3.7e9", "3,700,000,000", "3700 M", "3.7 G flops"] {
            assert_eq!(count(text, Counted::Flops), Ok(3_700_000_000.0), "{text}");
        }
        assert_eq!(count("11.7M", Counted::Params), Ok(11_700_000.0));
        assert_eq!(count("1,024", Counted::Macs), Ok(1024.0));
        assert_eq!(size("64MiB"), Ok(67_108_864.0));
        assert_eq!(size("64 MB"), Ok(64e6));
        assert_eq!(percentage("40 %"), Ok(0.4));
        assert_eq!(rate("1.5k/s"), Ok(1500.0));
    }

    #[test]
    fn what_is_ambiguous_names_its_cause() {
        for (parsed, cause) in [
            (duration("5"), "needs a unit"),
            (duration("1,5ms"), "comma"),
            (duration("1,500ms"), "comma"),
            (duration("5 mss"), "did you mean `ms`"),
            (duration("1e999s"), "finite"),
            (duration("inf"), "does not start with a number"),
            (count("1.8 GMACs", Counted::Flops), "belongs under `macs`"),
            (count("4ms", Counted::Macs), "not a unit for a count"),
            (size("64"), "needs a unit"),
            (percentage("40"), "percent sign"),
        ] {
            assert!(parsed.as_ref().is_err_and(|error| error.contains(cause)), "{parsed:?} lacks {cause:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn whole_microseconds_are_exact(micros in 0u32..) {
            prop_assert_eq!(duration(&format!("{}.{:03}ms", micros / 1000, micros % 1000)), Ok(f64::from(micros) * 1000.0));
        }

        #[test]
        fn any_text_gives_a_finite_number_or_an_error(text in "[-+0-9.,_eE ]{0,12}\\PC{0,3}(ms|h|GiB|%|G)?") {
            for parsed in [duration(&text), count(&text, Counted::Macs), size(&text), percentage(&text), rate(&text)] {
                prop_assert!(parsed.map_or(true, f64::is_finite));
            }
        }
    }
}
