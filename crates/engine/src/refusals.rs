//! Telling a command's caller of its refusals as they happen, since it may retry for minutes.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use glassbox_model::Denial;
use glassbox_protocol::{Listener, Observed, Told};
use glassbox_sandbox::{Grant, Observation, protected, secrets};

pub const MOST_REFUSALS_SHOWN: usize = 5;
/// A refused program writes its own message, often in pieces. Ours must not land between them.
const OWN_MESSAGE: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Refusals {
    told: usize,
    /// Secrets for which it has read placeholders that work nowhere.
    unbound: BTreeSet<String>,
    /// Set in a session, which is told of placeholders only now and then.
    pub vault: Option<secrets::Vault>,
}

impl Refusals {
    /// `observed` has taken in `observation`, and redacted it.
    pub fn tell(
        &mut self,
        observation: &Observation,
        observed: &Observed,
        listener: &dyn Listener,
    ) {
        match observation {
            Observation::Warning(warning) => listener.warn(warning),
            Observation::ReadPlaceholders(names) => self.unbound.extend(names.iter().cloned()),
            _ => {}
        }
        let first = observed.details.denied.iter().flatten().take(MOST_REFUSALS_SHOWN);
        for Denial { operation, target, hint, .. } in first.skip(self.told) {
            std::thread::sleep(OWN_MESSAGE);
            listener.warn(&format!("refused {}: {target}", operation.name()));
            listener.hint(hint);
            self.told += 1;
        }
    }

    fn may_have_failed_for_placeholders(&self, status: ExitStatus) -> bool {
        // From 124 on, a status means a timeout, a missing program or a signal.
        !self.unbound.is_empty()
            && self.told == 0
            && status.code().is_some_and(|code| (1..124).contains(&code))
            && self.vault.as_ref().is_none_or(secrets::Vault::take_turn_to_hint)
    }

    /// Passes on what the person has answered, and returns the status to end with. Git reports
    /// success when it could not write a file, and knows nothing of one that is put back.
    pub fn conclude(
        &self,
        status: ExitStatus,
        observed: &Observed,
        Told { notes, accepted }: &Told,
        listener: &dyn Listener,
    ) -> ExitStatus {
        notes.iter().for_each(|note| listener.warn(note));
        let mut denied = observed.details.denied.iter().flatten();
        let is_edit_refused = denied.any(|it| it.hint.starts_with(secrets::EDIT_HINT));
        let is_put_back = observed.repaired.iter().any(|path| !accepted.contains(path));
        if is_edit_refused && status.success() {
            listener.warn("this command failed: its edit of a .env file was not made");
            return ExitStatus::from_raw(1 << 8);
        } else if !is_put_back && self.may_have_failed_for_placeholders(status) {
            let mut names: Vec<_> =
                self.unbound.iter().take(MOST_REFUSALS_SHOWN).cloned().collect();
            let name = if names.len() == 1 { names[0].clone() } else { "NAME".into() };
            let more = self.unbound.len() - names.len();
            names.extend((more > 0).then(|| format!("and {more} more")));
            listener.warn(&format!("this command got placeholders for {}", names.join(", ")));
            let (bind, reveal) = (Grant::Secret(format!("{name}@HOST")), Grant::Reveal(name));
            listener.hint(&format!(
                "if it needed one in an HTTP header: {}. If it needed the value itself: {}",
                bind.hint(),
                reveal.hint()
            ));
        }
        let is_refused = observed.details.denied.iter().flatten().any(|denial| {
            denial.hint == protected::HINT
                && !accepted.iter().any(|it| it.to_string() == denial.target)
        });
        if !(is_put_back || (is_refused && status.success())) {
            return status;
        }
        listener.warn("this command ran, but counts as failed: a protected file is not as it meant to leave it");
        listener.hint(if is_put_back {
            "Trying again, `git restore` and `git stash` cannot help: only the user can accept the change. Check `git status` before you commit."
        } else {
            "Check `git status` before you commit. The user can run the command outside the sandbox."
        });
        if status.success() { ExitStatus::from_raw(1 << 8) } else { status }
    }
}
