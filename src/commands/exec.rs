use std::ffi::OsString;
use std::process::ExitStatus;

use glassbox_host::Membership;
use glassbox_model::{Denial, text};
use glassbox_sandbox::{Command, Network, Policy, SandboxError};
use glassbox_session::{Glassbox, Observed, Report};
use glassbox_settings::{Settings, key};

use crate::args::PolicyArgs;
use crate::context::{self, Context};
use crate::failure::{BAD_USAGE, Failure, Outcome};
use crate::step::Step;
use crate::supervise::{self, Relay};
use crate::ui;

const MOST_REFUSALS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub struct ExecArgs {
    /// Record without confining
    #[arg(long)]
    no_sandbox: bool,
    /// Group steps; a session's commands share a loopback and /tmp, and its servers live on
    #[arg(long, value_name = "S")]
    session: Option<String>,
    /// The agent to name on the receipt
    #[arg(long, value_name = "NAME", default_value = "exec", value_parser = agent_name)]
    agent: String,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    #[command(flatten)]
    policy: PolicyArgs,
}

pub fn agent_name(name: &str) -> Result<String, &'static str> {
    let is_reserved = name.trim().eq_ignore_ascii_case(glassbox_model::action::OWN_AGENT);
    if name.is_empty() || is_reserved {
        Err("that name is empty or reserved")
    } else {
        Ok(name.into())
    }
}

pub fn run(context: &Context, args: &ExecArgs) -> Outcome {
    let workspace = context.workspace()?;
    let mut settings = args.policy.settings(&workspace)?;
    if args.no_sandbox && args.policy != PolicyArgs::default() {
        return Err(Failure::new("--no-sandbox would ignore the policy that was given with it")
            .status(BAD_USAGE));
    } else if args.no_sandbox {
        refuse_if_enabled(&settings)?;
    }
    let glassbox = context
        .create()
        .inspect_err(|failure| {
            ui::warn(&format!(
                "this step is not recorded, and protected files are not repaired after it: {}",
                failure.message()
            ))
        })
        .ok();
    let policy = (!args.no_sandbox)
        .then(|| {
            Outcome::Ok(glassbox_session::policy(&workspace, &mut settings, &context.data_path()?)?)
        })
        .transpose()?;
    let membership = policy
        .as_ref()
        .map(|policy| join_session(glassbox.as_ref(), args, policy))
        .transpose()?
        .flatten();

    let mut report = Report::of_command(&args.agent, &args.command);
    args.session.iter().for_each(|session| report.metadata.set("session_id", &**session));
    report.metadata.set("sandboxed", policy.is_some());
    let step = glassbox.as_ref().map(|glassbox| {
        Step::begin(glassbox, Some(&workspace), &settings, report, policy.is_some())
    });
    let mut observed = Observed::default();
    let status = match &policy {
        Some(policy) => run_confined(policy, membership.as_ref(), &args.command, &mut observed),
        None => supervise::run_unconfined(&args.command),
    };
    let denied = observed.details.denied.clone().unwrap_or_default();
    let id = step.and_then(|step| step.end(&status, observed));
    show_refusals(&denied, id);
    status.map(supervise::mirror)
}

pub fn refuse_if_enabled(settings: &Settings) -> Outcome<()> {
    if !settings.is_on(key::ENABLED) {
        return Ok(());
    }
    let origin = settings.get(key::ENABLED).1;
    Err(Failure::new(format!(
        "the {origin} settings have {} on, so nothing runs unconfined",
        key::ENABLED.name
    ))
    .hint("Use `glassbox exec`, or `glassbox config set sandbox.enabled false`."))
}

fn join_session(
    glassbox: Option<&Glassbox>,
    args: &ExecArgs,
    policy: &Policy,
) -> Outcome<Option<Membership>> {
    let Some((glassbox, session)) = glassbox.zip(args.session.as_ref()) else { return Ok(None) };
    let ports = if policy.network == Network::Open { &[][..] } else { &policy.ports };
    let joined = glassbox_host::join(
        glassbox.data(),
        &context::helper()?,
        session,
        &policy.workspace,
        ports,
    );
    Ok(joined
        .inspect_err(|error| {
            ui::warn(&format!("this command runs apart from its session's others: {error}"))
        })
        .ok())
}

fn run_confined(
    policy: &Policy,
    membership: Option<&Membership>,
    argv: &[OsString],
    observed: &mut Observed,
) -> Outcome<ExitStatus> {
    for path in policy.unenforced_denies() {
        ui::warn(&format!(
            "{} does not exist, so denying it does not stop its creation",
            path.display()
        ));
    }
    let relay = Relay::new()?;
    let (current_dir, environment) =
        (std::env::current_dir().unwrap_or_default(), std::env::vars_os().collect());
    let lease = membership.map(|membership| &membership.lease);
    let running = Command { policy, argv, current_dir, environment, lease, streams: None }
        .spawn(&context::helper()?)?;
    relay.pass_on_to(running.process.try_clone()?);
    *observed = Observed::of(&running);
    running.wait(|observation| observed.note(observation)).map_err(|error| match error {
        SandboxError::Start(error) => supervise::not_started(&argv[0], &error),
        other => other.into(),
    })
}

fn show_refusals(denied: &[Denial], id: Option<u64>) {
    for Denial { operation, target, hint } in denied.iter().take(MOST_REFUSALS_SHOWN) {
        ui::warn(&format!("refused {}: {target}", operation.name()));
        ui::suggest(hint);
    }
    if let Some((more, id)) =
        denied.len().checked_sub(MOST_REFUSALS_SHOWN).filter(|more| *more > 0).zip(id)
    {
        ui::warn(&format!("`glassbox show {id}` lists {}", text::count(more, "more refusal")));
    }
}
