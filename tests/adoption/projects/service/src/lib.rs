//! An embedding service, whose model is exported by export.py.

use tch::{CModule, Kind, Tensor};

const TOKENS: usize = 64;

pub struct Service(CModule);

impl Service {
    pub fn load() -> Self {
        Self(CModule::load("encoder.pt").expect("export.py has been run"))
    }

    pub fn tokenize(&self, text: &str) -> Tensor {
        let ids: Vec<i64> = text.bytes().map(i64::from).cycle().take(TOKENS).collect();
        Tensor::from_slice(&ids).unsqueeze(0)
    }

    pub fn encode(&self, ids: &Tensor) -> Tensor {
        tch::no_grad(|| self.0.forward_ts(&[ids, &ids.ones_like()])).expect("the model takes ids and a mask")
    }

    pub fn pool(&self, hidden: &Tensor) -> Vec<f32> {
        let mean = hidden.mean_dim(1, false, Kind::Float).squeeze();
        mean.try_into().expect("one row of floats")
    }
}
