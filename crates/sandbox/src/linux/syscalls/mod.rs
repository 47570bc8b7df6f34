//! Answers the calls that the filter traps.
//!
//! A call that is let continue is only watched: the kernel decides, and the layout tells what it
//! will have decided. Calls that the kernel cannot be made to judge, such as `connect` or a write
//! that may be to a protected file, the supervisor makes itself, from its own copy of the arguments.

mod authorship;
mod broker;
pub mod calls;
mod copies;
mod drafts;
mod egress;
mod file_change;
mod files;
mod kept_sockets;
mod mask_watch;
mod masked_move;
mod masks;
mod misses;
mod modes;
mod package_files;
mod perform;
mod resolve;
mod sockets;
mod staging;
mod switching;
mod terminals;
mod tracee;

use std::collections::HashMap;
use std::io;
use std::io::PipeWriter;
use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use glassbox_sys::lock::locked;
use glassbox_sys::seccomp::{Answer, Call, Listener};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::closed_folders::ClosedFolders;
use super::cover::Server;
use super::filter::Needs;
use super::masked_copies::MaskedCopies;
use crate::guarding::Guarding;
use crate::linux::Level;
use crate::reporter::Reporter;

pub use self::authorship::Authorship;
use self::broker::{Broker, Outcome};
use self::egress::Destination;
use self::kept_sockets::KeptSockets;
pub use self::mask_watch::MaskWatch;
use self::misses::Misses;
use self::switching::Switching;
pub use self::tracee::{Caller, Tracee};
use crate::network::gate::{Gate, Program};
use crate::network::resolver::Resolver;
use crate::plan::Plan;
use crate::{SandboxHandle, scratch};

/// After a trapped call, the next is waited for this long before anything else is.
const BUSY_FOR: Duration = Duration::from_millis(1);

/// A tracer ends a moment after the last of its processes.
const TRACER_ENDS_IN: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

/// What the command's process has made for its supervisor.
pub struct Sockets {
    pub listener: Option<Listener>,
    pub proxy: Option<TcpListener>,
    pub resolver: Option<UdpSocket>,
}

/// What the handler shares with the rest of its supervisor.
pub struct Parts {
    pub reporter: Arc<Reporter>,
    pub gate: Arc<Gate>,
    pub guarding: Arc<Guarding>,
    pub authorship: Authorship,
    pub copies: MaskedCopies,
    pub closed_folders: Option<ClosedFolders>,
    pub server: Option<Server>,
    pub watch: Option<MaskWatch>,
}

pub struct SyscallHandler {
    plan: Plan,
    level: Level,
    is_brokered: bool,
    is_traced: bool,
    guarding: Arc<Guarding>,
    scratch: PathBuf,
    proxy: Option<SocketAddr>,
    gate: Arc<Gate>,
    /// Where each connection to the proxy's socket is bound and who made it, by its source port.
    diverted: Mutex<HashMap<u16, (Destination, Option<Program>)>>,
    resolver: Resolver,
    /// Set if the command's sockets cannot be borrowed.
    kept: Option<Arc<KeptSockets>>,
    edits: Mutex<masks::Edits>,
    pub copies: MaskedCopies,
    pub closed_folders: Option<ClosedFolders>,
    /// Set if reads are not trapped.
    misses: Option<Misses>,
    mask_watch: Option<Mutex<MaskWatch>>,
    must_stop: AtomicBool,
    /// Tells the sandbox's owner of each port on which a server listens.
    servers: PipeWriter,
    reporter: Arc<Reporter>,
    pub authorship: Authorship,
    listener: Option<Arc<Listener>>,
    /// Held while a call is answered, and so while this process may have the command's file open.
    answering: Mutex<()>,
}

