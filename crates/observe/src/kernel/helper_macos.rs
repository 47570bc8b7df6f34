//! The helper on macOS. It is setuid root only in order to start `eslogger`, and then gives that
//! up. It takes no argument, setting or variable: all that a caller can have of it is what the
//! caller's own descendants do.

use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use glassbox_model::wire;
use glassbox_sys::channel::Channel;
use glassbox_sys::{process, socket};

use super::eslogger::{Line, Tree};
use super::{Message, now};

const LOOK_EVERY: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(8);

enum Event {
    Logged(Line),
    Asked,
    Over,
}

struct Helper {
    channel: Channel,
    events: Receiver<Event>,
    tree: Tree,
    requests: usize,
}

/// Serves its parent, over standard input, until that is closed.
pub fn run() -> io::Result<()> {
    // An orphan's parent is `launchd`, whose descendants are everyone.
    let (caller, user) = (std::os::unix::process::parent_id(), rustix::process::getuid().as_raw());
    if caller == 1 || process::owner(caller) != Some(user) {
        return Err(io::Error::other("only `glassbox run` starts this program"));
    }
    let channel = Channel(io::stdin().as_fd().try_clone_to_owned()?.into());
    let mut logger = start_logger()?;
    process::give_up_root()?;
    let events = listen(&mut logger, &channel)?;
    let mut helper = Helper { channel, events, tree: Tree::of(caller), requests: 0 };
    if helper.catch_up().is_err() {
        let mut said =
            String::from("eslogger reports nothing; the terminal needs Full Disk Access. ");
        if logger.try_wait()?.is_some() {
            logger.stderr.take().map(|mut errors| errors.read_to_string(&mut said));
        }
        return helper.send(&Message::Failed(said));
    }
    helper.send(&Message::Ready)?;
    // `eslogger` ends at its next line, which it cannot write.
    helper.serve().or_else(|error| {
        if error.kind() == io::ErrorKind::UnexpectedEof { Ok(()) } else { Err(error) }
    })
}

fn start_logger() -> io::Result<Child> {
    let mut command = Command::new("/usr/bin/eslogger");
    // It leaves out its own process group.
    command.args(["exec", "fork", "exit"]).uid(0).process_group(0).env_clear().current_dir("/");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
}

fn listen(logger: &mut Child, channel: &Channel) -> io::Result<Receiver<Event>> {
    let lines = BufReader::new(logger.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?).split(b'\n');
    let ((for_log, events), channel) = (mpsc::sync_channel(1024), Channel(channel.0.try_clone()?));
    let for_caller = for_log.clone();
    std::thread::spawn(move || {
        let lines = lines.map_while(Result::ok).filter_map(|line| Line::parse(&line));
        lines.map(Event::Logged).chain([Event::Over]).try_for_each(|event| for_log.send(event))
    });
    std::thread::spawn(move || {
        let requests = std::iter::from_fn(|| channel.receive().ok()?.map(|_| Event::Asked));
        requests.chain([Event::Over]).try_for_each(|event| for_caller.send(event))
    });
    Ok(events)
}

impl Helper {
    fn send(&self, message: &Message) -> io::Result<()> {
        wire::send(&self.channel, message, &[])
    }

    fn serve(&mut self) -> io::Result<()> {
        loop {
            self.follow(|_| false)?;
            let of_member = |pid| socket::tcp_of(pid).into_iter().map(move |socket| (pid, socket));
            let sockets: Vec<_> = self.tree.members().into_iter().flat_map(of_member).collect();
            for event in self.tree.connections(&sockets) {
                self.send(&Message::Seen(event))?;
            }
            while self.requests > 0 {
                self.requests -= 1;
                self.catch_up()?;
                self.send(&Message::Flushed { lost: self.tree.lost })?;
            }
        }
    }

    /// Passes on what is logged for a moment. Returns whether the awaited line came.
    fn follow(&mut self, is_awaited: impl Fn(&Line) -> bool) -> io::Result<bool> {
        let end = Instant::now() + LOOK_EVERY;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            match self.events.recv_timeout(left) {
                Ok(Event::Logged(line)) if is_awaited(&line) => {
                    self.tree.take(&line, now());
                    return Ok(true);
                }
                Ok(Event::Logged(line)) => {
                    let event = self.tree.take(&line, now());
                    event.into_iter().try_for_each(|it| self.send(&Message::Seen(it)))?;
                }
                Ok(Event::Asked) => {
                    self.requests += 1;
                    break;
                }
                Err(RecvTimeoutError::Timeout) => break,
                Ok(Event::Over) | Err(_) => return Err(io::ErrorKind::UnexpectedEof.into()),
            }
        }
        Ok(false)
    }

    /// Once the end of a process of our own is in the log, so is all that came before.
    fn catch_up(&mut self) -> io::Result<()> {
        let (deadline, mut probes) = (Instant::now() + PATIENCE, Vec::new());
        while Instant::now() < deadline {
            let mut probe =
                Command::new("/usr/bin/true").env_clear().stdin(Stdio::null()).spawn()?;
            probes.push(probe.id());
            probe.wait()?;
            if self.follow(|line| line.ended().is_some_and(|pid| probes.contains(&pid)))? {
                return Ok(());
            }
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}
