//! Hermes Agent. Our plugin passes each of its hooks on, with that hook's keyword arguments.

mod config;
mod launcher;

use std::io;
use std::path::{Path, PathBuf};

use glassbox_protocol::{Call, CallResult, EventKind, HookInput, Query, Reach, Reply, Wiring};
use glassbox_sandbox::Access;
use serde_json::{Value, json};

use crate::install::{Ailment, Install, OwnFile, hooks_file};
use crate::tool::{self, Tool, ToolUse, text_at};
use crate::wiring::{flag_name, link_entries, write_files};
use crate::{Agent, Launch, Wrapper, find_program, folder_in, settings_file};

const WIRING_FILE: &str = "wiring.json";
const BUNDLED_VARIABLE: &str = "HERMES_BUNDLED_PLUGINS";
#[rustfmt::skip]
const IGNORED_EVENTS: &[&str] = &[
    "post_llm_call", "pre_api_request", "post_api_request", "subagent_start", "subagent_stop",
];
#[rustfmt::skip]
const INERT_TOOLS: &[&str] = &[
    "todo", "memory", "clarify", "delegate_task", "session_search", "skills_list", "skill_view",
    "glassbox_report", "glassbox_policy", "glassbox_verify",
];

macro_rules! embedded {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../../../integrations/hermes/", $name)))),*]
    };
}

pub struct Hermes;

impl Agent for Hermes {
    fn name(&self) -> &'static str {
        "hermes"
    }

    fn home(&self) -> Option<PathBuf> {
        folder_in("HERMES_HOME").or_else(|| Some(glassbox_model::home_dir()?.join(".hermes")))
    }

    #[rustfmt::skip]
    fn sessionless_commands(&self) -> &'static [&'static str] {
        &[
            "-V", "auth", "completion", "config", "doctor", "login", "logout", "model", "plugins",
            "status", "uninstall", "update", "version",
        ]
    }

    fn global_options(&self) -> &'static [&'static str] {
        &["-p=", "--profile="]
    }

    fn print_mode_arguments(&self) -> &'static [&'static str] {
        &["-z", "--oneshot", "-q", "--query"]
    }

    fn parse(&self, json: &Value, agent: &str) -> Result<HookInput, String> {
        let [project_dir, current_dir] =
            ["project_dir", "cwd"].map(|key| text_at(json, key).map(PathBuf::from));
        let base = current_dir.as_deref().unwrap_or(Path::new("."));
        let call = || call(json, base, project_dir.as_deref().unwrap_or(base));
        let name = tool::event_name(json)?;
        let kind = match name {
            "on_session_start" | "on_session_reset" => Some(EventKind::SessionStart),
            "on_session_finalize" => Some(EventKind::SessionEnd),
            // Despite its name, this ends a turn.
            "on_session_end" => Some(EventKind::Stopped { running: None }),
            "pre_llm_call" => Some(EventKind::Prompt(tool::output_text(&json["user_message"]))),
            "pre_tool_call" => Some(EventKind::Before(call()?)),
            "post_tool_call" if json["status"] == "blocked" => {
                Some(EventKind::CallsOver(vec![call()?.id]))
            }
            "post_tool_call" => Some(EventKind::After(call()?, outcome(json))),
            _ if name == "config" || IGNORED_EVENTS.contains(&name) => None,
            _ => return Err(tool::unknown_event(name)),
        };
        Ok(HookInput {
            event: kind.map(|kind| tool::event(agent, text_at(json, "session_id"), kind)),
            start_script: None,
            query: (name == "config").then_some(Query::Setup { shell: None }),
            is_wrapped: Some(json["wrapped"] == true),
            redirectable: None,
            search: None,
            own_places: self
                .home()
                .map(|home| (home.join("skills"), Access::Read))
                .into_iter()
                .collect(),
            project_dir,
            current_dir,
        })
    }

    fn reply(&self, reply: Reply) -> Option<Value> {
        match reply {
            Reply::Deny(reason) => Some(json!({"action": "block", "message": reason})),
            Reply::Notice(text) => Some(json!({"context": text})),
            Reply::Alarm(text) => Some(json!({"alarm": text})),
            Reply::Setup { sandbox, .. } => Some(json!({"sandbox": sandbox})),
            _ => None,
        }
    }

    fn configuration(&self, wiring: &Wiring) -> String {
        wiring.for_plugin() + "\n"
    }

    /// Only a bundled plugin loads without being named in the user's settings, so Hermes is given a
    /// folder of links to its bundled plugins, with ours.
    fn wire(&self, wiring: &Wiring, folder: &Path, launch: &mut Launch) -> io::Result<()> {
        // Its parser takes any start of a flag that is not ambiguous.
        let is_safe_mode = |word: &str| word.starts_with("--sa") && "--safe-mode".starts_with(word);
        if std::env::var_os("HERMES_SAFE_MODE").is_some()
            || launch.options().map(flag_name).any(is_safe_mode)
        {
            return Err(io::Error::other("its safe mode loads no plugin"));
        }
        let bundled = folder_in(BUNDLED_VARIABLE)
            .or_else(|| launcher::bundled_plugins(&find_program(&launch.argv[0])?));
        let bundled = bundled.ok_or(io::Error::other("its bundled plugins could not be found"))?;
        let (mirror, mut files) = (folder.join("hermes"), self.own_files(wiring));
        for file in files.iter_mut().filter(|file| file.name == "plugin.yaml") {
            file.text.push_str("kind: backend\n");
        }
        write_files(&mirror.join("glassbox"), files)?;
        link_entries(&bundled, &mirror)?;
        launch.set(BUNDLED_VARIABLE, mirror);
        Ok(())
    }

    fn wrapper(&self) -> Option<&dyn Wrapper> {
        Some(self)
    }
}

