//! Turns a profile's description of an input into the tensors and values that a model is called with.
//!
//! The core makes the bytes of each tensor, so a seed gives the same values on every device. This file wraps them,
//! gives them their layout, casts them and moves them to the device. It also keeps a record of the tensors that it has
//! made, by which later steps change their values or find out what they are for.

use anyhow::{Result, anyhow, bail};
use latency_budget_core::backend::inputs::InputGenerator;
use latency_budget_core::backend::purposes::OpenInput;
use latency_budget_core::formats::array_files;
use latency_budget_core::model::DType;
use latency_budget_core::profile::{Contents, Input, InputLayout, Setup};
use tch::{Device, Tensor};

use super::windows::Window;
use crate::torch::arguments::{CallArguments, InputValue};
use crate::torch::element::ElementType;
use crate::torch::{arrays, strides, weights};

/// A tensor that the profile gives by its shape.
pub struct GeneratedTensor {
    pub tensor: Tensor,
    pub is_random: bool,
    /// This describes the input if the profile leaves its values open.
    pub open: Option<OpenInput>,
}

impl GeneratedTensor {
    /// Returns another handle to the same tensor.
    pub fn shallow_clone(&self) -> Self {
        Self { tensor: self.tensor.shallow_clone(), is_random: self.is_random, open: self.open.clone() }
    }
}

/// What is known of the argument that a tensor is made for.
pub struct ArgumentInfo {
    /// The name by which a message refers to the argument.
    pub name: String,
    pub is_passed_by_name: bool,
    /// Whether `carry` names the argument. The model then gives its values after the first run, so they are never open.
    pub is_carried: bool,
}

/// Makes the inputs of one variant of a profile, one argument after another.
pub struct InputMaker<'a> {
    device: Device,
    /// Every floating input is cast to this type, which is usually the profile's `dtype`.
    pub cast: Option<ElementType>,
    /// The type of a generated or listed input that names none.
    default_type: ElementType,
    /// The values for the open inputs that are still to be made. Any beyond these are random.
    chosen: std::slice::Iter<'a, Contents>,
    pub generator: InputGenerator,
    /// The tensors made so far that the profile gives by their shapes.
    pub generated: Vec<GeneratedTensor>,
    /// The random ones among those.
    pub windows: Vec<Window>,
    /// The tensors made so far whose values came from a file or with the model.
    pub fixed: Vec<Tensor>,
}

impl<'a> InputMaker<'a> {
    /// `weight_type` is the type of the model's weights, and `chosen` has the values for its open inputs in order.
    pub fn new(setup: &Setup, device: Device, weight_type: Option<ElementType>, chosen: &'a [Contents]) -> Self {
        Self {
            device,
            cast: setup.dtype.map(ElementType::from),
            default_type: weight_type.unwrap_or(ElementType::FLOAT32),
            chosen: chosen.iter(),
            generator: InputGenerator::new(setup.seed),
            generated: Vec::new(),
            windows: Vec::new(),
            fixed: Vec::new(),
        }
    }

    /// Makes `input`, which is `argument` or lies within it.
    pub fn make(&mut self, input: &Input, argument: &ArgumentInfo) -> Result<InputValue> {
        Ok(match input {
            Input::Generated { .. } | Input::Listed { .. } | Input::File { .. } | Input::Files { .. } => {
                InputValue::Tensor(self.tensor(input, &InputLayout::Contiguous, argument)?)
            }
            Input::Arranged(layout, input) => InputValue::Tensor(self.tensor(input, layout, argument)?),
            Input::Bool(flag) => InputValue::Bool(*flag),
            Input::Int(number) => InputValue::Int(*number),
            Input::Float(number) => InputValue::Float(*number),
            Input::Text(text) => InputValue::Text(text.clone()),
            Input::List(items) | Input::Tuple(items) => {
                InputValue::List(items.iter().map(|item| self.make(item, argument)).collect::<Result<_>>()?)
            }
            Input::Dict(entries) => {
                let make = |(key, item): &(String, Input)| {
                    let entry = ArgumentInfo { name: format!("{}.{key}", argument.name), ..*argument };
                    Ok((key.clone(), self.make(item, &entry)?))
                };
                InputValue::Dict(entries.iter().map(make).collect::<Result<_>>()?)
            }
        })
    }

    fn tensor(&mut self, input: &Input, layout: &InputLayout, argument: &ArgumentInfo) -> Result<Tensor> {
        match input {
            Input::Generated { shape, dtype, contents } => self.generate(shape, *dtype, *contents, layout, argument),
            Input::Listed { shape, numbers, dtype } => {
                let element = dtype.map_or(self.default_type, ElementType::from);
                self.place(&arrays::listed_tensor(shape, element, numbers)?)
            }
            Input::File { path, key, dtype } => {
                let array = array_files::read(path, key.as_deref())?;
                let element = ElementType::from(dtype.unwrap_or(array.dtype));
                let mut tensor = self.place(&arrays::tensor(array, element)?)?;
                if *layout != InputLayout::Contiguous {
                    tensor = strides::with_strides(&tensor, &strides_for(&tensor.size(), layout)?)?;
                }
                self.fixed.push(tensor.shallow_clone());
                Ok(tensor)
            }
            Input::Files { .. } => bail!("a variant has one file for each of `files`"),
            _ => bail!("only a tensor has a `layout`"),
        }
    }

    fn generate(
        &mut self,
        shape: &[i64],
        dtype: Option<DType>,
        contents: Contents,
        layout: &InputLayout,
        argument: &ArgumentInfo,
    ) -> Result<Tensor> {
        let open = (contents == Contents::Random && !argument.is_carried).then(|| OpenInput {
            name: argument.name.clone(),
            is_passed_by_name: argument.is_passed_by_name,
            dtype: dtype.unwrap_or(DType::Float32),
            needs_dtype: dtype.is_some(),
            sizes: shape.iter().copied().map(Some).collect(),
        });
        let contents = open.as_ref().and_then(|_| self.chosen.next().copied()).unwrap_or(contents);
        let element = dtype.map_or(self.default_type, ElementType::from);

        // All the elements have the same distribution, so the layout needs only other strides, and no copy.
        let series = self.generator.series(element.dtype()?, shape, contents)?;
        let series = self.place(&arrays::flat_tensor(series, element)?)?;
        let tensor = series.f_as_strided(shape, strides_for(shape, layout)?, 0)?;

        if contents.is_random() {
            self.windows.push(Window::new(&tensor));
        }
        self.generated.push(GeneratedTensor { tensor: tensor.shallow_clone(), is_random: contents.is_random(), open });
        Ok(tensor)
    }

    /// Casts the example inputs that came with a model, and moves them to the device.
    pub fn adopt_examples(&mut self, examples: &mut CallArguments) -> Result<()> {
        let mut place = |tensor: &mut Tensor| {
            *tensor = self.place(tensor)?;
            self.fixed.push(tensor.shallow_clone());
            Ok(())
        };
        examples.iter_mut().try_for_each(|(_, example)| example.for_each_tensor(&mut place))
    }

    /// Moves `tensor` to the device, and casts it if it is floating.
    fn place(&self, tensor: &Tensor) -> Result<Tensor> {
        weights::place(tensor, self.device, self.cast)
    }
}

fn strides_for(shape: &[i64], layout: &InputLayout) -> Result<Vec<i64>> {
    Ok(strides::in_order(shape, &layout.order(shape.len()).map_err(|problem| anyhow!(problem))?))
}
