//! Claude Code's hook payloads, and the replies to them. Codex takes the same replies.

use std::path::{Path, PathBuf};

use glassbox_protocol::{Call, CallResult, EventKind, HookInput, Query, Reach, Reply};
use glassbox_sandbox::Access;
use serde_json::{Value, json};

use super::settings::{managed_objection, objection};
use super::{ClaudeCode, wrapper};
use crate::tool::{self, Tool, ToolUse, leading_number, text_at};
use crate::{Agent, folder_in};

/// None of these is recorded as an event, though some make a query.
#[rustfmt::skip]
const IGNORED_EVENTS: &[&str] = &[
    "ConfigChange", "CwdChanged", "DirectoryAdded", "Elicitation", "ElicitationResult",
    "FileChanged", "InstructionsLoaded", "MessageDisplay", "Notification", "PostCompact",
    "PostModelSwitch", "PreCompact", "PreModelSwitch", "Setup", "SubagentStart", "TaskCompleted",
    "TaskCreated", "TeammateIdle", "UserPromptExpansion", "WorktreeCreate", "WorktreeRemove",
];

/// They plan, ask, delegate or schedule. A workflow's script can only start subagents.
#[rustfmt::skip]
const INERT_TOOLS: &[&str] = &[
    "Agent", "Task", "Workflow", "ListAgents", "SendMessage", "ReportFindings", "Skill",
    "SlashCommand", "ToolSearch", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "TodoWrite",
    "TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TaskOutput", "TaskStop", "BashOutput",
    "KillShell", "CronCreate", "CronDelete", "CronList", "ScheduleWakeup", "LSP",
    "StructuredOutput", "ListMcpResourcesTool", "ReadMcpResourceTool",
];

pub fn parse(json: &Value, agent: &str) -> Result<HookInput, String> {
    if let Some(caller) = other_caller(json) {
        let is_start = text_at(json, "hook_event_name")
            .or(text_at(json, "hookEventName"))
            .is_some_and(|name| name.eq_ignore_ascii_case("SessionStart"));
        let gap = format!(
            "{caller} ran Claude Code's hooks; its calls are neither recorded nor confined"
        );
        let is_recorded = caller == "Cursor" && crate::cursor::has_own_hooks();
        let query = (is_start && !is_recorded).then_some(Query::OtherCaller { gap });
        return Ok(HookInput { query, ..HookInput::default() });
    }
    let (project_dir, current_dir) =
        (folder_in("CLAUDE_PROJECT_DIR"), text_at(json, "cwd").map(PathBuf::from));
    let base = current_dir.as_deref().or(project_dir.as_deref()).unwrap_or(Path::new("."));
    let event = kind(json, base, project_dir.as_deref().unwrap_or(base))?.map(|kind| {
        let agent =
            text_at(json, "agent_type").map_or(agent.into(), |kind| format!("{agent}/{kind}"));
        let mut event = tool::event(&agent, text_at(json, "session_id"), kind);
        event.subagent = text_at(json, "agent_id").map(String::from);
        event.pid = wrapper::agent_pid();
        event.agent_type = text_at(json, "agent_type").map(String::from);
        for name in ["agent_type", "permission_mode"] {
            if let Some(value) = text_at(json, name) {
                event.metadata.set(name, value);
            }
        }
        event
    });
    Ok(HookInput {
        event,
        query: query(json),
        start_script: folder_in(wrapper::VARIABLE),
        project_dir,
        current_dir,
        is_wrapped: None,
        own_places: own_places(json),
        search: (json["tool_name"] == "Grep").then(|| (json["tool_input"].clone(), "glob".into())),
        redirectable: json
            .get("tool_input")
            .filter(|input| input["file_path"].is_string() || input["path"].is_string())
            .cloned(),
    })
}

