//! pi. Our extension passes its events on, and gives its `bash` tool our shell.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use glassbox_model::home_dir;
use glassbox_protocol::{
    Author, Call, CallResult, Edit, Effect, EventKind, HookInput, Query, Reach, Reply, Wiring,
    shell_line,
};
use glassbox_sandbox::Access;
use serde_json::{Value, json};

use crate::install::{Install, OwnFile};
use crate::tool::{self, Tool, ToolUse, text_at};
use crate::wiring::{self, WIRING_LINE};
use crate::{Agent, Launch, WrappedCommand, Wrapper, folder_in, variable};

const EXTENSION: &str = include_str!("../../../integrations/pi/glassbox.js");
const EXTENSION_FILE: &str = "glassbox.js";
/// A `codemode` script can only call other tools, and each such call is reported.
#[rustfmt::skip]
const INERT_TOOLS: &[&str] = &[
    "codemode", "tool_search", "list_mcp_resources", "list_mcp_resource_templates",
    "read_mcp_resource",
];

pub struct Pi;

impl Agent for Pi {
    fn name(&self) -> &'static str {
        "pi"
    }

    fn home(&self) -> Option<PathBuf> {
        folder_in("PI_CODING_AGENT_DIR").or_else(|| Some(home_dir()?.join(".pi/agent")))
    }

    #[rustfmt::skip]
    fn sessionless_commands(&self) -> &'static [&'static str] {
        &[
            "-v", "--list-models", "auth", "config", "install", "list", "mcp", "remove", "uninstall",
            "update",
        ]
    }

    fn print_mode_arguments(&self) -> &'static [&'static str] {
        &["-p", "--print", "--mode"]
    }

    fn parse(&self, json: &Value, agent: &str) -> Result<HookInput, String> {
        let current_dir = text_at(json, "cwd").map(PathBuf::from);
        let base = current_dir.as_deref().unwrap_or(Path::new("."));
        let (input, mut query) = (&json["input"], None);
        let kind = match tool::event_name(json)? {
            "setup" => {
                query = Some(Query::Setup { shell: text_at(json, "shell").map(String::from) });
                None
            }
            "session_start" => Some(EventKind::SessionStart),
            "session_shutdown" => Some(EventKind::SessionEnd),
            "prompt" => Some(tool::prompt(&json["prompt"])?),
            "tool_call" => Some(EventKind::Before(call(json, base)?)),
            "tool_result" => Some(EventKind::After(call(json, base)?, outcome(json))),
            "tool_blocked" => {
                text_at(json, "toolCallId").map(|id| EventKind::CallsOver(vec![id.into()]))
            }
            "agent_settled" => Some(EventKind::Stopped { running: None }),
            name => return Err(tool::unknown_event(name)),
        };
        let event = kind.map(|kind| {
            let mut event = tool::event(agent, text_at(json, "session_id"), kind);
            event.pid = json["pid"].as_u64().and_then(|pid| pid.try_into().ok());
            event
        });
        Ok(HookInput {
            event,
            query,
            current_dir,
            is_wrapped: Some(json["wrapped"] == true),
            own_places: own_places(json),
            search: (json["toolName"] == "grep").then(|| (input.clone(), "glob".into())),
            redirectable: input["path"].is_string().then(|| input.clone()),
            ..HookInput::default()
        })
    }

    fn reply(&self, reply: Reply) -> Option<Value> {
        match reply {
            Reply::Deny(reason) | Reply::Block(reason) => Some(json!({"deny": reason})),
            Reply::Notice(text) | Reply::Remark(text) => Some(json!({"context": text})),
            Reply::Alarm(text) => Some(json!({"alarm": text})),
            Reply::Setup { sandbox, shell } => Some(json!({"sandbox": sandbox, "shell": shell})),
            Reply::Redirect { file, .. } => Some(json!({"input": {"path": file}})),
            Reply::Amend(input) => Some(json!({"input": input})),
            _ => None,
        }
    }

    fn configuration(&self, wiring: &Wiring) -> String {
        wiring::wired_script(EXTENSION, wiring)
    }

    fn wire(&self, wiring: &Wiring, folder: &Path, launch: &mut Launch) -> io::Result<()> {
        let file = folder.join(EXTENSION_FILE);
        fs::write(&file, self.configuration(wiring))?;
        launch.prepend([PathBuf::from("--extension"), file]);
        Ok(())
    }

    fn wrapper(&self) -> Option<&dyn Wrapper> {
        Some(self)
    }
}

