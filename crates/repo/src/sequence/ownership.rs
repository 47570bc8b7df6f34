//! Choosing the step that each change belongs to.

use std::cell::LazyCell;

use glassbox_history::{Change, git};
use glassbox_model::{Attribution, ChangeKind, Workspace};
use glassbox_sys::dir::Dir;

use super::attribution::Writer;
use super::{OpenStep, State};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Heir {
    /// By its place among the open steps.
    Step(usize),
    /// What a confined command has left running.
    Rest(Writer),
    Nobody,
}

/// Also sets each change's attribution. Those that are no concern of this workspace are dropped.
pub fn assign(
    state: &State,
    workspace: &Workspace,
    root: Option<&Dir>,
    parts: Vec<(Option<Writer>, Change)>,
) -> Vec<(Heir, Change)> {
    let others = LazyCell::new(|| git::of_other_work_trees(workspace));
    let is_plainly_anothers = |change: &Change| {
        let is_in_git =
            change.kind() == ChangeKind::Modified && git::locate(&change.path).is_some();
        (is_in_git && others.contains(&change.path))
            || root.is_some_and(|root| is_large_file_in_use(root, change))
    };
    let assign = |(writer, change): (Option<Writer>, Change)| {
        let (heir, attribution) = match writer {
            Some(writer) => (heir_of_log(state, writer, &change), change.attribution),
            None => match likeliest(&state.open, &change) {
                Some((at, how)) if how == Attribution::Exact || !is_plainly_anothers(&change) => {
                    (Heir::Step(at), how)
                }
                _ => (Heir::Nobody, Attribution::During),
            },
        };
        let matters = heir != Heir::Nobody || !change.path.is_outside();
        matters.then_some((heir, Change { attribution, ..change }))
    };
    parts.into_iter().filter_map(assign).collect()
}

/// A whole agent has one log for all its steps.
fn heir_of_log(state: &State, writer: Writer, change: &Change) -> Heir {
    let steps = state.open.iter().enumerate();
    let own = steps.filter(|(_, step)| step.log.as_ref() == Some(&state.logs[writer].name));
    let able = own.filter(|(_, step)| step.takes_any_change() || step.names(&change.path));
    let best =
        able.max_by_key(|(_, it)| (it.named.is_some(), !it.is_standing, it.background.is_none()));
    best.map_or(Heir::Rest(writer), |(at, _)| Heir::Step(at))
}

/// For a change that no log accounts for. Of steps that are equally likely, the newest gets it.
fn likeliest(open: &[OpenStep], change: &Change) -> Option<(usize, Attribution)> {
    let claim = |(at, step): (usize, &OpenStep)| {
        let is_in_reach = !change.path.is_outside()
            || step.outside.iter().any(|root| change.path.starts_with(root));
        let how = if step.names(&change.path) {
            (!step.is_logged).then_some(Attribution::Exact)
        } else if !step.takes_any_change() || !is_in_reach {
            None
        } else if step.is_in_background() {
            (!step.is_logged).then_some(Attribution::Uncertain)
        } else {
            (!step.is_logged || step.has_helpers).then_some(Attribution::During)
        };
        Some((at, how?))
    };
    let claims = open.iter().enumerate().rev().filter_map(claim);
    claims.min_by_key(|(at, how)| (*how, open[*at].is_waiting(), open[*at].is_logged))
}

/// Such as a database or a disk image. The command would have closed it by its end.
fn is_large_file_in_use(root: &Dir, change: &Change) -> bool {
    let ids = change.before.unread_id().zip(change.after.unread_id());
    let open = || root.descend(change.path.parent().as_bytes())?.open_file(change.path.name());
    ids.is_some_and(|(old, new)| old.inode == new.inode)
        && open().is_ok_and(|(file, _)| glassbox_sys::writers::is_open(&file))
}
