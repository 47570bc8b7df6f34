//! Receipts for the protected files that the sandbox has put back. Each is an undo like any other:
//! what it removed is saved, and undoing it brings that back.

use std::collections::BTreeMap;

use glassbox_history::store::Sink;
use glassbox_history::{Batch, Change, Meta, Node, Store, read_path};
use glassbox_ledger::Entry as LedgerEntry;
use glassbox_model::{
    AbsPath, Attribution, Denial, Details, Draft, Extent, IoContext, Purpose, Receipt, RelPath,
    Reversal, Risk, Step, Workspace, action, text,
};
use glassbox_protocol::Observed;
use glassbox_sandbox::protected::{Entry, Guard, Journals, PutBack};
use glassbox_sys::dir::Dir;
use glassbox_sys::process::{group_id, user_id};
use glassbox_triage::redact;

use crate::sequence::{Sequence, StateDir, summary};
use crate::{Repo, Result};

/// As large as a file that the sandbox can put back.
pub(crate) const LARGEST_FILE: u64 = 16 << 20;

impl Repo<'_> {
    /// Where the sandbox notes what protected files held, and what it has put back.
    pub fn journals(&self, workspace: &AbsPath) -> Journals {
        let folder = AbsPath(StateDir::of(&self.data, workspace).file("protected"));
        let commits = AbsPath(self.data.path().join("commits"));
        Journals { folder, commits, key: *self.data.keys().derive(Purpose::GuardJournal) }
    }

    /// Undoing a repair is the person's approval, so a command that is still running must not get
    /// the same change put back again.
    pub(crate) fn approve_repaired(&self, store: &Store, entries: &[LedgerEntry]) -> Result<()> {
        let bodies = entries.iter().map(|entry| &entry.receipt.body);
        for step in bodies.filter(|body| body.reversal.is_some()).flat_map(|body| &body.step) {
            if step.repaired.is_empty() {
                continue;
            }
            let journals = self.journals(&step.workspace);
            for change in summary::read_changes(store, step.changes)? {
                let content = match change.before {
                    Node::File { content, .. } => store.read(content)?,
                    Node::Symlink { target, .. } => target,
                    _ => continue,
                };
                let path = step.workspace.join(&change.path);
                journals.approve(&path, &content).at("approve", &path)?;
            }
        }
        Ok(())
    }
}

impl Sequence<'_> {
    /// Finishes the work of any guard that was killed, and records what guards have put back.
    pub(crate) fn record_repairs(&mut self) -> Result<()> {
        let journals = self.repo.journals(&self.workspace);
        if !journals.has_work() {
            return Ok(());
        }
        Guard::recover(&journals);
        let reports = journals.reports();
        if !reports.put_back.is_empty() {
            let (draft, remarks) = self.describe_repair(&reports.put_back)?;
            let record_id = draft.record_id;
            let has_changes = draft.body.step.as_ref().is_some_and(|step| step.changes.is_some());
            self.state.outbox.push(draft);
            let receipts = self.commit()?;
            let listener = self.repo.listener;
            for Denial { target, hint, .. } in remarks {
                listener.warn(&format!("{target}: {hint}"));
            }
            let receipt = receipts.iter().find(|receipt| receipt.record_id == record_id);
            if let Some(receipt) = receipt.filter(|_| has_changes) {
                listener.warn(&format!(
                    "put back {}, which could run code outside the sandbox. To read the change, and accept it: glassbox accept {}",
                    names_in(receipt), receipt.id.0
                ));
            }
        }
        reports.discard();
        Ok(())
    }

    /// Also gives what has to be said of the changes that the receipt cannot bring back.
    fn describe_repair(&mut self, put_back: &[PutBack]) -> Result<(Draft, Vec<Denial>)> {
        let (workspace, moment) = (Workspace::recorded(&self.workspace), self.next_moment());
        // Of a file that was planted again and again, the last version is the one to keep.
        let (mut removed, mut remarks) = (BTreeMap::new(), Vec::new());
        for PutBack { path, removed: entry, remark } in put_back {
            match (remark, workspace.relative(path)) {
                (Some(remark), _) => remarks.push(Observed::remark_on(path, remark)),
                (None, Some(path)) => drop(removed.insert(path, entry)),
                (None, None) => {}
            }
        }
        let (batch, root) = (self.store.batch(), Dir::open_resolved(&self.workspace).ok());
        let mut changes = Vec::new();
        for (path, entry) in &removed {
            let after = match &root {
                Some(root) => read_path(root, path, &batch, LARGEST_FILE)?.node,
                None => Node::Absent,
            };
            let change = Change::new(path, save(entry, &batch)?, after, Attribution::Exact);
            changes.push(Change { moment, ..change });
        }
        batch.commit()?;
        let batch = self.store.batch();
        let details = Details {
            denied: Some(remarks.clone()).filter(|all| !all.is_empty()),
            ..Details::default()
        };
        let step = summary::describe(self.store, &batch, &self.workspace, &changes, &details)?;
        batch.commit()?;
        let count = removed.len() + remarks.len();
        let repaired = removed.into_keys().collect();
        Ok((receipt(Step { repaired, start: self.state.snapshot, ..step }, count), remarks))
    }
}

/// The first few, as the receipt itself lists them.
fn names_in(receipt: &Receipt) -> String {
    let files = receipt.body.step.iter().flat_map(|step| &step.files);
    let mut names: Vec<_> = files.map(|file| file.path.clone()).collect();
    let all = receipt.body.step.as_ref().map_or(0, |step| step.counts.changed());
    names.extend((all > names.len()).then(|| format!("and {} more", all - names.len())));
    names.join(", ")
}

pub(crate) fn within(workspace: &Workspace, paths: &[AbsPath]) -> Vec<RelPath> {
    paths.iter().filter_map(|path| workspace.relative(path)).collect()
}

fn save(entry: &Entry, batch: &Batch) -> Result<Node> {
    Ok(match entry {
        Entry::File { bytes, mode, uid, gid } => {
            let meta = Meta { mode: *mode, uid: *uid, gid: *gid, attributes: Vec::new() };
            Node::File { content: batch.take(bytes)?, meta, link_group: None }
        }
        Entry::Link(target) => {
            Node::Symlink { target: target.clone(), uid: user_id(), gid: group_id() }
        }
        Entry::Absent | Entry::Folder | Entry::Unread { .. } => Node::Absent,
    })
}

fn receipt(step: Step, count: usize) -> Draft {
    let summary = format!(
        "Repaired {} that a confined command changed",
        text::count(count, "protected file")
    );
    let reason = "a command changed files that run code outside the sandbox";
    let target = summary::target_of(&step);
    let mut draft = Draft::own(action::ROLLBACK, &target, summary, Risk::High, reason);
    draft.body.metadata.set("workspace", redact(&step.workspace.to_string()));
    let (undone, reinstated) = (Vec::new(), Vec::new());
    draft.body.reversal = Some(Reversal { redo: false, extent: Extent::Whole, undone, reinstated });
    draft.body.step = Some(step);
    draft
}
