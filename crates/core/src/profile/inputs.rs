//! `input_shape` and `inputs`.

use std::fmt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::dtype::DType;
use super::layout::InputLayout;
use super::node::{Entry, Node, Read, Value, find};
use super::sweep::SweepPoint;
use crate::util::display::{self, did_you_mean};

/// For all the generated inputs of a profile together.
pub const MAX_INPUT_BYTES: u64 = 16 << 30;
const MAX_ITEMS: u64 = 65_536;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    Random,
    Uniform { low: f64, high: f64 },
    Fill(f64),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    Generated {
        shape: Vec<i64>,
        dtype: Option<DType>,
        contents: Contents,
    },
    File {
        path: PathBuf,
        key: Option<String>,
        dtype: Option<DType>,
    },
    /// A tensor whose numbers the profile lists, in row-major order.
    Listed {
        shape: Vec<i64>,
        numbers: Vec<f64>,
        dtype: Option<DType>,
    },
    /// In a `Variant`, one `File` has its place.
    Files {
        pattern: String,
        key: Option<String>,
        dtype: Option<DType>,
    },
    /// A generated tensor, or one from a file.
    Arranged(InputLayout, Box<Input>),
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Input>),
    Tuple(Vec<Input>),
    Dict(Vec<(String, Input)>),
}

/// An input, passed by keyword if it has a name.
pub type NamedInput = (Option<String>, Input);

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let typed = |dtype: &Option<DType>| dtype.map(|dtype| format!("{dtype} ")).unwrap_or_default();
        let text = match self {
            Self::Generated { shape, dtype, contents } => {
                let contents = match contents {
                    Contents::Random => String::new(),
                    Contents::Uniform { low, high } => format!(" from {low} to {high}"),
                    Contents::Fill(value) => format!(" of {value}"),
                };
                format!("{}{}{contents}", typed(dtype), display::shape(shape))
            }
            Self::File { path, key, dtype } => {
                let key = key.as_ref().map(|key| format!("[{key}]")).unwrap_or_default();
                format!("{}{}{key}", typed(dtype), crate::util::files::shortened(path).display())
            }
            Self::Listed { shape, numbers, dtype } => {
                format!("{}{} of {}", typed(dtype), display::shape(shape), display::abridged(numbers))
            }
            Self::Files { pattern, key, dtype } => {
                Self::File { path: pattern.into(), key: key.clone(), dtype: *dtype }.to_string()
            }
            Self::Arranged(layout, input) => format!("{input} {layout}"),
            Self::Bool(flag) => flag.to_string(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) => format!("{number:?}"),
            Self::Text(text) => format!("{text:?}"),
            Self::List(items) => format!("[{}]", display::abridged(items)),
            Self::Tuple(items) => format!("({})", display::abridged(items)),
            Self::Dict(entries) => format!("{{{}}}", entries.iter().map(|(key, it)| format!("{key}: {it}")).join(", ")),
        };
        formatter.write_str(&text)
    }
}

impl Input {
    /// Itself, or all that is within it and is no container.
    pub(super) fn leaves_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::List(items) | Self::Tuple(items) => items.iter_mut().flat_map(Self::leaves_mut).collect(),
            Self::Dict(entries) => entries.iter_mut().flat_map(|(_, item)| item.leaves_mut()).collect(),
            Self::Arranged(_, input) => vec![input],
            leaf => vec![leaf],
        }
    }

    pub(super) fn has_layout(&self) -> bool {
        match self {
            Self::List(items) | Self::Tuple(items) => items.iter().any(Self::has_layout),
            Self::Dict(entries) => entries.iter().any(|(_, item)| item.has_layout()),
            leaf => matches!(leaf, Self::Arranged(..)),
        }
    }

    /// The bytes to generate, and the number of values.
    fn size(&self) -> (f64, u64) {
        let total = |parts: &mut dyn Iterator<Item = &Input>| {
            parts.map(Input::size).fold((0.0, 1), |sum, part| (sum.0 + part.0, sum.1 + part.1))
        };
        match self {
            Self::Generated { shape, dtype, .. } => {
                (shape.iter().map(|size| *size as f64).product::<f64>() * dtype.map_or(4.0, DType::bytes), 1)
            }
            Self::List(items) | Self::Tuple(items) => total(&mut items.iter()),
            Self::Dict(entries) => total(&mut entries.iter().map(|(_, input)| input)),
            Self::Arranged(_, input) => input.size(),
            _ => (0.0, 1),
        }
    }
}