impl Wrapper for Pi {
    /// No option switches off an extension that is named, so only ours has to be loaded.
    fn probe(&self, _: &Wiring, folder: &Path, launch: &Launch) -> io::Result<Launch> {
        let options =
            ["--offline", "--no-approve", "--no-extensions", "--list-models", "--extension"];
        let file = folder.join(EXTENSION_FILE).into_os_string();
        Ok(launch.with_arguments(options.map(OsString::from).into_iter().chain([file])))
    }

    fn identify(&self, script: &str) -> WrappedCommand {
        let is_call = variable("GLASSBOX_CALL").is_some();
        WrappedCommand::from_plugin(script, if is_call { Author::Model } else { Author::User })
    }

    fn shell_script(&self, wiring: &Wiring, shell: &str) -> Option<String> {
        let wrapper = shell_line(&wiring.words(&["shell", self.name()]));
        Some(format!("#!/bin/sh\nexec {wrapper} -- {} \"$@\"\n", shell_line(&[shell.into()])))
    }
}

impl Install for Pi {
    /// Debian's `pi`, which prints digits.
    fn has_namesake(&self) -> bool {
        true
    }

    fn own_files(&self, wiring: &Wiring) -> Vec<OwnFile> {
        vec![OwnFile {
            name: EXTENSION_FILE,
            path: self.home().map(|home| home.join("extensions").join(EXTENSION_FILE)),
            text: self.configuration(wiring),
            varying: Some(WIRING_LINE),
        }]
    }

    fn plugin_wiring<'t>(&self, _: &str, text: &'t str) -> Option<&'t str> {
        Some(text.lines().find_map(|line| line.strip_prefix(WIRING_LINE))?.trim_end_matches(';'))
    }
}

/// The user's skills, and the file in which it has kept a command's long output.
fn own_places(json: &Value) -> Vec<(PathBuf, Access)> {
    let places = [
        Pi.home().map(|home| home.join("skills")),
        home_dir().map(|home| home.join(".agents/skills")),
        text_at(json, "saved_output").map(PathBuf::from),
    ];
    places.into_iter().flatten().map(|place| (place, Access::Read)).collect()
}

fn call(json: &Value, base: &Path) -> Result<Call, String> {
    let (tool, input) = (tool::name_at(json, "toolName")?, &json["input"]);
    let kind = match tool {
        "bash" => Tool::Shell("command"),
        "powershell" => Tool::Code("command"),
        "write" | "edit" => Tool::Edit,
        "read" => Tool::Read,
        "ls" => Tool::List,
        "find" => Tool::Glob("path"),
        "grep" => Tool::Grep("path"),
        _ => Tool::other(tool, INERT_TOOLS),
    };
    let is_file_tool = ["write", "edit", "read", "ls", "find", "grep"].contains(&tool);
    let request = ToolUse { tool, id: text_at(json, "toolCallId"), input, base, project: base };
    let mut call = request.call(kind);
    if tool == "edit" {
        call.edit = only_replacement(input);
    }
    if is_file_tool && may_open_another_path(&request) {
        call.reach = Reach::Unbounded;
        if call.effect != Effect::Nothing {
            call.effect = Effect::Anything;
        }
    }
    Ok(call)
}

/// It takes a URL for a path. Where a file is missing, it also tries other spellings of accents,
/// spaces and apostrophes, and one of those could be a link to anywhere.
fn may_open_another_path(request: &ToolUse) -> bool {
    let path = text_at(request.input, "path").unwrap_or_default();
    let has_other_spellings = !path.is_ascii()
        || ["'", " am.", " pm."].iter().any(|part| path.to_lowercase().contains(part));
    let is_there = || !path.contains("..") && request.place(path).symlink_metadata().is_ok();
    path.starts_with("file://") || (request.tool != "write" && has_other_spellings && !is_there())
}

fn only_replacement(input: &Value) -> Option<Edit> {
    let [edit] = input["edits"].as_array()?.as_slice() else { return None };
    let (old, new) = (edit["oldText"].as_str()?.into(), edit["newText"].as_str()?.into());
    // Any field beside the path and the list could be one more change.
    (input.as_object()?.len() == 2).then_some(Edit::Replace { old, new })
}

fn outcome(json: &Value) -> CallResult {
    let (output, failed) = (tool::output_text(&json["output"]), json["isError"] == true);
    let exit_code = tool::exit_code(&json["exit_code"]).filter(|_| json["toolName"] == "bash");
    CallResult {
        failed,
        interrupted: failed && exit_code.is_none() && output.ends_with("Command aborted"),
        exit_code,
        output,
        ..CallResult::default()
    }
}
