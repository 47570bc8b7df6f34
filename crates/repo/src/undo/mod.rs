//! Undo, redo and rollback: from receipts to a plan.

mod apply;
mod hunks;
mod later;
mod outline;
mod partial;
mod recover;
mod refs;
mod remains;
mod submitted;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{Break, Continue};
use std::path::Path;

use glassbox_history::Store;
use glassbox_history::undo::{Conflict, Options, Plan, Planner, StepChanges};
use glassbox_ledger::Entry;
use glassbox_model::{AbsPath, Blob, Extent, ReceiptId, RefMove, RelPath, Reversal, Uncovered};
use glassbox_sandbox::secrets::Vault;
use glassbox_sys::dir::Dir;

pub use apply::Undone;
pub use later::Cause;
pub use outline::PlannedAction;
pub use partial::UndonePath;

use self::remains::Remains;
use crate::paths::{check_changed, is_within, spelled_as_stored};
use crate::secrets::{follow_late_values, vault};
use crate::select::uncaptured_remark;
use crate::sequence::{OpenStep, StateDir, summary};
use crate::{Choice, Elsewhere, Error, Project, Repo, Result, Selected};

/// In a longer ledger an undo authenticates only the receipts that it uses.
const MOST_VERIFIED: u64 = 32 << 20;

#[derive(Clone, Debug, Default)]
pub struct UndoRequest {
    /// Only these paths and what is under them. If there are none, all.
    pub paths: Vec<RelPath>,
    /// Only these hunks of the selection's review. If there are any, `paths` is not used.
    pub hunks: Vec<Choice>,
    pub no_merge: bool,
    pub force: bool,
    /// Changes that may be the person's are taken back too.
    pub uncertain: bool,
    /// The rollback of the receipts API: the whole chain must verify, and each path must be
    /// exactly as the receipt left it.
    pub strict: bool,
}

/// A plan, with the receipts that it takes back and what it cannot.
pub struct Undo {
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub plan: Plan,
    /// A step whose capture failed could have changed any path, and is listed under `.`.
    pub uncovered: Vec<Uncovered>,
    /// Steps that used the network, with the addresses where those are known.
    pub network_users: Vec<(ReceiptId, Vec<String>)>,
    /// Steps whose use of the network could not be observed.
    pub unobserved: Vec<ReceiptId>,
    /// What has changed each path that is in conflict.
    pub causes: BTreeMap<RelPath, Cause>,
    /// The git refs that the plan moves.
    pub refs: Vec<RefMove>,
    pub workspace: AbsPath,
    /// Steps of the selection in other workspaces, which the plan leaves out.
    pub elsewhere: Vec<Elsewhere>,
    /// Steps that it leaves out because their content is gone. Like conflicts, they must be skipped.
    pub pruned: Vec<ReceiptId>,
    pub warnings: Vec<String>,
    /// It takes back hunks, and leaves others of the same steps.
    pub is_of_some_hunks: bool,
    extent: Extent,
    strict: bool,
}

impl Undo {
    fn new(planner: &Planner, entries: Vec<Entry>, plan: Plan, extent: Extent) -> Self {
        Self {
            entries,
            plan,
            uncovered: Vec::new(),
            network_users: Vec::new(),
            unobserved: Vec::new(),
            causes: BTreeMap::new(),
            refs: Vec::new(),
            workspace: planner.workspace.clone(),
            elsewhere: Vec::new(),
            pruned: Vec::new(),
            warnings: Vec::new(),
            is_of_some_hunks: false,
            extent,
            strict: planner.options.strict,
        }
    }

    pub fn is_redo(&self) -> bool {
        self.entries
            .iter()
            .all(|entry| entry.receipt.body.reversal.as_ref().is_some_and(Reversal::is_undo))
    }
}

