//! Carrying out a plan. The receipt is the commit: without it, everything is put back.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use glassbox_history::undo::{Journal, Plan, Verdict, collect_displaced, make_room, put_back};
use glassbox_history::{Change, git};
use glassbox_ledger::{Entry, Mark};
use glassbox_model::{
    ChangeKind, Details, Draft, Extent, Receipt, ReceiptLink, Reversal, Risk, Step, action, text,
};
use glassbox_sys::dir::Dir;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::Undo;
use crate::sequence::{Sequence, summary};
use crate::{Error, Project, Repo, Result, patiently};

/// How long a rollback's displaced file is kept for a writer that still had it open.
const DISPLACED_GRACE: Duration = Duration::from_secs(24 * 60 * 60);

/// Lets whoever finds the journal tell whether the undo was committed.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub mark: Mark,
    pub record_id: Uuid,
    pub keep_displaced: bool,
}

pub struct Undone {
    pub receipt: Receipt,
    /// Where a rollback keeps the file that it displaced.
    pub displaced: Option<PathBuf>,
    /// The file that a rollback recreated.
    pub recreated: Option<PathBuf>,
}

impl Repo<'_> {
    pub fn apply_undo(
        &self,
        project: &Project,
        undo: &Undo,
        skip_conflicts: bool,
    ) -> Result<Undone> {
        let conflicts = undo.plan.conflicts().count();
        if conflicts > 0 && (!skip_conflicts || undo.strict) {
            return Err(Error::Conflicts(conflicts));
        }
        if let Some(&id) = undo.pruned.first().filter(|_| !skip_conflicts) {
            return Err(Error::Pruned(id));
        }
        // File times lag the clock.
        let began = SystemTime::now() - Duration::from_secs(1);
        let undone = match self.try_undo(project, undo, false) {
            Err(error) if error.is_for_lack_of_room() && !undo.strict => {
                self.try_undo(&project.for_a_full_disk(), undo, true)
            }
            undone => undone,
        };
        // A file that filled the disk has only been moved, to the rescued ones. So has one that was
        // forced out, but that is the person's.
        let has_forced =
            undo.plan.actions().any(|(_, it, _)| matches!(it.verdict, Verdict::Force(_)));
        undone.inspect(|_| {
            self.tidy_rescued(project, if has_forced { began } else { SystemTime::now() })
        })
    }

    fn try_undo(&self, project: &Project, undo: &Undo, is_disk_full: bool) -> Result<Undone> {
        let (store, workspace) = (self.store()?, project.workspace.root());
        if is_disk_full {
            store.release_reserve();
        }
        collect_displaced(&self.data, &store, DISPLACED_GRACE);
        let mut sequence = Sequence::open(self, &store, workspace, patiently())?;
        self.check_unchanged(&undo.entries)?;
        self.approve_repaired(&store, &undo.entries)?;
        // Later edits that are about to be merged or overwritten get a receipt of their own first.
        let paths: Vec<_> = undo.plan.actions().map(|(path, ..)| path.clone()).collect();
        // A redo has to know the repository as it is now, with the files that this undo leaves alone.
        if paths.iter().any(|path| git::locate(path).is_some()) {
            sequence.also_outside = project.outside(false);
            sequence.scan(project, project.deadline())?;
        }
        sequence.look_at(project, &paths)?;
        sequence.commit()?;
        let root =
            Dir::open_resolved(workspace).map_err(|_| Error::WorkspaceGone(workspace.clone()))?;
        let removed = if is_disk_full { make_room(&undo.plan, &store, &root)? } else { Vec::new() };
        let rest = is_disk_full.then(|| undo.plan.after(&removed));
        let plan = rest.as_ref().unwrap_or(&undo.plan);

        let (mut displaced, mut recreated) = (None, None);
        let (receipt, _) =
            sequence.carry_out(&root, plan, removed, undo.strict, |step, changes, journal| {
                let mut draft = receipt(undo, step);
                if let ([only], true) = (&summary::listed(changes)[..], undo.strict) {
                    displaced = journal.displaced_path(&only.path);
                    recreated = only.before.is_absent().then(|| workspace.join(&only.path));
                    let metadata = &mut draft.body.metadata;
                    if let Some(path) = &displaced {
                        metadata.set("displaced_path", path.to_string_lossy());
                    }
                    match only.kind() {
                        ChangeKind::Deleted => metadata.set("rollback_kind", "remove_created_file"),
                        ChangeKind::Created => {
                            metadata.set("rollback_kind", "restore_deleted_file")
                        }
                        ChangeKind::Modified => {}
                    }
                }
                draft
            })?;
        Ok(Undone { receipt, displaced, recreated })
    }

    /// Another undo, or a prune, may have come between the plan and now.
    fn check_unchanged(&self, entries: &[Entry]) -> Result<()> {
        let Some(oldest) = entries.first().map(|entry| entry.receipt.id) else { return Ok(()) };
        let objection = self.visit_backward(|now| {
            use std::ops::ControlFlow::{Break, Continue};
            let id = now.receipt.id;
            let is_ours = entries.binary_search_by_key(&id, |entry| entry.receipt.id).is_ok();
            match now.standing.wholly_undone_by() {
                _ if now.authentic && id < oldest => Break(Ok(())),
                Some(by) if is_ours => Break(Err(Error::AlreadyUndone { id, by })),
                _ if is_ours && now.standing.pruned => Break(Err(Error::Pruned(id))),
                _ => Continue(()),
            }
        })?;
        objection.unwrap_or(Ok(()))
    }
}

