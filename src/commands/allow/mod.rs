mod pick;

use std::path::PathBuf;
use std::process::ExitCode;

use glassbox_engine::grants::{self, Granting};
use glassbox_engine::sessions;
use glassbox_model::{Workspace, resolve_existing_part};
use glassbox_protocol::{SessionStatus, Via};
use glassbox_repo::Repo;
use glassbox_reports::Granted;
use glassbox_sandbox::{Grant, HostRule};
use serde_json::json;

use crate::args::{SecretArgs, as_setting};
use crate::context::Context;
use crate::failure::{BAD_USAGE, Failure, Outcome};
use crate::ui::text::safe;
use crate::ui::{self, GREEN, say};

#[derive(clap::Args)]
#[command(after_help = "With no policy, it shows open questions and recent refusals to pick from.")]
pub struct AllowArgs {
    /// The live session whose id is, or starts with, S [default: this workspace's newest]
    #[arg(long, value_name = "S")]
    session: Option<String>,
    /// Save it in your settings for this workspace
    #[arg(long)]
    save: bool,
    /// Take it back: from the session, or with --save from the settings too
    #[arg(long)]
    revoke: bool,
    /// Stay, and answer questions as they come
    #[arg(long, conflicts_with_all = ["policy", "revoke", "save", "json", "yes"])]
    watch: bool,
    /// With no policy, allow all that is listed, apart from changes to protected files
    #[arg(short, long)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    policy: GrantArgs,
}

#[derive(clap::Args)]
#[group(id = "policy", args = ["read", "write", "net", "allow_host", "port", "pass_env", "preset", "secret", "reveal", "git_login", "allow_request"])]
#[command(next_help_heading = "Policy")]
struct GrantArgs {
    /// Let commands read PATH
    #[arg(long, value_name = "PATH")]
    read: Vec<PathBuf>,
    /// Let commands write to PATH, or use the socket there
    #[arg(long, value_name = "PATH")]
    write: Vec<PathBuf>,
    /// Let commands reach every host
    #[arg(long)]
    net: bool,
    /// Let commands reach one host; *.example.com covers its subdomains
    #[arg(long, value_name = "HOST[:PORT]")]
    allow_host: Vec<HostRule>,
    /// Publish a port of the sandbox on the host's loopback
    #[arg(long, value_name = "[HOST_PORT:]PORT")]
    port: Vec<String>,
    /// Pass an environment variable; NAME may end in *
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Apply a preset, such as npm, pip, cargo or ssh-agent
    #[arg(long, value_name = "NAME")]
    preset: Vec<String>,
    #[command(flatten)]
    secrets: SecretArgs,
}

impl GrantArgs {
    fn grants(&self, workspace: &Workspace) -> Outcome<Vec<Grant>> {
        let mut grants = Vec::from_iter(self.net.then_some(Grant::Network));
        grants.extend(self.allow_host.iter().map(|host| Grant::Host(host.to_string())));
        grants.extend(self.preset.iter().cloned().map(Grant::Preset));
        grants.extend(self.port.iter().cloned().map(Grant::Port));
        grants.extend(self.pass_env.iter().cloned().map(Grant::PassEnv));
        grants.extend(self.secrets.secret.iter().cloned().map(Grant::Secret));
        grants.extend(self.secrets.reveal.iter().cloned().map(Grant::Reveal));
        grants.extend(self.secrets.git_login.iter().cloned().map(Grant::GitLogin));
        grants.extend(self.secrets.allow_request.iter().cloned().map(Grant::Request));
        // One spelling for each path, so that it can be found again to be revoked.
        let spelled = |path: &PathBuf| {
            let path = workspace.expand(&as_setting(path)?);
            let has_dots = path.iter().any(|name| name == "..");
            as_setting(&if has_dots {
                resolve_existing_part(&path)
            } else {
                path.components().collect()
            })
        };
        for path in &self.read {
            grants.push(Grant::Read(spelled(path)?));
        }
        for path in &self.write {
            grants.push(Grant::Write(spelled(path)?));
        }
        Ok(grants)
    }
}

/// Where grants go.
struct Target<'t> {
    context: &'t Context,
    repo: Repo<'t>,
    workspace: Workspace,
    /// Those that are live and could be meant, oldest first.
    sessions: Vec<SessionStatus>,
}