impl Repo<'_> {
    /// Gives receipts to changes that are still waiting for one, so that they can be selected.
    pub fn settle(&self, project: &Project) -> Result<()> {
        let (state, _) = StateDir::of(&self.data, project.workspace.root()).read()?;
        let is_over = |step: &OpenStep| {
            step.is_abandoned() || self.has_ended_elsewhere(project.workspace.root(), step)
        };
        if state.outbox.is_empty()
            && !state.is_lost
            && state.logs.is_empty()
            && !state.open.iter().any(|step| is_over(step) || step.can_be_split())
            && !self.journals(project.workspace.root()).has_work()
        {
            return Ok(());
        }
        self.with_sequence(project, |sequence, deadline| {
            sequence.close_where(project, deadline, is_over)?;
            sequence.split_running_steps(project, deadline)?;
            sequence.commit().map(drop)
        })
    }

    /// Changes nothing in the workspace, and holds no lock once it has returned.
    pub fn plan_undo(
        &self,
        project: &Project,
        selected: Selected,
        request: &UndoRequest,
    ) -> Result<Undo> {
        let warnings = self.check_chain(request.strict)?;
        let workspace = project.workspace.root();
        self.hold_secrets_of(workspace);
        let review = (!request.hunks.is_empty())
            .then(|| self.review_with(Some(selected.clone()), &request.hunks))
            .transpose()?;
        let idle: Vec<_> = selected.entries.iter().filter_map(only_connected).collect();
        let Selected { uncaptured, elsewhere, .. } = selected;
        let mut entries = undoable(selected.entries, request.strict)
            .inspect_err(|_| self.warn_of_uncaptured(&uncaptured))?;
        entries
            .iter()
            .try_for_each(|entry| submitted::check_workspace(&entry.receipt, workspace))?;
        let pruned = entries.extract_if(.., |entry| entry.standing.pruned);
        let pruned: Vec<_> = pruned.map(|entry| entry.receipt.id).collect();
        if let Some(&id) = pruned.first().filter(|_| entries.is_empty()) {
            return Err(Error::Pruned(id));
        }
        let root =
            Dir::open_resolved(workspace).map_err(|_| Error::WorkspaceGone(workspace.clone()))?;
        let store = self.store()?;
        let options = Options {
            merge: !request.no_merge && !request.strict,
            force: request.force,
            strict: request.strict,
            uncertain: request.uncertain || request.strict,
            is_thinned: self.is_thinned(&entries)?,
            largest_file: project.rules.largest_file,
        };
        let planner = Planner { store: &store, workspace, root: &root, git: &project.git, options };
        if let Some(review) = review {
            let mut undo = Undo { warnings, ..hunks::plan(&planner, &review, &request.hunks)? };
            for warning in hunks::half_renames(&planner, &review, &undo.plan) {
                self.listener.warn(&warning);
                undo.warnings.push(warning);
            }
            self.mind_later_changes(&store, project, &mut undo);
            return Ok(undo);
        }
        // A rollback takes the files to be exactly as their receipt left them.
        let remains = (!request.strict).then(|| self.remains_since(&store, workspace, &entries));
        let (remains, vault) =
            (remains.transpose()?.unwrap_or_default(), vault(&self.data, workspace));
        let planned = plan(&planner, &vault, remains, entries, &request.paths).map(|undo| {
            let mut undo = Undo { elsewhere, pruned, warnings, ..undo };
            undo.extent = undo.extent.min(self.extent_when_undone_again(&undo.entries));
            self.mind_later_changes(&store, project, &mut undo);
            undo.refs = refs::to_move_back(&planner, &undo);
            let used =
                |(id, details): (ReceiptId, Blob)| Some((id, addresses_in(&store, details)?));
            undo.network_users.extend(idle.into_iter().filter_map(used));
            undo.network_users.sort_by_key(|(id, _)| *id);
            let anywhere =
                |id: &ReceiptId| Uncovered { path: ".".into(), reason: uncaptured_remark(*id) };
            undo.uncovered = uncaptured.iter().map(anywhere).chain(undo.uncovered).collect();
            undo
        });
        let has_loss = |undo: &Undo| {
            undo.plan.conflicts().any(|(_, why)| matches!(why, Conflict::ContentLost(_)))
        };
        if planned
            .as_ref()
            .map_or_else(|error| matches!(error, Error::ContentLost { .. }), has_loss)
        {
            drop(store);
            // Only so that later steps do not build on the same lost content.
            let _ = self.with_sequence(project, |sequence, _| {
                sequence.state.suspect = true;
                sequence.commit()
            });
        }
        planned
    }

    /// For a command that reads many receipts, and would pass over a damaged one.
    pub fn warn_if_broken(&self) -> Result<()> {
        if let Some(broken) = self.find_break(false)? {
            self.listener
                .warn(&format!("this may be incomplete, as the ledger is broken: {broken}"));
        }
        Ok(())
    }

    pub(crate) fn is_quick_to_verify(&self) -> bool {
        self.data.ledger_file().metadata().is_ok_and(|it| it.len() <= MOST_VERIFIED)
    }

    fn find_break(&self, is_strict: bool) -> Result<Option<glassbox_ledger::Break>> {
        let checked = (is_strict || self.is_quick_to_verify()).then(|| self.ledger.verify());
        Ok(checked.transpose()?.and_then(|checked| checked.broken))
    }

    /// Returns what the person has been warned of.
    fn check_chain(&self, is_strict: bool) -> Result<Vec<String>> {
        match self.find_break(is_strict)? {
            Some(broken) if is_strict => Err(Error::Broken(broken)),
            Some(broken) => {
                let warning = format!("the ledger is broken elsewhere: {broken}");
                self.listener.warn(&warning);
                Ok(vec![warning])
            }
            None => Ok(Vec::new()),
        }
    }

    /// Taking back a redo undoes its steps again, and no further than they had been.
    fn extent_when_undone_again(&self, entries: &[Entry]) -> Extent {
        let reversals = entries.iter().filter_map(|entry| entry.receipt.body.reversal.as_ref());
        let undos = reversals.filter(|reversal| reversal.redo).flat_map(|redo| &redo.undone);
        let extents =
            undos.filter_map(|it| Some(self.authentic(it.id).ok()?.receipt.body.reversal?.extent));
        extents.min().unwrap_or(Extent::Whole)
    }

    fn is_thinned(&self, entries: &[Entry]) -> Result<bool> {
        let Some(oldest) = entries.first().map(|entry| entry.receipt.id) else { return Ok(false) };
        let found = self.visit_backward(|Entry { receipt, authentic, .. }| match authentic {
            true if receipt.id <= oldest => Break(false),
            true if receipt.body.thinned_through >= Some(oldest) => Break(true),
            _ => Continue(()),
        })?;
        Ok(found == Some(true))
    }
}

