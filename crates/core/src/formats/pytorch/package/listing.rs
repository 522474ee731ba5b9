//! Reads what an AOTInductor package records about itself: its inputs, its weights and its kernels. libtorch has no
//! interface for these. The package does ship the generated C++ source of its wrapper, so they are parsed from that and
//! from `kernel_information.json`. Whatever is not recognised is left unknown.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::formats::zip_file::{entry_names, open_zip};

const FOLDER: &str = "data/aotinductor/model/";
const MAX_BYTES: u64 = 1 << 30;
/// The wrapper has this comment before each call of a kernel, followed by the kernel's handle.
const KERNEL_COMMENT: &str = "// [Provenance debug handles] ";
/// A package that was compiled with kernel profiling reports each kernel to the profiler in one of these two ways.
const RECORD_HANDLE: &str = "RAIIAtenRecordFunctionHandle record_";
const RECORD_MACRO: &str = "RECORD_FUNCTION(";

/// What the package requires of one input tensor, as far as the wrapper checks it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Input {
    /// PyTorch's name for the type of its elements, such as `float32`.
    pub dtype: Option<String>,
    /// The number of dimensions, up to the last one that is checked.
    pub rank: usize,
    /// The sizes that are fixed, by axis.
    pub sizes: HashMap<usize, i64>,
    /// The strides that are fixed, by axis.
    pub strides: HashMap<usize, i64>,
}

/// A tensor that is stored in the package, such as a weight.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constant {
    /// Its name in the original model. The compiler's own constants begin with an underscore.
    pub name: String,
    pub shape: Vec<i64>,
    pub is_parameter: bool,
}

/// One call of a kernel in the wrapper.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Kernel {
    /// The name that the kernel reports to the profiler when it runs.
    pub name: String,
    /// The names of the nodes of the exported graph that the compiler lists for the kernel.
    pub nodes: Vec<String>,
    /// For a library's kernel, the number of elements in each operand. It is `None` where it depends on a dynamic size.
    pub operands: Vec<Option<u64>>,
}

/// All that a package records about itself.
#[derive(Clone, Default)]
pub struct Listing {
    pub inputs: Vec<Input>,
    pub constants: Vec<Constant>,
    /// The kernels in the order of their calls. This is empty unless the package was compiled with kernel profiling.
    pub kernels: Vec<Kernel>,
}

/// A kernel's entry in `kernel_information.json`.
#[derive(Deserialize)]
struct Provenance {
    pre_grad_nodes: Vec<String>,
    #[serde(default)]
    input_shapes: Vec<Vec<serde_json::Value>>,
}

impl Kernel {
    /// `handle` is the kernel's name, a colon and a number.
    fn new(handle: &str, provenance: Option<&Provenance>) -> Self {
        let elements =
            |shape: &Vec<serde_json::Value>| shape.iter().try_fold(1, |all, size| size.as_u64()?.checked_mul(all));
        Self {
            name: handle.rsplit_once(':').map_or(handle, |(name, _)| name).to_owned(),
            nodes: provenance.map(|entry| entry.pre_grad_nodes.clone()).unwrap_or_default(),
            operands: provenance.iter().flat_map(|entry| &entry.input_shapes).map(elements).collect(),
        }
    }
}

/// Returns the text that follows `before`, up to the first of the characters in `after`.
fn between<'a>(text: &'a str, before: &str, after: &[char]) -> Option<&'a str> {
    text.split_once(before)?.1.split(after).next()
}

impl Listing {
    /// Reads the listing of the package at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        let mut zip = open_zip(path)?;
        let names = entry_names(&zip);
        let mut text_of_files = |ending: &str| {
            let mut text = String::new();
            for name in names.iter().filter(|name| name.contains(FOLDER) && name.ends_with(ending)) {
                zip.by_name(name)?
                    .take(MAX_BYTES)
                    .read_to_string(&mut text)
                    .with_context(|| format!("{name} is damaged"))?;
            }
            anyhow::Ok(text)
        };
        let source = text_of_files(".cpp")?;
        let provenance = text_of_files("kernel_information.json")?;
        let is_profiled =
            !provenance.is_empty() && [RECORD_HANDLE, RECORD_MACRO].iter().any(|call| source.contains(call));
        let provenance = is_profiled.then(|| serde_json::from_str(&provenance)).transpose();
        Ok(Self::parse(&source, provenance.context("its kernel_information.json is damaged")?))
    }

    /// Parses the wrapper's C++ source. Kernels are listed only if there is `provenance`, which is keyed by their
    /// handles.
    fn parse(source: &str, provenance: Option<HashMap<String, Provenance>>) -> Self {
        let mut awaits_reported_name = false;
        let mut listing = Self::default();
        let mut lines = source.lines().map(str::trim_start);
        while let Some(line) = lines.next() {
            if line.starts_with("AOTI_NOINLINE static void check_input_") {
                let check: Vec<&str> = lines.by_ref().take_while(|line| !line.contains("_device_type")).collect();
                listing.inputs.push(Input::parse(&check));
            } else if let Some(field) = line.strip_prefix("constants_info_[") {
                listing.note_constant(field);
            } else if let Some((handle, provenance)) = line.strip_prefix(KERNEL_COMMENT).zip(provenance.as_ref()) {
                listing.kernels.push(Kernel::new(handle, provenance.get(handle)));
                awaits_reported_name = handle.starts_with("aoti_torch_");
            } else if line.starts_with(RECORD_HANDLE) && std::mem::take(&mut awaits_reported_name) {
                // A kernel that is called through the dispatcher reports its operator's name, and not that of its
                // handle.
                if let Some(name) = between(line, "(\"", &['"'])
                    && let Some(kernel) = listing.kernels.last_mut()
                {
                    name.clone_into(&mut kernel.name);
                }
            }
        }
        listing
    }

    /// Records one assignment to `constants_info_`, such as `3].shape = {16, 3};`. The field `name` begins a new
    /// constant.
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
    /// Parses the lines of the function that checks one input. A fixed size has a condition such as
    /// `if (224 != arg0_1_size[2]) {`, and a dynamic size has one such as `if (arg0_1_size[0] < 2) {`.
    fn parse(check: &[&str]) -> Self {
        let mut input = Self::default();
        for line in check {
            input.dtype = input.dtype.or_else(|| between(line, "= aoti_torch_dtype_", &['(']).map(str::to_owned));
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

    /// Whether a tensor of this shape has all the sizes that are fixed.
    pub fn fits(&self, shape: &[i64]) -> bool {
        self.rank <= shape.len() && self.sizes.iter().all(|(axis, size)| shape[*axis] == *size)
    }

    /// Returns the size along each axis, with `None` for one that is dynamic.
    pub fn fixed_sizes(&self) -> Vec<Option<i64>> {
        (0..self.rank).map(|axis| self.sizes.get(&axis).copied()).collect()
    }
}
