//! Finding the receipts that a selection means. They are read and authenticated from the ledger;
//! the index is only asked how far back a session goes.

use std::ops::ControlFlow::{self, Break, Continue};

use glassbox_ledger::{Entry, Line, SessionRow, Standings};
use glassbox_model::{AbsPath, Blob, Body, Extent, Move, ReceiptId, Reversal, Workspace, action};

use jiff::Timestamp;

use crate::sequence::StateDir;
use crate::{Error, Repo, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    /// The workspace's newest step that changed files and is not undone.
    Newest,
    /// The workspace's newest undo that has not been redone.
    NewestUndo,
    /// The same among the undos of one session's steps, wherever those ran.
    NewestUndoOf(String),
    /// The session of the workspace's newest step, whatever that did. If it has none, that step.
    NewestSession,
    Receipt(ReceiptId),
    /// The turn that this receipt began or belongs to, or else the newest step's.
    Turn(Option<ReceiptId>),
    Session(Option<String>),
    /// This receipt, and the workspace's steps after it.
    Since(ReceiptId),
    /// The workspace's steps that ended at this time or later.
    SinceTime(Timestamp),
}

#[derive(Clone)]
pub struct Selected {
    /// Oldest first, and authentic.
    pub entries: Vec<Entry>,
    /// Where they were captured. A submitted receipt has no such place.
    pub workspace: Option<AbsPath>,
    /// Steps whose capture failed: among the entries, or passed over on the way back to them.
    /// Oldest first.
    pub uncaptured: Vec<ReceiptId>,
    /// Steps of the selection that ran in other workspaces, and are not among the entries.
    pub elsewhere: Vec<Elsewhere>,
}

/// Steps that can be undone, in one workspace.
#[derive(Clone, Debug)]
pub struct Elsewhere {
    pub workspace: AbsPath,
    pub steps: Vec<ReceiptId>,
}

impl Selected {
    pub fn new(entries: Vec<Entry>, workspace: Option<AbsPath>) -> Self {
        let receipts = entries.iter().map(|entry| &entry.receipt);
        let uncaptured = receipts.filter(|it| is_uncaptured(&it.body)).map(|it| it.id).collect();
        Self { entries, workspace, uncaptured, elsewhere: Vec::new() }
    }
}

/// The capture from before the first of these steps began.
pub fn start_of(entries: &[Entry]) -> Option<Blob> {
    let steps = entries.iter().filter_map(|entry| entry.receipt.body.step.as_ref());
    steps.filter(|step| step.start.is_some()).min_by_key(|step| step.began)?.start
}

pub fn uncaptured_remark(id: ReceiptId) -> String {
    format!("{id} may have changed files that were not captured; `glassbox show {}` says why", id.0)
}

pub(crate) fn workspace_of(body: &Body) -> Option<&AbsPath> {
    body.step.as_ref().map(|step| &step.workspace)
}

/// Not the user's work, and not an undo.
pub(crate) fn is_agents_step(body: &Body) -> bool {
    body.step.is_some() && body.reversal.is_none() && !body.is_users()
}

fn is_uncaptured(body: &Body) -> bool {
    body.step.as_ref().is_some_and(|step| step.uncaptured)
}

pub(crate) fn is_in_force(entry: &Entry) -> bool {
    entry.standing.undone.is_none_or(|(_, extent)| extent == Extent::SomePaths)
}

pub(crate) fn is_undo_in_force(entry: &Entry) -> bool {
    is_in_force(entry) && entry.receipt.body.reversal.as_ref().is_some_and(Reversal::is_undo)
}

