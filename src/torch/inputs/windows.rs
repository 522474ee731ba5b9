//! Gives a tensor other values in every run without copying any, by moving it along a longer series of values.
//!
//! The core's `backend::inputs::windows` says where each run's window starts. Here a window is a view of the series,
//! and only its storage offset changes. Random inputs are windows from the start. Inputs with fixed values become
//! windows only if the model might be keeping its last result.

use anyhow::Result;
use latency_budget_core::backend::inputs::{InputGenerator, windows};
use latency_budget_core::model::DType;
use latency_budget_core::profile::Contents;
use tch::{Kind, Tensor};

use crate::torch::arrays::flat_tensor;
use crate::torch::element::ElementType;

/// An input whose storage is a series with room for every window.
pub struct Window {
    /// The model's arguments hold this very tensor, so they move with it.
    tensor: Tensor,
}

impl Window {
    /// The storage of `tensor` must have `windows::POSITIONS` more elements than the tensor does.
    pub fn new(tensor: &Tensor) -> Self {
        Self { tensor: tensor.shallow_clone() }
    }

    /// Returns another handle to the same tensor.
    pub fn shallow_clone(&self) -> Self {
        Self::new(&self.tensor)
    }

    /// Gives the tensor the values of this draw.
    pub fn move_to(&mut self, draw: u64) -> Result<()> {
        let start = windows::start_of(draw) as i64;
        Ok(self.tensor.f_as_strided_(self.tensor.size(), self.tensor.stride(), start).map(drop)?)
    }

    /// Turns `input` into a window on its own values, which then rotate from run to run.
    fn rotating(input: &Tensor) -> Result<Self> {
        // The copy is dense, so its strides suit a window, and its storage has each element once.
        let mut dense = input.f_empty_like()?;
        dense.f_copy_(input)?;
        let count = dense.numel() as i64;
        // Even the first window is rotated by one, since the model may have kept its result for the saved values.
        let rotated = dense.f_as_strided([count], [1], 0)?.f_roll([1], [0])?;
        Self::replacing(input, &rotated.f_repeat([2 + windows::POSITIONS as i64 / count])?, &dense.stride())
    }

    /// Turns `input` into a window on standard normal numbers.
    fn random(input: &Tensor, generator: &mut InputGenerator) -> Result<Self> {
        let series = generator.series(DType::Float32, &input.size(), Contents::Random)?;
        let series = flat_tensor(series, ElementType::of(input))?.f_to_device(input.device())?;
        Self::replacing(input, &series, &input.f_empty_like()?.stride())
    }

    /// Replaces the data of `input` in place, so that the arguments which hold it see the change.
    fn replacing(input: &Tensor, series: &Tensor, strides: &[i64]) -> Result<Self> {
        let mut window = Self::new(input);
        window.tensor.f_set_data(&series.f_as_strided(input.size(), strides, 0)?)?;
        Ok(window)
    }
}

/// Why inputs with fixed values are to differ from run to run.
#[derive(Clone, Copy, PartialEq)]
pub enum ReasonToVary {
    /// The model's format hides whether it keeps a state. Only signals vary, since that is always harmless.
    StateIsHidden,
    /// A run changed the model's state, so some input must vary.
    StateHasChanged,
}

/// Turns those of the `fixed` inputs into windows whose values can change without becoming invalid.
///
/// Signals rotate. If the model's state has changed, indices rotate too. If such a model has neither, its other
/// floating inputs rotate, and if those are all constant, they become random.
pub fn windows_on_fixed_inputs(
    fixed: &[Tensor],
    reason: ReasonToVary,
    generator: &mut InputGenerator,
) -> Result<Vec<Window>> {
    let mut safe_to_rotate = Vec::new();
    let mut other_floats = Vec::new();
    let mut constant_floats = Vec::new();
    for tensor in fixed.iter().filter(|tensor| tensor.numel() > 1 && ElementType::of(tensor).kind().is_some()) {
        let is_float = ElementType::of(tensor).is_float();
        if is_constant(tensor)? {
            constant_floats.extend(is_float.then_some(tensor));
        } else if is_signal(tensor)? || (reason == ReasonToVary::StateHasChanged && are_indices(tensor)?) {
            safe_to_rotate.push(tensor);
        } else if is_float {
            other_floats.push(tensor);
        }
    }
    if !safe_to_rotate.is_empty() || reason == ReasonToVary::StateIsHidden {
        safe_to_rotate.into_iter().map(Window::rotating).collect()
    } else if !other_floats.is_empty() {
        other_floats.into_iter().map(Window::rotating).collect()
    } else {
        constant_floats.into_iter().map(|input| Window::random(input, generator)).collect()
    }
}

fn is_constant(tensor: &Tensor) -> Result<bool> {
    const AS_ONE_ROW: [i64; 0] = [];
    Ok(tensor.f_equal(&tensor.f_roll([1], AS_ONE_ROW)?)?)
}

/// Returns whether the tensor has fractions, as an image or audio does and a mask does not.
fn is_signal(tensor: &Tensor) -> Result<bool> {
    Ok(ElementType::of(tensor).is_float() && !tensor.f_equal(&tensor.f_round()?)?)
}

/// Returns whether the tensor looks like token ids, and not like a mask, positions or offsets, whose order matters.
fn are_indices(tensor: &Tensor) -> Result<bool> {
    if !matches!(ElementType::of(tensor).kind(), Some(Kind::Int | Kind::Int64 | Kind::Uint8)) {
        return Ok(false);
    }
    let (sorted, _) = tensor.f_sort(-1, false)?;
    Ok(!tensor.f_equal(&sorted)? && tensor.f_max()?.f_int64_value(&[])? > 1)
}
