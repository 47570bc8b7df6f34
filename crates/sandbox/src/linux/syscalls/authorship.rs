//! Telling the write log of each call that is about to change a file.
//!
//! This decides whose a change is, and never what is allowed. The broker's own calls are known
//! exactly. Of any other, a second thread can change the path after it has been read here; its
//! write then counts as someone else's, and is still captured.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use glassbox_model::Workspace;
use rustix::fs::OFlags;

use super::calls::{DESCRIPTOR_CALLS, Use, WRITING, operands};
use super::file_change::FileChange;
use super::tracee::{Tracee, location};
use crate::guarding::Guarding;
use crate::linux::processes::Processes;
use crate::plan::Plan;
use crate::writes::{Harm, Occasion, Recorder, Unsaved};

/// A person's edit that comes sooner than this after the command's own is taken for part of it.
const INTERVAL: Duration = Duration::from_millis(40);
/// How long the kernel is given to make a call that was let continue.
const UNBROKERED: Duration = Duration::from_millis(300);

/// Does nothing for a command that keeps no log.
#[derive(Clone, Default)]
pub struct Authorship(Option<Arc<(Mutex<Recorder>, Condvar)>>);

impl Authorship {
    /// Call it while this process still has the command's standard streams.
    pub fn start(plan: &Plan, processes: Processes) -> Self {
        let workspace = Workspace::recorded(&plan.workspace);
        let is_own = Box::new(move |pid| processes.contains(pid));
        let start = |log| Recorder::start(log, workspace, plan.spans_steps, is_own).ok();
        let recorder = plan.write_log.clone().and_then(start);
        let this = Self(recorder.map(|recorder| Arc::new((recorder.into(), Condvar::new()))));
        let streams = [rustix::stdio::stdin(), rustix::stdio::stdout(), rustix::stdio::stderr()];
        let is_written = |stream: &&_| {
            rustix::fs::fcntl_getfl(stream).is_ok_and(|it| it.intersects(OFlags::ACCMODE))
        };
        for stream in streams.iter().filter(is_written).flat_map(location) {
            let _ = this.record(|it| it.inherit(&stream, UNBROKERED));
        }
        this
    }

    /// Without this, a path stays the command's until it ends.
    pub fn keep_letting_go(&self, guarding: Arc<Guarding>) {
        let shared = self.clone();
        let _ = std::thread::Builder::new().spawn(move || shared.let_go_of_closed_files(&guarding));
    }

