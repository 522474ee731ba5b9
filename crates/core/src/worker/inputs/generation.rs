//! Implements a profile's `generate`: a prompt, and then greedy steps of one token each, on the cache that the prompt
//! filled.
//!
//! A timed run is either the prompt (the prefill) or one step. Whatever must come before it is run here, untimed.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::decoder::Decoder;
use super::pace::Pace;
use super::runner::UntimedRunner;
use crate::backend::IntegerTensor;
use crate::model::{Arguments, Evaluation, Values};
use crate::profile::{Generate, Phase, Setup};
use crate::protocol::InputChoice;
use crate::util::display::{self, plural};

/// The state of the generation that is in progress.
pub struct Generation {
    decoder: Decoder,
    /// The lengths of the prompt and of the text, for each variant of the inputs.
    lengths: Vec<Generate>,
    seed: u64,
    /// The size of the vocabulary. Only a run's scores tell it, so the very first prompt is all zeros.
    vocabulary: Option<usize>,
    /// The positions that the cache has once the run that was readied is made.
    filled: i64,
    batch: i64,
    /// The step that can follow with no new start.
    next: Option<InputChoice>,
    /// The positions that the cache has when this generation ends.
    last_position: i64,
    pace: Pace,
}

/// Returns the token at one position of each sequence.
fn column(text: &IntegerTensor, position: usize) -> IntegerTensor {
    let values = text.values.chunks(text.shape[1] as usize).map(|sequence| sequence[position]).collect();
    IntegerTensor { shape: vec![text.shape[0], 1], values }
}

/// Picks the best token of each sequence. Of equal scores it takes the first, as PyTorch does.
fn greedy(scores: &[Vec<f32>]) -> IntegerTensor {
    let best = |row: &Vec<f32>| (0..row.len()).fold(0, |best, token| if row[token] > row[best] { token } else { best });
    IntegerTensor { shape: vec![scores.len() as i64, 1], values: scores.iter().map(|row| best(row) as i64).collect() }
}

impl Generation {
    pub fn new(setup: &Setup, runner: &mut UntimedRunner) -> Result<Self> {
        let decoder = Decoder::new(&setup.scenario.carry, runner.ports()?)?;
        let lengths = setup.variants().iter().filter_map(|variant| variant.setup.scenario.generate).collect_vec();
        let (room, fixed) = (decoder.room(runner.ports()?)?, decoder.tokens().1.sizes.get(1).copied().flatten());
        for Generate { prompt, tokens, phase } in lengths.iter().copied() {
            let needed = prompt + if phase == Phase::Decode { tokens } else { 0 };
            ensure!(
                room.is_none_or(|room| needed as i64 <= room),
                "its cache has room for {} positions, and this takes {needed}; export it with max_cache_len={} or more, or generate less",
                room.unwrap_or(0),
                prompt + tokens
            );
            ensure!(
                fixed.is_none_or(|fixed| fixed == if phase == Phase::Decode { 1 } else { prompt as i64 }),
                "it was exported for exactly {} at a time; export it with `dynamic_shapes` for their number",
                plural(fixed.unwrap_or(0) as usize, "token")
            );
        }
        Ok(Self {
            decoder,
            lengths,
            seed: setup.seed,
            vocabulary: None,
            filled: 0,
            batch: 1,
            next: None,
            last_position: 0,
            pace: Pace::new(setup.longest_generation),
        })
    }

    pub fn prompt_length(&self, variant: usize) -> usize {
        self.lengths[variant].prompt
    }

    /// Returns the number of tokens in the run that was readied.
    pub fn tokens_in_a_run(&self, variant: usize) -> u64 {
        let Generate { prompt, phase, .. } = self.lengths[variant];
        self.batch as u64 * if phase == Phase::Prefill { prompt as u64 } else { 1 }
    }

    pub fn next_step(&self) -> usize {
        self.next.map_or(0, |next| next.step)
    }

    /// Makes the next run start a new generation. Call it when the run that was readied leaves no outputs to go on
    /// from.
    pub fn interrupt(&mut self) {
        self.next = None;
    }

    fn scores(&mut self, runner: &mut UntimedRunner) -> Result<Vec<Vec<f32>>> {
        let scores = self.decoder.scores(runner.ports()?)?;
        self.vocabulary = scores.first().map(Vec::len);
        Ok(scores)
    }

    /// Resets the model, and returns the profile's prompt or a random one.
    fn begin(&mut self, runner: &mut UntimedRunner, variant: usize, draw: u64) -> Result<IntegerTensor> {
        if self.vocabulary.is_none() && runner.ports()?.outputs()?.is_some() {
            self.scores(runner)?;
        }
        runner.model.choose_variant(variant)?;
        runner.ports()?.reset()?;
        runner.model.draw_inputs(draw)?;
        self.filled = 0;
        let Generate { prompt, tokens, phase } = self.lengths[variant];
        self.last_position = (prompt + if phase == Phase::Decode { tokens } else { 0 }) as i64;
        self.pace.restart();
        let ((input, port), length) = (self.decoder.tokens(), self.lengths[variant].prompt as i64);
        let mut batch = port.sizes.first().copied().flatten().unwrap_or(1);
        if port.is_given {
            let prompt = runner.ports()?.read(input).context("cannot read the prompt")?;
            ensure!(
                matches!(prompt.shape[..], [batch, given] if batch > 0 && given == length),
                "`inputs` gives a prompt of {}, and it must be a batch × {length}, the `prompt`",
                display::shape(&prompt.shape)
            );
            if !port.is_open {
                return Ok(prompt);
            }
            batch = prompt.shape[0];
        }
        let mut random = fastrand::Rng::with_seed(crate::util::hash::hash((self.seed, draw)));
        let values = (0..batch * length).map(|_| random.usize(..self.vocabulary.unwrap_or(1)) as i64).collect();
        Ok(IntegerTensor { shape: vec![batch, length], values })
    }

