use std::process::ExitCode;

use glassbox_engine::grants;
use glassbox_history::git;
use glassbox_ledger::Entry;
use glassbox_model::{Attribution, Body, FileChange, ReceiptId, RelPath, Step, action, text};
use glassbox_repo::{Error, Inspection};
use glassbox_reports as reports;
use glassbox_sandbox::Grant;

use crate::context::Context;
use crate::failure::Outcome;
use crate::ui::receipt::{
    change_mark, preset_hints, ref_move, remark, risk_style, section, undo_state,
};
use crate::ui::text::{fit, local, safe, source_line};
use crate::ui::{self, BOLD, DIM, RED, field, say};

#[derive(clap::Args)]
pub struct ShowArgs {
    /// The receipt
    id: ReceiptId,
    /// Also show what it changed, with secrets redacted
    #[arg(long)]
    diff: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: &ShowArgs) -> Outcome {
    let repo = context.open()?;
    context.settled_here(&repo)?;
    let mut index = repo.index()?;
    let entry = index.get(args.id)?.ok_or(Error::NoSuchReceipt(args.id))?;
    if !entry.authentic {
        ui::warn(&Error::Tampered(args.id).to_string());
    }
    let inspection = repo.inspect(&entry);
    let diff = args.diff.then(|| reports::Diff::of(&repo, &entry));
    if args.json {
        let mut details = reports::Details::of(&repo, &entry, inspection);
        details.diff = diff;
        ui::json(&details);
        return Ok(ExitCode::SUCCESS);
    }
    let prompt = entry.receipt.body.turn.map(|turn| index.get(turn.id)).transpose()?.flatten();
    show_fields(&entry, prompt.as_ref(), &inspection);
    let missing = grants::for_refusals_of(&repo, &entry, &inspection.details);
    show_lists(&entry, &inspection, &missing);
    if let Some(diff) = diff {
        say!();
        match diff {
            reports::Diff::Available { patch, .. } => ui::patch::show(patch.diff.as_bytes()),
            reports::Diff::Unavailable { reason, .. } => say!("No diff: {}", safe(reason)),
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// The summary and the command, where they say more than the target.
fn show_texts(body: &Body, inspection: &Inspection) {
    let command = body.metadata.text("command").filter(|command| *command != body.target);
    let summary =
        inspection.text.as_deref().or(Some(&*body.summary)
            .filter(|summary| *summary != body.target && Some(*summary) != command));
    for (name, text) in [("Summary", summary), ("Command", command)] {
        for (at, line) in text.unwrap_or_default().lines().enumerate() {
            field(if at == 0 { name } else { "" }, source_line(line.as_bytes()));
        }
    }
}

fn show_fields(entry: &Entry, prompt: Option<&Entry>, inspection: &Inspection) {
    let (receipt, body) = (&entry.receipt, &entry.receipt.body);
    say!(
        "{BOLD}{} {}{BOLD:#}  {}\n",
        receipt.id,
        safe(&body.action),
        fit(&safe(&body.target), 1000)
    );
    show_texts(body, inspection);
    field("Agent", safe(&body.agent));
    field("Time", local(receipt.created_at, "%F %T %Z"));
    let risk = risk_style(body.risk);
    field("Risk", format!("{risk}{}{risk:#}: {}", body.risk.name(), safe(&body.risk_reason)));
    let step = body.step.as_ref();
    let optional = [
        (
            "Prompt",
            prompt.map(|prompt| {
                format!("{} {}", prompt.receipt.id, fit(&safe(&prompt.receipt.body.target), 80))
            }),
        ),
        ("Session", body.session().map(safe)),
        ("Workspace", body.metadata.text("workspace").map(safe)),
        ("Exit code", body.exit_code.map(|code| code.to_string())),
        ("Error", body.metadata.text("error").map(safe)),
        (
            "Ending",
            step.filter(|step| step.unfinished)
                .map(|_| "never reported: it was denied, interrupted or killed".into()),
        ),
        (
            "Output",
            body.output.map(|output| {
                format!(
                    "{}, {}",
                    text::size(output.bytes),
                    if body.screen.is_some() { "kept for `replay`" } else { "not kept" }
                )
            }),
        ),
        ("Sandbox", sandbox(body)),
        ("Undo", undo_state(entry)),
        (
            "Synthetic",
            body.metadata
                .is_true("synthetic")
                .then(|| "made up as an example; nothing was done".into()),
        ),
    ];
    for (name, value) in optional {
        if let Some(value) = value {
            field(name, value);
        }
    }
    field("Hash", receipt.hash);
}

/// `None` for a receipt that is not a command's.
fn sandbox(body: &Body) -> Option<String> {
    let step = body.step.as_ref().filter(|_| body.metadata.text("command").is_some())?;
    Some(if body.is_confined_without_report() {
        "on, but with no ending its refusals, programs and connections are not listed here".into()
    } else {
        enforcement(step)
    })
}

fn enforcement(step: &Step) -> String {
    let Some(enforced) = &step.sandbox else {
        let unseen = if step.counts.processes.is_some() {
            "refusals"
        } else {
            "refusals, programs and connections"
        };
        return format!("none, so {unseen} were not observed");
    };
    let level = enforced.level.means();
    let unwatched = if step.counts.denied.is_none() { "; refusals were not observed" } else { "" };
    format!(
        "{level}; network {}{unwatched}",
        if enforced.network_open { "open" } else { "restricted" }
    )
}

fn show_files(body: &Body, changed: &[FileChange]) {
    let is_gits =
        |path: &str| RelPath::new(path.as_bytes()).is_some_and(|path| git::is_inside(&path));
    let (gits, files): (Vec<_>, Vec<_>) =
        changed.iter().partition(|file| is_gits(&file.path) && changed.len() > 3);
    for (heading, attribution) in [
        ("Files it changed", Attribution::Exact),
        ("Files that changed while it ran", Attribution::During),
        ("Files that it changed, or you did", Attribution::Uncertain),
    ] {
        let is_meant = |file: &FileChange| {
            file.attribution == attribution.shown()
                && file.uncertain == (attribution == Attribution::Uncertain)
        };
        let heading = if body.action == action::WORKSPACE_CHANGE { "Files" } else { heading };
        let in_git = gits.iter().filter(|file| is_meant(file)).count();
        let lines = files
            .iter()
            .filter(|file| is_meant(file))
            .map(|file| format!("{} {}", change_mark(file.change), safe(&file.path)));
        section(
            heading,
            lines.chain(
                (in_git > 0).then(|| {
                    format!("{DIM}and {} inside .git{DIM:#}", text::count(in_git, "file"))
                }),
            ),
        );
    }
}

fn show_lists(entry: &Entry, inspection: &Inspection, missing: &[Grant]) {
    let (body, details) = (&entry.receipt.body, &inspection.details);
    show_files(body, &inspection.files);
    section(
        "Destroyed, and not saved",
        details.unsaved.iter().map(|lost| remark(&lost.path, &lost.reason)),
    );
    section("Git refs", inspection.refs.iter().map(ref_move));
    let refusals = details.denied.iter().flatten().map(|denial| {
        format!(
            "{RED}{:<7}{RED:#} {}\n          {DIM}{}{DIM:#}",
            denial.operation.name(),
            safe(&denial.target),
            safe(&denial.hint)
        )
    });
    section("Refused", refusals);
    for hint in preset_hints(missing) {
        say!("  {DIM}{hint}{DIM:#}");
    }
    section(
        "Protected files that were put back",
        body.step.iter().flat_map(|step| &step.repaired).map(safe),
    );
    let command_line = |argv: &[String]| {
        argv.iter().map(|word| text::shell_word(word)).collect::<Vec<_>>().join(" ")
    };
    section(
        "Programs",
        details
            .processes
            .iter()
            .flatten()
            .map(|process| fit(&safe(command_line(&process.argv)), 100)),
    );
    section(
        "Connections",
        details.connections.iter().flatten().map(|connection| safe(&connection.address)),
    );
    section(
        "Requests",
        details.requests.iter().map(|it| {
            let with = it.secrets.iter().map(|name| format!(", with {name}")).collect::<String>();
            safe(format!("{} {} {}{}{with}", it.status, it.method, it.host, it.path))
        }),
    );
    section(
        "Sensitive data seen",
        entry.receipt.findings.iter().map(|finding| remark(&finding.kind, &finding.sample)),
    );
    section(
        "Not covered by undo",
        details.uncovered.iter().map(|left_out| remark(&left_out.path, &left_out.reason)),
    );
    section(
        "Protections that this machine lacked",
        body.step
            .iter()
            .flat_map(|step| &step.sandbox)
            .flat_map(|sandbox| &sandbox.lacking)
            .map(safe),
    );
    section("Gaps", body.gaps.iter().chain(&inspection.incomplete).map(safe));
}
