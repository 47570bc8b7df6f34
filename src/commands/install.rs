use std::io::ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
use std::path::PathBuf;
use std::process::ExitCode;

use glassbox_agents::install::launcher::Launcher;
use glassbox_agents::install::{Choices, Destination, Edit, Manifest};
use glassbox_agents::{Agent, claude_code, opencode};
use glassbox_engine::sessions;
use glassbox_observe::kernel::privilege;
use glassbox_protocol::Wiring;
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Outcome};
use crate::ui::text::safe;
use crate::ui::{self, DIM, GREEN, say};

pub const MANIFEST: &str = "installed";

#[derive(clap::Args)]
pub struct PlaceArgs {
    /// Only these agents [default: those on this machine]
    #[arg(value_name = "AGENT", value_parser = crate::args::agent)]
    agents: Vec<&'static dyn Agent>,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The shell's start-up file [default: those of bash, zsh and fish that exist]
    #[arg(long, value_name = "FILE")]
    rc: Option<PathBuf>,
    /// Claude Code's settings [default: settings.json in $CLAUDE_CONFIG_DIR, or ~/.claude]
    #[arg(long, value_name = "FILE")]
    claude_settings: Option<PathBuf>,
    /// OpenCode's plugin [default: opencode/plugins/glassbox.js in $XDG_CONFIG_HOME]
    #[arg(long, value_name = "FILE")]
    opencode_plugin: Option<PathBuf>,
    /// Only the helper that traces programs and connections; needs root
    #[arg(long)]
    kernel: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    /// Also confine the agents
    #[arg(long, conflicts_with = "kernel")]
    sandbox: bool,
    #[command(flatten)]
    places: PlaceArgs,
}

/// What became of one file.
struct Row {
    owner: &'static str,
    path: String,
    /// What was done to it, if anything, or why that failed.
    result: Result<Option<&'static str>, String>,
}

impl Row {
    fn of(destination: &Destination, edit: Result<Edit, String>, dry_run: bool) -> Self {
        let result = edit.and_then(|edit| {
            if dry_run { Ok(edit.verb()) } else { edit.apply().map(|()| edit.verb()) }
        });
        Self { owner: destination.owner(), path: destination.path.to_string(), result }
    }
}

impl PlaceArgs {
    fn choices(&self) -> Choices {
        let flags: [(&dyn Agent, _); 2] = [
            (&claude_code::ClaudeCode, &self.claude_settings),
            (&opencode::Opencode, &self.opencode_plugin),
        ];
        let files = flags.into_iter().filter_map(|(agent, file)| Some((agent, file.clone()?)));
        Choices { agents: self.agents.clone(), rc: self.rc.clone(), files: files.collect() }
    }

    /// Under `sudo` the usual places are root's, so `--kernel` leaves them alone.
    fn is_only_kernel(&self) -> bool {
        self.kernel
            && self.agents.is_empty()
            && [&self.rc, &self.claude_settings, &self.opencode_plugin]
                .iter()
                .all(|file| file.is_none())
    }

    fn kernel_row(
        &self,
        verb: Option<&'static str>,
        change: impl FnOnce() -> std::io::Result<()>,
    ) -> Row {
        let result = match verb {
            Some(_) if self.dry_run => Ok(verb),
            Some(_) if glassbox_sys::process::user_id() != 0 => {
                Err("needs root: run this with sudo".into())
            }
            Some(_) => {
                change().map(|()| verb).map_err(|error| format!("cannot be written: {error}"))
            }
            None => Ok(None),
        };
        Row { owner: "kernel", path: privilege::installed_path().display().to_string(), result }
    }
}

pub fn manifest(context: &Context) -> Manifest {
    context.open().ok().and_then(|repo| repo.read_private(MANIFEST)).unwrap_or_default()
}

