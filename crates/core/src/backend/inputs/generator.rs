//! Generates the bytes of an input from its shape, its type and its `Contents`.
//!
//! The values depend only on the seed and on how many inputs were generated before. So they are the same for the
//! candidate and the baseline, in every process, on every device and in every back end.
//!
//! `cargo test` builds this code without optimisation, and an input can have tens of millions of elements. So only the
//! first million or so are drawn one by one. The rest are copied from those, in stretches that start at random places,
//! which keeps the distribution of each element.

use anyhow::{Context, Result};

use super::random::RandomStream;
use super::windows;
use crate::model::{Array, Codec, DType, bytes_of_elements, elements_in};
use crate::profile::Contents;
use crate::util::display;

/// This many elements of an input are drawn one by one before any are copied.
const DRAWN_ELEMENTS: usize = 1 << 20;

/// Integers from a wide range are drawn until each has come up this often on average. Indices must reach nearly every
/// row of a large table, or the model would find more of that table in the CPU's cache than it does in production.
const DRAWS_FOR_EACH_INTEGER: usize = 8;

/// The elements in one copied stretch. It is prime, so that the stretches do not line up with a tensor's rows.
const STRETCH_ELEMENTS: usize = 1021;

/// Generates the inputs of one model, one after another.
///
/// Each result has the type that `Codec::for_making` chooses. A runtime must therefore cast it if the input is an
/// 8-bit float or is complex.
#[derive(Clone)]
pub struct InputGenerator {
    /// Each input gets a seed of its own from here, so its values do not depend on the sizes of the other inputs.
    seeds: RandomStream,
}

impl InputGenerator {
    pub fn new(seed: u64) -> Self {
        Self { seeds: RandomStream::new(seed) }
    }

    /// Returns an array with exactly the elements that `shape` takes.
    pub fn tensor(&mut self, dtype: DType, shape: &[i64], contents: Contents) -> Result<Array> {
        self.generate(dtype, shape, contents, 0)
    }

    /// Returns the series of which each run takes a window. It is longer than `shape` unless `contents` is a fill.
    pub fn series(&mut self, dtype: DType, shape: &[i64], contents: Contents) -> Result<Array> {
        self.generate(dtype, shape, contents, if contents.is_random() { windows::POSITIONS } else { 0 })
    }

    fn generate(&mut self, dtype: DType, shape: &[i64], contents: Contents, extra_elements: u64) -> Result<Array> {
        let random = &mut RandomStream::new(self.seeds.bits());
        let codec = Codec::for_making(dtype);
        let element_size = codec.dtype.size();
        let count = elements_in(shape).saturating_add(extra_elements) as usize;
        let length = count.saturating_mul(element_size);

        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(length)
            .with_context(|| format!("there is no memory for a tensor of {}", display::bytes(length as f64)))?;
        bytes.extend_from_slice(&first_elements(codec, contents, count, random)?);
        extend_with_copies(&mut bytes, length, element_size, random);
        Ok(Array { dtype: codec.dtype, shape: shape.to_vec(), bytes })
    }
}

/// Returns the bytes of those of an input's `count` elements that are not copies of others.
fn first_elements(codec: Codec, contents: Contents, count: usize, random: &mut RandomStream) -> Result<Vec<u8>> {
    let drawn = count.min(DRAWN_ELEMENTS);
    match contents {
        Contents::Fill(value) => Ok(Array::from_numbers(codec.dtype, &[], &[value])?.bytes.repeat(drawn)),
        Contents::Random if codec.dtype.is_float() => Ok(codec.encode(drawn, || random.normal())),
        Contents::Random => uniform_integers(codec.dtype, 0.0, 2.0, count, random),
        Contents::Uniform { low, high } if codec.dtype.is_float() => {
            let width = width_that_rounds_below(codec, low, high);
            Ok(codec.encode(drawn, || low + width * random.fraction()))
        }
        Contents::Uniform { low, high } => uniform_integers(codec.dtype, low, high, count, random),
    }
}

/// Returns how far above `low` a float may be drawn. A range leaves out `high`, to which a number just below it would
/// be rounded in a narrow type.
fn width_that_rounds_below(codec: Codec, low: f64, high: f64) -> f64 {
    let width = high - low;
    let mut margin = (width * f64::EPSILON).max(f64::MIN_POSITIVE);
    while margin < width && codec.round(low + (width - margin)) >= high {
        margin *= 2.0;
    }
    (width - margin).max(0.0)
}

/// Draws at most `count` integers from `low` up to `high`, which is left out.
fn uniform_integers(dtype: DType, low: f64, high: f64, count: usize, random: &mut RandomStream) -> Result<Vec<u8>> {
    // The profile's reader cannot check a range against a type that only the model's file gives.
    Array::from_numbers(dtype, &[2], &[low, high.ceil() - 1.0])?;
    let choices = (high.ceil() - low) as u64;
    let drawn = count.min(DRAWN_ELEMENTS.max((choices as usize).saturating_mul(DRAWS_FOR_EACH_INTEGER)));

    // In two's complement, the same sum and the same truncation serve signed and unsigned types.
    let least = low as i128 as u64;
    let mut next = || least.wrapping_add(random.below(choices));
    Ok(match dtype.size() {
        1 => bytes_of_elements(drawn, || [next() as u8]),
        2 => bytes_of_elements(drawn, || (next() as u16).to_le_bytes()),
        4 => bytes_of_elements(drawn, || (next() as u32).to_le_bytes()),
        _ => bytes_of_elements(drawn, || next().to_le_bytes()),
    })
}

