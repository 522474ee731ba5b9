//! Knows a language model's inputs by their usual names, and gives them their values for some new tokens.

use anyhow::{Context, Result, bail, ensure};

use super::carry::Carry;
use crate::backend::{Integers, OwnState, PAST, PRESENT, Port, Ports};
use crate::profile::PortName;
use crate::util::display::{abridged, printable};

const NO_CACHE: &str = "it has no cache, so a step would see only its own token. Export it with one: as .pt2 with transformers' `TorchExportableModuleWithStaticCache`, or as ONNX with `past_key_values.*` inputs (`decoder_model_merged.onnx` has them). For another kind of state, use `carry`";
const HIDDEN_CACHE: &str = "this format hides any cache that it has, which then cannot be reset; name the .pt2 archive from before compiling, or pass the state in and out and `carry` it";

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Tokens,
    Mask,
    /// For each sequence of the batch.
    Positions,
    CachePositions,
    Past,
    /// A merged ONNX decoder's switch between its two graphs.
    UsesPast,
    LogitsToKeep,
    /// As the profile gives it.
    Other,
}

pub struct Decoder {
    inputs: Vec<(Role, Port)>,
    carry: Carry,
    /// The output that scores the next token.
    logits: Option<usize>,
}

fn role_of(port: &Port) -> Role {
    match port.name.as_str() {
        "input_ids" => Role::Tokens,
        "attention_mask" => Role::Mask,
        "position_ids" => Role::Positions,
        "cache_position" => Role::CachePositions,
        "use_cache_branch" => Role::UsesPast,
        "num_logits_to_keep" | "logits_to_keep" if !port.is_given => Role::LogitsToKeep,
        name if name.starts_with(PAST) => Role::Past,
        _ => Role::Other,
    }
}

impl Decoder {
    pub fn new(carry: &[(PortName, PortName)], ports: &dyn Ports) -> Result<Self> {
        let mut carry = Carry::new(carry, ports)?;
        let mut inputs: Vec<_> = ports.inputs().into_iter().map(|port| (role_of(&port), port)).collect();
        if inputs.iter().all(|(role, _)| *role != Role::Tokens) {
            let first = inputs.first_mut().filter(|(role, port)| *role == Role::Other && port.is_given);
            first.context("it has no input `input_ids`; give the tokens as the first of `inputs`")?.0 = Role::Tokens;
        }
        for (input, (role, port)) in inputs.iter_mut().enumerate() {
            if matches!(role, Role::Mask | Role::Positions | Role::CachePositions | Role::UsesPast) && port.is_given {
                ensure!(
                    carry.feeds(input),
                    "it makes `{}` to fit each step, for prompts without padding; leave that out of `inputs`",
                    port.name
                );
                *role = Role::Other;
            }
            if *role == Role::Past && !carry.feeds(input) {
                ensure!(
                    !port.name.contains(".encoder."),
                    "it is half of an encoder and decoder, whose other half would have to run; use a routine"
                );
                carry.add(input, port.name.replacen(PAST, PRESENT, 1));
            }
        }
        let unknown = inputs.iter().filter(|(role, port)| *role == Role::Other && !port.is_given);
        let unknown = abridged(unknown.map(|(_, port)| format!("`{}`", printable(&port.name))));
        ensure!(unknown.is_empty(), "nothing gives {unknown}; add that to `inputs`, and to `carry` if it is a state");
        Ok(Self { inputs, carry, logits: None })
    }

    fn with_role(&self, wanted: Role) -> impl Iterator<Item = (usize, &Port)> {
        self.inputs
            .iter()
            .enumerate()
            .filter(move |(_, (role, _))| *role == wanted)
            .map(|(input, (_, port))| (input, port))
    }

    /// The input for them, and its position.
    pub fn tokens(&self) -> (usize, &Port) {
        self.with_role(Role::Tokens).next().expect("`new` has made sure of one")
    }

    /// The positions that its cache has room for, if that is fixed and can be seen.
    pub fn room(&self, ports: &dyn Ports) -> Result<Option<i64>> {
        let of_mask = self.with_role(Role::Mask).find_map(|(_, port)| *port.sizes.get(1)?);
        Ok(if let OwnState::Buffers(Some(room)) = ports.own_state()? { Some(room) } else { of_mask })
    }

    /// Call this after a run, since only that shows a cache in buffers.
    pub fn check_has_a_cache(&self, ports: &dyn Ports) -> Result<()> {
        match ports.own_state()? {
            OwnState::None if self.carry.is_empty() => bail!(NO_CACHE),
            OwnState::Hidden if self.carry.is_empty() => bail!(HIDDEN_CACHE),
            _ => Ok(()),
        }
    }

    /// The last run's scores for the next token of each sequence.
    pub fn scores(&mut self, ports: &dyn Ports) -> Result<Vec<Vec<f32>>> {
        if self.logits.is_none() {
            self.logits = Some(ports.outputs()?.into_iter().flatten().position(|name| name == "logits").unwrap_or(0));
        }
        let scores = ports.last_position(self.logits.unwrap_or(0));
        scores.context("its output `logits`, or else its first, must score each token of the vocabulary")
    }

    /// Readies a run on `tokens`, of batch × new, which follow the `past` positions of the runs since the last reset.
    pub fn feed(&mut self, ports: &mut dyn Ports, tokens: &Integers, past: i64) -> Result<()> {
        let (batch, new) = (tokens.shape[0], tokens.shape[1]);
        if past > 0 {
            self.carry.apply(ports)?;
        }
        let rows =
            |row: Vec<i64>| Integers { shape: vec![batch, row.len() as i64], values: row.repeat(batch as usize) };
        let positions: Vec<i64> = (past..past + new).collect();
        for (input, (role, port)) in self.inputs.iter().enumerate() {
            let single = |value: i64| Integers { shape: vec![1; port.sizes.len()], values: vec![value] };
            let tensor = match role {
                Role::Tokens => tokens.clone(),
                Role::Mask => {
                    let length = port.sizes.get(1).copied().flatten().unwrap_or(past + new);
                    rows((0..length).map(|position| i64::from(position < past + new)).collect())
                }
                Role::Positions => rows(positions.clone()),
                Role::CachePositions => Integers { shape: vec![new], values: positions.clone() },
                Role::UsesPast => single(i64::from(past > 0)),
                Role::LogitsToKeep => single(1),
                Role::Past if past == 0 && !port.is_given => empty_past(port, batch)?,
                Role::Past | Role::Other => continue,
            };
            ports.set(input, &tensor).with_context(|| format!("cannot make `{}`", printable(&port.name)))?;
        }
        Ok(())
    }
}

/// Its first size is the batch, and the one other that the file leaves open is the length.
fn empty_past(port: &Port, batch: i64) -> Result<Integers> {
    let open = port.sizes.iter().skip(1).filter(|size| size.is_none()).count();
    ensure!(
        open <= 1,
        "the file leaves several sizes of `{}` open; give its empty shape in `inputs`, and `carry` it",
        printable(&port.name)
    );
    let size = |(axis, size): (usize, &Option<i64>)| size.unwrap_or(if axis == 0 { batch } else { 0 });
    let shape: Vec<i64> = port.sizes.iter().enumerate().map(size).collect();
    Ok(Integers { values: vec![0; shape.iter().product::<i64>() as usize], shape })
}
