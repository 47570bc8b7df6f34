//! Telling an ordinary edit of an editor's or a tool's settings from one that runs code.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item};

use super::list::When;

/// The starts of keys that name no program, in VS Code, Zed, OpenCode and dev containers.
const HARMLESS_STARTS: &[&str] = &[
    "breadcrumbs.",
    "cSpell.ignoreWords",
    "cSpell.language",
    "cSpell.words",
    "diffEditor.",
    "editor.",
    "emmet.includeLanguages",
    "eslint.validate",
    "explorer.",
    "file_scan_",
    "files.",
    "javascript.preferences.",
    "python.analysis.",
    "python.testing.pytestEnabled",
    "python.testing.unittestEnabled",
    "search.",
    "typescript.preferences.",
    "workbench.color",
];
const HARMLESS_KEYS: &[&str] = &[
    "$schema",
    "extensions",
    "file_types",
    "folders",
    "format_on_save",
    "forwardPorts",
    "hard_tabs",
    "keybinds",
    "name",
    "preferred_line_length",
    "soft_wrap",
    "tab_size",
    "theme",
];

pub fn is_harmless(when: When, before: &[u8], now: &[u8]) -> bool {
    let (before, Ok(now)) = (String::from_utf8_lossy(before), std::str::from_utf8(now)) else {
        return false;
    };
    match when {
        When::Always => false,
        // An automatic task can depend on any other, so the whole file counts.
        When::Tasks => json(now).is_some_and(|tasks| !starts_by_itself(&tasks)),
        When::Settings => match (json(&before), json(now)) {
            (before, Some(Value::Object(now))) => adds_nothing(&before.unwrap_or_default(), &now),
            _ => false,
        },
        When::StartupTasks => {
            // A name could also be spelled with character references.
            let plain = now.replace("&#10;", "").replace("&#13;", "").replace("&#9;", "");
            !["ProjectStartup", "&#", "<!ENTITY", "\0"].iter().any(|part| plain.contains(part))
        }
        When::MoreThanVersions => {
            without_versions(now).is_some_and(|rest| Some(rest) == without_versions(&before))
        }
        When::Templates => !now.contains('{'),
    }
}

/// As leniently as editors read it. An empty file holds no settings.
fn json(text: &str) -> Option<Value> {
    let root = CstRootNode::parse(
        &glassbox_model::text::decode(text.as_bytes()),
        &ParseOptions::default(),
    );
    Some(root.ok()?.to_serde_value().unwrap_or(Map::new().into()))
}

fn starts_by_itself(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(starts_by_itself),
        Value::Object(map) => map.iter().any(|(key, value)| {
            (key == "runOn" && value != "default") || key == "hooks" || starts_by_itself(value)
        }),
        _ => false,
    }
}

fn adds_nothing(before: &Value, now: &Map<String, Value>) -> bool {
    now.iter().all(|(key, value)| {
        let holds_settings = key == "settings" || key.starts_with('[');
        match value {
            _ if before.get(key) == Some(value) => true,
            Value::Object(inner) if holds_settings => adds_nothing(&before[key], inner),
            // It names one of cargo's commands.
            _ if key == "rust-analyzer.check.command" => value == "check" || value == "clippy",
            _ if key == "tasks" => !starts_by_itself(value),
            _ => {
                HARMLESS_KEYS.contains(&key.as_str())
                    || HARMLESS_STARTS.iter().any(|start| key.starts_with(start))
            }
        }
    })
}

/// The text of mise's settings without the tools that are a plain name with a plain version.
fn without_versions(text: &str) -> Option<String> {
    let is_plain = |text: &str| {
        text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
    };
    let mut settings: DocumentMut = text.parse().ok()?;
    if let Some(tools) = settings.get_mut("tools").and_then(Item::as_table_mut) {
        tools.retain(|name, version| !(is_plain(name) && version.as_str().is_some_and(is_plain)));
        if tools.is_empty() {
            settings.remove("tools");
        }
    }
    Some(settings.to_string().trim().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_runs_code_is_held_back() {
        let own = r#"{"eslint.runtime": "mine"}"#;
        for (when, before, now, expected) in [
            (When::Tasks, "", r#"{"tasks": [{"command": "make"},]} // fine"#, true),
            (
                When::Tasks,
                "",
                r#"{"tasks": [{"runOptions": {"run\u004fn": "folderOpen"}}]}"#,
                false,
            ),
            (When::Tasks, "", "{ not json", false),
            (When::Settings, own, r#"{"eslint.runtime": "mine", "editor.tabSize": 2}"#, true),
            (When::Settings, own, r#"{"eslint.runtime": "./x"}"#, false),
            (When::Settings, "", "\u{feff}{\"[python]\": {\"editor.rulers\": [88]}}\r\n", true),
            (When::Settings, "", r#"{"settings": {"git.path": "./x"}}"#, false),
            (When::Settings, "", r#"{"initializeCommand": "./x"}"#, false),
            (When::Settings, "", r#"{"rust-analyzer.check.command": "clippy"}"#, true),
            (When::Settings, "", r#"{"rust-analyzer.check.command": "run"}"#, false),
            (When::StartupTasks, "", r#"<component name="a&#10;b"/>"#, true),
            (When::StartupTasks, "", r#"<component name="Project&#83;tartup"/>"#, false),
            (When::MoreThanVersions, "", "[tools]\nnode = \"22\"\n", true),
            (When::MoreThanVersions, "", "[hooks]\nenter = \"./x\"\n", false),
            (When::MoreThanVersions, "", "[tools]\nnode = \"{{exec(command='x')}}\"\n", false),
            (When::Templates, "", "nodejs 22.1.0\n", true),
            (When::Templates, "", "nodejs {{exec(command='x')}}\n", false),
        ] {
            assert_eq!(is_harmless(when, before.as_bytes(), now.as_bytes()), expected, "{now}");
        }
    }
}
