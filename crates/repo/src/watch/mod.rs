//! A workspace's watcher. One session process at a time has it, and answers for all others.

use std::fs;
use std::io::{self, PipeWriter, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

#[cfg(target_os = "linux")]
use glassbox_history::watch::Watcher;
use glassbox_history::{Beginning, ChangedPaths, Cursor};
use glassbox_model::Workspace;
use glassbox_protocol::{Connection, Request, Response};
use glassbox_sys::lock::locked;

use crate::sequence::StateDir;
use crate::{Project, Repo};

#[cfg(target_os = "linux")]
mod thread;

/// Locked by the process that watches, and holds the name of its socket.
const LOCK: &str = "watch.lock";
/// A watcher that is setting up takes about as long as a scan. One that is stuck is done without.
const PATIENCE: Duration = Duration::from_secs(3);
/// In a small workspace it has set up by then.
const QUICK: Duration = Duration::from_millis(20);
/// Below so many entries, a scan is too quick to be worth a process.
const WORTH_WATCHING: u64 = 1000;
/// Past so many changed paths, a watcher starts afresh.
pub const MOST_PATHS: usize = 50_000;

type Question = (Option<Cursor>, Sender<Option<ChangedPaths>>);

/// The watcher's thread ends when this is dropped.
pub struct Watch {
    state_dir: String,
    has_lock: Arc<AtomicBool>,
    /// The latest capture has left files for this process to read.
    pub(crate) has_deferred: AtomicBool,
    /// Set while the watcher sets its first watches.
    setting_up: Arc<Mutex<Option<Beginning>>>,
    questions: Sender<Question>,
    /// A byte here wakes the thread for a question.
    wake: PipeWriter,
}

impl Watch {
    /// `None` if it does not answer for the workspace.
    pub fn changed_paths(&self, since: Option<Cursor>) -> Option<ChangedPaths> {
        if !self.has_lock.load(Ordering::SeqCst) {
            return None;
        }
        let (sender, answer) = mpsc::channel();
        self.questions.send((since.clone(), sender)).ok()?;
        (&self.wake).write_all(&[0]).ok()?;
        answer.recv_timeout(QUICK).unwrap_or_else(|_| {
            let early = locked(&self.setting_up).as_ref().and_then(|it| it.answer(since.as_ref()));
            early.or_else(|| answer.recv_timeout(glassbox_sys::fault::shortened(PATIENCE)).ok()?)
        })
    }
}

impl Repo<'_> {
    /// `None` if no watcher answers.
    pub(crate) fn ask_watcher(
        &self,
        state_dir: &StateDir,
        since: Option<&Cursor>,
    ) -> Option<ChangedPaths> {
        if let Some(own) = &self.watch
            && own.state_dir == state_dir.name
            && own.has_lock.load(Ordering::SeqCst)
        {
            return own.changed_paths(since.cloned());
        }
        let name = fs::read_to_string(state_dir.file(LOCK)).ok()?;
        let request = Request::ChangedPaths(since.cloned());
        match Connection::send(&self.data, &name, &request).ok()?.response(self.listener).ok()? {
            (Response::ChangedPaths(changed), _) => changed,
            _ => None,
        }
    }

    /// Whether the workspace is large, and was last captured with no watcher to ask.
    pub fn wants_a_watcher(&self, workspace: &Workspace) -> bool {
        let state = StateDir::of(&self.data, workspace.root()).read();
        cfg!(target_os = "linux")
            && state
                .is_ok_and(|(state, _)| state.watch.is_none() && state.entries >= WORTH_WATCHING)
    }

    /// Watches the workspace, or waits to take over from another process. Others are told to ask
    /// the session process whose socket has the name `socket`.
    #[cfg(target_os = "linux")]
    pub fn watch(&self, project: &Project, socket: &str, most_paths: usize) -> io::Result<Watch> {
        let state_dir = StateDir::of(&self.data, project.workspace.root());
        state_dir.create().map_err(io::Error::other)?;
        let (root, rules) = (project.workspace.root().clone(), project.rules.clone());
        let setting_up = Arc::new(Mutex::new(None));
        let shared = setting_up.clone();
        let start = move || {
            let beginning = Beginning::now()?;
            *locked(&shared) = Some(beginning.clone());
            let watcher = Watcher::start(&root, rules, most_paths, beginning);
            *locked(&shared) = None;
            watcher
        };
        let ((woken, wake), (questions, asked)) = (io::pipe()?, mpsc::channel());
        let has_lock = Arc::new(AtomicBool::new(false));
        let mut thread = thread::WatchThread {
            lock_file: state_dir.file(LOCK),
            socket: socket.into(),
            lock: None,
            has_lock: has_lock.clone(),
            woken,
            asked,
        };
        // Now, so that the very next capture can ask it.
        thread.try_lock();
        std::thread::Builder::new().spawn(move || thread.run(start))?;
        Ok(Watch {
            state_dir: state_dir.name,
            has_lock,
            has_deferred: false.into(),
            setting_up,
            questions,
            wake,
        })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn watch(&self, _: &Project, _: &str, _: usize) -> io::Result<Watch> {
        let why = "only Linux has a watcher; each capture scans";
        Err(io::Error::new(io::ErrorKind::Unsupported, why))
    }
}
