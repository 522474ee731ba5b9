//! A tensor as the moving window of `backend::draws`. It costs no copy.

use anyhow::Result;
use latency_budget_core::backend::draws::{PLACES, place};
use latency_budget_core::profile::Contents;
use tch::{Kind, Tensor};

use super::element::Element;
use super::inputs::generate;

pub struct DrawnInput {
    /// The model's arguments hold this very tensor, so they follow it.
    pub tensor: Tensor,
    /// What it was generated as, with its type before any cast. `None` for values that came from a file.
    generated: Option<(Contents, Element)>,
}

/// Whether it has fractions, as a signal does and a mask does not.
fn is_signal(tensor: &Tensor) -> Result<bool> {
    Ok(Element::of(tensor).is_float() && !tensor.f_equal(&tensor.f_round()?)?)
}

/// Whether it is like token ids, and unlike a mask, positions or offsets, whose order is their meaning.
fn are_indices(tensor: &Tensor) -> Result<bool> {
    if !matches!(Element::of(tensor).kind(), Some(Kind::Int | Kind::Int64 | Kind::Uint8)) || tensor.numel() < 2 {
        return Ok(false);
    }
    let is_sorted = tensor.f_equal(&tensor.f_sort(-1, false)?.0)?;
    Ok(!is_sorted && tensor.f_max()?.f_int64_value(&[])? > 1)
}

impl DrawnInput {
    pub fn random(tensor: &Tensor, contents: Contents, kind: Element) -> Self {
        Self { tensor: tensor.shallow_clone(), generated: Some((contents, kind)) }
    }

    /// Those of `fixed` whose values can go round without becoming invalid: the signals, and for a model that
    /// `is_stateful` the indices too. If that has none, its other floating inputs go round, or else become random.
    pub fn of_fixed(fixed: &[Tensor], is_stateful: bool) -> Result<Vec<Self>> {
        let (mut changing, mut constant) = (Vec::new(), Vec::new());
        for tensor in fixed.iter().filter(|tensor| tensor.numel() > 1 && Element::of(tensor).kind().is_some()) {
            if tensor.f_equal(&tensor.f_roll([1], [] as [i64; 0])?)? { &mut constant } else { &mut changing }
                .push(tensor);
        }
        let going_round = |tensor: &Tensor| Self { tensor: tensor.shallow_clone(), generated: None };
        let mut drawn = Vec::new();
        for tensor in &changing {
            if is_signal(tensor)? || (is_stateful && are_indices(tensor)?) {
                drawn.push(going_round(tensor));
            }
        }
        let is_float = |tensor: &&Tensor| is_stateful && Element::of(tensor).is_float();
        if drawn.is_empty() {
            drawn.extend(changing.into_iter().filter(is_float).map(going_round));
        }
        if drawn.is_empty() {
            drawn.extend(
                constant.into_iter().filter(is_float).map(|it| Self::random(it, Contents::Random, Element::FLOAT32)),
            );
        }
        for input in &mut drawn {
            // A copy is dense, so that a window on it has its strides.
            let mut own = input.tensor.f_empty_like()?;
            let values = input.generated.map(|(contents, kind)| generate(&own.size(), kind, contents)).transpose()?;
            own.f_copy_(values.as_ref().unwrap_or(&input.tensor))?;
            input.tensor.f_set_data(&own)?;
            input.lengthen()?;
        }
        Ok(drawn)
    }

    pub fn shallow_clone(&self) -> Self {
        Self { tensor: self.tensor.shallow_clone(), generated: self.generated }
    }

    /// Call this once every input is made, so that the first values of each are what the seed alone gives.
    pub fn lengthen(&mut self) -> Result<()> {
        let count = self.tensor.numel() as i64;
        let series = match self.generated {
            Some((contents, kind)) => {
                let more = generate(&[PLACES as i64], kind, contents)?;
                let more = Element::of(&self.tensor).cast(&more)?.f_to_device(self.tensor.device())?;
                Tensor::f_cat(&[self.tensor.f_reshape([-1])?, more], 0)?
            }
            // Even the first window is one further on, since the model may have kept its result for the saved values.
            None => {
                self.tensor.f_as_strided([count], [1], 0)?.f_roll([1], [0])?.f_repeat([2 + PLACES as i64 / count])?
            }
        };
        self.tensor.f_set_data(&series.f_as_strided(self.tensor.size(), self.tensor.stride(), 0)?)?;
        Ok(())
    }

    pub fn draw(&mut self, draw: u64) -> Result<()> {
        Ok(self.tensor.f_as_strided_(self.tensor.size(), self.tensor.stride(), place(draw) as i64).map(drop)?)
    }
}
