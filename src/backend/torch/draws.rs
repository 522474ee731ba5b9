//! A tensor as the moving window of `backend::draws`. It costs no copy.

use anyhow::Result;
use tch::Tensor;

use super::element::Element;
use super::inputs::generate;
use crate::backend::draws::{PLACES, place};
use crate::profile::Contents;

pub struct RandomInput {
    /// The model's arguments hold this very tensor, so they follow it.
    pub tensor: Tensor,
    contents: Contents,
    /// The type that it was generated in, before any cast.
    kind: Element,
}

impl RandomInput {
    pub fn new(tensor: &Tensor, contents: Contents, kind: Element) -> Self {
        Self { tensor: tensor.shallow_clone(), contents, kind }
    }

    pub fn shallow_clone(&self) -> Self {
        Self::new(&self.tensor, self.contents, self.kind)
    }

    /// Call this once every input is made, so that the first values of each are what the seed alone gives.
    pub fn lengthen(&mut self) -> Result<()> {
        let more = generate(&[PLACES as i64], self.kind, self.contents)?;
        let more = Element::of(&self.tensor).cast(&more)?.f_to_device(self.tensor.device())?;
        let series = Tensor::f_cat(&[self.tensor.f_reshape([-1])?, more], 0)?;
        self.tensor.f_set_data(&series.f_as_strided(self.tensor.size(), self.tensor.stride(), 0)?)?;
        Ok(())
    }

    pub fn draw(&mut self, draw: u64) -> Result<()> {
        Ok(self.tensor.f_as_strided_(self.tensor.size(), self.tensor.stride(), place(draw) as i64).map(drop)?)
    }
}
