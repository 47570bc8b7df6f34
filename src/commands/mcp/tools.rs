//! What an agent may ask about its own workspace.

use glassbox_ledger::Filter;
use glassbox_model::{ReceiptId, RelPath};
use glassbox_protocol::Run;
use glassbox_repo::{Scope, Selection};
use glassbox_reports as reports;
use glassbox_sandbox::Policy;
use serde_json::{Value, json};

use crate::context::Context;
use crate::failure::{Failure, Outcome};

const LONGEST_DIFF: usize = 100_000;

pub struct Tools<'t> {
    pub context: &'t Context,
    pub run: Option<&'t Run>,
}

pub fn descriptions() -> Value {
    let tool = |name: &str, description: &str, properties: Value| json!({"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}, "annotations": {"readOnlyHint": true}});
    let limit = json!({"type": "integer", "minimum": 1, "maximum": 500, "default": 50});
    json!([
        tool(
            "glassbox_report",
            "What the sandbox has refused in this workspace, and the setting that would allow each.",
            json!({"limit": limit, "session_id": {"type": "string"}, "include_commands": {"type": "boolean", "default": false}})
        ),
        tool("glassbox_policy", "What confined commands may read, write and reach.", json!({})),
        tool("glassbox_verify", "Test the sandbox on canaries of its own.", json!({})),
        tool(
            "glassbox_log",
            "This workspace's receipts, newest first.",
            json!({"limit": limit, "session_id": {"type": "string"}, "search": {"type": "string"}, "before_id": {"type": "integer", "minimum": 1}})
        ),
        tool(
            "glassbox_diff",
            "What a step in this workspace changed, with secrets redacted. By default, the newest that changed files.",
            json!({"id": {"type": "integer", "minimum": 1}})
        ),
    ])
}

impl Tools<'_> {
    /// `None` if there is no such tool.
    pub fn call(&self, name: &str, arguments: &Value) -> Option<Outcome<Value>> {
        Some(match name {
            "glassbox_report" => self.report(arguments),
            "glassbox_policy" => {
                self.policy().and_then(|it| Ok(json!(reports::ActivePolicy::of(&it)?)))
            }
            "glassbox_verify" => {
                self.policy().and_then(|it| Ok(json!(reports::SelfTest::of(&it)?)))
            }
            "glassbox_log" => self.log(arguments),
            "glassbox_diff" => self.diff(arguments),
            _ => return None,
        })
    }

    fn policy(&self) -> Outcome<Policy> {
        let workspace = self.context.workspace()?;
        let flags = self.run.map(|run| run.flags.clone()).unwrap_or_default();
        Ok(self.context.policy(&workspace, &mut self.context.settings(Some(&workspace), &flags))?)
    }

    fn scope(&self, arguments: &Value) -> Outcome<(Scope, u64)> {
        let session = arguments["session_id"]
            .as_str()
            .map(|name| self.context.open()?.session_row(name).map_err(Failure::from));
        let scope = Scope {
            session: session.transpose()?.map(|row| row.name),
            workspace: Some(self.context.workspace()?.root().to_string()),
            ..Scope::default()
        };
        Ok((scope, arguments["limit"].as_u64().unwrap_or(50).clamp(1, 500)))
    }

    fn report(&self, arguments: &Value) -> Outcome<Value> {
        let (scope, limit) = self.scope(arguments)?;
        let listed = if arguments["include_commands"] == true { limit as usize } else { 0 };
        Ok(json!(reports::RefusalReport::of(&self.context.create()?, &scope, listed)?))
    }

    fn log(&self, arguments: &Value) -> Outcome<Value> {
        let (Scope { session, workspace, .. }, limit) = self.scope(arguments)?;
        let (search, before) = (
            arguments["search"].as_str().map(String::from),
            arguments["before_id"].as_u64().map(ReceiptId),
        );
        let filter = Filter { session, workspace, search, before, ..Filter::default() };
        let page = self.context.create()?.index()?.page(&filter, limit)?;
        Ok(json!(reports::Page::of(&page, reports::Event::of)))
    }

    fn diff(&self, arguments: &Value) -> Outcome<Value> {
        let (repo, policy) = (self.context.open()?, self.policy()?);
        let (id, root) = (arguments["id"].as_u64().map(ReceiptId), policy.workspace.root());
        let selected = repo
            .select(&id.map_or(Selection::Newest, Selection::Receipt), Some(&policy.workspace))?;
        let Some(entry) =
            selected.entries.first().filter(|_| selected.workspace.as_ref() == Some(root))
        else {
            return Err(Failure::new("that receipt is no step of this workspace"));
        };
        // Captures hold what the policy closes or masks, too.
        let env_files = policy.env_files()?;
        let is_open = |path: &RelPath| {
            let path = root.join(path);
            !policy.denies(&path) && !env_files.may_mask(&path)
        };
        Ok(json!(reports::Diff::limited(&repo, entry, &is_open, LONGEST_DIFF)?))
    }
}
