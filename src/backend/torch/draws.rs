//! Other values for a generated input in every run, at no cost to the run: the input is a window on a
//! longer series of them, and the window moves.

use anyhow::Result;
use tch::Tensor;

use super::inputs::generate;
use crate::profile::Contents;

/// The places of the window. It is prime, so that any step visits them all.
const PLACES: u64 = 65_521;
/// Successive windows of a small input then share no value.
const STEP: u64 = 4_099;

pub struct RandomInput {
    /// The model's arguments hold this very tensor, so they follow it.
    pub tensor: Tensor,
    contents: Contents,
    /// The type that it was generated in, before any cast.
    kind: tch::Kind,
}

impl RandomInput {
    pub fn new(tensor: &Tensor, contents: Contents, kind: tch::Kind) -> Self {
        Self { tensor: tensor.shallow_clone(), contents, kind }
    }

    /// Call this once every input is made, so that the first values of each are what the seed alone gives.
    pub fn lengthen(&mut self) -> Result<()> {
        let more = generate(&[PLACES as i64], self.kind, self.contents)?;
        let more = more.f_to_kind(self.tensor.f_kind()?)?.f_to_device(self.tensor.device())?;
        let series = Tensor::f_cat(&[self.tensor.f_reshape([-1])?, more], 0)?;
        self.tensor.f_set_data(&series.f_as_strided(self.tensor.size(), self.tensor.stride(), 0)?)?;
        Ok(())
    }

    pub fn draw(&mut self, draw: u64) -> Result<()> {
        let place = draw % PLACES * STEP % PLACES;
        Ok(self.tensor.f_as_strided_(self.tensor.size(), self.tensor.stride(), place as i64).map(drop)?)
    }
}
