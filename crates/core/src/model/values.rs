//! What a run took or returned, including the contents of its tensors, in a form that no back end owns. Workers send
//! these values to the controller, so that the baseline can be given the candidate's inputs and their outputs can be
//! compared. `deviation.rs` does that comparison.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::operand::{Layout, Operand};

/// An operand together with the elements of its tensors.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Values {
    /// The nesting, the types and the shapes.
    pub layout: Operand,
    /// The elements of each tensor in `layout`, depth first, as `f64` in this machine's byte order.
    pub tensors: Vec<ByteBuf>,
}

/// Whether to read only the shapes of some values, or their elements too.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Shapes,
    Contents,
}

/// A run's arguments, each with its name if it is passed by name.
pub type Arguments = Vec<(Option<String>, Values)>;

/// The inputs and outputs of the first run after loading.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evaluation {
    /// The inputs are `None` for code that makes its own.
    pub inputs: Option<Arguments>,
    pub outputs: Values,
}

impl Values {
    pub fn tensor(shape: Vec<i64>, dtype: &str, elements: impl Iterator<Item = f64>) -> Self {
        let bytes: Vec<u8> = elements.flat_map(f64::to_ne_bytes).collect();
        Self {
            layout: Operand::Tensor { shape, dtype: dtype.to_owned(), layout: Layout::Contiguous },
            tensors: vec![bytes.into()],
        }
    }

    /// Decodes the elements of one of `tensors`.
    pub fn numbers(tensor: &ByteBuf) -> impl Iterator<Item = f64> {
        let (numbers, _) = tensor.as_chunks();
        numbers.iter().map(|number| f64::from_ne_bytes(*number))
    }

    /// Joins `items` into one list.
    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        let (layouts, tensors): (Vec<_>, Vec<_>) = items.into_iter().map(|item| (item.layout, item.tensors)).unzip();
        Self { layout: Operand::List(layouts), tensors: tensors.concat() }
    }
}
