//! Narrowing an unconfined step's changes to the time in which its command really ran.

use std::collections::{HashMap, HashSet};

use glassbox_history::git::{self, Role};
use glassbox_history::{Change, Node};
use glassbox_model::{Attribution, RelPath};
use glassbox_sys::dir::Dir;
use jiff::{SignedDuration, Timestamp};

use super::OpenStep;
use super::attribution::stat_at;

/// An agent reports a duration a little after the command's end, so its start seems that much later.
const USUAL_DELAY: SignedDuration = SignedDuration::from_millis(300);
const LONGEST_DELAY: SignedDuration = SignedDuration::from_secs(10);

/// What is known of the end of a step's command.
#[derive(Clone, Copy)]
pub enum End {
    /// Its end has just been reported. With its start, if the agent has said how long it took.
    Reported(Option<Timestamp>),
    /// It is running now, or was until a moment ago.
    Running,
    At(Timestamp),
    Unknown,
}

/// `None` means that a change is not the step's at all.
type Verdict = Option<Attribution>;

/// Marks the changes that are uncertain, and takes out and returns those that cannot be the step's.
pub fn narrow(root: &Dir, step: &OpenStep, end: End, changes: &mut Vec<Change>) -> Vec<Change> {
    let judge = |change: &Change| match change.attribution {
        Attribution::During => verdict(step, end, || latest_time(root, change)),
        Attribution::Exact
            if step.expected.is_some() && change.after.content() == step.expected =>
        {
            Some(Attribution::Exact)
        }
        // A call that was refused leaves the path that it named to others.
        Attribution::Exact if !step.is_logged && !matches!(end, End::Reported(_)) => {
            Some(Attribution::Uncertain)
        }
        other => Some(other),
    };
    let mut verdicts: Vec<_> = changes.iter().map(judge).collect();
    keep_repositories_whole(changes, &mut verdicts);
    let mut others = Vec::new();
    for (change, verdict) in std::mem::take(changes).into_iter().zip(verdicts) {
        match verdict {
            Some(attribution) => changes.push(Change { attribution, ..change }),
            None => others.push(change),
        }
    }
    mark_arrivals(root, step, changes);
    others
}

fn verdict(step: &OpenStep, end: End, time: impl FnOnce() -> Timestamp) -> Verdict {
    let during_if = |holds| Some(if holds { Attribution::During } else { Attribution::Uncertain });
    match end {
        _ if step.is_standing && !step.is_abandoned() => during_if(true),
        End::Reported(Some(start)) if !step.has_started => match start.duration_since(time()) {
            early if early > LONGEST_DELAY => None,
            early => during_if(early <= USUAL_DELAY),
        },
        End::Reported(_) | End::Running => during_if(step.has_started || !step.was_asked),
        End::At(end) => during_if(time() <= end),
        End::Unknown if step.was_never_wrapped() => None,
        End::Unknown => during_if(false),
    }
}

/// The change happened no later than this. A deletion leaves its time on the folder above.
fn latest_time(root: &Dir, change: &Change) -> Timestamp {
    let own = stat_at(root, &change.path).filter(|_| !change.after.is_absent());
    let above = || change.path.ancestors().find_map(|folder| stat_at(root, &folder));
    let stat = own.or_else(above).or_else(|| glassbox_sys::dir::Stat::of(root).ok());
    // Moving a folder leaves the times of what it holds as they were.
    let moved = change.path.ancestors().filter(|_| change.before.is_absent());
    let moved =
        moved.filter_map(|folder| stat_at(root, &folder)).filter(|it| it.changed > it.modified);
    let changed = stat.into_iter().chain(moved).map(|stat| stat.changed).max();
    let seen = i128::from(change.moment) * 1000;
    Timestamp::from_nanosecond(changed.map_or(seen, |it| it.min(seen))).unwrap_or_default()
}

/// An index or a reflog must not go back without the refs, nor stay without them.
fn keep_repositories_whole(changes: &[Change], verdicts: &mut [Verdict]) {
    let places: Vec<_> = changes.iter().map(|change| git::locate(&change.path)).collect();
    let mut of_refs: HashMap<&RelPath, Verdict> = HashMap::new();
    for ((place, change), verdict) in places.iter().zip(changes).zip(&*verdicts) {
        if let Some(place) =
            place.as_ref().filter(|it| it.role == Role::Ref && !change.is_of_folder())
        {
            let known = of_refs.entry(&place.git_dir).or_insert(*verdict);
            *known = if known == verdict { *verdict } else { Some(Attribution::Uncertain) };
        }
    }
    for (place, verdict) in places.iter().zip(verdicts) {
        if let Some(shared) = place.as_ref().and_then(|place| of_refs.get(&place.git_dir)) {
            *verdict = *shared;
        }
    }
}

/// A new file that is older than the step was moved here. Unless the step took the same file from
/// another path, it came from where no capture looks, and removing it would not put it back there.
fn mark_arrivals(root: &Dir, step: &OpenStep, changes: &mut [Change]) {
    let has_deleted = changes.iter().any(|change| change.after.is_absent());
    let identity = |node: &Node| (node.content(), node.unread_id());
    let former: HashSet<_> = changes.iter().map(|change| identity(&change.before)).collect();
    let began = crate::system_time(step.began - USUAL_DELAY);
    let has_arrived = |change: &Change| {
        let folder = root.descend(change.path.parent().as_bytes()).ok()?;
        let (file, stat) = folder.open_file(change.path.name()).ok()?;
        let times = file.metadata().ok()?;
        // A file that was moved and then edited is like no other.
        let may_be_moved = has_deleted
            && (former.contains(&identity(&change.after)) || times.modified().ok()? >= began);
        Some(stat.links == 1 && times.created().ok()? < began && !may_be_moved)
    };
    for change in changes.iter_mut().filter(|it| it.attribution == Attribution::During) {
        if change.before == Node::Absent && has_arrived(change) == Some(true) {
            change.attribution = Attribution::Uncertain;
        }
    }
}
