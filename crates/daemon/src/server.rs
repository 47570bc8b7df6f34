//! Answering a session's clients, each on a thread of its own.

use std::io::{self, PipeReader, PipeWriter};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use glassbox_engine::asking::{Asker, Board, Origin};
use glassbox_engine::{Context, Engine, Error, RunRecorder};
use glassbox_model::{AbsPath, DataDir};
use glassbox_protocol::{
    Address, Join, Listener, Notice, Peer, Request, Response, SessionStatus, Silent,
};
use glassbox_repo::watch::Watch;
use glassbox_sandbox::{Forwarding, Program, Sandbox};
use glassbox_sys::channel::Channel;
use glassbox_sys::fault;
use glassbox_sys::lock::locked;
use jiff::Timestamp;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::socket::Socket;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };
/// Long enough for another process that waits for the workspace's lock to get it.
const BETWEEN_PARTS: Timespec = Timespec { tv_sec: 0, tv_nsec: 30_000_000 };
/// A capture tells of each file, which is more than a progress bar needs.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

pub struct Server<'s> {
    context: &'s Context<'s>,
    address: Address,
    since: Timestamp,
    /// The error is why there is none.
    sandbox: Mutex<Result<Sandbox, String>>,
    has_confined: AtomicBool,
    /// For the session's next command to show.
    warnings: Mutex<Vec<String>>,
    watch: Option<Arc<Watch>>,
    /// Set in `run`.
    pub run: Option<&'s dyn RunRecorder>,
    /// A session with no workspace has none.
    pub asker: Option<&'s Asker<'s>>,
    /// Whether its agent is confined whole, and so sends events from inside the sandbox.
    pub takes_events: bool,
    /// How many clients it is working for, and when the last one left.
    activity: Mutex<(usize, Instant)>,
    /// Shared by the requests under way. A first capture goes on only when there is none.
    requests: RwLock<()>,
    /// The first reads as closed once the server is to stop.
    stopped: (PipeReader, Mutex<Option<PipeWriter>>),
    /// Clients that wait for the end. Last, so that they are let go only when the sandbox is gone.
    waiting: Mutex<Vec<Peer>>,
}

impl<'s> Server<'s> {
    pub fn new(
        context: &'s Context,
        address: Address,
        sandbox: Result<Sandbox, String>,
        watch: Option<Arc<Watch>>,
    ) -> io::Result<Self> {
        let (stopped, running) = io::pipe()?;
        Ok(Self {
            context,
            address,
            since: Timestamp::now(),
            sandbox: Mutex::new(sandbox),
            has_confined: false.into(),
            warnings: Mutex::default(),
            watch,
            run: None,
            asker: None,
            takes_events: false,
            activity: Mutex::new((0, Instant::now())),
            requests: RwLock::default(),
            stopped: (stopped, Mutex::new(Some(running))),
            waiting: Mutex::default(),
        })
    }

    /// Serves until it is stopped, and then waits for the requests under way and ends the session's
    /// commands. `tick` is called a few times a second.
    pub fn serve(&self, socket: Socket, tick: impl Fn(&Socket)) {
        let (sender, forwardings) = std::sync::mpsc::channel();
        if let Ok(sandbox) = &*locked(&self.sandbox) {
            sandbox.forward_servers(move |forwarding| sender.send(forwarding).unwrap_or(()));
        }
        std::thread::scope(|scope| {
            // With no thread, a later capture reads the rest.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || self.finish_first_capture());
            while let Some(has_client) = self.wait_for(socket.listener.as_fd(), Some(&TICK)) {
                // First, so that a session whose agent has gone answers no one.
                tick(&socket);
                if has_client
                    && locked(&self.stopped.1).is_some()
                    && let Ok((stream, _)) = socket.listener.accept()
                {
                    // With no thread, the client finds the connection closed and does the work itself.
                    let _ = std::thread::Builder::new().spawn_scoped(scope, || self.answer(stream));
                }
                for forwarding in forwardings.try_iter() {
                    let _ = std::thread::Builder::new()
                        .spawn_scoped(scope, move || self.record(forwarding));
                }
            }
            drop(socket);
        });
        // Failing this, they end with the sandbox.
        let _ = self.end_commands();
    }