/// The id and details of a step that changed no file, such as an upload. The plan passes over it,
/// and still has to say that its connections stand.
fn only_connected(entry: &Entry) -> Option<(ReceiptId, Blob)> {
    let step = entry.receipt.body.step.as_ref()?;
    let has_connected = step.counts.connections.is_some_and(|count| count > 0);
    (has_connected && step.changes.is_none()).then_some((entry.receipt.id, step.details?))
}

/// `None` if they have been pruned or lost, which is no reason to refuse the other steps.
fn addresses_in(store: &Store, details: Blob) -> Option<Vec<String>> {
    let made = summary::read_details(store, Some(details)).ok()?.connections?;
    Some(made.into_iter().map(|connection| connection.address).collect())
}

/// A single receipt must be undoable. Of several, those that are not are passed over.
fn undoable(mut entries: Vec<Entry>, strict: bool) -> Result<Vec<Entry>> {
    let objection = |entry: &Entry| {
        let (id, body) = (entry.receipt.id, &entry.receipt.body);
        match entry.standing.wholly_undone_by() {
            Some(by) => Some(Error::AlreadyUndone { id, by }),
            None if body.is_reversible() || (body.reversal.is_some() && !strict) => None,
            None => Some(Error::NotReversible(id)),
        }
    };
    if let [only] = &entries[..] {
        return objection(only).map_or(Ok(entries), Err);
    }
    entries.retain(|entry| objection(entry).is_none());
    if entries.is_empty() {
        Err(Error::EmptySelection("changed files and is not undone"))
    } else {
        Ok(entries)
    }
}

