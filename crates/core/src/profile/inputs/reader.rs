//! Reads a profile's `input_shape` or `inputs` from TOML.
//!
//! A size may name a variable of the profile's `sweep` or `mix`, so the inputs are read once for each combination of
//! those variables. Each mistake is reported at its place in the file.

use std::path::Path;

use super::input::{Contents, Input, NamedInput};
use super::layout::InputLayout;
use super::listed;
use crate::model::{DType, MAX_INPUT_BYTES};
use crate::profile::node::{Entry, Node, Read, Value, find};
use crate::profile::sweep::SweepPoint;
use crate::util::display::{self, did_you_mean};

/// A list or a tuple may hold this many values once it has been repeated.
const MAX_ITEMS: u64 = 65_536;

/// The forms of an input: the key that selects each, and the other keys that it allows.
pub const FORMS: &[(&str, &[&str])] = &[
    ("shape", &["dtype", "range", "fill", "layout"]),
    ("file", &["key", "dtype", "layout"]),
    ("files", &["key", "dtype", "layout"]),
    ("values", &["dtype"]),
    ("value", &[]),
    ("list", &["repeat"]),
    ("tuple", &["repeat"]),
    ("dict", &[]),
];

/// Reads inputs for one combination of the variables of a `sweep` or `mix`.
pub struct InputReader<'a> {
    /// Relative paths start from this folder.
    pub folder: &'a Path,
    /// The value of each variable.
    pub point: &'a SweepPoint,
    /// The reader adds each variable that a size names, so that the caller can find those that nothing names.
    pub used_variables: &'a mut Vec<String>,
    /// The smallest size that is allowed. It is 0 under `carry`, since a state that grows can begin empty.
    pub least_size: i64,
    /// The bytes of all the inputs that have been read so far, since a worker holds those of a whole `mix` at once.
    pub bytes_so_far: &'a mut f64,
}

/// Where an entry stands in `inputs`. Only an argument of the model may have a `name`.
#[derive(Clone, Copy, PartialEq)]
enum Nesting {
    Argument,
    WithinContainer,
}

impl InputReader<'_> {
    /// Reads an `inputs` or an `input_shape` entry.
    pub fn read(&mut self, entry: &Entry) -> Read<Vec<NamedInput>> {
        let arguments = if entry.key == "input_shape" {
            vec![(None, Input::Generated { shape: self.shape(&entry.node)?, dtype: None, contents: Contents::Random })]
        } else {
            self.arguments(&entry.node)?
        };
        *self.bytes_so_far += arguments.iter().map(|(_, input)| input.generated_bytes()).sum::<f64>();
        if *self.bytes_so_far > MAX_INPUT_BYTES as f64 {
            let bytes = display::bytes(*self.bytes_so_far);
            let limit = display::bytes(MAX_INPUT_BYTES as f64);
            return Err(entry.problem(format!("these inputs take {bytes}, more than the limit of {limit}")));
        }
        Ok(arguments)
    }

    fn arguments(&mut self, list: &Node) -> Read<Vec<NamedInput>> {
        let mut arguments: Vec<NamedInput> = Vec::new();
        for node in list.array()? {
            let name = find(node.table()?, "name").map(|name| name.node.text().map(str::to_owned)).transpose()?;
            if name.is_some() && arguments.iter().any(|(earlier, _)| *earlier == name) {
                return Err(node.problem("an earlier input has the same name"));
            }
            arguments.push((name, self.input(node, Nesting::Argument)?));
        }
        Ok(arguments)
    }

    fn input(&mut self, node: &Node, nesting: Nesting) -> Read<Input> {
        let form = form_of(node, nesting)?;
        let table = node.table()?;
        let optional = |key| find(table, key).map(|entry| &entry.node);
        let dtype = optional("dtype").map(DType::read).transpose()?;
        let key = optional("key").map(|key| key.text().map(str::to_owned)).transpose()?;
        let input = match form.key.as_str() {
            "shape" => Input::Generated { shape: self.shape(&form.node)?, dtype, contents: contents(table, dtype)? },
            "file" => Input::File { path: form.node.path(self.folder)?, key, dtype },
            "files" => Input::Files { pattern: self.pattern(&form.node)?, key, dtype },
            "values" => listed::read(&form.node, dtype)?,
            "value" => plain_value(&form.node)?,
            "dict" => Input::Dict(self.entries(&form.node)?),
            "list" => Input::List(self.items(node, &form.node, optional("repeat"))?),
            _ => Input::Tuple(self.items(node, &form.node, optional("repeat"))?),
        };
        match optional("layout") {
            Some(layout) => with_layout(input, layout),
            None => Ok(input),
        }
    }

    /// Reads the entries of a `dict`.
    fn entries(&mut self, dict: &Node) -> Read<Vec<(String, Input)>> {
        let read = |entry: &Entry| Ok((entry.key.clone(), self.input(&entry.node, Nesting::WithinContainer)?));
        dict.table()?.iter().map(read).collect()
    }

    /// Reads the `list` or `tuple` of the entry `input`, and repeats its items.
    fn items(&mut self, input: &Node, list: &Node, repeat: Option<&Node>) -> Read<Vec<Input>> {
        let items = list.each(|item| self.input(item, Nesting::WithinContainer))?;
        let repeat = repeat.map_or(Ok(1), |repeat| self.size(repeat))? as u64;
        if items.iter().map(Input::value_count).sum::<u64>().max(1).saturating_mul(repeat) > MAX_ITEMS {
            return Err(input.problem(format!("this makes more than the limit of {MAX_ITEMS} values")));
        }
        Ok((0..repeat).flat_map(|_| items.iter().cloned()).collect())
    }

    /// Reads the pattern of `files`. The profile's folder is escaped, since its name may hold a wildcard.
    fn pattern(&self, node: &Node) -> Read<String> {
        let folder = self.folder.to_str().ok_or_else(|| node.problem("the name of this file's folder is not UTF-8"))?;
        let pattern = node.path(glob::Pattern::escape(folder).as_ref())?.to_string_lossy().into_owned();
        glob::Pattern::new(&pattern).map_err(|error| node.problem(format!("this is no pattern: {}", error.msg)))?;
        Ok(pattern)
    }

    /// Reads a list of sizes, or a text such as `1x3x224x224` or `torch.Size([1, 3])`.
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

    /// Reads a size that is written as text, which is either a number or a variable.
    fn named_size(&mut self, name: &str, node: &Node) -> Read<i64> {
        let size = name.parse().ok().or_else(|| self.point.get(name).copied()).ok_or_else(|| {
            let nearest = did_you_mean(name, self.point.keys().map(String::as_str));
            node.problem(format!(
                "`{name}` is neither a number nor a variable of the profile's `sweep` or `mix`{nearest}"
            ))
        })?;
        self.used_variables.push(name.to_owned());
        let least = self.least_size;
        if size >= least {
            Ok(size)
        } else {
            Err(node.problem(format!("a size must be at least {least}, and this is {size}")))
        }
    }
}

