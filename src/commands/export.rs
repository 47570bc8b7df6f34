use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use glassbox_ledger::{Filter, LedgerError};
use glassbox_model::text;
use glassbox_repo::transcript::asciicast;
use glassbox_repo::{Error, Repo};
use glassbox_web::otlp::{self, Options, Shipment};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, say};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// The receipts API's export, with the sealed records
    Json,
    /// A halo-record chain
    Halo,
    /// OpenTelemetry logs, as lines of OTLP JSON
    Otlp,
    /// The screen of a session that was run with --transcript
    Asciicast,
}

#[derive(clap::Args)]
pub struct ExportArgs {
    /// What to write
    #[arg(long, value_enum, default_value = "json")]
    format: Format,
    /// Only the session whose id is, or starts with, S
    #[arg(long, value_name = "S")]
    session: Option<String>,
    /// Write to FILE instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Send a collector what it has not had yet [default: $OTEL_EXPORTER_OTLP_ENDPOINT]
    #[arg(long, value_name = "URL", num_args = 0..=1, conflicts_with = "output")]
    otlp: Option<Option<String>>,
    /// Send everything again
    #[arg(long, requires = "otlp")]
    from_start: bool,
    /// How long to keep trying a collector that is busy or away
    #[arg(long, value_name = "SECONDS", default_value_t = 30, requires = "otlp")]
    retry_for: u32,
    /// Report what was sent as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: &ExportArgs) -> Outcome {
    let repo = context.open()?;
    let session =
        args.session.as_deref().map(|name| repo.session_row(name)).transpose()?.map(|row| row.name);
    let filter = Filter { session, ..Filter::default() };
    let broken = repo.ledger().verify()?.broken;
    let warn_if_broken = || broken.inspect(|it| ui::warn(&format!("the ledger is broken: {it}")));
    if let Some(url) = &args.otlp {
        warn_if_broken();
        let options = Options::read(url.as_deref()).map_err(Failure::new)?;
        let patience = Duration::from_secs(args.retry_for.into());
        return send(
            Shipment { repo: &repo, options, filter, patience, outcome: Default::default() },
            args,
        );
    }
    let screen = match (args.format, broken) {
        (Format::Asciicast, _) => {
            Some(super::replay::kept_screen(&repo, filter.session.as_deref())?)
        }
        // Signing anew would vouch for a session from which receipts may be missing.
        (Format::Halo, Some(broken)) if filter.session.is_some() => {
            return Err(Error::Broken(broken).into());
        }
        _ => None,
    };
    warn_if_broken();
    let mut output: BufWriter<Box<dyn Write>> =
        BufWriter::new(match args.output.as_ref().filter(|file| file.as_os_str() != "-") {
            Some(file) => Box::new(crate::context::create_output(context, file)?),
            None => Box::new(ui::Stdout),
        });
    match screen {
        Some((entry, frames)) => output.write_all(asciicast(&entry.receipt, &frames).as_bytes())?,
        None => write_receipts(&repo, args.format, &filter, &mut output)?,
    }
    output.flush().map_err(LedgerError::Output)?;
    Ok(ExitCode::SUCCESS)
}

fn write_receipts(
    repo: &Repo,
    format: Format,
    filter: &Filter,
    output: &mut dyn Write,
) -> Outcome<()> {
    let (ledger, session) = (repo.ledger(), filter.session.as_deref());
    let mut line = |line: &[u8]| -> io::Result<()> { output.write_all(&[line, b"\n"].concat()) };
    match (format, session) {
        (Format::Halo, None) => {
            Ok(ledger.each_line(|text| line(text).map_err(LedgerError::Output))?)
        }
        (Format::Halo, Some(session)) => Ok(ledger.each_line_of_session(session, line)?),
        (Format::Otlp, _) => otlp::write(repo, filter, output).map_err(Failure::new),
        _ => Ok(glassbox_reports::exchange::export(repo, session, output)?),
    }
}

fn send(mut shipment: Shipment, args: &ExportArgs) -> Outcome {
    let sent = shipment.run(args.from_start);
    let outcome = &shipment.outcome;
    for message in outcome.messages.iter().take(5) {
        ui::warn(&format!("the collector says: {}", text::clip(message, 300)));
    }
    if args.json {
        ui::json(
            &json!({"sent": outcome.sent, "rejected": outcome.rejected, "last_id": outcome.last.map(|link| link.id), "complete": sent.is_ok()}),
        );
    } else {
        say!(
            "Sent {} to {}",
            text::count(outcome.sent, "receipt"),
            ui::text::safe(shipment.destination())
        );
    }
    sent.map_err(|error| {
        Failure::new(error).hint("Nothing is lost: the next export goes on from here.")
    })?;
    match outcome.rejected {
        0 => Ok(ExitCode::SUCCESS),
        rejected => Err(Failure::new(format!(
            "the collector rejected {rejected} of them, which are not sent again"
        ))
        .hint("--from-start sends everything again, with the same ids.")),
    }
}
