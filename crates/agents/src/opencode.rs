//! OpenCode. Our plugin passes each of its hooks on, with the arguments `input` and `output`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use glassbox_protocol::{Call, CallResult, EventKind, HookInput, Query, Reply, Wiring, shell_line};
use glassbox_sandbox::Access;
use serde_json::{Value, json};

use crate::install::{Install, OwnFile};
use crate::tool::{self, Tool, ToolUse, text_at};
use crate::wiring::flag_name;
use crate::wiring::{self, WIRING_LINE};
use crate::{Agent, Launch, Wrapper, folder_in, settings_file, variable};

const PLUGIN: &str = include_str!("../../../integrations/opencode/glassbox.js");
const CONFIG_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

pub struct Opencode;

impl Agent for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn home(&self) -> Option<PathBuf> {
        let usual = || Some(glassbox_model::home_dir()?.join(".config"));
        Some(folder_in("XDG_CONFIG_HOME").or_else(usual)?.join("opencode"))
    }

    #[rustfmt::skip]
    fn sessionless_commands(&self) -> &'static [&'static str] {
        &[
            "-v", "auth", "completion", "export", "mcp", "models", "providers", "session", "stats",
            "uninstall", "upgrade",
        ]
    }

    fn global_options(&self) -> &'static [&'static str] {
        &["--print-logs", "--log-level="]
    }

    fn print_mode_arguments(&self) -> &'static [&'static str] {
        &["run", "serve", "web", "acp"]
    }

    fn parse(&self, json: &Value, agent: &str) -> Result<HookInput, String> {
        let current_dir = text_at(json, "directory").map(PathBuf::from);
        // Outside a repository, its work tree is `/`.
        let project_dir = text_at(json, "worktree").filter(|tree| *tree != "/").map(PathBuf::from);
        let base = current_dir.as_deref().unwrap_or(Path::new("."));
        let places = (base, project_dir.as_deref().unwrap_or(base));
        let (input, output) = (&json["input"], &json["output"]);
        let mut query = None;
        let kind = match text_at(json, "hook_event_name") {
            // snitchit's plugin reports only finished calls.
            None if json["tool"].is_string() => {
                Some(EventKind::After(call(json, &json["args"], places)?, outcome(&json["result"])))
            }
            None => return Err(tool::unreadable("it names no event")),
            Some("config") => {
                query = Some(Query::Setup { shell: users_shell(text_at(input, "shell")) });
                None
            }
            Some("chat.message") => Some(EventKind::Prompt(prompt(output))),
            Some("tool.execute.before") => {
                Some(EventKind::Before(call(input, &output["args"], places)?))
            }
            Some("shell.env") => text_at(input, "callID").map(|call| EventKind::Starting {
                call: Some(call.into()),
                command: None,
                pid: None,
            }),
            Some("tool.execute.after") => {
                Some(EventKind::After(call(input, &input["args"], places)?, outcome(output)))
            }
            Some("event.message.part.updated") => failure(&input["properties"]["part"], places)?,
            Some("event.session.created") => Some(EventKind::SessionStart),
            Some("event.session.idle") => Some(EventKind::Stopped { running: None }),
            Some("dispose") => Some(EventKind::SessionEnd),
            Some(name)
                if name.starts_with("event.") || ["init", "permission.ask"].contains(&name) =>
            {
                None
            }
            Some(name) => return Err(tool::unknown_event(name)),
        };
        let own = text_at(input, "sessionID").or(text_at(&input["properties"], "sessionID"));
        let session = text_at(json, "session_id").or(own);
        let event = kind.map(|kind| {
            let mut event = tool::event(agent, session, kind);
            event.subagent = own.filter(|_| own != session).map(String::from);
            event.pid = json["pid"].as_u64().and_then(|pid| pid.try_into().ok());
            event
        });
        Ok(HookInput {
            event,
            query,
            start_script: None,
            project_dir,
            current_dir,
            is_wrapped: Some(json["wrapped"] == true),
            own_places: own_places(),
            search: (input["tool"] == "grep").then(|| (output["args"].clone(), "include".into())),
            redirectable: Some(output["args"].clone())
                .filter(|args| args["filePath"].is_string() || args["path"].is_string()),
        })
    }

    fn reply(&self, reply: Reply) -> Option<Value> {
        match reply {
            Reply::Deny(reason) | Reply::Block(reason) => Some(json!({"deny": reason})),
            Reply::Notice(text) => Some(json!({"context": text})),
            Reply::Alarm(text) => Some(json!({"alarm": text})),
            Reply::Setup { sandbox, shell } => Some(json!({"sandbox": sandbox, "shell": shell})),
            // The plugin of version 0.1.0 knows no `args`, and must not go on to the host's file.
            Reply::Redirect { input, file, note } => {
                let keys = ["filePath", "path"].into_iter().filter(|key| input[key].is_string());
                let args: Value = keys.map(|key| (key, file.clone())).collect();
                Some(json!({"args": args, "deny": note}))
            }
            Reply::Amend(input) => Some(json!({"args": input})),
            Reply::Briefing(_) | Reply::Remark(_) => None,
        }
    }

    fn configuration(&self, wiring: &Wiring) -> String {
        wiring::wired_script(PLUGIN, wiring)
    }

    fn wire(&self, wiring: &Wiring, folder: &Path, launch: &mut Launch) -> io::Result<()> {
        if launch.argv.iter().any(|word| word == "--pure")
            || std::env::var_os("OPENCODE_PURE")
                .is_some_and(|value| value == "1" || value == "true")
        {
            return Err(io::Error::other("its pure mode loads no plugin"));
        }
        let given = std::env::var(CONFIG_VARIABLE).unwrap_or_default();
        let mut settings = settings_file::parse(given.as_bytes())
            .map_err(|problem| io::Error::other(format!("${CONFIG_VARIABLE} {problem}")))?;
        let file = folder.join("glassbox.js");
        fs::write(&file, self.configuration(wiring))?;
        let theirs = settings["plugin"].as_array().cloned().unwrap_or_default();
        let url = url::Url::from_file_path(&file).map_err(|()| io::ErrorKind::InvalidInput)?;
        settings["plugin"] = theirs.into_iter().chain([url.as_str().into()]).collect();
        launch.set(CONFIG_VARIABLE, settings.to_string());
        Ok(())
    }

    fn wrapper(&self) -> Option<&dyn Wrapper> {
        Some(self)
    }
}

