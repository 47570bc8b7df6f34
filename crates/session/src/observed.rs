//! Gathers what the sandbox reports of one step, redacting it on the way in.

use glassbox_model::{AbsPath, Denial, Details, Enforcement, Process};
use glassbox_sandbox::{Observation, Running};
use glassbox_triage::{Redactor, redact};

#[derive(Default)]
pub struct Observed {
    pub details: Details,
    pub sandbox: Option<Enforcement>,
    /// The lists hold something, but not everything.
    pub is_partial: bool,
    /// Protected files that the sandbox found, such as the target of a hook that is a link.
    pub(crate) protected: Vec<AbsPath>,
    /// Protected files that the command wrote to. `None` if that could not be seen.
    pub(crate) written: Option<Vec<AbsPath>>,
}

impl Observed {
    pub fn of(running: &Running) -> Self {
        let seen = running.is_watched;
        let details = Details {
            denied: seen.then(Vec::new),
            processes: seen.then(Vec::new),
            connections: seen.then(Vec::new),
            ..Details::default()
        };
        Self {
            details,
            sandbox: Some(running.enforcement.clone()),
            is_partial: false,
            protected: running.protected.clone(),
            written: seen.then(Vec::new),
        }
    }

    pub fn note(&mut self, observation: Observation) {
        let details = &mut self.details;
        // With no supervisor, the proxy still tells what passes through it.
        self.is_partial |= details.processes.is_none();
        match observation {
            Observation::Denied(Denial { operation, target, hint }) => {
                details.denied.get_or_insert_default().push(Denial {
                    operation,
                    target: redact(&target),
                    hint: redact(&hint),
                });
            }
            Observation::RoutineDenial => details.routine_denials += 1,
            Observation::Started(Process { program, argv }) => {
                let process = Process {
                    program: redact(&program),
                    argv: Redactor::default().arguments(&argv),
                };
                details.processes.get_or_insert_default().push(process);
            }
            Observation::Connected(connection) => {
                details.connections.get_or_insert_default().push(connection)
            }
            Observation::WroteProtected(path) => {
                self.written.iter_mut().for_each(|written| written.push(path.clone()))
            }
            Observation::Overflow => (self.is_partial, self.written) = (true, None),
        }
    }
}
