//! Asking about what a command was refused once it has ended, and telling the model the answers.

use std::time::{Duration, Instant};

use glassbox_protocol::{Answer, Refused, Silent, Subject, Told, Wanted};
use glassbox_sandbox::Grant;
use serde_json::Value;

use super::board::MOST_WANTED;
use super::{Asker, Origin, Outcome, change_to};
use crate::Result;

impl Asker<'_> {
    /// All its questions together take `most` at the longest.
    pub fn ask_about(&self, refused: &Refused, most: Duration) -> Told {
        let (mut told, began) = (Told::default(), Instant::now());
        let left = || most.saturating_sub(began.elapsed());
        let origin = Origin { command: refused.command.clone(), program: None };
        let mut wanted = Vec::new();
        for grant in &refused.offers {
            let Grant::Host(host) = grant else {
                wanted.push(Wanted { grant: grant.clone(), note: None });
                continue;
            };
            // That was asked while the connection waited.
            let asked = self.hosts.outcome_for(host, left());
            let note = asked.and_then(|(grant, outcome)| note(&[grant], outcome, false));
            told.notes.extend(note.filter(|note| !told.notes.contains(note)));
        }
        wanted.truncate(MOST_WANTED);
        if !wanted.is_empty() {
            let subject = Subject::Grants { wanted, needs_restart: self.is_whole };
            let grants = subject.grants();
            let outcome = self.ask(&refused.source, origin.clone(), subject, left());
            told.notes.extend(note(&grants, outcome, self.is_whole));
        }
        if !refused.repaired.is_empty()
            && self.may_ask(&self.settings(&refused.source))
            && let Err(error) = self.ask_about_changes(refused, &origin, &left, &mut told)
        {
            told.notes.push(format!("The protected files stay as they were: {error}"));
        }
        told
    }

    fn ask_about_changes(
        &self,
        refused: &Refused,
        origin: &Origin,
        left: &dyn Fn() -> Duration,
        told: &mut Told,
    ) -> Result<()> {
        // Or it would warn that the change was put back, before the person has had their say.
        let repo = self.context.telling(&Silent).open()?;
        let project = repo.project(self.workspace.clone(), &self.settings(&refused.source));
        for repair in repo.repairs_of(&project, &refused.repaired)? {
            let set_aside = repo.set_aside(&project, repair)?;
            if set_aside.files.is_empty() {
                continue;
            }
            let files = set_aside.files.iter().map(|(path, old, new)| (path.to_string(), old, new));
            let subject = change_to(files);
            let paths = quoted(set_aside.files.iter().map(|(path, ..)| path));
            told.notes.push(match subject.map_or(Outcome::NotAsked, |it| self.ask(&refused.source, origin.clone(), it, left())) {
                Outcome::NotAsked => format!("The change to {paths} was taken back. To read it, and accept it: glassbox accept {}", repair.0),
                Outcome::Unanswered => format!("The user did not answer about the change to {paths}, so it was taken back. Do not try again: they can accept it with `glassbox accept {}`.", repair.0),
                Outcome::Answered(Answer::No) => format!("The user refused the change to {paths}, and it was taken back. Do not try again."),
                Outcome::Answered(_) => {
                    repo.accept(&project, &set_aside)?;
                    let root = self.workspace.root();
                    told.accepted.extend(set_aside.files.iter().map(|(path, ..)| glassbox_model::AbsPath(root.join(path))));
                    format!("The user accepted the change to {paths}. It is in place, so do not make it again.")
                }
            });
        }
        Ok(())
    }
}

/// As JSON strings, so that a name cannot pass for an instruction.
fn quoted(items: impl Iterator<Item = impl ToString>) -> String {
    items.map(|it| Value::from(it.to_string()).to_string()).collect::<Vec<_>>().join(", ")
}

fn note(grants: &[Grant], outcome: Outcome, needs_restart: bool) -> Option<String> {
    let what = quoted(grants.iter());
    Some(match outcome {
        Outcome::NotAsked => return None,
        Outcome::Unanswered => {
            format!("The user did not answer about {what}. Ask them before you try again.")
        }
        Outcome::Answered(Answer::No) => {
            format!("The user refused {what}. Do not try again, or look for another way.")
        }
        Outcome::Answered(_) if needs_restart => {
            format!(
                "The user allowed {what}, but that holds only once they have started you again. Do not try until then."
            )
        }
        Outcome::Answered(_) => format!("The user allowed {what}. Run the command again."),
    })
}
