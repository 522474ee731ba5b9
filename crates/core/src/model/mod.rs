//! The vocabulary for describing a model, which every back end and the rest of the harness share. It has layers,
//! operators, the result of a traced run, and the metrics that a budget can limit. These are plain data types that know
//! no runtime and no profile, so this folder imports only `util`, `quantity` and `stats`.

mod array;
mod buffer;
mod capabilities;
mod codec;
mod compilation;
mod deviation;
mod dtype;
pub mod fingerprint;
mod fold;
mod inspection;
mod layers;
mod limit_kind;
mod metric;
mod operand;
mod pairing;
mod sides;
mod source;
mod structure;
mod values;

pub use array::{Array, MAX_INPUT_BYTES, elements_in, unsupported_dtype};
pub use buffer::Buffer;
pub use capabilities::{Availability, Capabilities, ModelKind, Visibility};
pub use codec::{Codec, bytes_of_elements};
pub use compilation::{Compilation, CompilerEvent};
pub use deviation::Deviation;
pub use dtype::{DType, NumberKind};
pub use fold::{pattern_of, skeleton};
pub use inspection::{Call, Fusions, Inspection, LineTime, TimeSplit, WeightInput, WeightRead};
pub use layers::{LayerTree, is_within, lineage, parent_of};
pub use limit_kind::LimitKind;
pub use metric::{Metric, Subject};
pub use operand::{Arithmetic, Layout, Operand, Operator, TensorType, describe_operands};
pub use pairing::Pairing;
pub use sides::{Role, Sides};
pub use source::SourceLine;
pub use structure::{PACKAGE_FORMAT, Parameter, Structure};
pub use values::{Arguments, Detail, Evaluation, Values};
