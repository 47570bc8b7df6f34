//! A summary in words, for a terminal.

use glassbox_model::{ReceiptId, Uncovered, text};
use glassbox_triage::NAMES_ENV_FILE;

use super::{Blocked, Summary};
use crate::Row;

const GIT: &str = "in git";
const UNCOVERED: &str = "left out";

impl Summary {
    /// What changed, was lost and was refused, in one line. `None` if nothing was.
    pub fn headline(&self) -> Option<String> {
        let kinds = self.in_force.iter().zip(["created", "modified", "deleted"]);
        let mut parts = Vec::new();
        for (&count, kind) in kinds.filter(|(count, _)| **count > 0) {
            let count =
                if parts.is_empty() { text::count(count, "file") } else { count.to_string() };
            parts.push(format!("{count} {kind}"));
        }
        let commits = self.commits.iter().filter(|it| it.message.starts_with("commit")).count();
        parts.extend((commits > 0).then(|| text::count(commits, "commit")));
        parts.extend((!self.losses.is_empty()).then(|| format!("{} not saved", self.losses.len())));
        let refused = self.refusals.iter().map(|refusal| &*refusal.denial.target);
        let refused: Vec<_> = refused.chain(self.put_back().map(|it| &*it.path)).collect();
        let changed = if parts.is_empty() { "no file changed".into() } else { parts.join(", ") };
        match refused[..] {
            [] if parts.is_empty() => None,
            [] => Some(changed),
            [only] => Some(format!("{changed}; refused: {}", text::clip(only, 60))),
            [first, ..] => Some(format!(
                "{changed}; refused: {} and {} more",
                text::clip(first, 60),
                refused.len() - 1
            )),
        }
    }

    /// What a person should see before any file, a line each: losses, risks, refusals, and then git.
    pub(crate) fn attention(&self) -> Vec<Remark> {
        let mut remarks = Vec::new();
        let mut add = |kind, id: Option<&ReceiptId>, subject: &str, detail: &str| {
            remarks.push(Remark {
                kind,
                id: id.copied(),
                subject: subject.into(),
                detail: detail.into(),
            });
        };
        for loss in &self.losses {
            add("not saved", Some(&loss.event_id), &loss.path, &loss.reason);
        }
        let (of_env, risks): (Vec<_>, Vec<_>) =
            self.risks.iter().map(Row::risk).partition(|(.., reason)| *reason == NAMES_ENV_FILE);
        for (id, subject, reason) in risks {
            add("high risk", Some(&id), subject, reason);
        }
        if let Some(((id, subject, reason), others)) = of_env.split_first() {
            let ids: Vec<_> = others.iter().map(|(id, ..)| id.to_string()).collect();
            let too =
                if ids.is_empty() { String::new() } else { format!(", as do {}", ids.join(" ")) };
            add("high risk", Some(id), subject, &format!("{reason}{too}"));
        }
        for (refusal, more) in one_of_each_folder(&self.refusals, |it| {
            (&it.denial.target, (it.denial.operation, &it.denial.hint))
        }) {
            let denial = &refusal.denial;
            let label = if denial.hint.starts_with("glassbox ") { "to allow it: " } else { "" };
            let subject = format!("{} {}{more}", denial.operation.name(), denial.target);
            add("refused", refusal.event_ids.last(), &subject, &format!("{label}{}", denial.hint));
        }
        for (blocked, more) in
            one_of_each_folder(self.put_back(), |it| (&it.path, it.event_ids.last()))
        {
            let subject = format!("{}{more}", blocked.path);
            add(
                "put back",
                blocked.event_ids.last(),
                &subject,
                "it could run code outside the sandbox",
            );
        }
        for commit in &self.commits {
            add(GIT, Some(&commit.event_id), &commit.message, "");
        }
        remarks
    }

    /// The blocked writes that no refusal tells of.
    fn put_back(&self) -> impl Iterator<Item = &Blocked> {
        let is_refused =
            |path: &str| self.refusals.iter().any(|it| it.denial.target.ends_with(path));
        self.blocked.iter().filter(move |blocked| !is_refused(&blocked.path))
    }
}

/// One command can be refused dozens of files in a folder. The first then stands for those with the
/// same cause, and comes with words for the rest. `describe` gives an item's path and cause.
fn one_of_each_folder<'i, T, Cause: PartialEq>(
    items: impl IntoIterator<Item = &'i T>,
    describe: impl Fn(&'i T) -> (&'i str, Cause),
) -> Vec<(&'i T, String)> {
    const MOST_LISTED: usize = 3;
    let kind = |item| {
        let (path, cause) = describe(item);
        (path.rsplit_once('/').map_or(path, |(folder, _)| folder), cause)
    };
    let items: Vec<_> = items.into_iter().collect();
    let mut listed = Vec::new();
    for (at, &item) in items.iter().enumerate() {
        let alike: Vec<_> = (0..items.len()).filter(|&it| kind(items[it]) == kind(item)).collect();
        if alike.len() <= MOST_LISTED {
            listed.push((item, String::new()));
        } else if alike[0] == at {
            listed.push((item, format!(" and {} more beside it", alike.len() - 1)));
        }
    }
    listed
}

pub struct Remark {
    pub kind: &'static str,
    pub id: Option<ReceiptId>,
    pub subject: String,
    pub detail: String,
}

impl Remark {
    pub fn is_alarming(&self) -> bool {
        ![GIT, UNCOVERED].contains(&self.kind)
    }

    pub(crate) fn of_unshown(kind: &'static str, paths: &[String], why: &str) -> Option<Self> {
        let more = (paths.len() > 1).then(|| format!(" and {} more", paths.len() - 1));
        let subject = format!("{}{}", paths.first()?, more.unwrap_or_default());
        let detail = format!("{why}, so not shown; `glassbox diff --session` has the change");
        Some(Self { kind, id: None, subject, detail })
    }

    pub(crate) fn of_uncovered(Uncovered { path, reason }: &Uncovered) -> Self {
        Self { kind: UNCOVERED, id: None, subject: path.clone(), detail: reason.clone() }
    }
}
