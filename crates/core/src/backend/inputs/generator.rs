//! Generates the bytes of an input from its shape, its type and its `Contents`.
//!
//! The values depend only on the seed and on how many inputs were generated before. So they are the same for the
//! candidate and the baseline, in every process, on every device and in every back end.
//!
//! `cargo test` builds this code without optimisation, and an input can have tens of millions of elements. So only the
//! first million or so are drawn one by one. The rest are copied from those, in stretches that start at random places,
//! which keeps the distribution of each element.

use anyhow::{Result, ensure};

use super::random::RandomStream;
use super::windows;
use crate::model::{Array, Buffer, Codec, DType, bytes_of_elements, elements_in};
use crate::profile::Contents;

/// This many elements of an input are drawn one by one before any are copied.
const DRAWN_ELEMENTS: usize = 1 << 20;

/// Integers from a wide range are drawn until each has come up this often on average. Indices must reach nearly every
/// row of a large table, or the model would find more of that table in the CPU's cache than it does in production.
const DRAWS_FOR_EACH_INTEGER: usize = 8;

/// The elements in one copied stretch. It is prime, so that the stretches do not line up with a tensor's rows.
const STRETCH_ELEMENTS: usize = 1021;

/// Elements are drawn this many at a time, so that no large temporary buffer is needed.
const BATCH_ELEMENTS: usize = 4096;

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
    pub fn tensor<Bytes: Buffer>(&mut self, dtype: DType, shape: &[i64], contents: Contents) -> Result<Array<Bytes>> {
        self.generate(dtype, shape, contents, 0)
    }

    /// Returns the series of which each run takes a window. It is longer than `shape` unless `contents` is a fill.
    pub fn series<Bytes: Buffer>(&mut self, dtype: DType, shape: &[i64], contents: Contents) -> Result<Array<Bytes>> {
        self.generate(dtype, shape, contents, if contents.is_random() { windows::POSITIONS } else { 0 })
    }

    fn generate<Bytes: Buffer>(
        &mut self,
        dtype: DType,
        shape: &[i64],
        contents: Contents,
        extra_elements: u64,
    ) -> Result<Array<Bytes>> {
        let random = &mut RandomStream::new(self.seeds.bits());
        let codec = Codec::for_making(dtype);
        let distribution = Distribution::new(codec, contents)?;
        let count = elements_in(shape).saturating_add(extra_elements) as usize;
        let mut bytes = Bytes::allocate(count.saturating_mul(codec.dtype.size()))?;

        let drawn = count.min(distribution.most_drawn());
        for done in (0..drawn).step_by(BATCH_ELEMENTS) {
            bytes.push_bytes(&distribution.draw(codec, BATCH_ELEMENTS.min(count - done), random));
        }
        extend_with_copies(&mut bytes, count, codec.dtype.size(), random);
        Ok(Array { dtype: codec.dtype, shape: shape.to_vec(), bytes })
    }
}

/// What a `Contents` means for one type.
enum Distribution {
    /// Every element has these bytes.
    Constant(Vec<u8>),
    StandardNormal,
    UniformFloats {
        low: f64,
        width: f64,
    },
    /// `least` is in two's complement, so that the same sum and the same truncation serve signed and unsigned types.
    UniformIntegers {
        least: u64,
        choices: u64,
    },
}

impl Distribution {
    /// Fails if the type cannot hold the values. The profile's reader cannot check that for a type that only the
    /// model's file gives.
    fn new(codec: Codec, contents: Contents) -> Result<Self> {
        Ok(match contents {
            Contents::Fill(value) => Self::Constant(Array::from_numbers(codec.dtype, &[], &[value])?.bytes),
            Contents::Random if codec.dtype.is_float() => Self::StandardNormal,
            Contents::Random => Self::UniformIntegers { least: 0, choices: 2 },
            Contents::Uniform { low, high } if codec.dtype.is_float() => {
                ensure!(
                    codec.round(low).is_finite() && codec.round(high).is_finite(),
                    "the `range` from {low} to {high} does not fit {}; narrow it, or use a wider `dtype`",
                    codec.dtype
                );
                Self::UniformFloats { low, width: width_that_rounds_below(codec, low, high) }
            }
            Contents::Uniform { low, high } => {
                Array::from_numbers(codec.dtype, &[2], &[low, high.ceil() - 1.0])?;
                Self::UniformIntegers { least: low as i128 as u64, choices: (high.ceil() - low) as u64 }
            }
        })
    }

