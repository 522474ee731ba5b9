//! Recognises a language model's inputs by their usual names, and gives them their values for each step of a
//! generation.
//!
//! Besides the tokens, a decoder may take a mask, positions and a cache. All of those must fit the tokens that it has
//! seen so far.

use anyhow::{Context, Result, bail, ensure};

use super::carry::Carry;
use crate::backend::{IntegerTensor, InternalState, PAST_PREFIX, PRESENT_PREFIX, Port, Ports};
use crate::profile::PortName;
use crate::util::display::{abridged, printable};

const NO_CACHE: &str = "it has no cache, so a step would see only its own token. Export it with one: as .pt2 with transformers' `TorchExportableModuleWithStaticCache`, or as ONNX with `past_key_values.*` inputs (`decoder_model_merged.onnx` has them). For another kind of state, use `carry`";
const HIDDEN_CACHE: &str = "this format hides any cache that it has, which then cannot be reset; name the .pt2 archive from before compiling, or pass the state in and out and `carry` it";

/// What one of a decoder's inputs is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Tokens,
    Mask,
    /// The positions of the new tokens, with a row for each sequence of the batch.
    Positions,
    CachePositions,
    /// One tensor of the cache of keys and values.
    Past,
    /// A merged ONNX decoder's switch between its two graphs.
    UsesPast,
    LogitsToKeep,
    /// An input that keeps the value that the profile gives it.
    Other,
}

/// A language model's inputs, each with its purpose.
pub struct Decoder {
    inputs: Vec<(Purpose, Port)>,
    carry: Carry,
    /// The position of the output that scores the next token.
    logits: Option<usize>,
}

fn purpose_of(port: &Port) -> Purpose {
    match port.name.as_str() {
        "input_ids" => Purpose::Tokens,
        "attention_mask" => Purpose::Mask,
        "position_ids" => Purpose::Positions,
        "cache_position" => Purpose::CachePositions,
        "use_cache_branch" => Purpose::UsesPast,
        "num_logits_to_keep" | "logits_to_keep" if !port.is_given => Purpose::LogitsToKeep,
        name if name.starts_with(PAST_PREFIX) => Purpose::Past,
        _ => Purpose::Other,
    }
}

impl Decoder {
    pub fn new(carry: &[(PortName, PortName)], ports: &dyn Ports) -> Result<Self> {
        let mut carry = Carry::new(carry, ports)?;
        let mut inputs: Vec<_> = ports.inputs().into_iter().map(|port| (purpose_of(&port), port)).collect();
        if inputs.iter().all(|(purpose, _)| *purpose != Purpose::Tokens) {
            let first = inputs.first_mut().filter(|(purpose, port)| *purpose == Purpose::Other && port.is_given);
            first.context("it has no input `input_ids`; give the tokens as the first of `inputs`")?.0 = Purpose::Tokens;
        }
        for (input, (purpose, port)) in inputs.iter_mut().enumerate() {
            if matches!(purpose, Purpose::Mask | Purpose::Positions | Purpose::CachePositions | Purpose::UsesPast)
                && port.is_given
            {
                ensure!(
                    carry.feeds(input),
                    "it makes `{}` to fit each step, for prompts without padding; leave that out of `inputs`",
                    port.name
                );
                *purpose = Purpose::Other;
            }
            if *purpose == Purpose::Past && !carry.feeds(input) {
                ensure!(
                    !port.name.contains(".encoder."),
                    "it is half of an encoder and decoder, whose other half would have to run; use a routine"
                );
                carry.add(input, port.name.replacen(PAST_PREFIX, PRESENT_PREFIX, 1));
            }
        }
        let unknown = inputs.iter().filter(|(purpose, port)| *purpose == Purpose::Other && !port.is_given);
        let unknown = abridged(unknown.map(|(_, port)| format!("`{}`", printable(&port.name))));
        ensure!(unknown.is_empty(), "nothing gives {unknown}; add that to `inputs`, and to `carry` if it is a state");
        Ok(Self { inputs, carry, logits: None })
    }

