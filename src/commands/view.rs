use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use glassbox_ledger::Filter;
use glassbox_model::IoContext;
use glassbox_repo::{Repo, Scope};
use glassbox_reports as reports;
use glassbox_web::Report;

use super::verify;
use crate::args::Subject;
use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::{self, say};

/// A browser is still quick with this many.
const MOST_RECEIPTS: usize = 10_000;

#[derive(clap::Args)]
pub struct ViewArgs {
    /// A session, or a ledger, export or halo-record log [default: every session]
    #[arg(value_name = "SESSION|FILE", conflicts_with = "session")]
    subject: Option<PathBuf>,
    /// The same as the argument
    #[arg(long, value_name = "SESSION|FILE")]
    session: Option<PathBuf>,
    /// Where to write it [default: a temporary file]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Only write it
    #[arg(long)]
    no_open: bool,
}

pub fn run(context: &Context, args: &ViewArgs) -> Outcome {
    let html = match args.subject.as_deref().or(args.session.as_deref()).map(Subject::of) {
        Some(Subject::File(file)) => of_file(context, &file)?,
        Some(Subject::Session(name)) => {
            let repo = context.open()?;
            let scope = Scope { session: Some(repo.session_row(&name)?.name), ..Scope::default() };
            of_ledger(&repo, &scope, false)?
        }
        None => of_ledger(&context.open()?, &Scope::default(), false)?,
    };
    let file = save(context, &html, args.out.as_deref(), !args.no_open)?;
    say!("{}", ui::text::safe(file.display()));
    Ok(ExitCode::SUCCESS)
}

fn of_file(context: &Context, file: &Path) -> Outcome<String> {
    let (verdict, mut entries) = reports::exchange::read_entries(
        file,
        crate::context::own_trust(context),
        context.listener,
        &Filter::default(),
    )?;
    let is_partial = entries.drain(..entries.len().saturating_sub(MOST_RECEIPTS)).count() > 0;
    warn_if(is_partial);
    let title = file.file_name().unwrap_or_default().to_string_lossy().into();
    let mut verification = verify::file_json(&verdict);
    verification["signed"] = verdict.key.is_some().into();
    Ok(Report { title, entries, is_partial, verification, store: None, refusals_only: false }
        .to_html())
}

pub fn of_ledger(repo: &Repo, scope: &Scope, refusals_only: bool) -> Outcome<String> {
    let filter = Filter { session: scope.session.clone(), ..Filter::default() };
    let page = repo.index()?.page(&filter, MOST_RECEIPTS as u64)?;
    warn_if(page.has_more);
    let mut verification = serde_json::json!(reports::Chain::of(&repo.ledger().verify()?));
    verification["signed"] = true.into();
    let title = match (refusals_only, &scope.session) {
        (true, _) => "Sandbox report".into(),
        (_, Some(session)) => format!("Session {session}"),
        _ => "All sessions".into(),
    };
    let entries =
        page.entries.into_iter().rev().filter(|entry| scope.holds(&entry.receipt)).collect();
    Ok(Report {
        title,
        entries,
        is_partial: page.has_more,
        verification,
        store: Some(repo),
        refusals_only,
    }
    .to_html())
}

fn warn_if(is_partial: bool) {
    if is_partial {
        ui::warn(&format!("the page holds only the newest {MOST_RECEIPTS} receipts"));
    }
}

pub fn save(context: &Context, html: &str, file: Option<&Path>, open: bool) -> Outcome<PathBuf> {
    let (mut output, file) = match file {
        Some(file) => (crate::context::create_output(context, file)?, std::path::absolute(file)?),
        None => tempfile::Builder::new()
            .prefix("glassbox-")
            .suffix(".html")
            .tempfile()?
            .keep()
            .map_err(|error| error.error)?,
    };
    output.write_all(html.as_bytes()).at("write", &file)?;
    if open {
        ui::browser::open(file.as_os_str());
    }
    Ok(file)
}
