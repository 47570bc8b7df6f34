//! Reading what a receipt keeps in the store.

use glassbox_history::git::Git;
use glassbox_history::patch::{Patch, Style};
use glassbox_history::{Change, Meta, Node, Snapshot, Store, by_path, git};
use glassbox_ledger::Entry;
use glassbox_model::{
    Attribution, Blob, Details, FileChange, Receipt, RefMove, RelPath, Step, text,
};
use glassbox_triage::redact;

use crate::paths::within;
use crate::select::workspace_of;
use crate::sequence::summary;
use crate::{Error, Repo, Result};

#[derive(Default)]
pub struct Inspection {
    pub files: Vec<FileChange>,
    pub refs: Vec<RefMove>,
    pub details: Details,
    /// The whole of a long prompt, redacted.
    pub text: Option<String>,
    /// Why only what stands in the receipt itself can be shown.
    pub incomplete: Option<String>,
}

/// A step's long lists, as the store has them.
pub struct Contents {
    /// Without folders that only came or went with what they hold.
    pub changes: Vec<Change>,
    pub details: Details,
    /// What it did to each repository, by git folder, redacted.
    pub git: Vec<(RelPath, String)>,
}

#[derive(Clone, Copy, Debug)]
pub struct DiffStyle {
    /// A patch for `git apply`, rather than one to read.
    pub for_git: bool,
    pub redacted: bool,
}

impl Repo<'_> {
    pub fn inspect(&self, entry: &Entry) -> Inspection {
        let body = &entry.receipt.body;
        let whole = || {
            if !body.holds_content() {
                return Ok(Inspection::default());
            }
            check_readable(entry)?;
            inspect_stored(&self.store()?, &entry.receipt)
        };
        whole().unwrap_or_else(|error| Inspection {
            files: body.step.iter().flat_map(|step| step.files.clone()).collect(),
            incomplete: Some(error.to_string()),
            ..Inspection::default()
        })
    }

    /// For reading many steps' contents in turn.
    pub fn contents_reader(&self) -> Result<impl Fn(&Entry) -> Result<Contents> + use<>> {
        let store = self.store()?;
        Ok(move |entry: &Entry| {
            check_readable(entry)?;
            let changes = changes_of(&store, &entry.receipt)?;
            let details = entry.receipt.body.step.as_ref().and_then(|step| step.details);
            let git = git::operations(&store, &changes).into_iter();
            Ok(Contents {
                git: git.map(|(git_dir, message)| (git_dir, redact(&message))).collect(),
                changes: summary::listed(&changes).into_iter().cloned().collect(),
                details: summary::read_details(&store, details)?,
            })
        })
    }

    /// For reading many files' saved texts in turn. One that is lost reads as empty.
    pub fn text_reader(&self) -> Result<impl Fn(&Node) -> Vec<u8> + Sync + use<>> {
        let store = self.store()?;
        Ok(move |node: &Node| node.content().and_then(|it| store.read(it).ok()).unwrap_or_default())
    }

    /// A step's long lists, if they are still in the store.
    pub fn details(&self, step: &Step) -> Result<Details> {
        Ok(summary::read_details(&self.store()?, step.details)?)
    }

    /// What the entries, which are in order of time, changed at or under `paths`.
    pub fn diff(&self, entries: &[Entry], paths: &[RelPath], diff: DiffStyle) -> Result<Patch> {
        self.patch(entries, |changes| within(changes, paths), diff)
    }

    /// What they changed at the paths for which `is_wanted` holds.
    pub fn diff_where(
        &self,
        entries: &[Entry],
        is_wanted: &dyn Fn(&RelPath) -> bool,
        diff: DiffStyle,
    ) -> Result<Patch> {
        self.patch(
            entries,
            |changes| Ok(changes.into_iter().filter(|change| is_wanted(&change.path)).collect()),
            diff,
        )
    }

    fn patch(
        &self,
        entries: &[Entry],
        choose: impl FnOnce(Vec<Change>) -> Result<Vec<Change>>,
        diff: DiffStyle,
    ) -> Result<Patch> {
        let (store, mut changes) = (self.store()?, Vec::new());
        for entry in entries.iter().filter(|entry| has_changes(&entry.receipt)) {
            check_readable(entry)?;
            changes.extend(changes_of(&store, &entry.receipt)?);
        }
        if let Some(workspace) = entries.last().and_then(|it| workspace_of(&it.receipt.body)) {
            self.hold_secrets_of(workspace);
        }
        let redact = |bytes: Vec<u8>| redact(&text::from_bytes(&bytes)).into_bytes();
        let style = Style { for_git: diff.for_git, redact: diff.redacted.then_some(&redact) };
        let mut patch = Patch::default();
        for run in by_path(choose(changes)?).values() {
            patch.add(&store, run, &style)?;
        }
        Ok(patch)
    }
}

pub fn has_changes(receipt: &Receipt) -> bool {
    let body = &receipt.body;
    body.step.as_ref().is_some_and(|step| step.changes.is_some())
        || body.submitted.is_some_and(|texts| texts.has_diff)
}

pub fn check_readable(entry: &Entry) -> Result<()> {
    match (entry.authentic, entry.standing.pruned) {
        (false, _) => Err(Error::Tampered(entry.receipt.id)),
        (_, true) => Err(Error::Pruned(entry.receipt.id)),
        _ => Ok(()),
    }
}

fn inspect_stored(store: &Store, receipt: &Receipt) -> Result<Inspection> {
    let text = receipt.body.text.map(|blob| store.read(blob)).transpose()?;
    let text = text.map(|bytes| redact(&String::from_utf8_lossy(&bytes)));
    let Some(step) = &receipt.body.step else {
        return Ok(Inspection { text, ..Inspection::default() });
    };
    let changes = changes_of(store, receipt)?;
    let start = || step.start.map_or(Ok(Snapshot::default()), |start| Snapshot::open(store, start));
    let git = Git::on_path(|folder| folder.starts_with(&*step.workspace));
    Ok(Inspection {
        files: summary::listed(&changes).into_iter().map(summary::file_change).collect(),
        refs: git::moves(&git, store, &changes, start).unwrap_or_default(),
        details: summary::read_details(store, step.details)?,
        text,
        incomplete: None,
    })
}

/// A submitted receipt's target need not be a path, so its change is only good for showing.
pub fn changes_of(store: &Store, receipt: &Receipt) -> Result<Vec<Change>> {
    let Some(texts) = receipt.body.submitted else {
        let changes =
            summary::read_changes(store, receipt.body.step.as_ref().and_then(|step| step.changes));
        return changes.map_err(|cause| Error::ContentLost { id: receipt.id, cause });
    };
    let node = |text: Option<Blob>| {
        text.map_or(Node::Absent, |content| Node::File {
            content,
            meta: Meta::plain(0o644),
            link_group: None,
        })
    };
    let path = RelPath::ROOT.join(receipt.body.target.as_bytes());
    Ok(vec![Change::new(&path, node(texts.before), node(texts.after), Attribution::Exact)])
}