    /// Returns how many elements are drawn one by one before any are copied.
    fn most_drawn(&self) -> usize {
        match *self {
            Self::UniformIntegers { choices, .. } => {
                DRAWN_ELEMENTS.max((choices as usize).saturating_mul(DRAWS_FOR_EACH_INTEGER))
            }
            _ => DRAWN_ELEMENTS,
        }
    }

    /// Returns the bytes of `count` new elements.
    fn draw(&self, codec: Codec, count: usize, random: &mut RandomStream) -> Vec<u8> {
        match *self {
            Self::Constant(ref element) => element.repeat(count),
            Self::StandardNormal => codec.encode(count, || random.normal()),
            Self::UniformFloats { low, width } => codec.encode(count, || low + width * random.fraction()),
            Self::UniformIntegers { least, choices } => {
                // These do not go through the codec, whose `f64` would lose the lowest bits of a large integer.
                let mut next = || least.wrapping_add(random.below(choices));
                match codec.dtype.size() {
                    1 => bytes_of_elements(count, || [next() as u8]),
                    2 => bytes_of_elements(count, || (next() as u16).to_le_bytes()),
                    4 => bytes_of_elements(count, || (next() as u32).to_le_bytes()),
                    _ => bytes_of_elements(count, || next().to_le_bytes()),
                }
            }
        }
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

/// Lengthens `bytes` to `count` elements with stretches of the elements that it already has.
fn extend_with_copies(bytes: &mut impl Buffer, count: usize, element_size: usize, random: &mut RandomStream) {
    let drawn = bytes.filled().len() / element_size;
    for done in (drawn..count).step_by(STRETCH_ELEMENTS) {
        let start = random.below((drawn - STRETCH_ELEMENTS) as u64) as usize;
        let end = start + STRETCH_ELEMENTS.min(count - done);
        let stretch = bytes.filled()[start * element_size..end * element_size].to_vec();
        bytes.push_bytes(&stretch);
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
            let first: Array = generator.tensor(DType::Float32, &[first_size], first_contents).unwrap();
            let second: Array = generator.tensor(DType::Float32, &[4], Contents::Random).unwrap();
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
        let indices: Array = InputGenerator::new(0).tensor(DType::Int64, &[count as i64], rows).unwrap();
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
    fn a_range_beyond_a_float_types_largest_number_is_refused() {
        let generate = |low, high| -> Result<Array> {
            InputGenerator::new(0).tensor(DType::Float16, &[4], Contents::Uniform { low, high })
        };
        assert!(generate(-65504.0, 65504.0).is_ok());
        for (low, high) in [(0.0, 1e6), (0.0, 70000.0), (-1e6, 0.0)] {
            let error = generate(low, high).expect_err("float16 ends at 65504").to_string();
            assert!(error.contains("does not fit float16"), "{error}");
        }
    }

    #[test]
    fn what_cannot_be_generated_is_an_error() {
        let error = |shape: &[i64], contents| {
            InputGenerator::new(0).tensor::<Vec<u8>>(DType::Uint8, shape, contents).unwrap_err().to_string()
        };
        assert_eq!(error(&[1], Contents::Fill(0.5)), "uint8 cannot hold 0.5");
        assert_eq!(error(&[1], Contents::Uniform { low: 0.0, high: 300.0 }), "uint8 cannot hold 299");
        assert!(error(&[i64::MAX, 4], Contents::Random).starts_with("there is no memory"));
    }
}
