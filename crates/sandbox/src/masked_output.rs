//! Taking revealed secrets out of a command's output, on its way to a model.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use glassbox_sys::dir::Stat;
use glassbox_sys::lock::locked;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::network::opened::scrub::Scrubber;
use crate::secrets::Credential;

/// More than a pipe holds. It bounds the wait if a server goes on writing.
const MOST_DRAINED: usize = 32;

pub struct MaskedOutput(Vec<Arc<Stream>>);

struct Stream {
    from: PipeReader,
    to: Mutex<(File, Scrubber)>,
}

impl MaskedOutput {
    /// With the command's standard output and error. `None` if there is nothing to take out.
    pub fn new(revealed: &[Credential]) -> io::Result<Option<(Self, [PipeWriter; 2])>> {
        let mut scrubber = Scrubber::default();
        for credential in revealed {
            scrubber.add(&credential.value, credential.placeholder.as_bytes());
        }
        if scrubber.is_empty() {
            return Ok(None);
        }
        let mut streams = Vec::new();
        let mut pipe_to = |stream: &dyn AsFd| {
            let (from, writer) = io::pipe()?;
            rustix::io::ioctl_fionbio(&from, true)?;
            let to = (stream.as_fd().try_clone_to_owned()?.into(), scrubber.clone()).into();
            streams.push(Arc::new(Stream { from, to }));
            io::Result::Ok(writer)
        };
        let output = pipe_to(&io::stdout())?;
        // Two streams to one place stay in order only through one pipe.
        let is_shared = Stat::of(io::stdout())?.inode == Stat::of(io::stderr())?.inode;
        let errors = if is_shared { output.try_clone()? } else { pipe_to(&io::stderr())? };
        Ok(Some((Self(streams), [output, errors])))
    }

    /// Call it once the command has been forked.
    pub fn start(&self) -> io::Result<()> {
        for stream in &self.0 {
            let stream = stream.clone();
            std::thread::Builder::new().spawn(move || while stream.pass(None).is_some() {})?;
        }
        Ok(())
    }

    /// Passes on all that the command has written so far.
    pub fn drain(&self) {
        for stream in &self.0 {
            let _ =
                (0..MOST_DRAINED).find(|_| stream.pass(Some(&Timespec::default())) != Some(true));
            let (to, scrubber) = &mut *locked(&stream.to);
            let _ = to.write_all(&scrubber.flush());
        }
    }
}

impl Stream {
    /// Whether there was anything. `None` once there will be no more.
    fn pass(&self, limit: Option<&Timespec>) -> Option<bool> {
        let _ = poll(&mut [PollFd::new(&self.from, PollFlags::IN)], limit);
        let (to, scrubber) = &mut *locked(&self.to);
        let mut buffer = vec![0; 64 << 10];
        // With its reader gone, the command must still not be left blocked.
        match (&self.from).read(&mut buffer) {
            Ok(count @ 1..) => {
                buffer.truncate(count);
                let _ = to.write_all(&scrubber.push(buffer.into()));
                Some(true)
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Some(false),
            _ => None,
        }
    }
}
