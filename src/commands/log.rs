use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use glassbox_ledger::{Entry, Feature, Filter, Page, Word};
use glassbox_model::{ReceiptId, Workspace, action, text};
use glassbox_repo::{Error, RunningStep};
use glassbox_reports as reports;

use crate::args::{PathArgs, Subject};
use crate::context::Context;
use crate::failure::{BAD_USAGE, Failure, Outcome};
use crate::ui::receipt::{marks, risk_style};
use crate::ui::text::{fit, local, pad, safe, width};
use crate::ui::{self, BOLD, CYAN, DIM, say};

const WIDEST_TARGET: usize = 60;
const WIDEST_NAME: usize = 28;

#[derive(clap::Args)]
pub struct LogArgs {
    /// List all of this session, or of a ledger, export or halo-record log
    #[arg(value_name = "SESSION|FILE")]
    subject: Option<PathBuf>,
    /// How many of the newest to show [default: 20]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Only those with this label
    #[arg(long, value_parser = ["low", "medium", "high"])]
    risk: Option<String>,
    /// Only this agent's
    #[arg(long)]
    agent: Option<String>,
    /// Only this action, such as shell.exec
    #[arg(long)]
    action: Option<String>,
    /// Only the session whose id is, or starts with, S
    #[arg(long, value_name = "S")]
    session: Option<String>,
    /// Only those with every word of TEXT in their command, files, summary, agent or action
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only those that can be undone now
    #[arg(long)]
    reversible: bool,
    /// Only steps of which something was refused or put back
    #[arg(long)]
    refused: bool,
    /// Print JSON, newest first
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    paths: PathArgs,
}

pub fn run(context: &Context, args: LogArgs) -> Outcome {
    let mut filter = Filter {
        risk: args.risk.and_then(|name| serde_json::from_value(name.into()).ok()),
        agent: args.agent,
        action: args.action,
        session: args.session,
        having: args.refused.then_some(Feature::Refused),
        reversible: args.reversible.then_some(true),
        ..Filter::default()
    };
    let limit = args.limit.unwrap_or(if args.subject.is_some() { u64::MAX } else { 20 });
    let whole = match args.subject.as_deref().map(Subject::of) {
        Some(Subject::File(file)) => {
            check_is_a_log(&file, &args.paths)?;
            filter.words = Word::all_in(args.search.as_deref().unwrap_or_default());
            filter.workspace = context.workspace.as_ref().map(|it| it.display().to_string());
            return list_file(context, &file, &filter, limit, args.json);
        }
        Some(Subject::Session(name)) => Some(name),
        None => None,
    };
    let repo = context.open()?;
    let here = context.settled_here(&repo)?;
    filter.session = match whole {
        Some(name) => {
            let row = repo.session_row(&name).map_err(|error| match error {
                Error::NoSuchSession(_) if name.contains('.') => {
                    Failure::new(error).hint(for_a_files_steps(&name))
                }
                other => other.into(),
            });
            Some(row?.name)
        }
        // A program that asks for a session by its id must not get another that starts the same.
        None if args.json => filter.session,
        None => match filter.session.map(|name| repo.session_row(&name)) {
            Some(Err(Error::NoSuchSession(name))) => Some(name),
            row => row.transpose()?.map(|row| row.name),
        },
    };
    let mut index = repo.index()?;
    if let Some(typed) = &args.search {
        filter.words = repo.words(&mut index, &filter, typed)?;
    }
    let paths = args.paths.within(here.as_ref())?;
    match here.as_ref().map(Workspace::root) {
        Some(root) if !paths.is_empty() => {
            filter.among = Some(repo.receipts_at(root, &paths, None)?)
        }
        Some(root) if context.workspace.is_some() => {
            filter.among = repo.receipts_across_moves(&mut index, root)?;
            filter.workspace = filter.among.is_none().then(|| root.to_string());
        }
        _ => {}
    }
    let page = index.page(&filter, limit)?;
    if page.entries.iter().any(|entry| !entry.authentic) {
        ui::warn("some of these receipts have been tampered with; `glassbox verify` says more");
    } else {
        repo.warn_if_broken()?;
    }
    let running = here.map(|workspace| repo.running_steps(&workspace)).transpose()?;
    list(&page, &running.unwrap_or_default(), args.json);
    Ok(ExitCode::SUCCESS)
}

fn for_a_files_steps(name: &str) -> String {
    format!("For the steps that changed a file: glassbox log -- {}", text::shell_word(name))
}

/// Any other file would be reported as a broken chain.
fn check_is_a_log(file: &Path, paths: &PathArgs) -> Outcome<()> {
    if !paths.is_empty() {
        return Err(
            Failure::new("paths can be looked for only in your own ledger").status(BAD_USAGE)
        );
    } else if reports::exchange::could_be_a_log(file) {
        return Ok(());
    }
    let failure = Failure::new(format!("{} is not a ledger or an export", file.display()));
    Err(failure.hint(for_a_files_steps(&file.to_string_lossy())))
}

fn list_file(context: &Context, file: &Path, filter: &Filter, limit: u64, json: bool) -> Outcome {
    let (chain, entries) = reports::exchange::read_entries(
        file,
        crate::context::own_trust(context),
        context.listener,
        filter,
    )?;
    let total = entries.len() as u64;
    let entries = entries.into_iter().rev().take(limit.try_into().unwrap_or(usize::MAX)).collect();
    list(&Page { entries, total, has_more: total > limit }, &[], json);
    if let Some(flaw) = super::verify::flaw_in(&chain) {
        return Err(Failure::new(format!("the chain is broken: {flaw}")));
    } else if chain.signed < chain.count {
        ui::warn("this chain is unsigned: whoever has the file could have rewritten all of it");
    }
    Ok(ExitCode::SUCCESS)
}

