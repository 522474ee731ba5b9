//! A small embedding service on candle. Its spans mark its stages, and it knows nothing of the harness.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use candle_core::{DType, Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, VarMap};
use tracing::{info_span, instrument};

const VOCABULARY: usize = 4096;
const WIDTH: usize = 128;
const BLOCKS: usize = 2;

struct Block {
    mix: Linear,
    up: Linear,
    down: Linear,
    norm: LayerNorm,
}

impl Block {
    fn new(weights: VarBuilder) -> Result<Self> {
        Ok(Self {
            mix: candle_nn::linear(WIDTH, 3 * WIDTH, weights.pp("mix"))?,
            up: candle_nn::linear(WIDTH, 4 * WIDTH, weights.pp("up"))?,
            down: candle_nn::linear(4 * WIDTH, WIDTH, weights.pp("down"))?,
            norm: candle_nn::layer_norm(WIDTH, 1e-5, weights.pp("norm"))?,
        })
    }

    #[instrument(skip_all)]
    fn attention(&self, x: &Tensor) -> Result<Tensor> {
        let parts = self.mix.forward(x)?.chunk(3, 1)?;
        let scores = (parts[0].matmul(&parts[1].t()?)? / (WIDTH as f64).sqrt())?;
        x + candle_nn::ops::softmax_last_dim(&scores)?.matmul(&parts[2])?
    }

    #[instrument(skip_all)]
    fn feed_forward(&self, x: &Tensor) -> Result<Tensor> {
        self.norm.forward(&(x + self.down.forward(&self.up.forward(x)?.relu()?)?)?)
    }
}

pub struct Service {
    embedding: Embedding,
    blocks: Vec<Block>,
}

impl Service {
    /// With random weights.
    pub fn load() -> Result<Self> {
        let weights = VarBuilder::from_varmap(&VarMap::new(), DType::F32, &Device::Cpu);
        Ok(Self {
            embedding: candle_nn::embedding(VOCABULARY, WIDTH, weights.pp("embedding"))?,
            blocks: (0..BLOCKS).map(|block| Block::new(weights.pp(block))).collect::<Result<_>>()?,
        })
    }

    pub fn tokenize(&self, text: &str) -> Vec<u32> {
        let rounds = if cfg!(feature = "spell-check") { 2000 } else { 1 };
        let hash = |word: &str| BuildHasherDefault::<DefaultHasher>::default().hash_one(word.to_lowercase());
        let token = |word| (0..rounds).map(|_| hash(std::hint::black_box(word))).max().unwrap_or(0);
        text.split_whitespace().map(|word| (token(word) % VOCABULARY as u64) as u32).collect()
    }

    pub fn embed(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let mut x = self.embedding.forward(&Tensor::new(tokens, &Device::Cpu)?)?;
        for block in &self.blocks {
            x = block.feed_forward(&block.attention(&x)?)?;
        }
        let _span = info_span!("pool").entered();
        x.mean(0)?.to_vec1()
    }
}