/// Lengthens `bytes` to `length` with stretches of the elements that it already has.
fn extend_with_copies(bytes: &mut Vec<u8>, length: usize, element_size: usize, random: &mut RandomStream) {
    let drawn = bytes.len() / element_size;
    while bytes.len() < length {
        let start = random.below((drawn - STRETCH_ELEMENTS) as u64) as usize * element_size;
        let stretch = (STRETCH_ELEMENTS * element_size).min(length - bytes.len());
        bytes.extend_from_within(start..start + stretch);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn numbers(array: &Array) -> Vec<f64> {
        Codec::of(array.dtype).unwrap().decode(&array.bytes).collect()
    }

    fn generated(dtype: DType, count: usize, contents: Contents) -> Vec<f64> {
        numbers(&InputGenerator::new(0).tensor(dtype, &[count as i64], contents).unwrap())
    }

    fn distinct(numbers: &[f64]) -> Vec<f64> {
        let mut sorted = numbers.to_vec();
        sorted.sort_by(f64::total_cmp);
        sorted.dedup();
        sorted
    }

    #[test]
    fn the_seed_and_the_position_of_an_input_alone_decide_its_values() {
        let second_input = |seed, first_size, first_contents| {
            let mut generator = InputGenerator::new(seed);
            let first = generator.tensor(DType::Float32, &[first_size], first_contents).unwrap();
            let second = generator.tensor(DType::Float32, &[4], Contents::Random).unwrap();
            assert_ne!(first, second);
            second
        };
        assert_eq!(second_input(7, 4, Contents::Random), second_input(7, 900, Contents::Fill(1.0)));
        assert_ne!(second_input(7, 4, Contents::Random), second_input(8, 4, Contents::Random));
    }

    #[test]
    fn random_floats_are_standard_normal_where_they_are_drawn_and_where_they_are_copied() {
        const SAMPLE: usize = 200_000;
        let all = generated(DType::Float32, DRAWN_ELEMENTS + SAMPLE, Contents::Random);
        assert_eq!(all.len(), DRAWN_ELEMENTS + SAMPLE);
        for part in [&all[..SAMPLE], &all[DRAWN_ELEMENTS..]] {
            let mean_of = |of: fn(f64) -> f64| part.iter().copied().map(of).sum::<f64>() / SAMPLE as f64;
            assert!(mean_of(|number| number).abs() < 0.01);
            assert!((mean_of(|number| number * number) - 1.0).abs() < 0.02);
            assert!((mean_of(|number| f64::from(number.abs() > 1.96)) - 0.05).abs() < 0.003);
            assert!(distinct(part).len() > SAMPLE * 3 / 4);
        }
    }

    #[test]
    fn every_type_gets_its_fill_and_stays_within_its_range() {
        for dtype in DType::all() {
            assert_eq!(generated(dtype, 3, Contents::Fill(1.0)), [1.0; 3], "{dtype}");
            let range = if dtype == DType::Bool { 0.0..2.0 } else { 3.0..7.0 };
            let values = distinct(&generated(dtype, 5000, Contents::Uniform { low: range.start, high: range.end }));
            assert!(values.iter().all(|value| range.contains(value)), "{dtype}: {values:?}");
            assert!(values[0] < range.start + 0.1 && values[values.len() - 1] >= range.end - 1.0, "{dtype}");
        }
    }

    #[test]
    fn integers_are_zero_or_one_unless_they_have_a_range() {
        assert_eq!(distinct(&generated(DType::Int64, 100, Contents::Random)), [0.0, 1.0]);
        let signed_bytes = generated(DType::Int8, 10_000, Contents::Uniform { low: -128.0, high: 128.0 });
        assert_eq!(distinct(&signed_bytes), (-128..128).map(f64::from).collect::<Vec<_>>());
    }

    #[test]
    fn indices_reach_the_rows_of_a_table_that_is_larger_than_what_is_usually_drawn() {
        let rows = Contents::Uniform { low: 0.0, high: 2_f64.powi(62) };
        let count = DRAWN_ELEMENTS + 5000;
        let indices = InputGenerator::new(0).tensor(DType::Int64, &[count as i64], rows).unwrap();
        let (indices, _) = indices.bytes.as_chunks::<8>();
        let last: HashSet<_> = indices[DRAWN_ELEMENTS..].iter().collect();
        assert!(!indices[..DRAWN_ELEMENTS].iter().step_by(50).any(|index| last.contains(index)));
        assert!(last.iter().any(|index| index[0] % 2 == 1), "the lowest bits are random too");
    }

    #[test]
    fn only_a_random_series_is_longer_than_its_shape() {
        let length = |contents| numbers(&InputGenerator::new(0).series(DType::Uint8, &[2, 3], contents).unwrap()).len();
        assert_eq!(length(Contents::Random), 6 + windows::POSITIONS as usize);
        assert_eq!(length(Contents::Fill(1.0)), 6);
    }

    #[test]
    fn what_cannot_be_generated_is_an_error() {
        let error = |shape: &[i64], contents| {
            InputGenerator::new(0).tensor(DType::Uint8, shape, contents).unwrap_err().to_string()
        };
        assert_eq!(error(&[1], Contents::Fill(0.5)), "uint8 cannot hold 0.5");
        assert_eq!(error(&[1], Contents::Uniform { low: 0.0, high: 300.0 }), "uint8 cannot hold 299");
        assert!(error(&[i64::MAX, 4], Contents::Random).starts_with("there is no memory"));
    }
}