    fn feed(&mut self, runner: &mut UntimedRunner, tokens: &IntegerTensor) -> Result<()> {
        self.decoder.feed(runner.ports()?, tokens, self.filled)?;
        (self.batch, self.filled) = (tokens.shape[0], self.filled + tokens.shape[1]);
        Ok(())
    }

    fn run(&mut self, runner: &mut UntimedRunner, tokens: &IntegerTensor) -> Result<()> {
        let start = Instant::now();
        self.feed(runner, tokens)?;
        runner.run().with_context(|| format!("at a length of {}", plural(self.filled as usize, "token")))?;
        self.pace.check(start.elapsed(), (self.last_position - self.filled).max(0) as u32)
    }

    /// Runs the prompt. A model that was exported for one token at a time takes its prompt in that way too.
    fn prefill(&mut self, runner: &mut UntimedRunner, prompt: &IntegerTensor) -> Result<()> {
        match self.decoder.tokens().1.sizes.get(1) {
            Some(Some(1)) => (0..prompt.shape[1] as usize).try_for_each(|at| self.run(runner, &column(prompt, at))),
            _ => self.run(runner, prompt),
        }
    }

    /// Makes whatever runs must come before the one for `input`, and readies that one.
    pub fn set_input(&mut self, runner: &mut UntimedRunner, input: InputChoice, draw: u64) -> Result<()> {
        let Generate { tokens, phase, .. } = self.lengths[input.variant];
        if self.next.take() != Some(input) {
            let prompt = self.begin(runner, input.variant, draw)?;
            if phase == Phase::Prefill {
                return self.feed(runner, &prompt);
            }
            self.prefill(runner, &prompt)?;
            self.decoder.check_has_a_cache(runner.ports()?)?;
            for _ in 0..input.step {
                let token = greedy(&self.scores(runner)?);
                self.run(runner, &token)?;
            }
        }
        let token = greedy(&self.scores(runner)?);
        self.next = (input.step + 1 < tokens).then_some(InputChoice { step: input.step + 1, ..input });
        self.feed(runner, &token)
    }

    /// Runs a whole generation, to compare outputs. Its inputs are the prompt and the tokens after it, and its outputs
    /// are the scores of each run of the profile's phase.
    ///
    /// Given the other side's text, it follows that. Otherwise one different choice would make all the later scores
    /// differ.
    pub fn evaluate(
        &mut self,
        runner: &mut UntimedRunner,
        variant: usize,
        theirs: Option<Arguments>,
    ) -> Result<Evaluation> {
        let Generate { tokens, phase, .. } = self.lengths[variant];
        self.interrupt();
        if self.vocabulary.is_none() {
            let prompt = self.begin(runner, variant, 0)?;
            self.prefill(runner, &prompt)?;
        }
        let own = self.begin(runner, variant, 0)?;
        let mut text = theirs.map_or(Ok(vec![own]), |theirs| theirs.iter().map(|(_, it)| integers(it)).collect())?;
        let steps = if phase == Phase::Prefill {
            0
        } else if text.len() > 1 {
            text.len() - 1
        } else {
            tokens
        };
        self.prefill(runner, text.first().context("there is no prompt")?)?;
        let mut scores = vec![self.scores(runner)?];
        for step in 0..steps {
            self.decoder.check_has_a_cache(runner.ports()?)?;
            text.extend((text.len() == step + 1).then(|| greedy(&scores[step])));
            self.run(runner, &text[step + 1])?;
            scores.push(self.scores(runner)?);
        }
        let scores = &scores[usize::from(steps > 0)..];
        let shape = vec![scores.len() as i64, self.batch, self.vocabulary.unwrap_or(0) as i64];
        let outputs = Values::tensor(shape, "float32", scores.iter().flatten().flatten().copied().map(f64::from));
        let values = |it: IntegerTensor| {
            (None, Values::tensor(it.shape, "int64", it.values.into_iter().map(|token| token as f64)))
        };
        Ok(Evaluation { inputs: Some(text.into_iter().map(values).collect()), outputs })
    }
}

fn integers(tokens: &Values) -> Result<IntegerTensor> {
    let (shape, numbers) =
        tokens.layout.shape().zip(tokens.tensors.first()).context("the other side's text is no tensor")?;
    Ok(IntegerTensor { shape: shape.to_vec(), values: Values::numbers(numbers).map(|token| token as i64).collect() })
}
