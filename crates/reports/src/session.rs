//! Sessions, as lists show them.

use std::collections::BTreeMap;

use glassbox_ledger::{Entry, SessionRow};
use glassbox_model::{ReceiptId, Risk, action};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Time;

#[derive(Serialize, JsonSchema)]
pub struct Session {
    session_id: String,
    agent: String,
    workspace: Option<String>,
    title: Option<String>,
    first_id: ReceiptId,
    last_id: ReceiptId,
    started_at: Time,
    last_at: Time,
    ended: bool,
    count: u64,
    turns: u64,
    changes: u64,
    high: u64,
    medium: u64,
    refusals: u64,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct Sessions {
    sessions: Vec<Session>,
}

impl Session {
    pub fn of(row: &SessionRow) -> Self {
        Self {
            session_id: row.name.clone(),
            agent: row.agent.clone(),
            workspace: row.workspace.clone(),
            title: row.title.clone(),
            first_id: row.first,
            last_id: row.last,
            started_at: Time(row.started_at),
            last_at: Time(row.last_at),
            ended: row.ended,
            count: row.count,
            turns: row.turns,
            changes: row.changes,
            high: row.high,
            medium: row.medium,
            refusals: row.refusals,
        }
    }
}

impl Sessions {
    pub fn of(rows: &[SessionRow]) -> Self {
        Self { sessions: rows.iter().map(Session::of).collect() }
    }
}

/// The sessions of entries that are in no index, the most recently active first.
pub fn sessions_in(entries: &[Entry]) -> Vec<(SessionRow, Vec<&Entry>)> {
    let mut sessions = BTreeMap::<_, Vec<&Entry>>::new();
    for entry in entries {
        if let Some(name) = entry.receipt.body.session() {
            sessions.entry(name).or_default().push(entry);
        }
    }
    let mut rows: Vec<_> = sessions
        .into_iter()
        .filter_map(|(name, entries)| Some((row(name, &entries)?, entries)))
        .collect();
    rows.sort_by_key(|(row, _)| std::cmp::Reverse(row.last));
    rows
}

fn row(name: &str, entries: &[&Entry]) -> Option<SessionRow> {
    let (first, last) = (&entries.first()?.receipt, &entries.last()?.receipt);
    let bodies = || entries.iter().map(|entry| &entry.receipt.body);
    let prompts = || bodies().filter(|body| body.action == action::PROMPT);
    let at_risk = |risk| bodies().filter(|body| body.risk == risk).count() as u64;
    let bounds = [action::SESSION_START, action::SESSION_END];
    let start_or_end = bodies().rfind(|body| bounds.contains(&&*body.action));
    Some(SessionRow {
        name: name.into(),
        agent: first.body.agent.clone(),
        workspace: bodies().find_map(|body| body.metadata.text("workspace")).map(String::from),
        title: prompts().next().map(|body| body.target.clone()),
        first: first.id,
        last: last.id,
        started_at: first.created_at,
        last_at: last.created_at,
        ended: start_or_end.is_some_and(|body| body.action == action::SESSION_END),
        count: entries.len() as u64,
        turns: prompts().count() as u64,
        changes: bodies().filter(|body| body.is_reversible()).count() as u64,
        high: at_risk(Risk::High),
        medium: at_risk(Risk::Medium),
        refusals: bodies().map(|body| body.refusals() as u64).fold(0, u64::saturating_add),
    })
}
