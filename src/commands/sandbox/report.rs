use std::path::PathBuf;
use std::process::ExitCode;

use glassbox_model::{ReceiptId, text};
use glassbox_repo::Scope;
use serde_json::json;

use crate::commands::view;
use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::receipt::section;
use crate::ui::text::{fit, safe};
use crate::ui::{self, DIM, RED, say};

#[derive(clap::Args)]
pub struct ReportArgs {
    /// How many of the newest commands to list
    #[arg(short = 'n', long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Only the session whose id is, or starts with, S
    #[arg(long, value_name = "S")]
    session: Option<String>,
    /// Only this agent's commands
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only the commands after this receipt
    #[arg(long, value_name = "ID")]
    after: Option<ReceiptId>,
    /// Write it as one HTML file [default: a temporary file]
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    html: Option<Option<PathBuf>>,
    /// Write it as HTML, and open that in a browser
    #[arg(long)]
    open: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: &ReportArgs) -> Outcome {
    let repo = context.open()?;
    let session = args.session.as_deref().map(|name| repo.session_row(name)).transpose()?;
    let scope = Scope {
        session: session.map(|row| row.name),
        agent: args.agent.clone(),
        workspace: None,
        after: args.after,
    };
    repo.warn_if_broken()?;
    let report = glassbox_reports::RefusalReport::of(&repo, &scope, args.limit)?;
    let page = (args.html.is_some() || args.open).then(|| {
        let file = args.html.as_ref().and_then(Option::as_deref);
        view::save(context, &view::of_ledger(&repo, &scope, true)?, file, args.open)
    });
    let page = page.transpose()?;
    if args.json {
        let mut object = json!(report);
        if let Some(file) = &page {
            object["html"] = file.to_string_lossy().into();
        }
        ui::json(&object);
        return Ok(ExitCode::SUCCESS);
    } else if let Some(file) = page {
        say!("{}", safe(file.display()));
        return Ok(ExitCode::SUCCESS);
    }
    let summary = &report.summary;
    say!(
        "{} confined; {} met a refusal",
        text::count(summary.total_commands, "command"),
        summary.blocked_commands
    );
    if summary.unobserved_commands > 0 {
        say!("Refusals could not be seen for {}, or have been pruned", summary.unobserved_commands);
    }
    let refusals = summary.blocked_paths.iter().chain(&summary.blocked_hosts).map(|blocked| {
        let (operation, count) = (blocked.operation.name(), blocked.count);
        format!(
            "{count:>3}× {RED}{operation:<7}{RED:#} {}\n       {DIM}{}{DIM:#}",
            safe(&blocked.path),
            safe(&blocked.hint)
        )
    });
    section("Refused", refusals);
    let commands = report
        .entries
        .iter()
        .filter(|entry| entry.denied.as_ref().is_some_and(|denied| !denied.is_empty()));
    section(
        "By these commands",
        commands.map(|entry| format!("{:<6} {}", entry.id, fit(&safe(&entry.command), 90))),
    );
    Ok(ExitCode::SUCCESS)
}