/// Other programs load Claude Code's hooks too. Only the client chooses these fields, not the model.
fn other_caller(json: &Value) -> Option<&'static str> {
    let has = |field: &str| json.get(field).is_some();
    let is_camel_case = text_at(json, "hook_event_name")
        .is_some_and(|name| name.starts_with(|first: char| first.is_ascii_lowercase()));
    // Should Claude Code ever send a time too, its calls must still be checked.
    let is_claude = has("permission_mode") || std::env::var_os("CLAUDE_PID").is_some();
    if has("cursor_version") || has("workspace_roots") || is_camel_case {
        Some("Cursor")
    } else {
        (has("hookEventName") || (has("timestamp") && !is_claude)).then_some("VS Code")
    }
}

pub fn reply(reply: Reply) -> Option<Value> {
    Some(match reply {
        Reply::Deny(reason) => json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }}),
        Reply::Notice(text) => {
            json!({"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": text}})
        }
        Reply::Remark(text) => {
            json!({"hookSpecificOutput": {"hookEventName": "PostToolUse", "additionalContext": text}})
        }
        Reply::Briefing(text) => {
            json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}})
        }
        // With no decision, so that the user's permissions still apply.
        Reply::Redirect { mut input, file, note } => {
            // A model can add the field that its tool does not use.
            for key in ["file_path", "path"] {
                if input[key].is_string() {
                    input[key] = file.clone().into();
                }
            }
            json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": input, "additionalContext": note}})
        }
        Reply::Amend(input) => {
            json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": input}})
        }
        Reply::Alarm(text) => json!({"systemMessage": text}),
        Reply::Block(reason) => json!({"decision": "block", "reason": reason}),
        Reply::Setup { .. } => return None,
    })
}

fn query(json: &Value) -> Option<Query> {
    let file = text_at(json, "file_path").map(Path::new);
    match text_at(json, "hook_event_name")? {
        // No hook can keep an administrator's settings from being loaded.
        "ConfigChange" if json["source"] == "policy_settings" => Some(Query::HooksHaveStopped {
            objection: managed_objection(file)?.to_string(),
            pid: wrapper::agent_pid(),
        }),
        "ConfigChange" => Some(Query::HooksWouldStop { objection: objection(file?)?.to_string() }),
        "DirectoryAdded" => Some(Query::FolderAdded {
            pid: wrapper::agent_pid(),
            conversation: text_at(json, "session_id")?.into(),
            folder: text_at(json, "directory")?.into(),
        }),
        "UserPromptExpansion" if json["expansion_type"] == "slash_command" => {
            let name = text_at(json, "command_name")?
                .strip_prefix("glassbox:")
                .filter(|name| ["status", "log", "undo"].contains(name))?;
            let arguments = shlex::split(text_at(json, "command_args").unwrap_or_default())?;
            Some(Query::Command([vec![name.into()], arguments].concat()))
        }
        _ => None,
    }
}

/// This project's memory and tool results, the plans, and the user's skills. Not the transcripts.
fn own_places(json: &Value) -> Vec<(PathBuf, Access)> {
    let Some(home) = ClaudeCode.home() else { return Vec::new() };
    let mut places = vec![(home.join("plans"), Access::Write)];
    places.extend(wrapper::readable_by_commands().map(|folder| (folder, Access::Read)));
    let transcript = text_at(json, "transcript_path").map(Path::new);
    if let Some(project) = transcript.and_then(Path::parent).filter(|folder| folder.is_absolute()) {
        places.push((project.join("memory"), Access::Write));
        let sessions = std::fs::read_dir(project).into_iter().flatten().flatten();
        places.extend(sessions.map(|session| (session.path().join("tool-results"), Access::Read)));
        places.extend(
            project.file_name().map(|name| (wrapper::temporary_folder().join(name), Access::Read)),
        );
    }
    places.extend(text_at(json, "scratchpad_dir").map(|folder| (folder.into(), Access::Write)));
    places
}

