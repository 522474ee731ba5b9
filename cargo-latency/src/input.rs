//! `--input` and `--input-shape`.

use toml_edit::{Array, InlineTable, Value};

#[derive(Clone)]
pub struct Input {
    /// Without one, it is passed by position.
    pub name: Option<String>,
    shape: Vec<i64>,
    dtype: Option<String>,
}

impl Input {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (name, rest) =
            text.split_once('=').map_or((None, text), |(name, rest)| (Some(name.trim().to_owned()), rest));
        let (shape, dtype) =
            rest.split_once(':').map_or((rest, None), |(shape, dtype)| (shape, Some(dtype.to_owned())));
        Ok(Self { name, dtype, ..Self::parse_shape(shape)? })
    }

    pub fn parse_shape(text: &str) -> Result<Self, String> {
        let sizes = text.trim_matches(['(', ')', '[', ']', ',', ' ']).split(['x', 'X', '×', ',']);
        let shape = sizes.map(|size| size.trim().parse()).collect::<Result<_, _>>();
        Ok(Self {
            name: None,
            shape: shape.map_err(|_| format!("`{text}` is not a shape like 1x3x224x224"))?,
            dtype: None,
        })
    }

    pub fn shape(&self) -> Value {
        Array::from_iter(self.shape.iter().copied()).into()
    }

    /// As an entry of a profile's `inputs`.
    pub fn entry(&self) -> Value {
        let fields = [
            ("name", self.name.as_ref().map(Value::from)),
            ("shape", Some(self.shape())),
            ("dtype", self.dtype.as_ref().map(Value::from)),
        ];
        InlineTable::from_iter(fields.into_iter().filter_map(|(key, value)| Some((key, value?)))).into()
    }
}