/// Returns the key that selects the input's form, after checking that every other key applies to that form.
fn form_of(node: &Node, nesting: Nesting) -> Read<&Entry> {
    let keys_of_forms = FORMS.iter().flat_map(|(form, other_keys)| other_keys.iter().chain([form]));
    let table = node.table_of(&keys_of_forms.copied().chain(["name"]).collect::<Vec<_>>())?;
    let Some((form, other_keys)) = FORMS.iter().find_map(|(form, other_keys)| Some((find(table, form)?, other_keys)))
    else {
        return Err(node.problem("an input needs one of shape, file, files, values, value, list, tuple and dict"));
    };
    let applies =
        |key: &str| key == form.key || other_keys.contains(&key) || (key == "name" && nesting == Nesting::Argument);
    match table.iter().find(|entry| !applies(&entry.key)) {
        Some(entry) => Err(entry.problem(format!("`{}` does not apply to this `{}` input", entry.key, form.key))),
        None => Ok(form),
    }
}

/// Reads a `value`.
fn plain_value(node: &Node) -> Read<Input> {
    match &node.value {
        Value::Bool(flag) => Ok(Input::Bool(*flag)),
        Value::Integer(number) => Ok(Input::Int(*number)),
        Value::Float(number) => Ok(Input::Float(*number)),
        Value::Text(_) => Ok(Input::Text(node.text()?.to_owned())),
        Value::Array(_) => Err(node.problem("`value` is one value; list a tensor's numbers in `values`")),
        _ => Err(node.expected("an integer, a float, a boolean or a string")),
    }
}

/// Gives a tensor the `layout` in `node`. The rank of a tensor from a file is checked only when the file is read.
fn with_layout(input: Input, node: &Node) -> Read<Input> {
    let layout = InputLayout::read(node)?;
    if let Input::Generated { shape, .. } = &input {
        layout.order(shape.len()).map_err(|problem| node.problem(problem))?;
    }
    Ok(if layout == InputLayout::Contiguous { input } else { Input::Arranged(layout, Box::new(input)) })
}

/// Reads the `range` or the `fill` of a generated tensor.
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
