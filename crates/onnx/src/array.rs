//! Tensors as plain bytes, of the types that an input or an output can have.

use anyhow::{Result, ensure};
use half::{bf16, f16};
use latency_budget_core::model::{Layout, Operand, Values};

#[derive(Debug)]
pub struct Element {
    /// In `TensorProto.DataType`.
    pub code: i32,
    /// PyTorch's.
    pub name: &'static str,
    /// In a `.npy` file and a `.safetensors` file.
    stored_as: [&'static str; 2],
    pub size: usize,
    read: fn(&[u8]) -> f64,
    write: fn(f64, &mut Vec<u8>),
}

macro_rules! element {
    ($code:literal, $name:literal, $stored_as:expr, $type:ty) => {
        element!($code, $name, $stored_as, $type, |it: $type| it as f64, |it: f64| it as $type)
    };
    ($code:literal, $name:literal, $stored_as:expr, $type:ty, $widen:expr, $narrow:expr) => {
        Element {
            code: $code,
            name: $name,
            stored_as: $stored_as,
            size: size_of::<$type>(),
            read: |bytes| $widen(<$type>::from_le_bytes(bytes.try_into().expect("it is given one element"))),
            write: |number, bytes| bytes.extend_from_slice(&$narrow(number).to_le_bytes()),
        }
    };
}

static ELEMENTS: [Element; 13] = [
    element!(1, "float32", ["f4", "F32"], f32),
    element!(2, "uint8", ["u1", "U8"], u8),
    element!(3, "int8", ["i1", "I8"], i8),
    element!(4, "uint16", ["u2", "U16"], u16),
    element!(5, "int16", ["i2", "I16"], i16),
    element!(6, "int32", ["i4", "I32"], i32),
    element!(7, "int64", ["i8", "I64"], i64),
    element!(9, "bool", ["b1", "BOOL"], u8, f64::from, |it: f64| u8::from(it != 0.0)),
    element!(10, "float16", ["f2", "F16"], f16, f16::to_f64, f16::from_f64),
    element!(11, "float64", ["f8", "F64"], f64),
    element!(12, "uint32", ["u4", "U32"], u32),
    element!(13, "uint64", ["u8", "U64"], u64),
    element!(16, "bfloat16", ["", "BF16"], bf16, bf16::to_f64, bf16::from_f64),
];

pub fn elements_in(shape: &[i64]) -> u64 {
    shape.iter().fold(1, |product: u64, size| product.saturating_mul(u64::try_from(*size).unwrap_or(0)))
}

impl Element {
    pub fn with_code(code: i32) -> Option<&'static Self> {
        ELEMENTS.iter().find(|element| element.code == code)
    }

    /// By PyTorch's name, or a file's.
    pub fn named(name: &str) -> Option<&'static Self> {
        ELEMENTS.iter().find(|element| element.name == name || element.stored_as.contains(&name))
    }

    pub fn is_float(&self) -> bool {
        self.name.contains("float")
    }

    pub fn bytes_for(&self, shape: &[i64]) -> usize {
        (elements_in(shape) as usize).saturating_mul(self.size)
    }

    pub fn numbers<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = f64> + use<'a> {
        bytes.chunks_exact(self.size).map(self.read)
    }
}

#[derive(Clone)]
pub struct Array {
    pub element: &'static Element,
    pub shape: Vec<i64>,
    /// In row-major order. There may be more than the shape takes.
    pub bytes: Vec<u8>,
}

impl Array {
    /// It is an error if a whole-number type cannot hold one of them.
    pub fn of(element: &'static Element, shape: &[i64], numbers: impl Iterator<Item = f64>) -> Result<Self> {
        let (mut bytes, must_be_exact) = (Vec::with_capacity(element.bytes_for(shape)), !element.is_float());
        for number in numbers {
            (element.write)(number, &mut bytes);
            let is_kept = || (element.read)(&bytes[bytes.len() - element.size..]) == number;
            ensure!(!must_be_exact || is_kept(), "{} cannot hold {number}", element.name);
        }
        ensure!(bytes.len() >= element.bytes_for(shape), "it has fewer values than its shape takes");
        Ok(Self { element, shape: shape.to_vec(), bytes })
    }

    pub fn numbers(&self) -> impl Iterator<Item = f64> {
        self.element.numbers(&self.bytes[..self.element.bytes_for(&self.shape)])
    }

    pub fn describe(&self) -> Operand {
        Operand::Tensor { shape: self.shape.clone(), dtype: self.element.name.to_owned(), layout: Layout::Contiguous }
    }

    pub fn values(&self) -> Values {
        Values::tensor(self.shape.clone(), self.element.name, self.numbers())
    }
}
