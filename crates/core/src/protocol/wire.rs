//! Carries messages between the controller and a worker, over a Unix socket.
//!
//! The two may be different builds, so each begins with a line that names the protocol's version. Frames follow, each
//! of which is a length and a postcard message. Open files can be sent too.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::ensure;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{self, RecvAncillaryBuffer, RecvAncillaryMessage, SendAncillaryBuffer, SendAncillaryMessage};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::util::display::printable;

/// Raise this with any change to a message or to what it holds.
pub const VERSION: u32 = 13;
/// This variable tells a process that it is a worker. It holds the controller's process id.
pub const WORKER_VARIABLE: &str = "LATENCY_BUDGET_WORKER";
/// A busy worker sends signs of life no more often than this.
pub const HEARTBEAT: Duration = Duration::from_millis(250);
const MAX_GREETING_BYTES: usize = 100;
const MAX_FRAME_BYTES: u32 = 1 << 30;

/// A worker of protocol 1, which had no greeting, reads this as an oversized frame and ends at once.
fn own_greeting() -> String {
    format!("latency-budget protocol {VERSION}")
}

/// Sends this end's greeting, and returns the other's.
pub fn exchange_greetings(channel: &mut (impl Read + Write)) -> io::Result<String> {
    channel.write_all(format!("{}\n", own_greeting()).as_bytes())?;
    // A byte at a time, so that none of the first frame is taken.
    let (mut line, mut byte) = (Vec::new(), [0]);
    while line.len() < MAX_GREETING_BYTES && channel.read_exact(&mut byte).map(|()| byte != *b"\n")? {
        line.extend(byte);
    }
    Ok(String::from_utf8_lossy(&line).into_owned())
}

/// Refuses another version of the protocol. `other_end` names the process that sent `greeting`.
pub fn check_greeting(other_end: &str, greeting: &str) -> anyhow::Result<()> {
    ensure!(
        greeting == own_greeting(),
        "the {other_end} speaks `{}`, not `{}`; build both with one version of latency-budget",
        printable(greeting),
        own_greeting()
    );
    Ok(())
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

/// Sends an open file, beside one byte.
pub fn send_file(channel: &UnixStream, file: BorrowedFd) -> io::Result<()> {
    let (mut space, files) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [file]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&files));
    Ok(net::sendmsg(channel, &[IoSlice::new(&[0])], &mut control, net::SendFlags::empty()).map(drop)?)
}

/// Receives an open file. The programs that this process starts do not inherit it.
pub fn receive_file(channel: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    net::recvmsg(channel, &mut [IoSliceMut::new(&mut [0])], &mut control, net::RecvFlags::empty())?;
    let file = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    let file = file.ok_or(io::ErrorKind::InvalidData)?;
    fcntl_setfd(&file, FdFlags::CLOEXEC)?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Batch, PartTimes, Reply, Timing};
    use crate::quantity::Nanos;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_reply_arrives_whole_and_a_cut_one_is_an_error(parts in prop::collection::vec(0f64..1e9, 0..50), cut in any::<prop::sample::Index>()) {
            let parts = PartTimes::from(parts.into_iter().map(Nanos).collect::<Vec<_>>());
            let mut wire = Vec::new();
            send(&mut wire, &Reply::Done(Timing { parts: parts.clone(), ..Timing::default() })).unwrap();
            let whole = receive::<Reply<Timing>>(&mut wire.as_slice());
            prop_assert!(matches!(whole, Ok(Reply::Done(run)) if run.parts == parts));
            prop_assert!(receive::<Reply<Timing>>(&mut &wire[..cut.index(wire.len())]).is_err());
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
