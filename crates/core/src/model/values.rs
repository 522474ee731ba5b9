//! What a run took or returned, with the contents of its tensors, and how far two results lie apart.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{Layout, Operand};
use crate::quantity::Fraction;
use crate::util::display;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Values {
    pub layout: Operand,
    /// The elements of each tensor in `layout`, depth first, as this machine's `f64`.
    pub tensors: Vec<ByteBuf>,
}

/// How much of some values to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Shapes,
    Contents,
}

/// A run's arguments, each with its name if it is passed by one.
pub type Arguments = Vec<(Option<String>, Values)>;

/// The first run after loading.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evaluation {
    /// `None` for code that makes its own.
    pub inputs: Option<Arguments>,
    pub outputs: Values,
}

/// How a model's outputs stand to its baseline's.
#[derive(Clone, Debug, PartialEq)]
pub enum Deviation {
    /// ‖output − baseline's‖ ÷ ‖baseline's‖, of the output for which that is largest.
    Relative { error: Fraction, output: String },
    /// No figure can say it, for this reason.
    Beyond(String),
}

impl Deviation {
    pub fn worst(deviations: impl IntoIterator<Item = Self>) -> Option<Self> {
        let badness = |deviation: &Self| match deviation {
            Self::Relative { error, .. } => error.0,
            Self::Beyond(_) => f64::INFINITY,
        };
        deviations.into_iter().max_by(|a, b| badness(a).total_cmp(&badness(b)))
    }
}

/// One tensor, number or text.
struct Output<'a> {
    name: String,
    layout: &'a Operand,
    numbers: Vec<f64>,
}

impl Values {
    pub fn tensor(shape: Vec<i64>, dtype: &str, elements: impl Iterator<Item = f64>) -> Self {
        let bytes: Vec<u8> = elements.flat_map(f64::to_ne_bytes).collect();
        Self {
            layout: Operand::Tensor { shape, dtype: dtype.to_owned(), layout: Layout::Contiguous },
            tensors: vec![bytes.into()],
        }
    }

    /// The elements of one of `tensors`.
    pub fn numbers(tensor: &ByteBuf) -> impl Iterator<Item = f64> {
        tensor.as_chunks().0.iter().map(|number| f64::from_ne_bytes(*number))
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let (layouts, tensors): (Vec<_>, Vec<_>) = items.into_iter().map(|item| (item.layout, item.tensors)).unzip();
        Self { layout: Operand::List(layouts), tensors: tensors.concat() }
    }

    fn outputs(&self) -> Result<Vec<Output<'_>>, String> {
        let (mut outputs, mut tensors) = (Vec::new(), self.tensors.iter());
        let mut pending = vec![(String::new(), &self.layout)];
        while let Some((name, layout)) = pending.pop() {
            let numbers = match layout {
                Operand::List(items) => {
                    pending
                        .extend(items.iter().enumerate().rev().map(|(index, item)| (format!("{name}[{index}]"), item)));
                    continue;
                }
                Operand::Dict(entries) => {
                    pending.extend(entries.iter().rev().map(|(key, item)| (format!("{name}[{key:?}]"), item)));
                    continue;
                }
                Operand::None => continue,
                Operand::Tensor { .. } => Self::numbers(tensors.next().ok_or("a tensor is missing")?).collect(),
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

    /// Outputs are paired by name if both sides have the same ones, and otherwise in order.
    pub fn deviation_from(&self, baseline: &Self) -> Result<Deviation, String> {
        let (mut own, mut theirs) = (self.outputs()?, baseline.outputs()?);
        let names = |outputs: &[Output]| outputs.iter().map(|output| output.name.clone()).sorted().collect::<Vec<_>>();
        if names(&own) == names(&theirs) {
            [&mut own, &mut theirs].into_iter().for_each(|outputs| outputs.sort_by(|a, b| a.name.cmp(&b.name)));
        }
        if own.len() != theirs.len() {
            return Ok(Deviation::Beyond(format!("it returns {}, and the baseline {}", self.layout, baseline.layout)));
        }

        let deviations = own.iter().zip(&theirs).map(|(own, theirs)| own.deviation_from(theirs));
        Deviation::worst(deviations).ok_or_else(|| "neither side returns anything".to_owned())
    }
}

impl Output<'_> {
    fn deviation_from(&self, baseline: &Self) -> Deviation {
        let name = &self.name;
        let shape = |output: &Self| output.layout.shape().unwrap_or_default().to_vec();
        if shape(self) != shape(baseline) || self.numbers.len() != baseline.numbers.len() {
            let [own, theirs] = [self, baseline].map(|output| display::shape(&shape(output)));
            return Deviation::Beyond(format!("the shape of its {name} is {own}, and the baseline's is {theirs}"));
        }
        if matches!(self.layout, Operand::Text(_)) && self.layout != baseline.layout {
            return Deviation::Beyond(format!("its {name} is other text than the baseline's"));
        }
        if !self.numbers.is_empty() && self.numbers.iter().chain(&baseline.numbers).all(|number| number.is_nan()) {
            return Deviation::Beyond(format!(
                "its {name} is all NaN, as is the baseline's, so nothing can be compared"
            ));
        }
        let (mut squared_difference, mut squared_baseline) = (0.0, 0.0);
        for (own, theirs) in self.numbers.iter().zip(&baseline.numbers) {
            if own.is_finite() && theirs.is_finite() {
                squared_difference += (own - theirs) * (own - theirs);
                squared_baseline += theirs * theirs;
            // A mask of infinities that both sides have is no error.
            } else if own != theirs && !(own.is_nan() && theirs.is_nan()) {
                return Deviation::Beyond(format!("its {name} has {own} where the baseline's has {theirs}"));
            }
        }
        match if squared_difference == 0.0 { 0.0 } else { (squared_difference / squared_baseline).sqrt() } {
            error if error.is_finite() => Deviation::Relative { error: Fraction(error), output: name.clone() },
            _ if squared_baseline == 0.0 => {
                Deviation::Beyond(format!("the baseline's {name} is all zeros, and its own is not"))
            }
            _ => Deviation::Beyond(format!("its {name} differs, and is too large to say by how much")),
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
            assert!(matches!(&deviation, Ok(Deviation::Beyond(why)) if why.contains(reason)), "{deviation:?}");
        }
        assert!(Values::default().deviation_from(&Values::default()).is_err());
    }
}