impl SyscallHandler {
    pub fn start(
        plan: Plan,
        needs: Needs,
        sandbox: &SandboxHandle,
        Sockets { listener, proxy, resolver }: Sockets,
        Parts { reporter, gate, guarding, authorship, copies, closed_folders, server, watch }: Parts,
    ) -> io::Result<Arc<Self>> {
        let address = proxy.as_ref().map(TcpListener::local_addr).transpose()?;
        let (to_judge, reports) = server.map(|server| server.reports).unzip();
        let this = Arc::new(Self {
            plan,
            level: needs.level,
            is_brokered: needs.brokered,
            is_traced: needs.is_traced,
            guarding,
            scratch: sandbox.scratch.to_path_buf(),
            resolver: Resolver::default(),
            kept: needs.keeps_sockets().then(|| KeptSockets::new().into()),
            servers: sandbox.servers.try_clone()?,
            proxy: address,
            gate,
            edits: Mutex::default(),
            copies,
            closed_folders,
            misses: to_judge.map(Misses::new),
            mask_watch: watch.map(Mutex::new),
            must_stop: false.into(),
            diverted: Mutex::default(),
            reporter,
            authorship,
            listener: listener.map(Arc::new),
            answering: Mutex::default(),
        });
        if let Some(mut watch) = this.mask_watch() {
            this.begin_watching(&mut watch);
        }
        this.gate.secrets.removed.iter().for_each(|it| locked(it).note_masks_are_in_place());
        if let Some(reports) = reports {
            let this = this.clone();
            std::thread::Builder::new().spawn(move || this.judge_misses(reports))?;
        }
        if let Some(kept) = this.kept.clone() {
            std::thread::Builder::new().spawn(move || kept.keep_dropping_closed())?;
        }
        if needs.is_traced && this.has_own_network() && this.plan.forwards_servers {
            let this = this.clone();
            std::thread::Builder::new().spawn(move || this.keep_announcing_servers())?;
        }
        if let Some(proxy) = proxy {
            let this = this.clone();
            std::thread::Builder::new().spawn(move || {
                proxy.incoming().flatten().for_each(|client| this.clone().welcome(client))
            })?;
        }
        if let Some(socket) = resolver {
            let this = this.clone();
            std::thread::Builder::new().spawn(move || this.resolve_over_udp(&socket))?;
        }
        if let Some(listener) = this.listener.clone() {
            let this = this.clone();
            std::thread::Builder::new().spawn(move || this.listen(&listener))?;
        }
        Ok(this)
    }