pub fn run(context: &Context, args: &AllowArgs) -> Outcome {
    refuse_in_sandbox()?;
    let target = Target::of(context, args.session.as_deref())?;
    let grants = args.policy.grants(&target.workspace)?;
    if args.revoke {
        target.revoke(&grants, args)?;
    } else if !grants.is_empty() {
        target.give(&grants, args.save, args.json)?;
    } else if args.watch {
        pick::watch(context, args)?;
    } else {
        pick::run(&target, args)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// In a sandbox, `allow` would write to the command's own settings folder, and seem to succeed.
pub fn refuse_in_sandbox() -> Outcome<()> {
    if glassbox_sandbox::is_confined() {
        let refusal = Failure::new("a confined command cannot widen its own sandbox");
        return Err(refusal.hint("Ask the user to run this in a terminal of their own."));
    }
    Ok(())
}

impl<'t> Target<'t> {
    fn of(context: &'t Context, name: Option<&str>) -> Outcome<Self> {
        let repo = context.create()?;
        let Some(name) = name else {
            let workspace = context.workspace()?;
            let sessions = sessions::in_workspace(&repo, &workspace, context.listener)?;
            return Ok(Self { context, repo, workspace, sessions });
        };
        let mut sessions = sessions::list(&repo, "", context.listener)?;
        let is_exact = sessions.iter().any(|it| it.session == name);
        sessions.retain(|it| it.session == name || (!is_exact && it.session.starts_with(name)));
        // One name can be in use in several workspaces.
        let here = context.workspace().ok().map(|it| it.root().clone());
        if sessions.iter().any(|it| it.workspace == here) {
            sessions.retain(|it| it.workspace == here);
        }
        let workspace = match &sessions[..] {
            [only] => only.address().workspace.ok_or(glassbox_repo::Error::NoWorkspace)?,
            all => {
                let how_many = if all.is_empty() { "no" } else { "more than one" };
                let refusal = Failure::new(format!("{how_many} live session is named `{name}`"));
                return Err(refusal.hint("`glassbox sandbox list` lists them."));
            }
        };
        Ok(Self { context, repo, workspace, sessions })
    }

    fn session(&self) -> Option<&SessionStatus> {
        self.sessions.last()
    }

    fn granting(&self) -> Granting<'_> {
        let Self { context, repo, workspace, .. } = self;
        let session = self.session().map(|it| &*it.session);
        Granting { context, repo, workspace, via: Via::Allow, session, command: None }
    }

    fn give(&self, grants: &[Grant], save: bool, json: bool) -> Outcome<()> {
        for grant in grants {
            if let Grant::Read(path) = grant
                && !self.workspace.expand(path).exists()
            {
                return Err(Failure::new(format!("cannot grant {path}: it does not exist")));
            }
        }
        let is_whole = self.session().is_some_and(|it| it.is_whole);
        let late = grants.iter().find(|grant| is_whole && !grant.is_of_the_network());
        let scope = match (self.session(), late) {
            _ if save => {
                self.granting().save(grants)?;
                "in this workspace".into()
            }
            (None, _) => {
                self.granting().check(grants)?;
                let refusal = Failure::new("no session is live in this workspace");
                return Err(refusal.hint("Pass --save to allow it from now on."));
            }
            (_, Some(grant)) => {
                self.granting().check(grants)?;
                let why = format!(
                    "that session's agent is confined whole, and cannot be allowed to {grant} while it runs"
                );
                return Err(Failure::new(why).hint("Pass --save, and start it again."));
            }
            (Some(session), None) => {
                self.granting().for_session(grants, session.pid)?;
                format!("for the session {}", session.session)
            }
        };
        if let Some(grant) = late {
            ui::warn(&format!(
                "the agent that is running is confined whole; start it again to let it {grant}"
            ));
        }
        self.report(&format!("Allowed {scope}"), grants, save, json);
        Ok(())
    }

    fn revoke(&self, grants: &[Grant], args: &AllowArgs) -> Outcome<()> {
        if grants.is_empty() {
            let refusal = Failure::new("say what to take back").status(BAD_USAGE);
            return Err(refusal.hint("`glassbox sandbox status` lists the grants."));
        }
        let of_session = self.session().map(|it| self.repo.grants(&it.session, &self.workspace));
        let settings = || self.context.settings(Some(&self.workspace), &Default::default());
        for grant in
            grants.iter().filter(|it| !of_session.iter().flatten().any(|known| known == *it))
        {
            if !grants::is_in(&settings(), grant) {
                let refusal = Failure::new(format!("there is no grant to {grant}"));
                return Err(refusal.hint("`glassbox sandbox status` lists the grants."));
            } else if !args.save {
                let refusal = Failure::new(format!("the grant to {grant} is in the settings"));
                return Err(refusal.hint("Pass --save to take it out of them."));
            }
        }
        self.granting().revoke(grants, args.save)?;
        if let Some(grant) = grants.iter().find(|grant| grants::is_in(&settings(), grant)) {
            let refusal = Failure::new(format!("other settings still let commands {grant}"));
            return Err(refusal.hint("`glassbox config list` shows which."));
        }
        if args.save && self.sessions.iter().any(|session| session.is_whole) {
            ui::warn(
                "an agent that is confined whole keeps the settings that it began with; start it again",
            );
        }
        self.report("No longer allowed", grants, args.save, args.json);
        Ok(())
    }

    fn report(&self, what: &str, grants: &[Grant], saved: bool, json: bool) {
        if json {
            let grants: Vec<_> = grants.iter().map(|grant| Granted::of(grant, None)).collect();
            let session = self.session().map(|it| &it.session);
            return ui::json(&json!({"grants": grants, "saved": saved, "session_id": session}));
        }
        for grant in grants {
            say!("{GREEN}{}{GREEN:#}: {}", safe(what), safe(grant));
        }
    }
}
