//! How far the candidate's outputs lie from the baseline's, which is what an `output_error` budget limits. The outputs
//! of both are flattened and paired. Each pair gets a relative L2 error, and the worst pair counts.

use itertools::Itertools;

use super::operand::Operand;
use super::values::Values;
use crate::quantity::{Fraction, Unit};
use crate::util::display;

/// How the candidate's outputs differ from the baseline's.
#[derive(Clone, Debug, PartialEq)]
pub enum Deviation {
    /// The error is ‖candidate − baseline‖ ÷ ‖baseline‖, for the named output, which is the one with the largest error.
    Relative { error: Fraction, output: String },
    /// The outputs differ in a way that no number expresses, such as in shape. This fails any limit.
    Unbounded(String),
}

impl Deviation {
    /// Returns the largest of `deviations`, or `None` if there are none.
    pub fn worst(deviations: impl IntoIterator<Item = Self>) -> Option<Self> {
        let badness = |deviation: &Self| match deviation {
            Self::Relative { error, .. } => error.number(),
            Self::Unbounded(_) => f64::INFINITY,
        };
        deviations.into_iter().max_by(|a, b| badness(a).total_cmp(&badness(b)))
    }
}

impl Values {
    /// Compares these outputs with the baseline's. Outputs are paired by name if both have the same names, and
    /// otherwise in order. An error says why they cannot be compared at all.
    pub fn deviation_from(&self, baseline: &Self) -> Result<Deviation, String> {
        let mut own_outputs = flatten(self)?;
        let mut baseline_outputs = flatten(baseline)?;
        let names = |outputs: &[Output]| outputs.iter().map(|output| output.name.clone()).sorted().collect_vec();
        if names(&own_outputs) == names(&baseline_outputs) {
            own_outputs.sort_by(|a, b| a.name.cmp(&b.name));
            baseline_outputs.sort_by(|a, b| a.name.cmp(&b.name));
        }
        if own_outputs.len() != baseline_outputs.len() {
            return Ok(Deviation::Unbounded(format!(
                "it returns {}, and the baseline {}",
                self.layout, baseline.layout
            )));
        }

        let deviations = own_outputs.iter().zip(&baseline_outputs).map(|(own, theirs)| own.deviation_from(theirs));
        Deviation::worst(deviations).ok_or_else(|| "neither side returns anything".to_owned())
    }
}

/// One tensor, number or text that a run returned.
struct Output<'a> {
    /// The path to the output, such as `output["logits"]`.
    name: String,
    layout: &'a Operand,
    numbers: Vec<f64>,
}

/// Lists the tensors, numbers and texts in `values`, depth first.
fn flatten(values: &Values) -> Result<Vec<Output<'_>>, String> {
    let mut outputs = Vec::new();
    let mut tensors = values.tensors.iter();
    let mut pending = vec![(String::new(), &values.layout)];
    while let Some((name, layout)) = pending.pop() {
        let numbers = match layout {
            Operand::List(items) => {
                pending.extend(items.iter().enumerate().rev().map(|(index, item)| (format!("{name}[{index}]"), item)));
                continue;
            }
            Operand::Dict(entries) => {
                pending.extend(entries.iter().rev().map(|(key, item)| (format!("{name}[{key:?}]"), item)));
                continue;
            }
            Operand::None => continue,
            Operand::Tensor { .. } => Values::numbers(tensors.next().ok_or("a tensor is missing")?).collect(),
            Operand::Bool(flag) => vec![f64::from(*flag)],
            Operand::Int(number) => vec![*number as f64],
            Operand::Float(number) => vec![*number],
            Operand::Text(_) => Vec::new(),
            Operand::Ragged(_) | Operand::Opaque => {
                return Err(format!("output{name} is not a plain tensor, a number or text"));
            }
        };
        outputs.push(Output { name: format!("output{name}"), layout, numbers });
    }
    Ok(outputs)
}

