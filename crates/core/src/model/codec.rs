//! Converts between numbers and the little-endian bytes of a tensor's elements.
//!
//! Inputs are made and outputs are read through these conversions, so that neither needs a runtime. They cover the
//! real types that a model computes in. The 8-bit floats and the complex types are left to the runtime.

use half::{bf16, f16};

use super::dtype::DType;

/// The conversions for the elements of one type.
#[derive(Clone, Copy)]
pub struct Codec {
    pub dtype: DType,
    decode_one: fn(&[u8]) -> f64,
    encode_many: fn(usize, &mut dyn FnMut() -> f64) -> Vec<u8>,
}

/// Makes the codec of a type that is stored as the Rust type `$stored`.
macro_rules! codec {
    ($dtype:expr, $stored:ty) => {
        codec!($dtype, $stored, |stored| stored as f64, |number| number as $stored)
    };
    ($dtype:expr, $stored:ty, |$element:ident| $widen:expr, |$number:ident| $narrow:expr) => {
        Codec {
            dtype: $dtype,
            decode_one: |bytes| {
                let $element = <$stored>::from_le_bytes(bytes.try_into().expect("it is given one element"));
                $widen
            },
            encode_many: |count, next_number| {
                bytes_of_elements(count, || {
                    let $number = next_number();
                    $narrow.to_le_bytes()
                })
            },
        }
    };
}

impl Codec {
    /// Returns `None` for the 8-bit floats and the complex types.
    pub fn of(dtype: DType) -> Option<Self> {
        Some(match dtype {
            DType::Float16 => codec!(dtype, f16, |stored| stored.to_f64(), |number| f16::from_f64(number)),
            DType::BFloat16 => codec!(dtype, bf16, |stored| stored.to_f64(), |number| bf16::from_f64(number)),
            DType::Float32 => codec!(dtype, f32),
            DType::Float64 => codec!(dtype, f64, |stored| stored, |number| number),
            DType::Uint8 => codec!(dtype, u8),
            DType::Uint16 => codec!(dtype, u16),
            DType::Uint32 => codec!(dtype, u32),
            DType::Uint64 => codec!(dtype, u64),
            DType::Int8 => codec!(dtype, i8),
            DType::Int16 => codec!(dtype, i16),
            DType::Int32 => codec!(dtype, i32),
            DType::Int64 => codec!(dtype, i64),
            DType::Bool => codec!(dtype, u8, |stored| f64::from(stored), |number| u8::from(number != 0.0)),
            _ => return None,
        })
    }

    /// Returns the codec in which values for `dtype` are made. A type without a codec is made as float32, and the
    /// runtime casts the result.
    pub fn for_making(dtype: DType) -> Self {
        Self::of(dtype).or(Self::of(DType::Float32)).expect("float32 has a codec")
    }

    /// Returns the number in each element of `bytes`.
    pub fn decode(self, bytes: &[u8]) -> impl Iterator<Item = f64> {
        bytes.chunks_exact(self.dtype.size()).map(self.decode_one)
    }

    /// Returns the bytes of `count` elements, each with the result of one call of `next_number`.
    pub fn encode(self, count: usize, mut next_number: impl FnMut() -> f64) -> Vec<u8> {
        (self.encode_many)(count, &mut next_number)
    }

    /// Returns what becomes of `number` when it is stored in this type.
    pub fn round(self, number: f64) -> f64 {
        (self.decode_one)(&self.encode(1, || number))
    }
}

/// Returns the bytes of `count` elements, each made by one call of `next_element`.
pub fn bytes_of_elements<const SIZE: usize>(count: usize, mut next_element: impl FnMut() -> [u8; SIZE]) -> Vec<u8> {
    let mut bytes = vec![0; count * SIZE];
    let (elements, _) = bytes.as_chunks_mut::<SIZE>();
    // `cargo test` builds this without optimisation, where an iterator would cost several calls for each element.
    let mut index = 0;
    while index < count {
        elements[index] = next_element();
        index += 1;
    }
    bytes
}