/// Reads inputs at one point of a sweep.
pub struct InputReader<'a> {
    pub folder: &'a Path,
    pub point: &'a SweepPoint,
    /// The variables that have been named so far.
    pub used: &'a mut Vec<String>,
    /// A state that grows can begin empty.
    pub least_size: i64,
    /// What the inputs read so far take, since a worker holds all those of a mix.
    pub bytes: &'a mut f64,
}

/// The forms of an input: the key that selects each, and the other keys that it allows.
pub(super) const FORMS: &[(&str, &[&str])] = &[
    ("shape", &["dtype", "range", "fill", "layout"]),
    ("file", &["key", "dtype", "layout"]),
    ("files", &["key", "dtype", "layout"]),
    ("values", &["dtype"]),
    ("value", &[]),
    ("list", &["repeat"]),
    ("tuple", &["repeat"]),
    ("dict", &[]),
];

impl InputReader<'_> {
    /// Reads an `inputs` or an `input_shape` entry.
    pub fn read(&mut self, entry: &Entry) -> Read<Vec<NamedInput>> {
        let mut arguments: Vec<NamedInput> = Vec::new();
        if entry.key == "input_shape" {
            let shape = self.shape(&entry.node)?;
            arguments.push((None, Input::Generated { shape, dtype: None, contents: Contents::Random }));
        } else {
            for node in entry.node.array()? {
                let name = find(node.table()?, "name").map(|name| name.node.text().map(str::to_owned)).transpose()?;
                if name.is_some() && arguments.iter().any(|(earlier, _)| *earlier == name) {
                    return Err(node.problem("an earlier input has the same name"));
                }
                arguments.push((name, self.input(node, true)?));
            }
        }
        *self.bytes += arguments.iter().map(|(_, input)| input.size().0).sum::<f64>();
        if *self.bytes > MAX_INPUT_BYTES as f64 {
            let (bytes, limit) = (display::bytes(*self.bytes), display::bytes(MAX_INPUT_BYTES as f64));
            return Err(entry.problem(format!("these inputs take {bytes}, more than the limit of {limit}")));
        }
        Ok(arguments)
    }

    fn input(&mut self, node: &Node, outermost: bool) -> Read<Input> {
        let mut all_keys: Vec<&str> =
            FORMS.iter().flat_map(|(form, extra)| extra.iter().chain([form])).copied().collect();
        all_keys.push("name");
        let table = node.table_of(&all_keys)?;
        let (form, extra, main) =
            FORMS.iter().find_map(|(form, extra)| Some((*form, *extra, &find(table, form)?.node))).ok_or_else(
                || node.problem("an input needs one of shape, file, files, values, value, list, tuple and dict"),
            )?;
        let allowed = |key: &str| key == form || extra.contains(&key) || (outermost && key == "name");
        if let Some(entry) = table.iter().find(|entry| !allowed(&entry.key)) {
            return Err(entry.problem(format!("`{}` does not apply to this `{form}` input", entry.key)));
        }
        let optional = |key| find(table, key).map(|entry| &entry.node);
        let dtype = optional("dtype").map(DType::read).transpose()?;
        let key = optional("key").map(|key| key.text().map(str::to_owned)).transpose()?;
        let input = match form {
            "shape" => Input::Generated { shape: self.shape(main)?, dtype, contents: contents(table, dtype)? },
            "file" => Input::File { path: main.path(self.folder)?, key, dtype },
            "files" => Input::Files { pattern: self.pattern(main)?, key, dtype },
            "values" => super::listed::read(main, dtype)?,
            "value" => match &main.value {
                Value::Bool(flag) => Input::Bool(*flag),
                Value::Integer(number) => Input::Int(*number),
                Value::Float(number) => Input::Float(*number),
                Value::Text(_) => Input::Text(main.text()?.to_owned()),
                Value::Array(_) => {
                    return Err(main.problem("`value` is one value; list a tensor's numbers in `values`"));
                }
                _ => return Err(main.expected("an integer, a float, a boolean or a string")),
            },
            "dict" => {
                let entries =
                    main.table()?.iter().map(|entry| Ok((entry.key.clone(), self.input(&entry.node, false)?)));
                Input::Dict(entries.collect::<Read<_>>()?)
            }
            _ => {
                let items = main.each(|item| self.input(item, false))?;
                let repeat = optional("repeat").map_or(Ok(1), |repeat| self.size(repeat))? as u64;
                if items.iter().map(|item| item.size().1).sum::<u64>().max(1).saturating_mul(repeat) > MAX_ITEMS {
                    return Err(node.problem(format!("this makes more than the limit of {MAX_ITEMS} values")));
                }
                let sequence = if form == "list" { Input::List } else { Input::Tuple };
                sequence((0..repeat).flat_map(|_| items.iter().cloned()).collect())
            }
        };
        let Some(node) = optional("layout") else { return Ok(input) };
        let layout = InputLayout::read(node)?;
        if let Input::Generated { shape, .. } = &input {
            layout.order(shape.len()).map_err(|problem| node.problem(problem))?;
        }
        Ok(if layout == InputLayout::Contiguous { input } else { Input::Arranged(layout, Box::new(input)) })
    }

    fn pattern(&self, node: &Node) -> Read<String> {
        let folder = self.folder.to_str().ok_or_else(|| node.problem("the name of this file's folder is not UTF-8"))?;
        let pattern = node.path(glob::Pattern::escape(folder).as_ref())?.to_string_lossy().into_owned();
        glob::Pattern::new(&pattern).map_err(|error| node.problem(format!("this is no pattern: {}", error.msg)))?;
        Ok(pattern)
    }

    fn shape(&mut self, node: &Node) -> Read<Vec<i64>> {
        let Value::Text(text) = &node.value else {
            return node.each(|size| self.size(size));
        };
        let text = text.trim().trim_start_matches("torch.Size").trim_matches(['(', ')', '[', ']', ' ']);
        let separators: &[char] = if text.contains([',', '×']) { &[',', '×'] } else { &['x', 'X'] };
        text.trim_end_matches(',').split(separators).map(|size| self.named_size(size.trim(), node)).collect()
    }

    fn size(&mut self, node: &Node) -> Read<i64> {
        match &node.value {
            Value::Text(name) => self.named_size(name, node),
            _ => Ok(node.whole(self.least_size as u64, i32::MAX as u64)? as i64),
        }
    }

    fn named_size(&mut self, name: &str, node: &Node) -> Read<i64> {
        let size = name.parse().ok().or_else(|| self.point.get(name).copied()).ok_or_else(|| {
            let nearest = did_you_mean(name, self.point.keys().map(String::as_str));
            node.problem(format!(
                "`{name}` is neither a number nor a variable of the profile's `sweep` or `mix`{nearest}"
            ))
        })?;
        self.used.push(name.to_owned());
        let least = self.least_size;
        if size >= least {
            Ok(size)
        } else {
            Err(node.problem(format!("a size must be at least {least}, and this is {size}")))
        }
    }
}

fn contents(table: &[Entry], dtype: Option<DType>) -> Read<Contents> {
    let dtype = dtype.unwrap_or(DType::Float32);
    match (find(table, "range"), find(table, "fill")) {
        (Some(_), Some(fill)) => Err(fill.problem("an input takes `range` or `fill`, not both")),
        (Some(range), None) => match range.node.each(Node::number)?[..] {
            [low, high] if low < high && dtype.holds(low) && dtype.holds(high - 1.0) => {
                Ok(Contents::Uniform { low, high })
            }
            _ => Err(range.node.problem("`range` is [low, high], with low < high and both within the dtype")),
        },
        (None, Some(fill)) => match fill.node.flag().map(f64::from).or_else(|_| fill.node.number())? {
            value if dtype.holds(value) => Ok(Contents::Fill(value)),
            _ => Err(fill.node.problem("the input's dtype cannot hold this value")),
        },
        (None, None) => Ok(Contents::Random),
    }
}