impl Wrapper for Hermes {
    /// Hermes loads its plugins in order to know their subcommands. Each profile has its own settings.
    fn probe(&self, _: &Wiring, _: &Path, launch: &Launch) -> io::Result<Launch> {
        let mut options = launch.options().cloned();
        let mut arguments = Vec::new();
        while let Some(word) = options.next() {
            if word == "-p" || word == "--profile" {
                arguments.extend([word].into_iter().chain(options.next()));
            } else if flag_name(&word) == "--profile" {
                arguments.push(word);
            }
        }
        Ok(launch.with_arguments(arguments.into_iter().chain(["glassbox".into(), "--help".into()])))
    }
}

impl Install for Hermes {
    fn own_files(&self, wiring: &Wiring) -> Vec<OwnFile> {
        let plugin = embedded![
            "plugin.yaml",
            "__init__.py",
            "backend.py",
            "bridge.py",
            "commands.py",
            "confine.py",
            "hooks.py",
            "settings.py",
            "tools.py"
        ];
        let file = |name, text, varying| {
            let path = self.home().map(|home| home.join("plugins/glassbox").join(name));
            OwnFile { name, path, text, varying }
        };
        let mut files = Vec::from(plugin.map(|(name, text)| file(name, text.into(), None)));
        files.push(file(WIRING_FILE, self.configuration(wiring), Some(r#""command":"#)));
        files
    }

    /// Without it, the plugin is one that the user installed through Hermes.
    fn folder_marker(&self) -> Option<&'static str> {
        Some(WIRING_FILE)
    }

    fn settings_file(&self) -> Option<PathBuf> {
        Some(self.home()?.join("config.yaml"))
    }

    fn add_to_settings(&self, now: &[u8], _: &[u8], _: &Wiring) -> Result<Vec<u8>, String> {
        config::enable(now)
    }

    fn remove_from_settings(&self, now: &[u8], _: &Wiring) -> Result<Vec<u8>, String> {
        config::disable(now)
    }

    fn plugin_wiring<'t>(&self, own_file: &str, text: &'t str) -> Option<&'t str> {
        (own_file == WIRING_FILE).then_some(text)
    }

    fn ailment(&self, _: &Path, _: &[hooks_file::Found]) -> Option<Ailment> {
        let file = settings_file::read(&self.settings_file()?).unwrap_or_default();
        let is_on = |settings| {
            config::lists_us(&settings, "enabled") && !config::lists_us(&settings, "disabled")
        };
        (!config::parse(&file).is_ok_and(is_on))
            .then(|| Ailment::Disabled("config.yaml does not enable the plugin".into()))
    }
}

fn call(json: &Value, base: &Path, project: &Path) -> Result<Call, String> {
    let (tool, input) = (tool::name_at(json, "tool_name")?, &json["args"]);
    let kind = match tool {
        "terminal" => Tool::Shell("command"),
        "execute_code" if json["runs_code_confined"] == true => Tool::Shell("code"),
        "execute_code" => Tool::Code("code"),
        "patch" if input["mode"] == "patch" => {
            Tool::Patch(text_at(input, "patch").unwrap_or_default())
        }
        "write_file" | "patch" => Tool::Edit,
        "read_file" => Tool::Read,
        // It searches with commands, which are confined.
        "search_files" => {
            return Ok(Call {
                action: "file.grep".into(),
                ..request(json, tool, base, project).call(Tool::Read)
            });
        }
        "web_search" => Tool::WebSearch,
        "web_extract" => Tool::Fetch,
        _ if INERT_TOOLS.contains(&tool) => Tool::Inert,
        _ => tool.strip_prefix("mcp_").map_or(Tool::Unknown, |_| Tool::OfSomeServer),
    };
    let mut call = request(json, tool, base, project).call(kind);
    // The plugin knows tools that would act on the host.
    if json["refused"].is_string() {
        call.reach = Reach::Unbounded;
    }
    Ok(call)
}

fn request<'r>(json: &'r Value, tool: &'r str, base: &'r Path, project: &'r Path) -> ToolUse<'r> {
    ToolUse { tool, id: text_at(json, "tool_call_id"), input: &json["args"], base, project }
}

/// Its `status` is `ok` even for a command that failed.
fn outcome(json: &Value) -> CallResult {
    let result = text_at(json, "result")
        .and_then(|text| serde_json::from_str::<Value>(text).ok())
        .unwrap_or(json["result"].clone());
    // It gives -1 for a command that it did not start.
    let exit_code = tool::exit_code(&result["exit_code"]).filter(|code| *code >= 0);
    let is_error = json["status"] == "error"
        || text_at(&result, "error").is_some()
        || result["success"] == false;
    CallResult {
        failed: is_error || exit_code.is_some_and(|code| code != 0),
        exit_code,
        output: tool::output_text(result.get("output").unwrap_or(&result)),
        background: text_at(&result, "session_id")
            .filter(|_| json["tool_name"] == "terminal")
            .map(String::from),
        started: tool::start_by_duration(json),
        ..CallResult::default()
    }
}