    /// Reads what captures have deferred, between requests, until the server is to stop.
    fn finish_first_capture(&self) {
        let Some((watch, workspace)) = self.watch.as_ref().zip(self.address.workspace.as_ref())
        else {
            return;
        };
        let read_next_part = || {
            let mut repo = self.context.telling(&Silent).open().ok()?;
            repo.set_watch(Some(watch.clone()));
            repo.read_next_part(workspace).ok()
        };
        let mut pause = &TICK;
        while self.wait_for(self.stopped.0.as_fd(), Some(pause)).is_some() {
            let is_due = watch.has_deferred() && self.requests.try_write().is_ok();
            pause = if is_due && read_next_part() == Some(true) { &BETWEEN_PARTS } else { &TICK };
        }
    }

    fn record(&self, forwarding: Forwarding) {
        if let Forwarding::Busy(_) | Forwarding::NeedsGrant(_) = forwarding {
            locked(&self.warnings).push(forwarding.to_string());
        }
        if let Ok(repo) = self.context.open() {
            let _ = repo.record_forwarding(&self.address, forwarding);
        }
    }

    pub fn stop(&self) {
        locked(&self.stopped.1).take();
        if let Some(asker) = self.asker {
            asker.board.close();
        }
    }

    pub fn idle_for(&self) -> Duration {
        let (clients, since) = *locked(&self.activity);
        if clients > 0 { Duration::ZERO } else { since.elapsed() }
    }

    /// Whether `descriptor` can be read. `None` once the server is to stop.
    fn wait_for(&self, descriptor: BorrowedFd, limit: Option<&Timespec>) -> Option<bool> {
        let watched = [self.stopped.0.as_fd(), descriptor];
        let mut events = watched.map(|it| PollFd::from_borrowed_fd(it, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut events, limit)).ok()?;
        events[0].revents().is_empty().then(|| !events[1].revents().is_empty())
    }

    fn answer(&self, stream: UnixStream) -> io::Result<()> {
        let peer = Peer::greet(stream)?;
        // Anew for each client, since `rotate` changes the key.
        let data = self.context.data_path().ok().and_then(|path| DataDir::open(&path).ok());
        let response = match peer.request(data.as_ref()) {
            Err(error) => Response::Failed(error.to_string()),
            Ok(Request::Status) => Response::Status(self.status()),
            Ok(Request::ChangedPaths(since)) => {
                Response::ChangedPaths(self.watch.as_ref().and_then(|it| it.changed_paths(since)))
            }
            Ok(Request::Stop) => return self.end_for(peer),
            Ok(Request::Questions { is_watching }) => {
                let look = if is_watching { Board::watch } else { Board::show };
                Response::Questions(self.asker.map(|it| look(&it.board)).unwrap_or_default())
            }
            Ok(Request::Answer(question, answer, via)) => {
                let asker = self.asker.ok_or(Error::new("this session asks nothing"));
                let answered = asker.and_then(|it| it.answer(question, answer, via));
                answered.map_or_else(|it| Response::Failed(it.to_string()), |()| Response::Answered)
            }
            Ok(Request::Join(join)) => return self.attend_to(&peer, &join),
            Ok(request) => return self.while_busy(|| self.work_for(&peer, request)),
        };
        peer.respond(response, &[])
    }

    fn while_busy<T>(&self, work: impl FnOnce() -> T) -> T {
        locked(&self.activity).0 += 1;
        let result = work();
        let mut activity = locked(&self.activity);
        *activity = (activity.0 - 1, Instant::now());
        result
    }

    fn work_for(&self, peer: &Peer, request: Request) -> io::Result<()> {
        fault::point("take a session's request")?;
        let _under_way = self.requests.read();
        let response = match request {
            Request::Event(event) => {
                let run = self.run.filter(|_| self.takes_events);
                let run = run.ok_or(Error::new("this session takes no event from a sandbox"));
                match run.and_then(|run| run.record(*event)) {
                    Ok(recorded) => Response::Recorded(recorded),
                    Err(error) => Response::Failed(error.to_string()),
                }
            }
            request => {
                let listener = PeerListener { peer, last_progress: Mutex::new(None) };
                let context = self.context.telling(&listener);
                let mut repo = context.open().map_err(|error| error.to_string());
                if let Ok(repo) = &mut repo {
                    repo.set_watch(self.watch.clone());
                }
                let repo = repo.as_ref().map_err(Clone::clone);
                let temporary = locked(&self.sandbox).as_ref().ok().map(Sandbox::temporary_folder);
                Engine {
                    context: &context,
                    repo,
                    run: self.run,
                    asker: self.asker,
                    temporary: temporary.as_ref(),
                }
                .handle(request)
            }
        };
        fault::point("answer a session's request")?;
        peer.respond(response, &[])
    }

