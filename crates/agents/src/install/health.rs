//! Whether installed wiring will run. Agents skip a dead, disabled or untrusted hook in silence.

use glassbox_protocol::Wiring;
use serde_json::Value;

use super::destination::{Destination, Kind};
use super::{Manifest, hooks_file, shims};
use crate::{find_program, settings_file};

pub struct Diagnosis {
    pub ailment: Option<Ailment>,
    pub confines: bool,
}

pub enum Ailment {
    /// It names this program, which is not there.
    Dead(String),
    Disabled(String),
    /// Something else has taken the hooks out.
    Removed,
    Untrusted {
        problem: &'static str,
        remedy: &'static str,
    },
    Unreadable(String),
}

impl Destination {
    /// `None` if it holds nothing of ours that names a program, and `manifest` does not say it should.
    pub fn diagnose(&self, wiring: &Wiring, manifest: &Manifest) -> Option<Diagnosis> {
        let ailing = |ailment| Some(Diagnosis { ailment: Some(ailment), confines: false });
        let was_installed = manifest.record(self).is_some();
        let file = self.read().ok()??;
        let text = String::from_utf8_lossy(&file);
        let mut hooks = Vec::new();
        let (programs, confines) = match &self.kind {
            Kind::Shims(..) => (vec![shims::program(&file)?], shims::confine(&text)),
            Kind::Own(agent, name) if !agent.holds_hooks(name) => {
                let wiring: Value = serde_json::from_str(agent.plugin_wiring(name, &text)?).ok()?;
                (vec![wiring["command"][0].as_str()?.into()], wiring["sandbox"] == true)
            }
            // Its plugin's folder tells of such an agent. Its settings only switch that on.
            _ if self.agent()?.folder_marker().is_some() => return None,
            _ => match settings_file::parse(&file) {
                Ok(settings) => {
                    hooks = hooks_file::ours(&settings, wiring);
                    let confines = hooks.iter().any(|it| it.hook.to_string().contains("--sandbox"));
                    (hooks.iter().map(|found| found.program.clone()).collect(), confines)
                }
                Err(problem) if was_installed || text.contains("glassbox") => {
                    return ailing(Ailment::Unreadable(problem));
                }
                Err(_) => return None,
            },
        };
        if programs.is_empty() {
            return ailing(Ailment::Removed).filter(|_| was_installed);
        }
        if let Some(dead) =
            programs.into_iter().find(|program| find_program(program.as_ref()).is_none())
        {
            return ailing(Ailment::Dead(dead));
        }
        if let Some(program) = shims::passed_by(&text).filter(|_| self.agent().is_none()) {
            return ailing(Ailment::Disabled(format!(
                "its alias {program} takes the shim's place"
            )));
        }
        let ailment = self.agent().and_then(|it| it.ailment(&self.path, &hooks));
        Some(Diagnosis { ailment, confines })
    }
}