/// What the sandbox's own repairs among these have put back. Only `force` writes there.
fn repaired_by(entries: &[Entry]) -> BTreeSet<RelPath> {
    let repairs =
        entries.iter().map(|entry| &entry.receipt.body).filter(|it| it.reversal.is_some());
    repairs.flat_map(|body| &body.step).flat_map(|step| step.repaired.clone()).collect()
}

fn plan(
    planner: &Planner,
    vault: &Vault,
    remains: Remains,
    entries: Vec<Entry>,
    paths: &[RelPath],
) -> Result<Undo> {
    let Planner { store, root, .. } = *planner;
    let (mut steps, mut uncovered, repaired) = (Vec::new(), BTreeSet::new(), repaired_by(&entries));
    let (mut network_users, mut unobserved) = (Vec::new(), Vec::new());
    for receipt in entries.iter().map(|entry| &entry.receipt) {
        let Some(step) = &receipt.body.step else {
            let changes = vec![submitted::change(store, root, receipt)?];
            steps.push((None, StepChanges { start: None, changes }));
            continue;
        };
        let lost = |cause| Error::ContentLost { id: receipt.id, cause };
        let changes = summary::read_changes(store, step.changes).map_err(lost)?;
        steps.push((step.began, StepChanges { start: step.start, changes }));
        let details = summary::read_details(store, step.details).map_err(lost)?;
        uncovered.extend(details.uncovered);
        let is_closed = step.sandbox.as_ref().is_some_and(|sandbox| !sandbox.network_open);
        match details.connections {
            Some(made) if !made.is_empty() => {
                network_users.push((receipt.id, made.into_iter().map(|c| c.address).collect()))
            }
            None if !is_closed && receipt.body.metadata.text("command").is_some() => {
                unobserved.push(receipt.id)
            }
            _ => {}
        }
    }
    steps.sort_by_key(|(began, _)| *began);
    let mut steps: Vec<_> = steps.into_iter().map(|(_, step)| step).collect();
    let paths = &spelled_as_stored(paths, steps.iter().flat_map(|step| &step.changes));
    check_changed(steps.iter().flat_map(|step| &step.changes), paths)?;
    let is_all = steps.iter().flat_map(|step| &step.changes).all(|it| is_within(it, paths));
    for step in &mut steps {
        step.changes.retain(|change| is_within(change, paths));
    }
    remains.follow_partial_undos(steps.iter_mut().flat_map(|step| &mut step.changes));
    let objects = remains.objects_in_repositories_of(steps.iter().flat_map(|step| &step.changes));
    steps.push(StepChanges { start: None, changes: objects });
    follow_late_values(vault, store, root, steps.iter_mut().flat_map(|step| &mut step.changes));
    let plan = Plan::build(planner, steps, &|path| repaired.contains(path))?;
    let extent = if is_all { Extent::Whole } else { Extent::SomePaths };
    let mut uncovered = Vec::from_iter(uncovered);
    // Or the plan for `git clean` would read as if `node_modules` were still there.
    for Uncovered { path, reason } in &mut uncovered {
        if matches!(Path::new(&**planner.workspace).join(&*path).try_exists(), Ok(false)) {
            *reason = format!("gone, and has to be made again ({reason})");
        }
    }
    Ok(Undo { uncovered, network_users, unobserved, ..Undo::new(planner, entries, plan, extent) })
}
