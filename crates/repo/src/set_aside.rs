//! Changes to protected files that the sandbox has put back, and that a person may yet accept.

use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use glassbox_history::undo::Verdict;
use glassbox_history::{Node, Store};
use glassbox_ledger::Entry;
use glassbox_model::{AbsPath, IoContext, ReceiptId, RelPath};
use glassbox_sandbox::protected;

use crate::{Error, Project, Repo, Result, Selection, Undo, UndoRequest, repair, staged};

/// A repair is recorded at its command's end, or a moment before.
const MOST_RECEIPTS_READ: usize = 200;

/// What one repair took out.
pub struct SetAside {
    /// Each as it is, and as it would be.
    pub files: Vec<(RelPath, FileVersion, FileVersion)>,
    /// It fails if one of the files changes meanwhile, so they end up as the person saw them.
    undo: Undo,
}

pub enum FileVersion {
    Absent,
    File { bytes: Vec<u8>, is_executable: bool },
    Link(Vec<u8>),
}

/// The files that `entry` has put back, if it is a repair in `project`.
fn put_back_by<'e>(entry: &'e Entry, project: &Project) -> &'e [RelPath] {
    let body = &entry.receipt.body;
    let step = body.step.as_ref().filter(|it| it.workspace == *project.workspace.root());
    step.filter(|_| body.reversal.is_some() && entry.authentic).map_or(&[], |step| &step.repaired)
}

impl Repo<'_> {
    /// The newest repair of each of `paths`, oldest first, unless it has been accepted.
    pub fn repairs_of(&self, project: &Project, paths: &[AbsPath]) -> Result<Vec<ReceiptId>> {
        self.settle(project)?;
        let (mut left, mut read) = (repair::within(&project.workspace, paths), 0);
        let mut repairs = Vec::new();
        self.visit_backward(|entry| {
            let repaired = put_back_by(&entry, project);
            if left.extract_if(.., |path| repaired.contains(path)).count() > 0
                && entry.standing.undone.is_none()
            {
                repairs.insert(0, entry.receipt.id);
            }
            read += 1;
            if left.is_empty() || read == MOST_RECEIPTS_READ { Break(()) } else { Continue(()) }
        })?;
        Ok(repairs)
    }

    /// Once the newest is accepted this fails, since older ones may have been left on purpose.
    pub fn newest_repair(&self, project: &Project) -> Result<ReceiptId> {
        self.settle(project)?;
        let (mut seen, mut older) = (HashSet::new(), Vec::new());
        let newest = self.visit_backward(|entry| {
            let (is_newest, known) = (seen.is_empty(), seen.len());
            seen.extend(put_back_by(&entry, project).iter().cloned());
            if seen.len() > known && entry.standing.undone.is_none() {
                if is_newest {
                    return Break(entry.receipt.id);
                }
                older.push(entry.receipt.id);
            }
            Continue(())
        })?;
        newest.ok_or(Error::NothingToAccept { older })
    }

    /// Later changes to the same files are merged with it, and overwritten where that fails.
    pub fn set_aside(&self, project: &Project, repair: ReceiptId) -> Result<SetAside> {
        let selected = self.select(&Selection::Receipt(repair), Some(&project.workspace))?;
        if selected.entries.iter().any(|entry| put_back_by(entry, project).is_empty()) {
            return Err(Error::NotARepair(repair));
        }
        let request = UndoRequest { force: true, ..UndoRequest::default() };
        let undo = self.plan_undo(project, selected, &request)?;
        if let conflicts @ 1.. = undo.plan.conflicts().count() {
            return Err(Error::Conflicts(conflicts));
        }
        let (store, mut files) = (self.store()?, Vec::new());
        for action in undo.actions() {
            let merged = match &action.item.verdict {
                Verdict::Merge { text, .. } => text.as_deref(),
                _ => None,
            };
            let now = version_on_disk(&undo.workspace.join(action.path))?;
            files.push((action.path.clone(), now, version(&store, action.target, merged)?));
        }
        Ok(SetAside { files, undo })
    }

    /// Undoes the repair, and returns the receipt for that.
    pub fn accept(&self, project: &Project, set_aside: &SetAside) -> Result<ReceiptId> {
        let id = self.apply_undo(project, &set_aside.undo, false)?.receipt.id;
        for (path, old, accepted) in &set_aside.files {
            staged::unstage_revert(project, path, old, accepted);
        }
        Ok(id)
    }
}

/// The result of a merge is not in the store yet.
fn version(store: &Store, node: &Node, merged: Option<&[u8]>) -> Result<FileVersion> {
    Ok(match node {
        Node::File { content, meta, .. } => FileVersion::File {
            bytes: merged.map_or_else(|| store.read(*content), |text| Ok(text.into()))?,
            is_executable: meta.mode & 0o100 != 0,
        },
        Node::Symlink { target, .. } => FileVersion::Link(target.clone()),
        _ => FileVersion::Absent,
    })
}

fn version_on_disk(path: &Path) -> Result<FileVersion> {
    Ok(match protected::Entry::read(path, repair::LARGEST_FILE).at("read", path)? {
        protected::Entry::File { bytes, mode, .. } => {
            FileVersion::File { bytes, is_executable: mode & 0o100 != 0 }
        }
        protected::Entry::Link(target) => FileVersion::Link(target),
        _ => FileVersion::Absent,
    })
}
