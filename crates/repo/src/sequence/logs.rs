//! Following the write logs of confined commands from one capture to the next.

use std::collections::BTreeMap;

use glassbox_history::Omission;
use glassbox_model::{AbsPath, Draft, Purpose, RelPath, action, text};
use glassbox_rescue::Rescue;
use glassbox_sandbox::writes::{Coverage, Entry, Event, NewEntries, WriteLog, WriteLogs};
use serde::{Deserialize, Serialize};

use super::{OpenStep, Sequence, StateDir, left_out};
use crate::{Repo, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct Followed {
    pub name: String,
    offset: u64,
    pub is_started: bool,
    /// What the command had taken, and not left, at the last capture.
    pub holds: Vec<Hold>,
    /// Gathers what is written while no step of the command is open, as by a server that it started.
    pub rest: OpenStep,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Hold {
    pub path: RelPath,
    pub is_tree: bool,
    /// It was left while that capture ran, so it counts for one more.
    pub is_over: bool,
}

impl Repo<'_> {
    fn write_logs(&self, workspace: &AbsPath) -> WriteLogs {
        WriteLogs {
            folder: AbsPath(StateDir::of(&self.data, workspace).file("writes")),
            key: *self.data.keys().derive(Purpose::WriteLog),
            rescue: Rescue::of(&self.data),
        }
    }

    /// The log for the sandbox that a step has been opened with.
    pub fn write_log(&self, workspace: &AbsPath, sandbox: &str) -> WriteLog {
        WriteLog { logs: self.write_logs(workspace), name: self.token(sandbox.as_bytes()) }
    }

    /// Whether a confined command has ended in another container. Its process id means nothing
    /// here, but the lock on its log does.
    pub(crate) fn has_ended_elsewhere(&self, workspace: &AbsPath, step: &OpenStep) -> bool {
        step.supervised
            && step.owner.as_ref().is_some_and(|owner| owner.is_alive().is_none())
            && step.log.as_ref().is_some_and(|name| self.write_logs(workspace).has_ended(name))
    }

    /// The files that running commands had open for writing at the latest capture.
    pub(crate) fn held_by_servers(&self, workspace: &AbsPath) -> Result<Vec<RelPath>> {
        let (state, _) = StateDir::of(&self.data, workspace).read()?;
        let logs = self.write_logs(workspace);
        let running = state.logs.into_iter().filter(|log| !logs.has_ended(&log.name));
        let holds = running.flat_map(|log| log.holds).filter(|it| !it.is_over && !it.is_tree);
        Ok(holds.map(|hold| hold.path).collect())
    }

    pub(crate) fn has_ended_logs(&self, workspace: &AbsPath, logs: &[Followed]) -> bool {
        logs.iter().any(|log| self.write_logs(workspace).has_ended(&log.name))
    }
}

impl Followed {
    /// Moves past `logged`. Entries from `began` on may be of changes that the capture missed.
    fn advance(&mut self, logged: &NewEntries, began: i128) {
        let lasting = self.holds.drain(..).filter(|hold| !hold.is_over);
        let mut holds: BTreeMap<_, _> = lasting.map(|it| ((it.path, it.is_tree), false)).collect();
        for Entry { time, event } in &logged.entries {
            match event {
                Event::Took { path, .. } => _ = holds.insert((path.clone(), false), false),
                // A move is logged before it is made, so a folder is held until it has been left.
                Event::TookTree(path) => _ = holds.insert((path.clone(), true), false),
                Event::Left { path, .. } if *time < began => {
                    holds.remove(&(path.clone(), false));
                    holds.remove(&(path.clone(), true));
                }
                Event::Left { path, .. } => {
                    holds.insert((path.clone(), false), true);
                    holds.entry((path.clone(), true)).and_modify(|is_over| *is_over = true);
                }
                _ => {}
            }
        }
        let hold = |((path, is_tree), is_over)| Hold { path, is_tree, is_over };
        (self.offset, self.holds) = (logged.offset, holds.into_iter().map(hold).collect());
    }

    pub fn still_holds(&self, path: &RelPath) -> bool {
        self.holds.iter().any(|hold| hold.path == *path && !hold.is_over)
    }
}

impl Sequence<'_> {
    /// Call it for each step that has a log, before its command starts.
    pub fn follow_log_of(&mut self, step: &OpenStep) {
        let is_new = |name: &&String| self.state.logs.iter().all(|log| log.name != **name);
        let Some(name) = step.log.as_ref().filter(is_new) else { return };
        let mut body = step.draft.body.clone();
        body.action = action::BACKGROUND.into();
        body.summary = format!("Left running by: {}", text::clip(&body.target, 300));
        body.metadata.set("background", true);
        body.metadata.set("sandboxed", true);
        body.gaps.clear();
        let draft = Draft { record_id: uuid::Uuid::new_v4(), body, ..step.draft.clone() };
        let rest = OpenStep {
            began: step.began,
            outside: step.outside.clone(),
            ..OpenStep::new(name.clone(), draft)
        };
        let (offset, is_started, holds) = (0, false, Vec::new());
        self.state.logs.push(Followed { name: name.clone(), offset, is_started, holds, rest });
    }

    pub fn ended_logs(&self) -> Vec<String> {
        let (logs, names) = (self.write_logs(), self.state.logs.iter().map(|log| &log.name));
        names.filter(|name| logs.has_ended(name)).cloned().collect()
    }

    fn write_logs(&self) -> WriteLogs {
        self.repo.write_logs(&self.workspace)
    }

    /// What is new in each followed log.
    pub(super) fn read_logs(&self) -> Vec<NewEntries> {
        let logs = self.write_logs();
        self.state.logs.iter().map(|log| logs.read(&log.name, log.offset)).collect()
    }

    /// Whether a log has new entries for any of `paths`, which only a whole capture can take in.
    pub(super) fn logs_mention(&self, paths: &[RelPath]) -> bool {
        let is_meant = |entry: &Entry| match &entry.event {
            Event::Took { path, .. } | Event::Left { path, .. } | Event::TookTree(path) => {
                paths.iter().any(|named| named.starts_with(path))
            }
            _ => false,
        };
        self.read_logs().iter().flat_map(|logged| &logged.entries).any(is_meant)
    }

    /// Tells each open step whether its log can be relied on.
    pub(super) fn note_state_of_logs(&mut self, logged: &[NewEntries]) {
        for (log, logged) in self.state.logs.iter_mut().zip(logged) {
            log.is_started = logged.offset > 0 && !logged.is_missing;
            let has_doubt = logged.entries.iter().any(|entry| matches!(entry.event, Event::Doubt));
            for step in self.state.open.iter_mut().filter(|it| it.log.as_ref() == Some(&log.name)) {
                step.is_logged = log.is_started;
                step.has_helpers |= has_doubt;
            }
        }
    }

    /// After a whole capture, which began at `began` and after the logs in `ended` had ended.
    pub(super) fn advance_logs(
        &mut self,
        logged: &[NewEntries],
        began: i128,
        ended: &[String],
    ) -> Result<()> {
        for (log, logged) in self.state.logs.iter_mut().zip(logged) {
            log.advance(logged, began);
        }
        let open = &self.state.open;
        let is_awaited = |name: &String| open.iter().any(|step| step.log.as_ref() == Some(name));
        let is_over = |log: &mut Followed| {
            ended.contains(&log.name) || (!log.is_started && !is_awaited(&log.name))
        };
        for log in self.state.logs.extract_if(.., is_over).collect::<Vec<_>>() {
            self.write_rest(&log.rest)?;
            self.spent_logs.push(log.name);
        }
        Ok(())
    }

    pub(super) fn write_rest(&mut self, rest: &OpenStep) -> Result<()> {
        if rest.changes.is_some() {
            let draft = Draft { record_id: uuid::Uuid::new_v4(), ..rest.draft.clone() };
            let receipt = self.receipt_for(rest, draft, Default::default())?;
            self.state.outbox.push(receipt);
        }
        Ok(())
    }

    /// Once the state is saved: removes logs that are done with, and tells supervisors what the
    /// latest capture holds. If that fails they go by an older capture, and save more than they need.
    pub(super) fn update_logs(&mut self) {
        let logs = self.write_logs();
        for name in self.spent_logs.drain(..) {
            logs.remove(&name);
        }
        let is_due = std::mem::take(&mut self.has_scanned) && !self.state.logs.is_empty();
        let Some(snapshot) = self.snapshot().filter(|_| is_due) else { return };
        let outside = self.outside();
        let mut coverage =
            Coverage { since: self.state.scanned_at.0.into(), ..Coverage::default() };
        for (path, why, _) in left_out::outline(snapshot) {
            match why {
                Omission::Rebuildable | Omission::Excluded | Omission::Ours => {
                    coverage.skipped.push(path)
                }
                Omission::Special => {}
                _ => coverage.unread.push(path),
            }
        }
        coverage
            .unread
            .extend(outside.iter().filter(|root| !snapshot.get(root).is_known()).cloned());
        coverage.outside = outside;
        for list in [&mut coverage.skipped, &mut coverage.unread] {
            *list = left_out::outermost(std::mem::take(list));
        }
        let _ = logs.publish(&coverage);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_moved_folder_is_held_over_any_number_of_captures_until_it_is_left() {
        let path = RelPath::ROOT.join(b"folder");
        let rest = OpenStep::new(String::new(), Draft::new("test", Default::default()));
        let mut log =
            Followed { name: String::new(), offset: 0, is_started: true, holds: Vec::new(), rest };
        let mut holds_after = |events: Vec<Event>| {
            let entries = events.into_iter().map(|event| Entry { time: 1, event }).collect();
            log.advance(&NewEntries { entries, offset: 0, is_missing: false }, 2);
            log.holds.iter().any(|hold| hold.is_tree)
        };
        assert!(holds_after(vec![Event::TookTree(path.clone())]));
        assert!(holds_after(Vec::new()));
        assert!(!holds_after(vec![Event::Left { path, left: None }]));
    }
}
