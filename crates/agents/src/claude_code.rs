//! Claude Code.

use std::path::{Path, PathBuf};

use glassbox_model::{Metadata, action, text};
use glassbox_session::{Call, Effect, Event, EventKind, Outcome};
use serde_json::{Value, json};

use crate::{Hooked, Payload};

pub const NAME: &str = "claude-code";

/// In seconds. Longer than the hook lets itself run.
const HOOK_TIMEOUT: u32 = 60;
const WIRED_EVENTS: &str = "SessionStart SessionEnd UserPromptSubmit PreToolUse PostToolUse \
    PostToolUseFailure PostToolBatch PreSkillShellCommand Stop SubagentStop";
const IGNORED_EVENTS: &str = "ConfigChange CwdChanged DirectoryAdded Elicitation ElicitationResult \
    FileChanged InstructionsLoaded MessageDisplay Notification PermissionRequest PostCompact \
    PostModelSwitch PreCompact PreModelSwitch Setup SubagentStart TaskCompleted TaskCreated \
    TeammateIdle UserPromptExpansion WorktreeCreate WorktreeRemove";
const TARGET_FIELDS: &str =
    "file_path notebook_path path url query pattern command description prompt";

/// The settings that make Claude Code call `command`, which is a program and its arguments.
pub fn hook_settings(command: &[String]) -> Value {
    let command = command.iter().map(|word| text::shell_word(word)).collect::<Vec<_>>().join(" ");
    let hooks = json!([{"type": "command", "command": command, "timeout": HOOK_TIMEOUT}]);
    let wire = |event: &str| match event {
        "PreToolUse" | "PostToolUse" | "PostToolUseFailure" => {
            json!([{"matcher": "*", "hooks": hooks}])
        }
        _ => json!([{"hooks": hooks}]),
    };
    let events: serde_json::Map<_, _> =
        WIRED_EVENTS.split_whitespace().map(|event| (event.into(), wire(event))).collect();
    json!({"hooks": events})
}

/// `variable` looks up the hook's environment. The error says what could not be understood.
pub fn interpret(
    payload: Payload,
    agent: &str,
    variable: impl Fn(&str) -> Option<std::ffi::OsString>,
) -> Result<Hooked, String> {
    let json = &payload.json;
    let field = |name: &str| json[name].as_str().filter(|text| !text.is_empty());
    let project_dir =
        variable("CLAUDE_PROJECT_DIR").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    let current_dir = field("cwd").map(PathBuf::from);
    let base = current_dir.as_deref().or(project_dir.as_deref()).unwrap_or(Path::new("."));

    let mut metadata = Metadata::default();
    metadata.set("source", NAME);
    for name in ["agent_type", "permission_mode"] {
        field(name).into_iter().for_each(|value| metadata.set(name, value));
    }
    let event = kind(json, base, project_dir.as_deref().unwrap_or(base))?.map(|kind| Event {
        agent: field("agent_type").map_or(agent.into(), |kind| format!("{agent}/{kind}")),
        session: field("session_id").map(|id| text::clip(id, 200).into()),
        subagent: field("agent_id").map(String::from),
        pid: variable("CLAUDE_PID").and_then(|pid| pid.to_str()?.parse().ok()),
        metadata,
        gaps: payload.gaps.clone(),
        kind,
    });
    Ok(Hooked { event, project_dir, current_dir })
}

fn kind(json: &Value, base: &Path, project: &Path) -> Result<Option<EventKind>, String> {
    let name =
        json["hook_event_name"].as_str().ok_or("could not read a hook input: it names no event")?;
    let call = || {
        call(json, base, project)
            .ok_or(format!("could not read a {name} hook input: it names no tool"))
    };
    let ids = |list: &Value, key: &str| {
        list.as_array().map(|items| {
            items.iter().filter_map(|item| Some(item[key].as_str()?.to_owned())).collect::<Vec<_>>()
        })
    };
    Ok(Some(match name {
        "SessionStart" => EventKind::SessionStart,
        "SessionEnd" => EventKind::SessionEnd,
        "UserPromptSubmit" => {
            let prompt =
                json["prompt"].as_str().ok_or("could not read a hook input: it holds no prompt")?;
            if prompt.starts_with("<task-notification>") {
                return Ok(background_end(prompt));
            }
            EventKind::Prompt(prompt.into())
        }
        "PreToolUse" => EventKind::Before(call()?),
        "PostToolUse" => EventKind::After(call()?, success(json)),
        "PostToolUseFailure" => EventKind::After(call()?, failure(json)),
        "PreSkillShellCommand" => EventKind::Alone(call()?),
        "PostToolBatch" => {
            EventKind::CallsOver(ids(&json["tool_calls"], "tool_use_id").unwrap_or_default())
        }
        "PermissionDenied" => EventKind::CallsOver(vec![call()?.id]),
        "Stop" | "SubagentStop" | "StopFailure" | "Interrupt" => {
            EventKind::Stopped { running: ids(&json["background_tasks"], "id") }
        }
        _ if IGNORED_EVENTS.split_whitespace().any(|known| known == name) => return Ok(None),
        _ => {
            return Err(format!(
                "could not read a hook input: its event `{}` is unknown",
                text::clip(name, 200)
            ));
        }
    }))
}