impl Output<'_> {
    fn deviation_from(&self, baseline: &Self) -> Deviation {
        let name = &self.name;
        let shape = |output: &Self| output.layout.shape().unwrap_or_default().to_vec();
        if shape(self) != shape(baseline) || self.numbers.len() != baseline.numbers.len() {
            let own = display::shape(&shape(self));
            let theirs = display::shape(&shape(baseline));
            return Deviation::Unbounded(format!("the shape of its {name} is {own}, and the baseline's is {theirs}"));
        }
        if matches!(self.layout, Operand::Text(_)) && self.layout != baseline.layout {
            return Deviation::Unbounded(format!("its {name} is other text than the baseline's"));
        }
        if !self.numbers.is_empty() && self.numbers.iter().chain(&baseline.numbers).all(|number| number.is_nan()) {
            return Deviation::Unbounded(format!(
                "its {name} is all NaN, as is the baseline's, so nothing can be compared"
            ));
        }
        let mut squared_difference = 0.0;
        let mut squared_baseline = 0.0;
        for (own, theirs) in self.numbers.iter().zip(&baseline.numbers) {
            if own.is_finite() && theirs.is_finite() {
                squared_difference += (own - theirs) * (own - theirs);
                squared_baseline += theirs * theirs;
                continue;
            }
            // An infinity or a NaN that both outputs have, as in a mask, is no error.
            if own != theirs && !(own.is_nan() && theirs.is_nan()) {
                return Deviation::Unbounded(format!("its {name} has {own} where the baseline's has {theirs}"));
            }
        }
        let error = if squared_difference == 0.0 { 0.0 } else { (squared_difference / squared_baseline).sqrt() };
        if error.is_finite() {
            Deviation::Relative { error: Fraction(error), output: name.clone() }
        } else if squared_baseline == 0.0 {
            Deviation::Unbounded(format!("the baseline's {name} is all zeros, and its own is not"))
        } else {
            Deviation::Unbounded(format!("its {name} differs, and is too large to say by how much"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(numbers: &[f64]) -> Values {
        Values::tensor(vec![numbers.len() as i64], "float32", numbers.iter().copied())
    }

    fn dict(entries: [(&str, &[f64]); 2]) -> Values {
        let layout =
            Operand::Dict(entries.iter().map(|(key, numbers)| (key.to_string(), row(numbers).layout)).collect());
        Values { layout, ..Values::list(entries.map(|(_, numbers)| row(numbers))) }
    }

    fn relative(error: f64, output: &str) -> Result<Deviation, String> {
        Ok(Deviation::Relative { error: Fraction(error), output: output.to_owned() })
    }

    #[test]
    fn the_worst_output_counts_however_small_it_is_beside_the_others() {
        let baseline = dict([("large", &[3e6, 4e6]), ("small", &[3.0, 4.0])]);
        let reordered = dict([("small", &[3.0, 5.0]), ("large", &[3e6, 4.1e6])]);
        assert_eq!(reordered.deviation_from(&baseline), relative(0.2, "output[\"small\"]"));
        let as_a_tuple = Values::list([row(&[3e6, 4e6]), row(&[3.0, 4.5])]);
        assert_eq!(as_a_tuple.deviation_from(&baseline), relative(0.1, "output[1]"));
    }

    #[test]
    fn what_both_sides_lack_is_no_error_and_what_one_does_is_beyond_any_limit() {
        let masked = row(&[f64::NEG_INFINITY, f64::NAN, 0.0]);
        assert_eq!(masked.deviation_from(&masked), relative(0.0, "output"));
        for (own, baseline, reason) in [
            (row(&[f64::NAN]), row(&[1.0]), "has NaN where the baseline's has 1"),
            (row(&[f64::NAN; 2]), row(&[f64::NAN; 2]), "nothing can be compared"),
            (row(&[1.0]), row(&[0.0]), "is all zeros"),
            (row(&[1.0]), row(&[1.0, 1.0]), "is 1, and the baseline's is 2"),
            (Values::list([row(&[1.0]), row(&[1.0])]), row(&[1.0]), "it returns [float32 1, float32 1]"),
        ] {
            let deviation = own.deviation_from(&baseline);
            assert!(matches!(&deviation, Ok(Deviation::Unbounded(why)) if why.contains(reason)), "{deviation:?}");
        }
        assert!(Values::default().deviation_from(&Values::default()).is_err());
    }
}
