//! `--input` and `--input-shape`.

use std::path::Path;

use toml_edit::{Array, InlineTable, Value};

const ENTRY_EXAMPLE: &str = r#"{ name = "speed", shape = [1], fill = 1.0 }"#;

/// An entry of a profile's `inputs`. It holds only what the user typed, so that the model's graph decides the rest.
#[derive(Clone)]
pub struct Input(InlineTable);

impl Input {
    /// `NAME=SHAPE:DTYPE`, or the entry itself, which can also give values.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim_start().starts_with('{') {
            let entry = text
                .trim()
                .trim_end_matches(',')
                .parse::<Value>()
                .ok()
                .and_then(|value| value.as_inline_table().cloned());
            return entry.map(Self).ok_or_else(|| format!("`{text}` is not an entry like {ENTRY_EXAMPLE}"));
        }
        let (name, rest) = text.split_once('=').map_or((None, text), |(name, rest)| (Some(name.trim()), rest));
        let (shape, dtype) = rest.split_once(':').map_or((rest, None), |(shape, dtype)| (shape, Some(dtype)));
        let fields =
            [("name", name.map(Value::from)), ("shape", Some(sizes(shape)?)), ("dtype", dtype.map(Value::from))];
        Ok(Self(fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()))
    }

    pub fn parse_shape(text: &str) -> Result<Self, String> {
        Ok(Self(InlineTable::from_iter([("shape", sizes(text)?)])))
    }

    /// Without one, it is passed by position.
    pub fn name(&self) -> Option<&str> {
        self.0.get("name")?.as_str()
    }

    pub fn shape(&self) -> Option<&Value> {
        self.0.get("shape")
    }

    /// `to_path` is given each path as it was typed, and returns it as the profile must have it.
    pub fn entry(&self, to_path: impl Fn(&Path) -> anyhow::Result<String>) -> anyhow::Result<InlineTable> {
        let mut entry = self.0.clone();
        for key in ["file", "files"] {
            if let Some(typed) = self.0.get(key).and_then(Value::as_str) {
                entry.insert(key, to_path(Path::new(typed))?.into());
            }
        }
        Ok(entry)
    }
}

fn sizes(shape: &str) -> Result<Value, String> {
    let sizes = shape.trim_matches(['(', ')', '[', ']', ',', ' ']).split(['x', 'X', '×', ',']);
    let sizes = sizes.map(|size| size.trim().parse::<i64>()).collect::<Result<Array, _>>();
    sizes.map(Value::from).map_err(|_| format!("`{shape}` is not a shape like 1x3x224x224"))
}

#[test]
fn an_entry_has_what_was_typed_and_no_guess_at_its_values() {
    let entry = |text| {
        Input::parse(text).map(|input| input.entry(|path| Ok(format!("../{}", path.display()))).unwrap().to_string())
    };
    assert_eq!(entry("2x3").unwrap(), "{ shape = [2, 3] }");
    assert_eq!(entry("ids=1x64:int64").unwrap(), r#"{ name = "ids", shape = [1, 64], dtype = "int64" }"#);
    assert_eq!(entry(ENTRY_EXAMPLE).unwrap(), ENTRY_EXAMPLE);
    assert_eq!(Input::parse(ENTRY_EXAMPLE).unwrap().name(), Some("speed"));
    assert_eq!(entry("{ file = 'a.npy' },").unwrap(), r#"{ file = "../a.npy" }"#);
    assert!(entry("{ name = speed }").unwrap_err().contains("is not an entry like"));
    assert!(entry("ids=1xN").unwrap_err().contains("is not a shape like"));
}
