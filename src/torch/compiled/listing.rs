//! What a package says of itself: in the C++ source of its wrapper, and in `kernel_information.json`.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use latency_budget_core::formats::zip_file::{entry_names, open_zip};
use serde::Deserialize;

use crate::torch::element::Element;

const FOLDER: &str = "data/aotinductor/model/";
const MAX_BYTES: u64 = 1 << 30;
const KERNEL: &str = "// [Provenance debug handles] ";
const PROFILING: [&str; 2] = ["RAIIAtenRecordFunctionHandle record_", "RECORD_FUNCTION("];

/// As far as it is fixed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    pub element: Option<Element>,
    pub rank: usize,
    pub sizes: HashMap<usize, i64>,
    pub strides: HashMap<usize, i64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constant {
    pub name: String,
    pub shape: Vec<i64>,
    pub is_parameter: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    /// As it reports itself.
    pub name: String,
    /// Of the exported graph.
    pub nodes: Vec<String>,
    /// For a library's kernel, the elements of each operand. `None` where that depends on a size.
    pub operands: Vec<Option<u64>>,
}

#[derive(Clone, Default)]
pub struct Listing {
    pub inputs: Vec<Input>,
    pub constants: Vec<Constant>,
    /// In the order of their calls. Empty unless each reports when it runs.
    pub kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Provenance {
    pre_grad_nodes: Vec<String>,
    #[serde(default)]
    input_shapes: Vec<Vec<serde_json::Value>>,
}

impl Kernel {
    /// `handle` is its name, a colon and a number.
    fn new(handle: &str, provenance: Option<&Provenance>) -> Self {
        let elements =
            |shape: &Vec<serde_json::Value>| shape.iter().try_fold(1, |all, size| size.as_u64()?.checked_mul(all));
        Self {
            name: handle.rsplit_once(':').map_or(handle, |(name, _)| name).to_owned(),
            nodes: provenance.map(|it| it.pre_grad_nodes.clone()).unwrap_or_default(),
            operands: provenance.iter().flat_map(|it| &it.input_shapes).map(elements).collect(),
        }
    }
}

fn between<'a>(text: &'a str, before: &str, after: &[char]) -> Option<&'a str> {
    text.split_once(before)?.1.split(after).next()
}

impl Listing {
    pub fn read(path: &Path) -> Result<Self> {
        let mut zip = open_zip(path)?;
        let names = entry_names(&zip);
        let mut text = |ending: &str| {
            let mut text = String::new();
            for name in names.iter().filter(|name| name.contains(FOLDER) && name.ends_with(ending)) {
                zip.by_name(name)?
                    .take(MAX_BYTES)
                    .read_to_string(&mut text)
                    .with_context(|| format!("{name} is damaged"))?;
            }
            anyhow::Ok(text)
        };
        let (source, provenance) = (text(".cpp")?, text("kernel_information.json")?);
        let is_profiled = !provenance.is_empty() && PROFILING.iter().any(|call| source.contains(call));
        let provenance = is_profiled.then(|| serde_json::from_str(&provenance)).transpose();
        Ok(Self::parse(&source, provenance.context("its kernel_information.json is damaged")?))
    }

    fn parse(source: &str, provenance: Option<HashMap<String, Provenance>>) -> Self {
        let mut awaits_its_report = false;
        let (mut listing, mut lines) = (Self::default(), source.lines().map(str::trim_start));
        while let Some(line) = lines.next() {
            if line.starts_with("AOTI_NOINLINE static void check_input_") {
                let check: Vec<&str> = lines.by_ref().take_while(|line| !line.contains("_device_type")).collect();
                listing.inputs.push(Input::parse(&check));
            } else if let Some(field) = line.strip_prefix("constants_info_[") {
                listing.note_constant(field);
            } else if let Some((handle, provenance)) = line.strip_prefix(KERNEL).zip(provenance.as_ref()) {
                listing.kernels.push(Kernel::new(handle, provenance.get(handle)));
                awaits_its_report = handle.starts_with("aoti_torch_");
            } else if line.starts_with(PROFILING[0]) && std::mem::take(&mut awaits_its_report) {
                // One that is called through the dispatcher reports that name instead.
                let reported = between(line, "(\"", &['"']).zip(listing.kernels.last_mut());
                reported.into_iter().for_each(|(name, kernel)| name.clone_into(&mut kernel.name));
            }
        }
        listing
    }

    /// `field` is such as `3].shape = {16, 3};`.
    fn note_constant(&mut self, field: &str) -> Option<()> {
        let (key, value) = field.split_once("].")?.1.split_once(" = ")?;
        self.constants.extend((key == "name").then(Constant::default));
        let constant = self.constants.last_mut()?;
        match key {
            "type" => constant.is_parameter = value.contains("::Parameter"),
            "shape" => constant.shape = between(value, "{", &['}'])?.split(", ").flat_map(str::parse).collect(),
            "original_fqn" => between(value, "\"", &['"'])?.clone_into(&mut constant.name),
            _ => {}
        }
        Some(())
    }
}

impl Input {
    /// From conditions such as `if (224 != arg0_1_size[2]) {`, and `if (arg0_1_size[0] < 2) {` for a size that is open.
    fn parse(check: &[&str]) -> Self {
        let mut input = Self::default();
        for line in check {
            input.element = input.element.or(between(line, "= aoti_torch_dtype_", &['(']).and_then(Element::named));
            let Some(condition) = line.strip_prefix("if (") else { continue };
            let fixed = condition.split_once(" != ").and_then(|(number, _)| number.parse::<i64>().ok());
            for (array, known) in [("_size[", &mut input.sizes), ("_stride[", &mut input.strides)] {
                if let Some(axis) = between(condition, array, &[']']).and_then(|axis| axis.parse::<u8>().ok()) {
                    input.rank = input.rank.max(usize::from(axis) + 1);
                    known.extend(fixed.map(|number| (axis.into(), number)));
                }
            }
        }
        input
    }

    pub fn fits(&self, shape: &[i64]) -> bool {
        self.rank <= shape.len() && self.sizes.iter().all(|(axis, size)| shape[*axis] == *size)
    }

    pub fn fixed_sizes(&self) -> Vec<Option<i64>> {
        (0..self.rank).map(|axis| self.sizes.get(&axis).copied()).collect()
    }
}