impl Wrapper for Opencode {
    fn probe(&self, _: &Wiring, _: &Path, launch: &Launch) -> io::Result<Launch> {
        if launch.options().any(|word| ["attach", "--attach"].contains(&flag_name(word))) {
            return Err(io::Error::other("the tools of a server that it attaches to run there"));
        }
        let switches = launch.options().filter(|word| flag_name(word) == "--pure").cloned();
        Ok(launch.with_arguments(["debug".into(), "config".into()].into_iter().chain(switches)))
    }

    /// It gives the user's commands a call's id too.
    fn identify(&self, script: &str) -> crate::WrappedCommand {
        crate::WrappedCommand::from_plugin(script, glassbox_protocol::Author::Unknown)
    }

    /// Anything but `-c` is the person's own terminal pane.
    fn shell_script(&self, wiring: &Wiring, shell: &str) -> Option<String> {
        let wrapper = shell_line(&wiring.words(&["shell", self.name()]));
        let shell = shell_line(&[shell.into()]);
        Some(format!(
            "#!/bin/sh\ncase \" $* \" in *' -c '*) exec {wrapper} -- {shell} \"$@\" ;; esac\nexec {shell} \"$@\"\n"
        ))
    }
}

impl Install for Opencode {
    fn own_files(&self, wiring: &Wiring) -> Vec<OwnFile> {
        vec![OwnFile {
            name: "glassbox.js",
            path: self.home().map(|home| home.join("plugins/glassbox.js")),
            text: self.configuration(wiring),
            varying: Some(WIRING_LINE),
        }]
    }

