use std::process::ExitCode;

use glassbox_settings::{PROJECT_FILE, Places, Settings};

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::{self, say};

#[derive(clap::Args)]
pub struct TrustArgs {
    /// Stop trusting the file
    #[arg(long)]
    revoke: bool,
    /// Do not ask
    #[arg(short, long)]
    yes: bool,
}

pub fn run(context: &Context, args: &TrustArgs) -> Outcome {
    let places = Places::of(Some(&context.workspace()?));
    if args.revoke {
        places.distrust()?;
        say!("{PROJECT_FILE} may now only tighten the sandbox");
        return Ok(ExitCode::SUCCESS);
    }
    let mut settings = Settings::load(&places);
    settings.problems.drain(..).next().map_or(Ok(()), Err)?;
    if !places.project_file()?.exists() {
        return Err(Failure::new(format!("this workspace has no {PROJECT_FILE}")));
    }
    if !settings.withheld.is_empty() {
        say!("{PROJECT_FILE} asks for:");
        settings
            .withheld
            .iter()
            .for_each(|(key, value)| say!("  {} = {}", key.name, ui::text::safe(value)));
        ui::confirm("Trust it?", args.yes)?;
    }
    // The text that was shown, whatever the file has become in the meantime.
    places.trust(&settings.project_text)?;
    say!("Trusted {PROJECT_FILE} until it changes");
    Ok(ExitCode::SUCCESS)
}
