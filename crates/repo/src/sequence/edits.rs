//! Using what an edit tool was told to do, to tell its change from a person's to the same file.

use glassbox_history::blame::LARGEST_TEXT;
use glassbox_history::store::Sink;
use glassbox_history::{Change, Node};
use glassbox_model::{Blob, RelPath};
use jiff::{SignedDuration, Timestamp};

use super::{OpenStep, Sequence, summary};
use crate::{Edit, Result};

/// A call that starts later than this after its hook has waited for something.
const NO_WAIT: SignedDuration = SignedDuration::from_millis(300);

/// What the agent says of an edit that has been made.
#[derive(Default)]
pub struct EditReport {
    pub edit: Option<Edit>,
    pub original: Option<String>,
}

impl Sequence<'_> {
    fn text_of(&self, node: &Node) -> Option<String> {
        let content = node.content().filter(|content| content.size <= LARGEST_TEXT)?;
        String::from_utf8(self.store.read(content).ok()?).ok()
    }

    /// The content that `edit` will leave at `path`, which has just been captured.
    pub fn expected_of(&self, edit: &Edit, path: &RelPath) -> Option<Blob> {
        let now = self.text_of(self.baseline.as_ref()?.watched.get(path)?).unwrap_or_default();
        self.store.take(&edit.applied_to(now.as_bytes())?).ok()
    }

    /// Takes from `step` what a person did to its file while it waited for permission.
    pub(super) fn leave_out_earlier_edit(
        &mut self,
        step: &mut OpenStep,
        report: &EditReport,
        started: Option<Timestamp>,
    ) -> Result<()> {
        let mut changes = summary::read_changes(self.store, step.changes).unwrap_or_default();
        let is_named = |change: &&mut Change| {
            step.named.as_ref().and_then(|paths| paths.first()) == Some(&change.path)
        };
        let Some(change) = changes.iter_mut().find(is_named) else { return Ok(()) };
        let has_waited =
            step.was_asked || started.is_some_and(|it| it.duration_since(step.began) > NO_WAIT);
        // With no wait, any further change is more likely the work of the agent's formatter.
        if !has_waited {
            return Ok(());
        }
        let texts = self.text_of(&change.before).zip(self.text_of(&change.after));
        let found = texts.and_then(|(before, after)| found_by_tool(&before, &after, report));
        let (Some(found), Node::File { meta, link_group, .. }) = (found, change.before.clone())
        else {
            return Ok(());
        };
        let batch = self.store.batch();
        let found = Node::File { content: batch.take(found.as_bytes())?, meta, link_group };
        batch.defer()?;
        let earlier = Change { after: found.clone(), moment: change.moment - 1, ..change.clone() };
        change.before = found;
        step.changes = summary::put_changes(self.store, &changes)?;
        self.disown(&[earlier], step.start)
    }
}

/// What the file held when the tool ran, if that is known to differ from `before`.
fn found_by_tool(before: &str, after: &str, report: &EditReport) -> Option<String> {
    let plain = |text: &str| glassbox_model::text::decode(text.as_bytes()).replace("\r\n", "\n");
    let edit = report.edit.as_ref()?;
    let explains = |found: &str| {
        edit.applied_to(plain(found).as_bytes()).is_some_and(|it| it == plain(after).as_bytes())
    };
    if report.original.is_none() && explains(before) {
        return None;
    }
    let found = match (&report.original, edit) {
        (Some(original), _) if before.contains("\r\n") => plain(original).replace('\n', "\r\n"),
        (Some(original), _) => original.clone(),
        // Only if there is one place where the new text can have gone.
        (None, Edit::Replace { old, new })
            if !new.is_empty() && after.find(new) == after.rfind(new) =>
        {
            after.replacen(new, old, 1)
        }
        (None, _) => return None,
    };
    (explains(&found) && plain(&found) != plain(before) && found != after).then_some(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_earlier_edit_is_inferred_only_where_there_can_be_no_doubt() {
        for (before, (old, new), after, found) in [
            ("a\nb\nc\n", ("b\n", ""), "a\nc\n", None),
            ("yes\nno\n", ("no", "yes"), "yes\nyes\n", None),
            ("yes\nno\n", ("no", "yes"), "yes\nyes\nmine\n", None),
            ("a\nb\n", ("b", "B"), "a\nB\nmine\n", Some("a\nb\nmine\n")),
        ] {
            let edit = Some(Edit::Replace { old: old.into(), new: new.into() });
            let report = EditReport { edit, original: None };
            assert_eq!(found_by_tool(before, after, &report).as_deref(), found, "{after}");
        }
    }
}