    fn mask_watch(&self) -> Option<MutexGuard<'_, MaskWatch>> {
        self.mask_watch.as_ref().map(locked)
    }

    /// Whether the command can no longer be kept from a secret.
    pub fn must_stop(&self) -> bool {
        self.must_stop.load(Ordering::SeqCst)
    }

    /// The command has ended, and has left processes running.
    pub fn linger(&self) {
        let _answering = self.answering.lock();
        self.authorship.linger();
    }

    /// Whether any process is still under the filter. `None` if that cannot be told.
    pub fn has_processes(&self) -> Option<bool> {
        let mut event = [PollFd::new(&**self.listener.as_ref()?, PollFlags::empty())];
        let patience = if self.is_traced { TRACER_ENDS_IN } else { Timespec::default() };
        Some(poll(&mut event, Some(&patience)) != Ok(1))
    }

    fn listen(self: Arc<Self>, listener: &Arc<Listener>) {
        let mut switching = Switching::default();
        let folders = self.plan.layout.brokered_folders(self.level == Level::Namespaces);
        let mut broker = self.is_brokered.then(|| Broker::new(folders));
        listener.set_direct_switches(true);
        let watched = self.mask_watch().and_then(|watch| watch.events.try_clone().ok());
        while self.await_call(listener, watched.as_ref()) {
            // Before anything else: until a call is received, a signal can make it fail.
            let received = listener.receive();
            self.tend_masks();
            if self.must_stop() {
                return;
            }
            match received {
                // It can block for minutes.
                Ok(call) if call.number == libc::SYS_connect => {
                    let this = self.clone();
                    answer_later(listener, call, move |listener| {
                        this.answer_connect(listener, call)
                    });
                }
                Ok(call) if call.number == libc::SYS_socket => match &self.kept {
                    Some(kept) => kept.create(listener, call),
                    None => listener.answer(&call, Answer::Continue),
                },
                Ok(call) => {
                    if let Some(wanted) = switching.after_a_call_by(call.thread) {
                        listener.set_direct_switches(wanted);
                    }
                    self.answer(broker.as_mut(), listener, call);
                }
                Err(_) => {}
            }
        }
    }

    /// Keeps files masked meanwhile. `false` once no process is left.
    fn await_call(&self, listener: &Listener, watched: Option<&OwnedFd>) -> bool {
        // A busy command's own changes would wake this thread twice more for each of its calls.
        let mut is_busy = watched.is_some();
        loop {
            let mut events = vec![PollFd::new(listener, PollFlags::IN)];
            events.extend(watched.filter(|_| !is_busy).map(|it| PollFd::new(it, PollFlags::IN)));
            let due = self.mask_watch().and_then(|watch| watch.next_due());
            let wait = if is_busy { Some(BUSY_FOR) } else { due };
            let wait = wait.and_then(|wait| Timespec::try_from(wait).ok());
            if rustix::io::retry_on_intr(|| poll(&mut events, wait.as_ref())).is_err() {
                return false;
            }
            if !events[0].revents().is_empty() {
                return events[0].revents() == PollFlags::IN;
            }
            self.tend_masks();
            is_busy = false;
        }
    }

    fn tend_masks(&self) {
        let _answering = self.answering.lock();
        if let Some(mut watch) = self.mask_watch() {
            self.take_in_events(&mut watch);
            self.watch_next_folder(&mut watch);
        }
    }

    fn answer(&self, broker: Option<&mut Broker>, listener: &Arc<Listener>, call: Call) {
        let (tracee, _answering) = (Tracee::new(listener, call), self.answering.lock());
        if self.is_brokered {
            self.publish_drafts();
            self.settle_edits(false);
            if let Some(answer) = self.guard_mode(&tracee) {
                return listener.answer(&call, answer);
            }
        }
        match broker.map_or(Outcome::NotBrokered, |broker| self.broker(broker, &tracee)) {
            Outcome::NotBrokered => listener.answer(&call, self.answer_unbrokered(&tracee)),
            Outcome::Answered(answer) => listener.answer(&call, answer),
            Outcome::Waits(fifo, flags) => answer_later(listener, call, move |listener| {
                listener.answer(&call, perform::open_fifo(listener, call, fifo, flags));
            }),
        }
    }

    fn answer_unbrokered(&self, tracee: &Tracee) -> Answer {
        if let Err(unsaved) = self.authorship.before_unbrokered(tracee) {
            return Answer::Return(Err(self.refuse(unsaved).into()));
        }
        match tracee.call.number {
            libc::SYS_utimensat => {
                self.set_times_of_masked(tracee).map_or(Answer::Continue, Answer::Return)
            }
            libc::SYS_listen => Answer::Return(self.listen_for(tracee)),
            // A tracer also hears of calls that a filter of the command's own has trapped.
            libc::SYS_bind if self.level == Level::Landlock => self.bind(tracee),
            number if self.level == Level::Landlock && calls::MODE_CALLS.contains(&number) => {
                Answer::Return(self.change_mode(tracee))
            }
            libc::SYS_ioctl
                if self.level == Level::Landlock && terminals::asks_for_slave(tracee) =>
            {
                terminals::slave_of_master(tracee)
            }
            _ => {
                let opened = self.substitute(tracee).or_else(|| self.open_terminal(tracee));
                opened.or_else(|| self.watch(tracee)).unwrap_or(Answer::Continue)
            }
        }
    }

    fn temporary(&self) -> PathBuf {
        self.scratch.join(scratch::TEMPORARY)
    }

    /// Whether the command may change what is at a resolved path.
    fn is_writable(&self, path: &Path) -> bool {
        use crate::{Access, Reason};
        let rule = self.plan.layout.rule(path);
        match self.level {
            Level::Namespaces => matches!(rule.access, Access::Write | Access::Private),
            Level::Landlock => {
                rule.access == Access::Write
                    || (rule.reason == Reason::Protected && !self.is_brokered)
                    || path.starts_with(self.temporary())
            }
        }
    }
}

/// `answer` does so on a thread of its own.
fn answer_later(
    listener: &Arc<Listener>,
    call: Call,
    answer: impl FnOnce(&Listener) + Send + 'static,
) {
    let shared = listener.clone();
    if let Err(error) = std::thread::Builder::new().spawn(move || answer(&shared)) {
        listener.answer(&call, Answer::Return(Err(error)));
    }
}
