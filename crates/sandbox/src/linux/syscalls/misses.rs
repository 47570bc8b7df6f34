//! Judging refused reads that no trapped call shows.
//!
//! The cover tells of most. It cannot lie under the sandbox's own `/tmp`, so a file of the host's
//! there counts as refused if a command line names it, and the command does not make one of its own.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard};

use glassbox_model::Operation;
use glassbox_sys::lock::locked;

use super::SyscallHandler;
use super::tracee::{Tracee, resolve_on_host};
use crate::linux::cover::{Miss, Report};
use crate::{Access, Reason, routine};

pub struct Misses {
    reports: Sender<Report>,
    temporary_files: Mutex<BTreeSet<PathBuf>>,
}

impl Misses {
    pub fn new(reports: Sender<Report>) -> Self {
        Self { reports, temporary_files: Mutex::default() }
    }

    fn temporary_files(&self) -> MutexGuard<'_, BTreeSet<PathBuf>> {
        locked(&self.temporary_files)
    }
}

impl SyscallHandler {
    pub(super) fn judge_misses(&self, reports: Receiver<Report>) {
        for report in reports {
            match report {
                Report::Miss(miss) => self.judge_miss(&miss),
                Report::Flush(done) => drop(done.send(())),
            }
        }
    }

    fn judge_miss(&self, Miss { path, reached, is_probe, caller }: &Miss) {
        let layout = &self.plan.layout;
        // The host does not know the links in the sandbox's own folders.
        let is_private = layout.rule(path).access == Access::Private;
        let resolved = resolve_on_host(path).or(is_private.then(|| reached.clone()));
        let Some(resolved) = resolved.filter(|it| layout.rule(it).access == Access::Hidden) else {
            return;
        };
        // Tools look for their settings all over the home folder.
        if *is_probe && !caller.names(path.as_os_str()) {
            self.report_routine(&resolved);
        } else {
            self.report_read(path, &resolved, caller);
        }
    }

    /// For a program that is about to start. A script is split into words roughly.
    pub(super) fn note_temporary_files(&self, tracee: &Tracee, argv: &[Vec<u8>]) {
        let Some(misses) = &self.misses else { return };
        let is_break = |byte: &u8| byte.is_ascii_whitespace() || b"'\"`;|&<>(),=".contains(byte);
        let words = argv.iter().skip(1).flat_map(|it| it.split(is_break).chain([&it[..]]));
        let is_temporary = |path: &Path| self.plan.layout.rule(path).reason == Reason::Temporary;
        let named = words.map(|word| Path::new(OsStr::from_bytes(word)));
        let named = named.filter(|path| path.is_absolute() && is_temporary(path));
        for path in named.filter_map(resolve_on_host) {
            if self.is_hidden(tracee, &path) && !routine::is_probe(&path, &self.plan.workspace) {
                misses.temporary_files().insert(path);
            }
        }
    }

    /// The command writes there, so it meant its own.
    pub(super) fn forget_temporary_file(&self, path: &Path) {
        if let Some(misses) = &self.misses {
            misses.temporary_files().retain(|named| !named.starts_with(path));
        }
    }

    /// The command has ended.
    pub fn report_misses(&self) {
        let Some(misses) = &self.misses else { return };
        let (done, is_done) = mpsc::channel();
        if misses.reports.send(Report::Flush(done)).is_ok() {
            let _ = is_done.recv();
        }
        for path in std::mem::take(&mut *misses.temporary_files()) {
            self.deny(Operation::Read, &path, self.hint(&path, Operation::Read));
        }
    }
}
