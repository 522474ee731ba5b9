//! Parses the flags `--input` and `--input-shape`, which say what to call a model with.
//!
//! Each becomes an entry of the `inputs` of the profile that `init`, `profile` or `compare` writes.

use std::path::Path;

use toml_edit::{Array, InlineTable, Value};

const ENTRY_EXAMPLE: &str = r#"{ name = "speed", shape = [1], fill = 1.0 }"#;

/// An entry of a profile's `inputs`. It holds only what the user typed, so that the model's graph decides the rest.
#[derive(Clone)]
pub struct Input {
    keys: InlineTable,
}

impl Input {
    /// Parses `NAME=SHAPE:DTYPE`, in which only the shape is required, or a whole entry in TOML, which can give values
    /// too.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim_start().starts_with('{') {
            return match text.trim().trim_end_matches(',').parse() {
                Ok(Value::InlineTable(keys)) => Ok(Self { keys }),
                _ => Err(format!("`{text}` is not an entry like {ENTRY_EXAMPLE}")),
            };
        }
        let (name, rest) = text.split_once('=').map_or((None, text), |(name, rest)| (Some(name.trim()), rest));
        let (shape, dtype) = rest.split_once(':').map_or((rest, None), |(shape, dtype)| (shape, Some(dtype)));
        let fields =
            [("name", name.map(Value::from)), ("shape", Some(sizes(shape)?)), ("dtype", dtype.map(Value::from))];
        Ok(Self { keys: fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect() })
    }

    pub fn parse_shape(text: &str) -> Result<Self, String> {
        Ok(Self { keys: InlineTable::from_iter([("shape", sizes(text)?)]) })
    }

    /// Returns the input's name. An input without one is passed by position.
    pub fn name(&self) -> Option<&str> {
        self.keys.get("name")?.as_str()
    }

    pub fn shape(&self) -> Option<&Value> {
        self.keys.get("shape")
    }

    /// Returns the entry for a profile. `to_path` is given each path as it was typed, and returns it as the profile
    /// must have it.
    pub fn entry(&self, to_path: impl Fn(&Path) -> anyhow::Result<String>) -> anyhow::Result<InlineTable> {
        let mut entry = self.keys.clone();
        for key in ["file", "files"] {
            if let Some(typed) = self.keys.get(key).and_then(Value::as_str) {
                entry.insert(key, to_path(Path::new(typed))?.into());
            }
        }
        Ok(entry)
    }
}

/// Parses a shape such as `1x3x224x224` or `(1, 64)`.
fn sizes(shape: &str) -> Result<Value, String> {
    let sizes = shape.trim_matches(['(', ')', '[', ']', ',', ' ']).split(['x', 'X', '×', ',']);
    let sizes = sizes.map(|size| size.trim().parse::<i64>()).collect::<Result<Array, _>>();
    sizes.map(Value::from).map_err(|_| format!("`{shape}` is not a shape like 1x3x224x224"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_has_what_was_typed_and_no_guess_at_its_values() {
        let entry = |text| {
            Input::parse(text)
                .map(|input| input.entry(|path| Ok(format!("../{}", path.display()))).unwrap().to_string())
        };
        assert_eq!(entry("2x3").unwrap(), "{ shape = [2, 3] }");
        assert_eq!(entry("ids=1x64:int64").unwrap(), r#"{ name = "ids", shape = [1, 64], dtype = "int64" }"#);
        assert_eq!(entry(ENTRY_EXAMPLE).unwrap(), ENTRY_EXAMPLE);
        assert_eq!(Input::parse(ENTRY_EXAMPLE).unwrap().name(), Some("speed"));
        assert_eq!(entry("{ file = 'a.npy' },").unwrap(), r#"{ file = "../a.npy" }"#);
        assert!(entry("{ name = speed }").unwrap_err().contains("is not an entry like"));
        assert!(entry("ids=1xN").unwrap_err().contains("is not a shape like"));
    }
}