    fn recorder(&self) -> Option<MutexGuard<'_, Recorder>> {
        Some(self.0.as_ref()?.0.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn record(
        &self,
        note: impl FnOnce(&mut Recorder) -> Result<(), Unsaved>,
    ) -> Result<(), Unsaved> {
        let Some((mut recorder, shared)) = self.recorder().zip(self.0.as_ref()) else {
            return Ok(());
        };
        let was_idle = !recorder.has_held_paths();
        note(&mut recorder)?;
        if was_idle && recorder.has_held_paths() {
            shared.1.notify_one();
        }
        Ok(())
    }

    fn let_go_of_closed_files(&self, guarding: &Guarding) {
        while let Some((recorder, shared)) = self.recorder().zip(self.0.as_ref()) {
            drop(shared.1.wait_while(recorder, |recorder| !recorder.has_held_paths()));
            std::thread::sleep(INTERVAL);
            // The supervisor holds this from announcing a change until it has made it.
            let _idle = guarding.guard();
            if let Some(mut recorder) = self.recorder() {
                recorder.let_go(Occasion::Routine);
            }
        }
    }

    /// Something may change the workspace for the command without being seen here.
    pub fn doubt(&self) {
        if let Some(mut recorder) = self.recorder() {
            recorder.doubt();
        }
    }

    /// The command has ended, and has left processes running.
    pub fn linger(&self) {
        if let Some(mut recorder) = self.recorder() {
            recorder.let_go(Occasion::CommandEnded);
        }
    }

    /// The last of the command's processes has ended. If `is_late`, no capture is about to follow.
    pub fn finish(&self, is_late: bool) {
        if let Some(mut recorder) = self.recorder() {
            if is_late {
                recorder.let_go(Occasion::LastProcessEnded);
            }
            recorder.finish();
        }
    }

    /// `paths` are where the request's targets lie.
    pub fn before_brokered(&self, change: &FileChange, paths: &[&Path]) -> Result<(), Unsaved> {
        let harm = match change {
            FileChange::Open(_, flags, _) if flags.contains(OFlags::TMPFILE) => return Ok(()),
            FileChange::Open(_, flags, _) => harm_of_open(*flags),
            FileChange::Truncate(..) => Harm::Overwrite,
            FileChange::Remove(..) => Harm::Removal,
            _ => Harm::None,
        };
        self.record(|recorder| match (change, paths) {
            (FileChange::Rename(.., flags), &[from, to]) => {
                let is_swap = flags.contains(rustix::fs::RenameFlags::EXCHANGE);
                recorder.before_move((from, to), is_swap, INTERVAL)
            }
            (FileChange::MakeFolder(..), &[path]) => recorder.before_new_folder(path, INTERVAL),
            (FileChange::Link(..), &[from, to]) => recorder.before_link((from, to), INTERVAL),
            _ => paths.iter().try_for_each(|path| recorder.before_change(path, harm, INTERVAL)),
        })
    }

    /// For a change that the supervisor makes in its own time. `false` if it could not be undone.
    pub fn before_replacing(&self, path: &Path) -> bool {
        self.record(|recorder| recorder.before_change(path, Harm::Removal, INTERVAL)).is_ok()
    }

    /// For a call that the kernel is going to make.
    pub fn before_unbrokered(&self, tracee: &Tracee) -> Result<(), Unsaved> {
        if self.0.is_none() {
            return Ok(());
        }
        let mut targets = Vec::new();
        if DESCRIPTOR_CALLS.contains(&tracee.call.number) {
            let file = std::fs::read_link(tracee.proc(format!("fd/{}", tracee.number(0))));
            targets.extend(file.map(|file| (file, Harm::None)));
        }
        let all = operands(tracee.call.number);
        let is_rename = matches!(all, [(.., Use::Remove), _]);
        for &(folder, text, usage) in all {
            let flags = usage.open_flags(tracee).unwrap_or(WRITING);
            let (follows, harm) = match usage {
                Use::Open(_) | Use::OpenHow(_) if flags & WRITING == 0 => continue,
                Use::Execute(_) | Use::Enter | Use::Mount => continue,
                Use::Open(_) | Use::OpenHow(_) => {
                    (true, harm_of_open(OFlags::from_bits_retain(flags.cast_unsigned())))
                }
                Use::Alter if tracee.call.number == libc::SYS_truncate => (true, Harm::Overwrite),
                Use::Alter | Use::Relabel => (true, Harm::None),
                Use::Replace => (!is_rename, Harm::Overwrite),
                Use::Remove => (false, Harm::Removal),
                Use::Create | Use::RelabelEntry => (false, Harm::None),
            };
            match tracee.path(folder, text).and_then(|path| resolve(tracee, &path, follows)) {
                Ok(path) => targets.extend(path.map(|path| (path, harm))),
                Err(_) => self.doubt(),
            }
        }
        if targets.is_empty() {
            return Ok(());
        }
        self.record(|recorder| match &targets[..] {
            [(from, _), (to, _)] if is_rename => {
                recorder.before_move((from, to), false, UNBROKERED)
            }
            all => {
                all.iter().try_for_each(|(it, harm)| recorder.before_change(it, *harm, UNBROKERED))
            }
        })
    }
}

fn harm_of_open(flags: OFlags) -> Harm {
    if flags.contains(OFlags::CREATE | OFlags::EXCL) {
        Harm::None
    } else if flags.contains(OFlags::APPEND) && !flags.contains(OFlags::TRUNC) {
        Harm::Append
    } else if flags.intersects(OFlags::ACCMODE | OFlags::TRUNC) {
        Harm::Overwrite
    } else {
        Harm::None
    }
}

/// As the command sees it, which may be through a link in its own `/tmp`. `None` if the call can
/// change no file.
fn resolve(tracee: &Tracee, path: &Path, follows: bool) -> io::Result<Option<PathBuf>> {
    if path.is_relative() || (path.starts_with("/dev") && !path.starts_with("/dev/shm")) {
        return Ok(None);
    }
    let found = tracee.pin(path, if follows { OFlags::empty() } else { OFlags::NOFOLLOW });
    let (Err(error), Some(folder), Some(name)) = (&found, path.parent(), path.file_name()) else {
        return location(&found?).map(Some);
    };
    match error.kind() {
        // Creating through a link that leads nowhere yet makes its target.
        io::ErrorKind::NotFound if follows && tracee.pin(path, OFlags::NOFOLLOW).is_ok() => {
            Err(io::ErrorKind::Unsupported.into())
        }
        io::ErrorKind::NotFound => tracee
            .pin(folder, OFlags::empty())
            .ok()
            .map(|folder| Ok(location(&folder)?.join(name)))
            .transpose(),
        io::ErrorKind::PermissionDenied | io::ErrorKind::NotADirectory => Ok(None),
        kind => Err(kind.into()),
    }
}