impl Repo<'_> {
    /// The workspace that a person in `folder` means: the nearest that has been recorded, even if
    /// the `.git` that marked it has been deleted since.
    pub fn known_workspace_around(&self, folder: &std::path::Path) -> Option<Workspace> {
        let is_known = |workspace: &Workspace| {
            self.follow_move(workspace);
            StateDir::of(&self.data, workspace.root()).exists()
        };
        let above = folder.ancestors().filter_map(|folder| Workspace::at(folder).ok());
        Workspace::around(folder).ok().into_iter().chain(above).find(is_known)
    }

    /// The workspace that has been recorded at `folder`, which need not exist any more.
    pub fn known_workspace_at(&self, folder: &std::path::Path) -> Option<Workspace> {
        let root =
            AbsPath(glassbox_model::resolve_existing_part(&std::path::absolute(folder).ok()?));
        StateDir::of(&self.data, &root).exists().then(|| Workspace::recorded(&root))
    }

    /// Shows `visit` each readable receipt, newest first, until it breaks. A step's workspace is
    /// given as where that is now.
    pub fn visit_backward<T>(
        &self,
        mut visit: impl FnMut(Entry) -> ControlFlow<T>,
    ) -> Result<Option<T>> {
        let (mut standings, mut moves) = (Standings::default(), Vec::<Move>::new());
        for line in self.ledger.newest_first()? {
            let mut entry = match line? {
                Line::Authentic(receipt) => {
                    Entry { standing: standings.visit(&receipt), receipt, authentic: true }
                }
                Line::Tampered(receipt) => {
                    Entry { standing: Default::default(), receipt, authentic: false }
                }
                Line::Unreadable => continue,
            };
            let (id, body) = (entry.receipt.id, &mut entry.receipt.body);
            for Move { from, to, first, before } in moves.iter().rev() {
                let is_meant = id >= *first && before.is_none_or(|before| id < before);
                if let Some(step) =
                    body.step.as_mut().filter(|it| is_meant && it.workspace == *from)
                {
                    step.workspace = to.clone();
                }
            }
            moves.extend(body.moved.clone().filter(|_| entry.authentic));
            if let Break(found) = visit(entry) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    pub fn select(&self, selection: &Selection, here: Option<&Workspace>) -> Result<Selected> {
        let here = here.map(Workspace::root);
        let entries = match selection {
            Selection::Newest => vec![self.newest_step(here)?],
            Selection::NewestUndo => {
                let here = here.ok_or(Error::NoWorkspace)?;
                vec![
                    self.newest_where(here, is_undo_in_force)?
                        .ok_or(Error::NothingToRedo(here.clone()))?,
                ]
            }
            Selection::NewestUndoOf(name) => vec![self.newest_undo_of(&self.session_row(name)?)?],
            Selection::NewestSession => {
                let here = here.ok_or(Error::NoWorkspace)?;
                let newest =
                    self.newest_where(here, |entry| is_agents_step(&entry.receipt.body))?;
                let newest = newest.ok_or(Error::NoStepInForce(here.clone()))?;
                match newest.receipt.body.session() {
                    Some(name) => self.steps_of(&self.session_row(name)?)?,
                    None => vec![newest],
                }
            }
            Selection::Receipt(id) => vec![self.authentic(*id)?],
            Selection::Turn(id) => {
                let anchor =
                    id.map_or_else(|| self.newest_step(here), |id| self.authentic(id))?.receipt;
                let own = (anchor.body.action == action::PROMPT).then_some(anchor.id);
                let turn = own
                    .or(anchor.body.turn.map(|turn| turn.id))
                    .ok_or(Error::NotPartOf(anchor.id, "turn"))?;
                self.steps_since(turn, |body| body.turn.is_some_and(|its| its.id == turn))?
            }
            Selection::Session(name) => {
                let session = match name {
                    Some(name) => self.session_row(name)?,
                    None => self.newest_steps_session(here)?,
                };
                self.steps_of(&session)?
            }
            Selection::Since(id) => {
                let anchor = self.authentic(*id)?.receipt.body;
                let workspace = workspace_of(&anchor).or(here).ok_or(Error::NoWorkspace)?;
                self.steps_since(*id, |body| workspace_of(body) == Some(workspace))?
            }
            Selection::SinceTime(time) => {
                let here = here.ok_or(Error::NoWorkspace)?;
                let earlier = self.visit_backward(|Entry { receipt, authentic, .. }| {
                    if authentic && receipt.created_at < *time {
                        Break(receipt.id.0)
                    } else {
                        Continue(())
                    }
                })?;
                let first = ReceiptId(earlier.unwrap_or(0) + 1);
                let steps = self.steps_since(first, |body| workspace_of(body) == Some(here))?;
                Some(steps)
                    .filter(|it| !it.is_empty())
                    .ok_or(Error::EmptySelection("ended since that time"))?
            }
        };
        let mut selected = in_one_workspace(entries, here)?;
        if matches!(selection, Selection::Newest | Selection::Turn(None) | Selection::Session(None))
            && let Some(last) = selected.entries.last()
        {
            let after = ReceiptId(last.receipt.id.0.saturating_add(1));
            selected.uncaptured.extend(self.uncaptured_since(after, here)?);
        }
        Ok(selected)
    }

    fn uncaptured_since(&self, first: ReceiptId, here: Option<&AbsPath>) -> Result<Vec<ReceiptId>> {
        let steps =
            self.steps_since(first, |body| workspace_of(body) == here && is_uncaptured(body))?;
        Ok(steps.iter().filter(|entry| is_in_force(entry)).map(|entry| entry.receipt.id).collect())
    }

    /// For where there is no plan to list them in.
    pub fn warn_of_uncaptured(&self, steps: &[ReceiptId]) {
        for id in steps {
            self.listener.warn(&uncaptured_remark(*id));
        }
    }

    pub(crate) fn authentic(&self, id: ReceiptId) -> Result<Entry> {
        let mut is_tampered = false;
        let found = self.visit_backward(|entry| {
            is_tampered |= !entry.authentic && entry.receipt.id == id;
            if entry.authentic && entry.receipt.id <= id { Break(entry) } else { Continue(()) }
        })?;
        let missing = || match self.ledger.verify().map(|verification| verification.broken) {
            _ if is_tampered => Error::Tampered(id),
            Ok(Some(broken)) if broken.at <= id => Error::Broken(broken),
            _ => Error::NoSuchReceipt(id),
        };
        found.filter(|entry| entry.receipt.id == id).ok_or_else(missing)
    }

    fn newest_step(&self, here: Option<&AbsPath>) -> Result<Entry> {
        let here = here.ok_or(Error::NoWorkspace)?;
        let changed_files = |entry: &Entry| {
            let body = &entry.receipt.body;
            is_agents_step(body)
                && body
                    .step
                    .as_ref()
                    .is_some_and(|step| step.changes.is_some() && !step.only_index_refresh)
        };
        // A background process counts as of when it was started, and for one undo: or a server that
        // keeps writing would stand in the way of every step.
        let (mut background, mut undone) = (Vec::new(), Vec::new());
        let began = |entry: &Entry| entry.receipt.body.step.as_ref()?.began;
        let foreground = self.newest_where(here, |entry| {
            let is_background = entry.receipt.body.metadata.is_true("background");
            match (is_background && changed_files(entry), is_in_force(entry)) {
                (true, true) => background.push(entry.clone()),
                (true, false) => undone.push(began(entry)),
                (false, is_in_force) => return is_in_force && changed_files(entry),
            }
            false
        })?;
        let (put_off, background): (Vec<_>, Vec<_>) =
            background.into_iter().rev().partition(|entry| undone.contains(&began(entry)));
        let newest = foreground.into_iter().chain(background).max_by_key(began);
        let Some(newest) = newest.or(put_off.into_iter().next_back()) else {
            self.warn_of_uncaptured(&self.uncaptured_since(ReceiptId(1), Some(here))?);
            return Err(Error::NoStepInForce(here.clone()));
        };
        Ok(newest)
    }

    /// Damage on the way back is an error: the damaged receipt may be the one that is meant.
    fn newest_where(
        &self,
        here: &AbsPath,
        mut is_wanted: impl FnMut(&Entry) -> bool,
    ) -> Result<Option<Entry>> {
        let mut expected = None;
        let found = self.visit_backward(|entry| {
            let id = entry.receipt.id;
            let is_here = workspace_of(&entry.receipt.body) == Some(here);
            match expected.replace(ReceiptId(id.0.saturating_sub(1))) {
                _ if !entry.authentic => Break(Err(Error::Tampered(id))),
                Some(expected) if expected != id => Break(Err(Error::Tampered(expected))),
                _ if is_here && is_wanted(&entry) => Break(Ok(entry)),
                _ => Continue(()),
            }
        })?;
        found.transpose()
    }

    fn newest_steps_session(&self, here: Option<&AbsPath>) -> Result<SessionRow> {
        let newest = self.newest_step(here)?.receipt;
        self.session_row(newest.body.session().ok_or(Error::NotPartOf(newest.id, "session"))?)
    }

    /// The one session whose id is, or starts with, `name`.
    pub fn session_row(&self, name: &str) -> Result<SessionRow> {
        let mut sessions = self.index()?.sessions_like(name)?;
        if sessions.len() > 1 {
            return Err(Error::AmbiguousSession(
                name.into(),
                sessions.into_iter().map(|session| session.name).collect(),
            ));
        }
        sessions.pop().ok_or(Error::NoSuchSession(name.into()))
    }

    fn steps_of(&self, session: &SessionRow) -> Result<Vec<Entry>> {
        self.steps_since(session.first, |body| body.session() == Some(&*session.name))
    }

    fn newest_undo_of(&self, session: &SessionRow) -> Result<Entry> {
        let steps: Vec<_> = self.steps_of(session)?.iter().map(|it| it.receipt.link()).collect();
        let found = self.visit_backward(|entry| {
            let mut undone = entry.receipt.body.reversal.iter().flat_map(|it| &it.undone);
            match entry.authentic {
                true if entry.receipt.id < session.first => Break(None),
                true if is_undo_in_force(&entry) && undone.any(|it| steps.contains(it)) => {
                    Break(Some(entry))
                }
                _ => Continue(()),
            }
        })?;
        found.flatten().ok_or(Error::NothingToRedoOf(session.name.clone()))
    }

    pub(crate) fn steps_since(
        &self,
        first: ReceiptId,
        belongs: impl Fn(&Body) -> bool,
    ) -> Result<Vec<Entry>> {
        let (mut entries, mut later, mut missing) = (Vec::new(), None::<u64>, None);
        let stopped = self.visit_backward(|entry| {
            let next = entry.receipt.id.0.saturating_add(1);
            if entry.authentic && later.replace(entry.receipt.id.0).is_some_and(|it| it != next) {
                missing = Some(ReceiptId(next));
            }
            let is_selected = is_agents_step(&entry.receipt.body) && belongs(&entry.receipt.body);
            match entry.authentic {
                true if entry.receipt.id < first => return Break(Ok(())),
                false if is_selected => return Break(Err(Error::Tampered(entry.receipt.id))),
                _ => entries.extend(is_selected.then_some(entry)),
            }
            Continue(())
        })?;
        stopped.transpose()?;
        // A short ledger is verified whole, with a warning that says more.
        if let Some(id) = missing.filter(|_| !self.is_quick_to_verify()) {
            self.listener.warn(&format!("this may be incomplete, as {id} is missing or damaged"));
        }
        entries.reverse();
        Ok(entries)
    }
}

fn in_one_workspace(mut entries: Vec<Entry>, here: Option<&AbsPath>) -> Result<Selected> {
    let place = |entry: &Entry| workspace_of(&entry.receipt.body).cloned();
    let first = entries.first().map(place).ok_or(Error::EmptySelection("was captured"))?;
    if entries.iter().all(|entry| place(entry) == first) {
        return Ok(Selected::new(entries, first));
    }
    let (mut elsewhere, mut newest) = (Vec::<Elsewhere>::new(), None);
    for entry in entries.extract_if(.., |entry| place(entry).as_ref() != here) {
        let (Some(workspace), id) = (place(&entry), entry.receipt.id) else { continue };
        newest = Some(workspace.clone());
        match elsewhere.iter_mut().find(|known| known.workspace == workspace) {
            _ if !entry.is_reversible() => {}
            Some(known) => known.steps.push(id),
            None => elsewhere.push(Elsewhere { workspace, steps: vec![id] }),
        }
    }
    match newest.filter(|_| entries.is_empty()) {
        Some(newest) => Err(Error::SeveralWorkspaces(newest)),
        None => Ok(Selected { elsewhere, ..Selected::new(entries, here.cloned()) }),
    }
}