fn kind(json: &Value, base: &Path, project: &Path) -> Result<Option<EventKind>, String> {
    let name = tool::event_name(json)?;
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
            match json["prompt"].as_str().filter(|prompt| prompt.starts_with("<task-notification>"))
            {
                Some(notification) => return Ok(background_end(notification)),
                None => tool::prompt(&json["prompt"])?,
            }
        }
        "PreToolUse" => EventKind::Before(call()?),
        "PostToolUse" => EventKind::After(call()?, success(json)),
        "PostToolUseFailure" => EventKind::After(call()?, failure(json)),
        "PreSkillShellCommand" => EventKind::Alone(call()?),
        "PostToolBatch" => {
            EventKind::CallsOver(ids(&json["tool_calls"], "tool_use_id").unwrap_or_default())
        }
        "PermissionDenied" => EventKind::CallsOver(vec![call()?.id]),
        "PermissionRequest" => tool::asking(json),
        "Interrupt" => EventKind::Interrupted,
        "Stop" | "SubagentStop" | "StopFailure" => {
            EventKind::Stopped { running: ids(&json["background_tasks"], "id") }
        }
        _ if IGNORED_EVENTS.contains(&name) => return Ok(None),
        _ => return Err(tool::unknown_event(name)),
    }))
}

fn call(json: &Value, base: &Path, project: &Path) -> Option<Call> {
    let (tool, input) = (text_at(json, "tool_name")?, &json["tool_input"]);
    let kind = match tool {
        "Bash" => Tool::Shell("command"),
        "Monitor" if input["command"].is_string() => Tool::Shell("command"),
        "Monitor" => Tool::Fetch,
        "PowerShell" => Tool::Code("command"),
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => Tool::Edit,
        "Read" | "NotebookRead" => Tool::Read,
        "Glob" => Tool::Glob("path"),
        "Grep" => Tool::Grep("path"),
        "LS" => Tool::List,
        "WebFetch" => Tool::Fetch,
        "WebSearch" => Tool::WebSearch,
        _ => Tool::other(tool, INERT_TOOLS),
    };
    // A prompt that the model schedules for itself looks like one that the person typed.
    let schedules_undo =
        matches!(kind, Tool::Inert | Tool::Unknown) && input.to_string().contains("glassbox:undo");
    let call = ToolUse { tool, id: text_at(json, "tool_use_id"), input, base, project }.call(kind);
    Some(if schedules_undo { Call { reach: Reach::Unbounded, ..call } } else { call })
}

fn success(json: &Value) -> CallResult {
    let response = &json["tool_response"];
    let output = match response["stdout"].as_str() {
        Some(stdout) => [stdout, response["stderr"].as_str().unwrap_or_default()].concat(),
        None => tool::output_text(response),
    };
    // Some commands that exit 1, such as a grep with no match, count as successes.
    let is_plain_success =
        json["tool_name"] == "Bash" && response["returnCodeInterpretation"].is_null();
    let interrupted = response["interrupted"] == true;
    CallResult {
        interrupted,
        exit_code: (is_plain_success && !interrupted).then_some(0),
        output,
        background: text_at(response, "backgroundTaskId")
            .or(text_at(response, "taskId").filter(|_| json["tool_name"] == "Monitor"))
            .map(String::from),
        original: response["originalFile"].as_str().map(String::from),
        started: tool::start_by_duration(json),
        ..CallResult::default()
    }
}

fn failure(json: &Value) -> CallResult {
    let error = json["error"].as_str().unwrap_or_default();
    let exit_code = error.strip_prefix("Exit code ").and_then(leading_number);
    CallResult {
        failed: true,
        interrupted: json["is_interrupt"] == true,
        exit_code,
        output: error.into(),
        started: tool::start_by_duration(json),
        ..CallResult::default()
    }
}

/// The end of a background task arrives as a prompt that no person typed.
fn background_end(notification: &str) -> Option<EventKind> {
    let element = |name: &str| {
        Some(notification.split_once(&format!("<{name}>"))?.1.split_once(&format!("</{name}>"))?.0)
    };
    let exit_code =
        element("summary").and_then(|summary| leading_number(summary.rsplit_once("exit code ")?.1));
    // A monitor reports each line of output in the same way, with no status.
    let failed = element("status")? != "completed" || exit_code.is_some_and(|code| code != 0);
    Some(EventKind::BackgroundEnd { call: element("tool-use-id")?.into(), exit_code, failed })
}
