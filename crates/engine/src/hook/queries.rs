//! What a hook does beside recording and checking calls.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use glassbox_model::{Digest, IoContext, Workspace};
use glassbox_protocol::{Confinement, HookCall, Query, Reply, SocketFolder, Via, Wiring};
use glassbox_sandbox::Grant;
use glassbox_sys::durable;
use rustix::process::{Pid, Signal, kill_process};

use crate::decide::State;
use crate::grants::Granting;
use crate::{Engine, Error, Result};

const UNRECORDED: &str = "what follows may go unrecorded";

pub fn wiring_of(call: &HookCall) -> Result<Wiring> {
    call.wiring.clone().ok_or(Error::new("a path in an agent's settings must be UTF-8"))
}

pub fn answer(engine: &Engine, call: &HookCall, state: &State) -> Result<()> {
    let (listener, sandbox) = (engine.context.listener, state.confinement() != Confinement::None);
    let record_gap = |gap: String| {
        engine.repo()?.record_gap(&format!("hook {}", call.agent), &gap)?;
        Ok(())
    };
    match &call.input.query {
        None | Some(Query::Command(_)) => Ok(()),
        Some(Query::FolderAdded { conversation, folder, pid }) if sandbox => {
            let session = call.run().map_or(conversation, |run| &run.session);
            if let Err(error) = add_folder(engine, call, session, folder, *pid) {
                listener.alarm(&format!("the sandbox keeps that folder closed: {error}"));
            }
            Ok(())
        }
        Some(Query::FolderAdded { .. }) => Ok(()),
        Some(Query::OtherCaller { gap }) => record_gap(gap.clone()),
        Some(Query::Setup { shell }) => {
            let written = if sandbox { write_shell(engine, call, state, shell) } else { Ok(None) };
            let shell = written.as_ref().ok().cloned().flatten();
            listener.reply(Reply::Setup { sandbox, shell });
            written.map(drop)
        }
        Some(Query::HooksWouldStop { objection }) if sandbox => {
            let reason = format!("Glassbox: {objection}, which would switch the sandbox off");
            listener.reply(Reply::Block(reason));
            record_gap(format!("{objection}; it was not loaded, and is still on disk"))
        }
        Some(Query::HooksHaveStopped { objection, pid: Some(pid) }) if sandbox => {
            let recorded = record_gap(format!(
                "{objection}; the session was ended, since its file tools could no longer be checked"
            ));
            if let Some(pid) = i32::try_from(*pid).ok().and_then(Pid::from_raw) {
                kill_process(pid, Signal::TERM).map_err(std::io::Error::from)?;
            }
            recorded
        }
        Some(Query::HooksWouldStop { objection } | Query::HooksHaveStopped { objection, .. }) => {
            record_gap(format!("{objection}; {UNRECORDED}"))
        }
    }
}

/// The grant ends with the agent's process.
fn add_folder(
    engine: &Engine,
    call: &HookCall,
    session: &str,
    folder: &Path,
    pid: Option<u32>,
) -> Result<()> {
    let workspace = call.places.workspace.as_ref().ok_or(glassbox_repo::Error::NoWorkspace)?;
    let (context, repo, session) = (engine.context, engine.repo()?, Some(session));
    let granting = Granting { context, repo, workspace, via: Via::Agent, session, command: None };
    let owner = call.run().map(|run| run.pid).or(pid);
    let grant = Grant::write(Workspace::at(folder)?.root());
    granting.for_session(&[grant], owner.ok_or(Error::new("the agent's process is not known"))?)
}

/// Gives the agent's shell its start script, and notes whether that wraps its commands.
pub fn begin_session(
    engine: &Engine,
    call: &HookCall,
    state: &State,
    conversation: &str,
) -> Result<()> {
    // A plugin says with each event whether its commands are wrapped.
    let Some(wrapper) = state.agent.wrapper().filter(|_| state.is_wrapped.is_none()) else {
        return Ok(());
    };
    let (sandbox, mut is_wrapped) = (state.confinement() != Confinement::None, false);
    if let Some(file) = &call.input.start_script
        && let Some(script) = wrapper.start_script(&Wiring { sandbox, ..wiring_of(call)? })
    {
        let written = fs::write(file, script).at("write", file);
        // Without the sandbox, a command that waited for permission is only less certain.
        if sandbox {
            written?;
            is_wrapped = true;
        }
    }
    if let (Ok(repo), Some(workspace)) = (&engine.repo, &call.places.workspace) {
        repo.note_start(conversation, is_wrapped.then_some(workspace))?;
    }
    Ok(())
}

/// In the data folder, where no command can change it.
fn write_shell(
    engine: &Engine,
    call: &HookCall,
    state: &State,
    users: &Option<String>,
) -> Result<Option<String>> {
    let (wiring, shell) = (wiring_of(call)?, users.as_deref().unwrap_or("bash"));
    let Some(script) = state.agent.wrapper().and_then(|it| it.shell_script(&wiring, shell)) else {
        return Ok(None);
    };
    let name = format!("{:.16}", Digest::sha256(script.as_bytes()));
    let folder = SocketFolder::path_in(&engine.context.data_path()?).join(name);
    let file = folder.join("glassbox-bash");
    let write = || {
        durable::create_dir(&folder)?;
        durable::create_once(&file, script.as_bytes())?;
        fs::set_permissions(&file, fs::Permissions::from_mode(0o700))?;
        rustix::fs::access(&file, rustix::fs::Access::EXEC_OK).map_err(std::io::Error::from)
    };
    write().at("write", &file)?;
    Ok(Some(file.to_string_lossy().into()))
}