    /// Returns once the last process of the client's command has ended.
    fn attend_to(&self, peer: &Peer, join: &Join) -> io::Result<()> {
        let (ours, theirs) = Channel::pair()?;
        let origin = |program: Option<&Program>| {
            Some(Origin {
                command: Some(join.command.clone()),
                program: program.map(|it| it.name.clone()),
            })
        };
        std::thread::scope(|scope| {
            if let Some(asker) = self.asker {
                let serve = || asker.serve_hosts(&ours, &join.source, &origin);
                std::thread::Builder::new().spawn_scoped(scope, serve)?;
            }
            let lent = self.while_busy(|| self.lend_sandbox(peer, join, theirs));
            // A server can outlive its command, but does not keep the session from being idle.
            self.wait_for_hang_up(ours.as_fd());
            let _ = ours.0.shutdown(Shutdown::Both);
            lent
        })
    }

    fn wait_for_hang_up(&self, descriptor: BorrowedFd) {
        let mut events = [
            PollFd::new(&self.stopped.0, PollFlags::IN),
            PollFd::from_borrowed_fd(descriptor, PollFlags::HUP),
        ];
        let _ = rustix::io::retry_on_intr(|| poll(&mut events, None));
    }

    /// Returns once the client has left.
    fn lend_sandbox(&self, peer: &Peer, join: &Join, for_supervisor: Channel) -> io::Result<()> {
        fault::point("take a session's request")?;
        let held = locked(&self.sandbox);
        let sandbox = match &*held {
            Ok(sandbox) => sandbox,
            Err(why) => return peer.respond(Response::Failed(why.clone()), &[]),
        };
        for warning in std::mem::take(&mut *locked(&self.warnings))
            .into_iter()
            .chain(sandbox.publish_all(&join.ports, join.has_saved_ports))
        {
            peer.notify(Notice::Warning(warning))?;
        }
        self.has_confined.store(true, Ordering::SeqCst);
        let handle = sandbox.handle();
        let descriptors = [handle.descriptors(), vec![for_supervisor.as_fd()]].concat();
        peer.respond(Response::Joined(handle.scratch.clone()), &descriptors)?;
        drop((held, for_supervisor));
        self.wait_for(peer.as_fd(), None);
        Ok(())
    }

    /// `run` goes on for its agent, with only its commands and servers ended.
    fn end_for(&self, peer: Peer) -> io::Result<()> {
        if self.run.is_none() {
            locked(&self.waiting).push(peer);
            self.stop();
            return Ok(());
        }
        self.end_commands()
    }

    fn end_commands(&self) -> io::Result<()> {
        // Not held while waiting, since a command needs it to record its end.
        let clearing = locked(&self.sandbox).as_mut().ok().map(Sandbox::clear);
        if let Some(clearing) = clearing {
            clearing?.wait();
        }
        Ok(())
    }

    fn status(&self) -> SessionStatus {
        SessionStatus {
            name: self.address.name(),
            session: self.address.session.clone(),
            workspace: self.address.workspace.as_ref().map(|it| AbsPath::clone(it.root())),
            pid: std::process::id(),
            since: self.since,
            ports: locked(&self.sandbox).as_ref().map(Sandbox::published).unwrap_or_default(),
            confines: self.has_confined.load(Ordering::SeqCst),
            is_run: self.run.is_some(),
            is_whole: self.takes_events,
        }
    }
}

struct PeerListener<'p> {
    peer: &'p Peer,
    /// Also keeps two threads from writing at once.
    last_progress: Mutex<Option<Instant>>,
}

impl Listener for PeerListener<'_> {
    fn notify(&self, notice: Notice) {
        let mut last = locked(&self.last_progress);
        if matches!(notice, Notice::Progress { done, total, .. } if done < total) {
            if last.is_some_and(|time| time.elapsed() < PROGRESS_INTERVAL) {
                return;
            }
            *last = Some(Instant::now());
        }
        // The work goes on without a client that has gone.
        let _ = self.peer.notify(notice);
    }
}
