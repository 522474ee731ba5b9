//! What the harness and its worker say to each other. Both are the same binary. Times are in
//! nanoseconds unless they are a `Duration`.

use std::io::{self, Read, Write};
use std::time::Duration;

use indexmap::IndexSet;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{Inspection, Operator};
use crate::profile::{Allocator, ModelSource, Setup};
use crate::stats::Round;

const MAX_FRAME_BYTES: u32 = 1 << 30;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub model: ModelSource,
    pub baseline: Option<ModelSource>,
    pub setup: Setup,
    /// Counts a profile's workers. Odd ones load and run the baseline first.
    pub ordinal: usize,
    /// Whether to time the first run.
    pub timed: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    Load(Box<Job>),
    Inspect,
    WarmUp(Lanes, Option<usize>),
    Sample(Round),
    Details,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply<T> {
    /// A load or a run has ended, so the timeout starts again.
    Alive,
    Done(T),
    Failed(String),
    Unavailable(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loaded {
    pub device: String,
    pub threads: usize,
    pub allocator: Allocator,
    pub load: f64,
    /// Absent if the baseline ran first, and so paid for what libtorch sets up once.
    pub first_run: Option<f64>,
    pub baseline_error: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inspections {
    pub model: Inspection,
    pub baseline: Option<Inspection>,
}

/// What to run besides the plain model and, where it has layers, the probed one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lanes {
    pub operators: bool,
    pub reference: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WarmedUp {
    pub plain_runs: Vec<f64>,
    pub took: Duration,
    pub settled: bool,
    /// About how long one `Iteration` will take.
    pub iteration: Duration,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub wall: f64,
    /// Time spent waiting for a CPU. If `disturbed`, it is summed over threads and only a bound.
    pub waited: f64,
    /// Wall time, less the wait where that is known to have delayed the run.
    pub time: f64,
    pub preemptions: u32,
    /// Whether the run waited for a CPU, to an effect that cannot be told.
    pub disturbed: bool,
    /// The time of each of `Names::layers` with its children, or of each of `Names::kinds`. Parts
    /// that were first met after this run are missing.
    pub parts: Vec<f32>,
}

/// One run of a model in each lane.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Runs {
    pub plain: Run,
    pub layers: Option<Run>,
    pub operators: Option<Run>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Iteration {
    /// The model's, and then the baseline's if there is one.
    pub models: Vec<Runs>,
    /// Less the time that it waited.
    pub reference: Option<f64>,
}

/// What `Run::parts` are. The first of each is "", the whole run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Names {
    pub layers: IndexSet<String>,
    pub kinds: IndexSet<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    /// For each of `Iteration::models`.
    pub names: Vec<Names>,
    pub iterations: Vec<Iteration>,
    /// How long the cgroup's quota held its processes back.
    pub throttled: f64,
}

/// A few runs that watch each operator, and on an accelerator some without synchronisation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub operators: Vec<Operator>,
    /// For each run, the time of each of `operators` over all its calls.
    pub operator_times: Vec<Vec<f32>>,
    /// The last run: each stretch's layer, operator if any, and time.
    pub timeline: Vec<(String, Option<usize>, f64)>,
    pub unsynchronised: Vec<f64>,
}

pub fn send(channel: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = u32::try_from(frame.len() - 4).map_err(io::Error::other)?;
    frame[..4].copy_from_slice(&length.to_le_bytes());
    channel.write_all(&frame)
}

pub fn receive<T: DeserializeOwned>(channel: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 4];
    channel.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > MAX_FRAME_BYTES {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "a message is larger than the limit of 1 GiB"));
    }
    let mut frame = Vec::new();
    if channel.take(length.into()).read_to_end(&mut frame)? < length as usize {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    postcard::from_bytes(&frame).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_reply_arrives_whole_and_a_cut_one_is_an_error(parts in prop::collection::vec(0f32..1e9, 0..50), cut in any::<prop::sample::Index>()) {
            let mut wire = Vec::new();
            send(&mut wire, &Reply::Done(Run { parts: parts.clone(), ..Run::default() })).unwrap();
            let whole = receive::<Reply<Run>>(&mut wire.as_slice());
            prop_assert!(matches!(whole, Ok(Reply::Done(run)) if run.parts == parts));
            prop_assert!(receive::<Reply<Run>>(&mut &wire[..cut.index(wire.len())]).is_err());
        }

        #[test]
        fn noise_never_yields_more_than_it_holds(noise in prop::collection::vec(any::<u8>(), 0..64)) {
            let wire = [&(noise.len() as u32 + 1).to_le_bytes()[..], &[1], &noise].concat();
            if let Ok(Reply::Done(batch)) = receive::<Reply<Batch>>(&mut wire.as_slice()) {
                prop_assert!(batch.iterations.len() <= noise.len());
            }
        }
    }
}
