use std::path::PathBuf;
use std::process::ExitCode;

use glassbox_model::{Attribution, text};
use glassbox_repo::{BlamedLine, Error, Origin};
use glassbox_triage::redact_lines;
use serde_json::{Value, json};

use crate::context::{self, Context};
use crate::failure::Outcome;
use crate::ui::text::{fit, pad, safe, source_line, width};
use crate::ui::{self, CYAN, DIM, say};

const WIDEST_PROMPT: usize = 30;

#[derive(clap::Args)]
pub struct BlameArgs {
    /// A text file in the workspace
    file: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: &BlameArgs) -> Outcome {
    let repo = context.open()?;
    let workspace = context.settled_here(&repo)?.ok_or(Error::NoWorkspace)?;
    let path = context::in_workspace(&workspace, &args.file)?;
    let mut lines = repo.blame(&workspace, &path)?;
    repo.warn_if_broken()?;
    // As a whole, since a secret can span lines.
    let whole: Vec<u8> = lines.iter().flat_map(|line| &line.text).copied().collect();
    let redacted = redact_lines(&text::from_bytes(&whole));
    let mut shown = redacted.split_inclusive('\n');
    for line in &mut lines {
        line.text = shown.next().unwrap_or_default().into();
    }
    if args.json {
        ui::json(
            &json!({"path": path.to_string(), "lines": lines.iter().zip(1..).map(to_json).collect::<Vec<_>>()}),
        );
        return Ok(ExitCode::SUCCESS);
    }
    let labels: Vec<_> = lines.iter().map(|line| label(&line.origin)).collect();
    let (label_width, number_width) =
        (labels.iter().map(|label| width(label)).max().unwrap_or(0), lines.len().to_string().len());
    for ((line, label), number) in lines.iter().zip(&labels).zip(1..) {
        let style = if matches!(line.origin, Origin::Step { .. }) { CYAN } else { DIM };
        say!(
            "{style}{}{style:#} {DIM}{number:>number_width$} │{DIM:#} {}",
            pad(label, label_width),
            source_line(&line.text)
        );
    }
    if labels.iter().any(|label| label.split(' ').next().is_some_and(|id| id.ends_with('?'))) {
        say!(
            "{DIM}? marks a line that appeared while the step ran, which does not prove that the step wrote it{DIM:#}"
        );
    }
    Ok(ExitCode::SUCCESS)
}

fn label(origin: &Origin) -> String {
    match origin {
        Origin::Earlier => "earlier".into(),
        Origin::Outside(noticed) => {
            noticed.as_ref().map_or("outside".into(), |receipt| format!("{} outside", receipt.id))
        }
        Origin::Step { receipt, attribution, prompt } => {
            let doubt = if *attribution == Attribution::During { "?" } else { "" };
            let prompt = prompt.as_ref().map(|prompt| {
                format!(" “{}”", fit(&safe(text::first_line(prompt)), WIDEST_PROMPT))
            });
            format!(
                "{}{doubt} {}{}",
                receipt.id,
                safe(&receipt.body.agent),
                prompt.unwrap_or_default()
            )
        }
    }
}

fn to_json((line, number): (&BlamedLine, u64)) -> Value {
    let (origin, receipt, attribution, prompt) = match &line.origin {
        Origin::Earlier => ("earlier", None, None, None),
        Origin::Outside(noticed) => ("outside", noticed.as_ref(), None, None),
        Origin::Step { receipt, attribution, prompt } => {
            ("step", Some(receipt), Some(attribution), prompt.as_deref())
        }
    };
    json!({
        "line": number,
        "text": text::from_bytes(line.text.strip_suffix(b"\n").unwrap_or(&line.text)),
        "origin": origin,
        "id": receipt.map(|receipt| receipt.id),
        "agent": attribution.and(receipt).map(|receipt| &receipt.body.agent),
        "attribution": attribution,
        "prompt": prompt,
    })
}
