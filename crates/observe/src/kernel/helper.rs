//! The privileged helper. It takes no argument, setting or variable: all that a caller can have of
//! it is what the caller's own descendants do.

use std::io;
use std::os::fd::AsFd;

use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, getppid, getuid};

use super::Message;
use super::probes::Probes;

/// Serves the process at the other end of standard input until it closes that.
pub fn run() -> io::Result<()> {
    let channel = Channel(io::stdin().as_fd().try_clone_to_owned()?.into());
    let caller = caller_on(&channel)?;
    let send = |message| wire::send(&channel, &message, &[]);
    let mut probes = match Probes::attach(caller) {
        Ok(probes) => probes,
        Err(error) => return send(Message::Failed(error.to_string())),
    };
    // From here the programs notice the caller's end themselves.
    caller_on(&channel)?;
    send(Message::Ready)?;
    loop {
        let mut events =
            [channel.as_fd(), probes.as_fd()].map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        retry_on_intr(|| poll(&mut events, None))?;
        let is_asked = !events[0].revents().is_empty();
        while let Some(event) = probes.next_sighting() {
            send(Message::Seen(event))?;
        }
        if is_asked {
            if channel.receive()?.is_none() {
                return Ok(());
            }
            send(Message::Flushed { lost: probes.lost() })?;
        }
    }
}

/// The parent alone would not do: an orphan's parent is `init`, whose descendants are everyone.
fn caller_on(channel: &Channel) -> io::Result<Pid> {
    let peer = socket_peercred(channel)
        .ok()
        .filter(|peer| Some(peer.pid) == getppid() && peer.uid == getuid());
    peer.map(|peer| peer.pid)
        .ok_or_else(|| io::Error::other("only `glassbox run` starts this program"))
}
