//! The options that every command takes, and what commands share in using them.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use glassbox_ledger::Ledger;
use glassbox_ledger::halo::Trust;
use glassbox_model::{DataDir, IoContext, RelPath, Workspace, resolve_existing_part};

use crate::failure::{Failure, Outcome};
use crate::ui::Console;

pub static CONSOLE: Console = Console::new();

pub type Context = glassbox_engine::Context<'static>;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct GlobalArgs {
    /// Where the ledger and the saved content are kept [default: $GLASSBOX_DATA_DIR, or ~/.glassbox]
    #[arg(long, global = true, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    /// The project's folder [default: the enclosing git work tree, or the current folder]
    #[arg(long, global = true, value_name = "DIR")]
    workspace: Option<PathBuf>,
}

impl From<GlobalArgs> for Context {
    fn from(GlobalArgs { data_dir, workspace }: GlobalArgs) -> Self {
        Self { data_dir, workspace, listener: &CONSOLE }
    }
}

/// A file's signatures are checked against this data folder's key, if it says that it bears them.
pub fn own_trust(context: &Context) -> Trust {
    let data = context.data_path().ok().and_then(|path| DataDir::open(&path).ok());
    data.map_or(Trust::Nobody, |data| Trust::IfNamed(Ledger::new(&data).public_key()))
}

/// A slip of the hand must not put output in place of the ledger or its key.
fn refuse_own_file(context: &Context, file: &Path) -> Outcome<()> {
    let data = resolve_existing_part(&context.data_path()?);
    if file.exists() && resolve_existing_part(&std::path::absolute(file)?).starts_with(data) {
        let message = format!("{} is in the data folder, so it is not written to", file.display());
        return Err(Failure::new(message).hint("Name a file elsewhere."));
    }
    Ok(())
}

/// For output that tells of a person's work, so only they can read a new file.
pub fn create_output(context: &Context, file: &Path) -> Outcome<File> {
    refuse_own_file(context, file)?;
    let mut options = File::options();
    Ok(options.write(true).create(true).truncate(true).mode(0o600).open(file).at("create", file)?)
}

/// A path as typed. From outside the workspace, a relative one counts from its top.
pub fn in_workspace(workspace: &Workspace, typed: &Path) -> Outcome<RelPath> {
    let here = std::env::current_dir().ok().filter(|here| workspace.relative(here).is_some());
    let path = here.unwrap_or(workspace.root().to_path_buf()).join(typed);
    // The last component may be a link that a step made, and is meant itself.
    let resolved = match path.parent().zip(path.file_name()) {
        Some((folder, name)) => resolve_existing_part(folder).join(name),
        None => resolve_existing_part(&path),
    };
    let shown = glassbox_model::text::from_bytes(typed.as_os_str().as_bytes());
    let is_named_in_full = typed.is_absolute() || typed.starts_with("..");
    let found = workspace.locate(&resolved).filter(|it| is_named_in_full || !it.is_outside());
    found.ok_or_else(|| {
        Failure::new(format!("{shown} is outside the workspace {}", workspace.root()))
    })
}