    fn plugin_wiring<'t>(&self, _: &str, text: &'t str) -> Option<&'t str> {
        Some(text.lines().find_map(|line| line.strip_prefix(WIRING_LINE))?.trim_end_matches(';'))
    }
}

/// The one in its settings, unless that is our own stand-in, or else the person's.
fn users_shell(configured: Option<&str>) -> Option<String> {
    let is_usable = |shell: &String| shell.ends_with("/bash") || shell.ends_with("/zsh");
    let configured = configured.filter(|shell| !shell.ends_with("glassbox-bash"));
    configured.map(String::from).or(variable("SHELL").filter(is_usable))
}

fn own_places() -> Vec<(PathBuf, Access)> {
    let data = folder_in("XDG_DATA_HOME")
        .or_else(|| Some(glassbox_model::home_dir()?.join(".local/share")));
    let kept = data.into_iter().flat_map(|data| {
        [("tool-output", Access::Read), ("plans", Access::Write)]
            .map(|(name, access)| (data.join("opencode").join(name), access))
    });
    kept.chain(Opencode.home().map(|home| (home.join("skills"), Access::Read))).collect()
}

fn prompt(message: &Value) -> String {
    let typed =
        message["parts"].as_array().into_iter().flatten().filter(|part| part["synthetic"] != true);
    typed.filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
}

fn call(about: &Value, input: &Value, (base, project): (&Path, &Path)) -> Result<Call, String> {
    let tool = tool::name_at(about, "tool")?;
    let kind = match tool {
        "bash" => Tool::Shell("command"),
        "write" | "edit" | "multiedit" => Tool::Edit,
        "apply_patch" | "patch" => Tool::Patch(text_at(input, "patchText").unwrap_or_default()),
        "read" => Tool::Read,
        "list" | "ls" => Tool::List,
        "glob" => Tool::Glob("path"),
        "grep" => Tool::Grep("path"),
        "webfetch" => Tool::Fetch,
        "websearch" | "codesearch" => Tool::WebSearch,
        _ if [
            "task",
            "todowrite",
            "todoread",
            "skill",
            "question",
            "lsp",
            "batch",
            "invalid",
            "plan_enter",
            "plan_exit",
        ]
        .contains(&tool) =>
        {
            Tool::Inert
        }
        _ if about["served"] == true => Tool::OfSomeServer,
        _ => Tool::Unknown,
    };
    Ok(ToolUse { tool, id: text_at(about, "callID"), input, base, project }.call(kind))
}

fn outcome(result: &Value) -> CallResult {
    let exit_code = tool::exit_code(&result["metadata"]["exit"]);
    // A command that was stopped has an exit of null.
    let interrupted = result["metadata"].get("exit").is_some_and(Value::is_null);
    let output = tool::output_text(result.get("output").unwrap_or(result));
    CallResult {
        failed: interrupted || exit_code.is_some_and(|code| code != 0),
        interrupted,
        exit_code,
        output,
        ..CallResult::default()
    }
}

/// A call that fails skips the after-hook, and shows only as a part of a message.
fn failure(part: &Value, places: (&Path, &Path)) -> Result<Option<EventKind>, String> {
    let state = &part["state"];
    if state["status"] != "error" {
        return Ok(None);
    }
    let error = tool::output_text(&state["error"]);
    // A call that the person has rejected never ran.
    if error.contains("rejected permission") {
        return Ok(Some(EventKind::CallsOver(vec![call(part, &state["input"], places)?.id])));
    }
    let outcome = CallResult { failed: true, output: error, ..CallResult::default() };
    Ok(Some(EventKind::After(call(part, &state["input"], places)?, outcome)))
}