    fn with_purpose(&self, wanted: Purpose) -> impl Iterator<Item = (usize, &Port)> {
        self.inputs
            .iter()
            .enumerate()
            .filter(move |(_, (purpose, _))| *purpose == wanted)
            .map(|(input, (_, port))| (input, port))
    }

    /// Returns the position of the input that takes the tokens, and that input.
    pub fn tokens(&self) -> (usize, &Port) {
        self.with_purpose(Purpose::Tokens).next().expect("`new` has made sure of one")
    }

    /// Returns the number of positions that the cache has room for, if that is fixed and can be seen.
    pub fn room(&self, ports: &dyn Ports) -> Result<Option<i64>> {
        let of_mask = self.with_purpose(Purpose::Mask).find_map(|(_, port)| *port.sizes.get(1)?);
        Ok(if let InternalState::Buffers(Some(room)) = ports.internal_state()? { Some(room) } else { of_mask })
    }

    /// Refuses a model that has no cache to generate with. Call this after a run, since only that shows a cache in
    /// buffers.
    pub fn check_has_a_cache(&self, ports: &dyn Ports) -> Result<()> {
        match ports.internal_state()? {
            InternalState::None if self.carry.is_empty() => bail!(NO_CACHE),
            InternalState::Hidden if self.carry.is_empty() => bail!(HIDDEN_CACHE),
            _ => Ok(()),
        }
    }

    /// Returns the last run's scores for the next token of each sequence.
    pub fn scores(&mut self, ports: &dyn Ports) -> Result<Vec<Vec<f32>>> {
        if self.logits.is_none() {
            self.logits = Some(ports.outputs()?.into_iter().flatten().position(|name| name == "logits").unwrap_or(0));
        }
        let scores = ports.last_position(self.logits.unwrap_or(0));
        scores.context("its output `logits`, or else its first, must score each token of the vocabulary")
    }

    /// Readies a run on `tokens`, whose shape is batch × new. They follow the `past` positions of the runs since the
    /// last reset.
    pub fn feed(&mut self, ports: &mut dyn Ports, tokens: &IntegerTensor, past: i64) -> Result<()> {
        let (batch, new) = (tokens.shape[0], tokens.shape[1]);
        if past > 0 {
            self.carry.apply(ports)?;
        }
        let rows =
            |row: Vec<i64>| IntegerTensor { shape: vec![batch, row.len() as i64], values: row.repeat(batch as usize) };
        let positions: Vec<i64> = (past..past + new).collect();
        for (input, (purpose, port)) in self.inputs.iter().enumerate() {
            let single = |value: i64| IntegerTensor { shape: vec![1; port.sizes.len()], values: vec![value] };
            let tensor = match purpose {
                Purpose::Tokens => tokens.clone(),
                Purpose::Mask => {
                    let length = port.sizes.get(1).copied().flatten().unwrap_or(past + new);
                    rows((0..length).map(|position| i64::from(position < past + new)).collect())
                }
                Purpose::Positions => rows(positions.clone()),
                Purpose::CachePositions => IntegerTensor { shape: vec![new], values: positions.clone() },
                Purpose::UsesPast => single(i64::from(past > 0)),
                Purpose::LogitsToKeep => single(1),
                Purpose::Past if past == 0 && !port.is_given => empty_past(port, batch)?,
                Purpose::Past | Purpose::Other => continue,
            };
            ports.set(input, &tensor).with_context(|| format!("cannot make `{}`", printable(&port.name)))?;
        }
        Ok(())
    }
}

/// Makes an empty cache tensor. Its first size is the batch, and the one other size that the file leaves open is the
/// length.
fn empty_past(port: &Port, batch: i64) -> Result<IntegerTensor> {
    let open = port.sizes.iter().skip(1).filter(|size| size.is_none()).count();
    ensure!(
        open <= 1,
        "the file leaves several sizes of `{}` open; give its empty shape in `inputs`, and `carry` it",
        printable(&port.name)
    );
    let size = |(axis, size): (usize, &Option<i64>)| size.unwrap_or(if axis == 0 { batch } else { 0 });
    let shape: Vec<i64> = port.sizes.iter().enumerate().map(size).collect();
    Ok(IntegerTensor { values: vec![0; shape.iter().product::<i64>() as usize], shape })
}