/// Why these agents are wired, if the user named none. An install makes their folders, so this has
/// to come first.
fn explain_choice(choices: &Choices, wired: &[&'static dyn Agent]) -> Option<String> {
    let absent: Vec<_> = glassbox_agents::ALL
        .into_iter()
        .filter(|agent| !wired.contains(agent))
        .map(Agent::name)
        .collect();
    if choices.finds_no_agent() {
        return Some(format!(
            "No agent was found here, so this covers whichever you add later, except {}. `glassbox install AGENT` wires only one.",
            absent.join(" and ")
        ));
    }
    (choices.agents.is_empty() && !absent.is_empty()).then(|| {
        format!(
            "Not found here, so passed over: {}. `glassbox install AGENT` wires one anyway.",
            absent.join(", ")
        )
    })
}

pub fn install(context: &Context, InstallArgs { sandbox, places }: &InstallArgs) -> Outcome {
    let (mut rows, mut remark, mut todos) = (Vec::new(), None, Vec::new());
    let mut ends_confinement = false;
    if !places.is_only_kernel() {
        let (choices, mut wiring, mut manifest) =
            (places.choices(), context.lasting_wiring(*sandbox)?, manifest(context));
        rows.extend(install_launcher(&mut wiring, places.dry_run)?);
        let agents = choices.agents_to_wire();
        remark = explain_choice(&choices, &agents);
        todos.extend(agents.iter().filter_map(|it| Some((it.name(), it.after_install(&wiring)?))));
        let destinations = choices.destinations(&agents, &wiring);
        let confined =
            |it: &Destination| it.diagnose(&wiring, &manifest).is_some_and(|it| it.confines);
        ends_confinement = !sandbox && destinations.iter().any(confined);
        let edits: Vec<_> = destinations
            .iter()
            .map(|destination| manifest.plan_install(destination.clone(), &wiring))
            .collect();
        if !places.dry_run && edits.iter().flatten().any(|edit| edit.verb().is_some()) {
            context.create()?.write_private(MANIFEST, &manifest)?;
        }
        rows.extend(
            destinations
                .iter()
                .zip(edits)
                .map(|(destination, edit)| Row::of(destination, edit, places.dry_run)),
        );
    }
    if places.kernel {
        let verb = if privilege::installed_path().exists() { "update" } else { "create" };
        rows.push(
            places.kernel_row(Some(verb).filter(|_| !privilege::is_current()), privilege::install),
        );
    }
    let has_changed = |owner: &str| {
        !places.dry_run
            && !places.json
            && rows.iter().any(|row| row.owner == owner && matches!(row.result, Ok(Some(_))))
    };
    let status = report(&rows, places);
    if let Some(remark) = remark.filter(|_| !places.json) {
        say!("\n{remark}");
    }
    if ends_confinement {
        ui::warn("this replaces an install that confined; add --sandbox to go on confining");
    }
    if has_changed("shell") {
        say!("\nOpen a new shell to use the shims.");
    }
    if *sandbox && !places.json && !places.dry_run {
        say!("An agent is confined when its shim or `glassbox run --sandbox` starts it.");
    }
    for (_, todo) in todos.into_iter().filter(|(agent, _)| has_changed(agent)) {
        say!("{todo}");
    }
    status
}

/// Has `wiring` call the launcher, if one can be had.
fn install_launcher(wiring: &mut Wiring, dry_run: bool) -> Outcome<Vec<Row>> {
    let launcher = Launcher::of_user();
    let path = launcher.as_ref().and_then(|it| it.path().to_str().map(String::from));
    let Some((launcher, path)) = launcher.zip(path) else { return Ok(Vec::new()) };
    let verb = if launcher.path().exists() { "update" } else { "create" };
    let verb = Some(verb).filter(|_| !launcher.stands_for(wiring.program.as_ref()));
    if verb.is_some() && !dry_run {
        let can_start = match launcher.install(wiring.program.as_ref()) {
            Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => false,
            Err(error) => return Err(Failure::new(format!("{path} cannot be written: {error}"))),
            Ok(can_start) => can_start,
        };
        if !can_start {
            let _ = launcher.remove();
            ui::warn(&format!("{path} cannot be used here, so install again if Glassbox moves"));
            return Ok(Vec::new());
        }
    }
    let files = launcher.files(wiring.program.as_ref());
    wiring.program = path;
    Ok(launcher_rows(files, Ok(verb)))
}

fn launcher_rows(files: Vec<PathBuf>, result: Result<Option<&'static str>, String>) -> Vec<Row> {
    let row = |file: PathBuf| Row {
        owner: "launcher",
        path: file.display().to_string(),
        result: result.clone(),
    };
    files.into_iter().map(row).collect()
}

/// It stays if a hook, a shim or a running session still calls it.
fn remove_launcher(context: &Context, manifest: &Manifest, places: &PlaceArgs) -> Option<Vec<Row>> {
    let launcher = Launcher::of_user().filter(|it| it.path().exists())?;
    let wiring = context.lasting_wiring(false).ok()?;
    let left = Choices::default().installed(manifest.destinations(), &wiring);
    let is_wired = if places.dry_run {
        !places.agents.is_empty()
    } else {
        left.iter().any(|it| it.diagnose(&wiring, manifest).is_some())
    };
    let live = |repo| sessions::list(&repo, "", context.listener).unwrap_or_default();
    let path = launcher.path().display().to_string();
    if is_wired {
        return None;
    } else if context.open().is_ok_and(|repo| !live(repo).is_empty()) {
        ui::warn(&format!("{path} stays while a session runs; run this again to remove it"));
        return None;
    }
    let files = launcher.files(&launcher.path());
    let removed = if places.dry_run { Ok(()) } else { launcher.remove() };
    let result = removed.map(|()| Some("remove")).map_err(|it| format!("cannot be removed: {it}"));
    Some(launcher_rows(files, result))
}

pub fn uninstall(context: &Context, places: &PlaceArgs) -> Outcome {
    let mut rows = Vec::new();
    if !places.is_only_kernel() {
        let (wiring, mut manifest) = (context.lasting_wiring(false)?, manifest(context));
        let destinations = places.choices().installed(manifest.destinations(), &wiring);
        let edits: Vec<_> = destinations
            .iter()
            .map(|destination| manifest.plan_removal(destination.clone(), &wiring))
            .collect();
        // The settings first, then the files that they name.
        for (destination, edit) in destinations.iter().zip(edits).rev() {
            let row = Row::of(destination, edit, places.dry_run);
            if row.result.is_ok() {
                manifest.note_removal(destination);
            }
            rows.extend((row.result != Ok(None)).then_some(row));
        }
        rows.extend(remove_launcher(context, &manifest, places).unwrap_or_default());
        if let Some(repo) = context.open().ok().filter(|_| !places.dry_run) {
            repo.write_private(MANIFEST, &manifest)?;
        }
    }
    let helper = privilege::installed_path();
    if places.kernel && helper.exists() {
        rows.push(places.kernel_row(Some("remove"), || std::fs::remove_file(&helper)));
    }
    if rows.is_empty() && !places.json {
        say!("Nothing is installed");
    }
    report(&rows, places)
}

fn report(rows: &[Row], places: &PlaceArgs) -> Outcome {
    if places.json {
        let file = |row: &Row| json!({"for": row.owner, "path": row.path, "change": row.result.as_ref().ok(), "error": row.result.as_ref().err()});
        ui::json(
            &json!({"dry_run": places.dry_run, "files": rows.iter().map(file).collect::<Vec<_>>()}),
        );
    }
    for Row { owner, path, result } in rows {
        match result {
            Err(problem) => ui::complain(&format!("{path} {problem}"), None),
            _ if places.json => {}
            Ok(None) => say!("{DIM}{:<12}  {owner:<11}  {}{DIM:#}", "unchanged", safe(path)),
            Ok(Some(verb)) => {
                let done =
                    if places.dry_run { format!("would {verb}") } else { format!("{verb}d") };
                say!("{GREEN}{done:<12}{GREEN:#}  {owner:<11}  {}", safe(path));
            }
        }
    }
    match rows.iter().filter(|row| row.result.is_err()).count() {
        0 => Ok(ExitCode::SUCCESS),
        failed => Err(Failure::new(format!(
            "{} left untouched",
            glassbox_model::text::count(failed, "file")
        ))),
    }
}
