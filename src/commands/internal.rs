//! The entry of the helper processes that Glassbox starts.

use std::process::ExitCode;

use glassbox_sandbox::Helper;

use crate::failure::Outcome;

#[derive(clap::Args)]
pub struct InternalArgs {
    job: String,
    argument: String,
}

pub fn run(args: &InternalArgs) -> Outcome {
    match args.job.as_str() {
        glassbox_host::JOB => glassbox_host::serve(&args.argument)?,
        job => Helper::main(job, &args.argument)?,
    }
    Ok(ExitCode::SUCCESS)
}
