//! Keeps the end of what a worker prints, for warnings and error messages.
//!
//! The worker writes into a pipe. A thread empties that pipe as it fills, so that the worker never blocks on it. A log
//! file would need no thread, but a model that prints in each of its many runs could fill the disk.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};

/// This many bytes from the end of the output are kept.
const BYTES_KEPT: usize = 2000;

/// The reading end of a worker's standard output and error.
pub struct PrintedOutput {
    pipe: PipeReader,
    kept: Mutex<VecDeque<u8>>,
}

impl PrintedOutput {
    /// Starts the thread that empties `pipe`. It ends when every writer has closed the pipe.
    pub fn collect(pipe: PipeReader) -> Arc<Self> {
        let output = Arc::new(Self { pipe, kept: Mutex::default() });
        let shared = Arc::clone(&output);
        std::thread::spawn(move || shared.read_until_closed());
        output
    }

    /// Returns the end of everything that was written before this call.
    pub fn text(&self) -> String {
        let mut kept = self.lock();
        // On a busy machine, the thread may not have run since the worker last wrote.
        let _ = self.read_waiting_bytes(&mut kept);
        String::from_utf8_lossy(kept.make_contiguous()).trim().to_owned()
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<u8>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn read_until_closed(&self) -> io::Result<()> {
        loop {
            let mut watched = [PollFd::new(&self.pipe, PollFlags::IN)];
            retry_on_intr(|| poll(&mut watched, None))?;
            self.read_waiting_bytes(&mut self.lock())?;
            // `poll` reports anything other than `IN` only when nothing more can be written.
            if watched[0].revents() != PollFlags::IN {
                return Ok(());
            }
        }
    }

    /// Moves the bytes that are in the pipe now into `kept`. It never blocks, since only the holder of the lock reads.
    fn read_waiting_bytes(&self, kept: &mut VecDeque<u8>) -> io::Result<()> {
        let waiting = ioctl_fionread(&self.pipe)?;
        io::copy(&mut (&self.pipe).take(waiting), kept)?;
        kept.drain(..kept.len().saturating_sub(BYTES_KEPT));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_line_can_be_read_as_soon_as_it_is_written() {
        let (reader, mut writer) = io::pipe().unwrap();
        let output = PrintedOutput::collect(reader);
        for number in 0..1000 {
            let line = format!("line {number}");
            writeln!(writer, "{line}").unwrap();
            assert_eq!(output.text().lines().last(), Some(line.as_str()));
        }
    }

    #[test]
    fn a_writer_can_print_more_than_the_pipe_holds_and_the_end_is_kept() {
        let (reader, mut writer) = io::pipe().unwrap();
        let output = PrintedOutput::collect(reader);
        write!(writer, "{}the end", ".".repeat(4 << 20)).unwrap();
        let text = output.text();
        assert!(text.len() == BYTES_KEPT && text.ends_with(".the end"), "{text}");
    }

    #[test]
    fn reading_ends_when_the_writer_closes_the_pipe() {
        let (pipe, mut writer) = io::pipe().unwrap();
        write!(writer, "last words").unwrap();
        drop(writer);
        let output = PrintedOutput { pipe, kept: Mutex::default() };
        output.read_until_closed().unwrap();
        assert_eq!(*output.lock(), b"last words");
    }
}