fn list(page: &Page, running: &[RunningStep], json: bool) {
    if json {
        return ui::json(&reports::Page::of(page, reports::Event::of));
    }
    show(&by_turn(&Vec::from_iter(page.entries.iter().rev())));
    for step in running {
        say!(
            "{CYAN}running{CYAN:#} since {}: {}",
            local(step.began, "%T"),
            fit(&safe(&step.target), WIDEST_TARGET)
        );
    }
    say!(
        "{DIM}{} of {} shown{DIM:#}",
        page.entries.len(),
        text::count(page.total as usize, "receipt")
    );
}

fn turn_of(entry: &Entry) -> Option<ReceiptId> {
    let receipt = &entry.receipt;
    if receipt.body.action == action::PROMPT {
        Some(receipt.id)
    } else {
        receipt.body.turn.map(|turn| turn.id)
    }
}

/// Each turn's receipts together, where the turn first appears. One of no turn, such as a grant,
/// goes with the turn that its session was in. The rest stay in order.
fn by_turn<'e>(entries: &[&'e Entry]) -> Vec<Vec<&'e Entry>> {
    let ends: HashMap<_, _> =
        entries.iter().filter_map(|it| Some((turn_of(it)?, it.receipt.id))).collect();
    let (mut groups, mut places, mut current) =
        (Vec::<Vec<&Entry>>::new(), HashMap::new(), HashMap::new());
    for &entry in entries {
        let session = entry.receipt.body.session();
        current.extend(session.zip(turn_of(entry)));
        let around = || current.get(session?).copied().filter(|it| ends[it] > entry.receipt.id);
        let loose =
            groups.last().filter(|last| turn_of(last[0]).is_none()).map(|_| groups.len() - 1);
        let place = match turn_of(entry).or_else(around) {
            Some(turn) => *places.entry(turn).or_insert(groups.len()),
            None => loose.unwrap_or(groups.len()),
        };
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(entry);
    }
    groups
}

fn workspace_of(entry: &Entry) -> Option<&str> {
    entry.receipt.body.metadata.text("workspace")
}

fn show(groups: &[Vec<&Entry>]) {
    let widest = |text: &dyn Fn(&Entry) -> String, limit: usize| {
        groups.iter().flatten().map(|entry| width(&safe(text(entry)))).max().unwrap_or(0).min(limit)
    };
    let id_width = widest(&|entry| entry.receipt.id.to_string(), usize::MAX);
    let agent_width = widest(&|entry| entry.receipt.body.agent.clone(), WIDEST_NAME);
    let action_width = widest(&|entry| entry.receipt.body.action.clone(), WIDEST_NAME);
    let target_width = widest(
        &|entry| {
            if marks(entry).is_empty() { String::new() } else { subject(entry) }
        },
        WIDEST_TARGET,
    ) + 2;
    let workspaces: HashSet<_> =
        groups.iter().flatten().filter_map(|it| workspace_of(it)).collect();
    let (mut day, mut place) = (String::new(), None);
    for group in groups {
        for (at, entry) in group.iter().enumerate() {
            let (receipt, body) = (&entry.receipt, &entry.receipt.body);
            if std::mem::replace(&mut day, local(receipt.created_at, "%A %F")) != day {
                say!("{DIM}{day}{DIM:#}");
            }
            if let Some(workspace) = workspace_of(entry).filter(|_| workspaces.len() > 1)
                && place.replace(workspace) != Some(workspace)
            {
                say!("{DIM}in {}{DIM:#}", safe(workspace));
            }
            let branch = match turn_of(group[0]).filter(|_| body.action != action::PROMPT) {
                Some(_) if at + 1 == group.len() => "└ ",
                Some(_) => "├ ",
                None => "",
            };
            let (risk, emphasis) = (
                risk_style(body.risk),
                if body.action == action::PROMPT { BOLD } else { anstyle::Style::new() },
            );
            let (target, marks) =
                (format!("{branch}{}", fit(&safe(subject(entry)), WIDEST_TARGET)), marks(entry));
            let tail = if marks.is_empty() {
                target
            } else {
                format!("{}  {marks}", pad(&target, target_width))
            };
            say!(
                "{BOLD}{:>id_width$}{BOLD:#}  {DIM}{}{DIM:#}  {risk}{:<6}{risk:#}  {}  {DIM}{}{DIM:#}  {emphasis}{tail}{emphasis:#}",
                receipt.id,
                local(receipt.created_at, "%T"),
                body.risk.name(),
                pad(&fit(&safe(&body.agent), WIDEST_NAME), agent_width),
                pad(&fit(&safe(&body.action), WIDEST_NAME), action_width),
            );
        }
        say!();
    }
}

/// An undo has the target of what it undid, which in a list would read as that being done again.
fn subject(entry: &Entry) -> String {
    let body = &entry.receipt.body;
    match reports::risky_line(body) {
        Some(line) => format!("{} … {line}", fit(&body.target, WIDEST_TARGET / 3)),
        None if body.agent == action::OWN_AGENT => body.summary.clone(),
        None => body.target.clone(),
    }
}