impl Sequence<'_> {
    /// Applies a plan and appends the receipt that `describe` makes for it, or does neither.
    /// The changes in `done` have been made ahead of it.
    fn carry_out(
        &mut self,
        root: &Dir,
        plan: &Plan,
        done: Vec<Change>,
        keep_displaced: bool,
        describe: impl FnOnce(Step, &[Change], &Journal) -> Draft,
    ) -> Result<(Receipt, Vec<Change>)> {
        let (Repo { data, ledger, listener, .. }, moment) = (self.repo, self.next_moment());
        let mut journal = Journal::new(data, self.store, &self.state_dir.name, &self.workspace);
        let attempt = || {
            let operation = Uuid::new_v4().simple().to_string();
            let mut changes = journal.stage(plan, root, &operation, &|done, total| {
                listener.progress("Restoring", "files", done, total)
            })?;
            changes.extend(done.iter().cloned());
            changes.sort_by(|a, b| a.path.cmp(&b.path));
            for change in &mut changes {
                change.moment = moment;
            }
            let batch = self.store.batch();
            let step = summary::describe(
                self.store,
                &batch,
                &self.workspace,
                &changes,
                &Details::default(),
            )?;
            batch.commit()?;
            let mut draft =
                describe(Step { start: self.state.snapshot, ..step }, &changes, &journal);
            draft
                .body
                .metadata
                .set("workspace", glassbox_triage::redact(&self.workspace.to_string()));
            draft.body.metadata.set("rollback_operation_id", operation);
            let ticket =
                Ticket { mark: ledger.mark()?, record_id: draft.record_id, keep_displaced };
            journal.apply(plan, root, json!(ticket).to_string().into_bytes())?;
            Result::<_>::Ok((ledger.append(draft)?, changes))
        };
        let (receipt, changes) = match attempt() {
            Ok(done) => done,
            Err(cause) => {
                let restored = journal.roll_back();
                let restored =
                    restored.and_then(|kept| put_back(&done, self.store, root).map(|()| kept));
                return Err(match restored {
                    Ok(kept) => Error::RolledBack { cause: cause.into(), kept },
                    Err(second) => Error::Stranded { cause: cause.into(), second },
                });
            }
        };
        if let Err(error) = self.finish_undo(journal, &changes, keep_displaced) {
            listener.warn(&format!(
                "the undo is done, and the next command will tidy up after it: {error}"
            ));
        }
        Ok((receipt, changes))
    }

    pub(super) fn finish_undo(
        &mut self,
        journal: Journal,
        changes: &[Change],
        keep_displaced: bool,
    ) -> Result<()> {
        self.absorb(changes)?;
        self.commit()?;
        for path in journal.finish(keep_displaced)? {
            self.repo.listener.warn(&format!(
                "a file was written to as it was being replaced; that version is kept at {}",
                path.display()
            ));
        }
        Ok(())
    }
}

fn receipt(undo: &Undo, step: Step) -> Draft {
    let receipts = || undo.entries.iter().map(|entry| &entry.receipt);
    let reversals = || receipts().filter_map(|receipt| receipt.body.reversal.as_ref());
    let mut undone: Vec<ReceiptLink> = receipts().map(Receipt::link).collect();
    undone.extend(reversals().flat_map(|reversal| &reversal.reinstated));
    let reinstated = reversals().flat_map(|reversal| reversal.undone.clone()).collect();
    let is_whole = undo.plan.conflicts().next().is_none() && undo.plan.uncertain.is_empty();
    let skipped = (!is_whole).then_some(Extent::ConflictsSkipped);
    let extent = undo.extent.min(skipped.unwrap_or(Extent::Whole));

    let newest = receipts().next_back();
    let (what, target) = match newest.filter(|_| undo.entries.len() == 1) {
        Some(only) => (only.id.to_string(), only.body.target.clone()),
        None => (text::count(undo.entries.len(), "step"), summary::target_of(&step)),
    };
    let verb = if undo.is_redo() { "Took back the undo" } else { "Undid" };
    let summary = format!("{verb} {what}{}", if extent == Extent::Whole { "" } else { " in part" });
    let mut draft = Draft::own(
        action::ROLLBACK,
        &target,
        summary,
        Risk::Medium,
        "changes files, after saving them",
    );
    let body = &mut draft.body;

    body.metadata.set(
        "rolled_back_event_ids",
        json!(receipts().map(|receipt| receipt.id).collect::<Vec<_>>()),
    );
    if let Some(newest) = newest {
        body.metadata.set("rolled_back_event_id", newest.id.0);
        body.metadata.set("rolled_back_receipt_hash", newest.hash.to_string());
    }
    body.reversal = Some(Reversal { redo: undo.is_redo(), extent, undone, reinstated });
    body.step = Some(step);
    draft
}