fn call(json: &Value, base: &Path, project: &Path) -> Option<Call> {
    let (tool, input) =
        (json["tool_name"].as_str().filter(|name| !name.is_empty())?, &json["tool_input"]);
    let field = |name: &str| input[name].as_str().filter(|text| !text.is_empty());
    let mut metadata = Metadata::default();
    metadata.set("tool", tool);
    let id = json["tool_use_id"].as_str();
    id.into_iter().for_each(|id| metadata.set("tool_use_id", id));

    let named = TARGET_FIELDS.split_whitespace().find_map(field).unwrap_or(tool);
    let inside = Path::new(named)
        .strip_prefix(project)
        .ok()
        .and_then(Path::to_str)
        .filter(|path| !path.is_empty());
    let mut target = inside.unwrap_or(named);
    let mut summary = format!("{tool} {target}");
    let reads = |action: &str| (action.to_owned(), Effect::Nothing);
    let (action, effect) = match tool {
        "Bash" | "PowerShell" => {
            let command = field("command").unwrap_or_default();
            metadata.set("command", command);
            target = text::first_line(command);
            summary = field("description").or(field("command")).unwrap_or(target).into();
            (action::SHELL_EXEC.into(), Effect::Anything)
        }
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
            let path = field("file_path")
                .or(field("notebook_path"))
                .and_then(|path| std::path::absolute(base.join(path)).ok());
            (action::FILE_WRITE.into(), path.map_or(Effect::Anything, Effect::File))
        }
        "Read" | "NotebookRead" => reads("file.read"),
        "Glob" => reads("file.glob"),
        "Grep" => reads("file.grep"),
        "LS" => reads("file.list"),
        "WebFetch" => reads("web.fetch"),
        "WebSearch" => reads("web.search"),
        // A server's tool can do anything. The agent's own remaining tools plan, ask and delegate.
        _ if tool.starts_with("mcp__") => (tool.replacen("__", ".", 2), Effect::Anything),
        _ => reads(&format!("tool.{}", tool.to_lowercase())),
    };
    let id = id.map_or_else(|| format!("{tool}\0{named}"), String::from);
    Some(Call { id, action, target: target.into(), summary, metadata, effect })
}

fn success(json: &Value) -> Outcome {
    let response = &json["tool_response"];
    let output = match (response["stdout"].as_str(), response) {
        (Some(stdout), _) => [stdout, response["stderr"].as_str().unwrap_or_default()].concat(),
        (None, Value::Null) => String::new(),
        (None, other) => other.to_string(),
    };
    // Some commands that exit 1, such as a grep with no match, count as successes.
    let is_plain_success =
        json["tool_name"] == "Bash" && response["returnCodeInterpretation"].is_null();
    let interrupted = response["interrupted"] == true;
    Outcome {
        failed: false,
        interrupted,
        exit_code: (is_plain_success && !interrupted).then_some(0),
        output,
        background: response["backgroundTaskId"].as_str().map(String::from),
    }
}

fn failure(json: &Value) -> Outcome {
    let error = json["error"].as_str().unwrap_or_default();
    let exit_code = error.strip_prefix("Exit code ").and_then(leading_number);
    Outcome {
        failed: true,
        interrupted: json["is_interrupt"] == true,
        exit_code,
        output: error.into(),
        background: None,
    }
}

/// The end of a background task arrives as a prompt that no person typed.
fn background_end(notification: &str) -> Option<EventKind> {
    let element = |name: &str| {
        Some(notification.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0)
    };
    let exit_code =
        element("summary").and_then(|summary| leading_number(summary.rsplit_once("exit code ")?.1));
    let failed = element("status") != Some("completed") || exit_code.is_some_and(|code| code != 0);
    Some(EventKind::BackgroundEnd { call: element("tool-use-id")?.into(), exit_code, failed })
}

fn leading_number(text: &str) -> Option<i32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
