//! The bodies of the requests that undo. The comments on them are the API's documentation.

use glassbox_model::ReceiptId;
use glassbox_repo::{Choice, Selection, UndoRequest};
use hyper::StatusCode;
use schemars::JsonSchema;

use crate::input::{self, Fields};
use crate::reply::Reply;

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct Confirmation {
    confirm: bool,
}

#[derive(JsonSchema)]
pub struct Options {
    /// Only these, relative to the workspace.
    paths: Option<Vec<String>>,
    /// Only these ids from the review, each with or without `:1,3-4` for some of its lines.
    hunks: Option<Vec<String>>,
    /// Overwrite conflicts, after saving them.
    force: Option<bool>,
    /// Treat any later edit as a conflict.
    no_merge: Option<bool>,
    /// Also take back changes that may be the person's.
    uncertain: Option<bool>,
}

#[derive(JsonSchema)]
pub struct Steps {
    pub id: Option<ReceiptId>,
    /// A receipt of the turn.
    pub turn: Option<ReceiptId>,
    pub session: Option<String>,
    /// Which to take, of steps that ran in several.
    pub workspace: Option<String>,
}

/// Give one of `id`, `turn`, `session` and `redo`, or the last two.
#[derive(JsonSchema)]
#[schemars(rename = "Selection")]
pub struct SelectionBody {
    #[schemars(flatten)]
    pub steps: Steps,
    /// The newest undo of the `session`'s steps, or else in the server's workspace.
    redo: Option<bool>,
    #[schemars(flatten)]
    pub options: Options,
}

#[derive(JsonSchema)]
pub struct Approval {
    #[schemars(flatten)]
    pub confirmation: Confirmation,
    /// Refuse unless the plan is still this one.
    pub plan_id: Option<String>,
    pub skip_conflicts: Option<bool>,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct UndoBody {
    #[schemars(flatten)]
    pub selection: SelectionBody,
    /// Hunks of the same review to keep, once the undo is done.
    pub keep: Option<Vec<String>>,
    #[schemars(flatten)]
    pub approval: Approval,
}

#[derive(JsonSchema)]
#[schemars(inline)]
pub struct RedoBody {
    /// The newest undo of this session's steps, wherever they ran.
    pub session: Option<String>,
    /// With no `session`, the newest undo here, and not in the server's workspace.
    pub workspace: Option<String>,
    #[schemars(flatten)]
    pub options: Options,
    #[schemars(flatten)]
    pub approval: Approval,
}

impl Confirmation {
    pub fn read(fields: &Fields) -> Result<Self, Reply> {
        Ok(Self { confirm: fields.required("confirm", "true or false")? })
    }

    pub fn check(&self) -> Result<(), Reply> {
        let refusal = || Reply::refusal(StatusCode::BAD_REQUEST, "`confirm` must be true");
        self.confirm.then_some(()).ok_or_else(refusal)
    }
}

impl Options {
    pub fn read(fields: &Fields) -> Result<Self, Reply> {
        Ok(Self {
            paths: fields.optional("paths", "a list of strings")?,
            hunks: fields.optional("hunks", "a list of strings")?,
            no_merge: fields.switch("no_merge")?,
            force: fields.switch("force")?,
            uncertain: fields.switch("uncertain")?,
        })
    }

    pub fn request(&self) -> Result<UndoRequest, Reply> {
        // An empty list would otherwise mean everything.
        if self.hunks.as_ref().is_some_and(|hunks| hunks.is_empty() || self.paths.is_some()) {
            let message = "`hunks` must not be empty, nor be given with `paths`";
            return Err(Reply::invalid(&["body", "hunks"], "value_error", message));
        }
        if self.paths.as_ref().is_some_and(Vec::is_empty) {
            let message = "`paths` must not be empty";
            return Err(Reply::invalid(&["body", "paths"], "value_error", message));
        }
        Ok(UndoRequest {
            paths: input::paths(self.paths.iter().flatten(), &["body", "paths"])?,
            hunks: choices(self.hunks.as_deref().unwrap_or_default())?,
            no_merge: self.no_merge == Some(true),
            force: self.force == Some(true),
            uncertain: self.uncertain == Some(true),
            strict: false,
        })
    }
}

pub fn choices(hunks: &[String]) -> Result<Vec<Choice>, Reply> {
    let choices: Result<_, _> = hunks.iter().map(|hunk| hunk.parse()).collect();
    choices.map_err(|message| Reply::invalid(&["body", "hunks"], "value_error", message))
}

impl Steps {
    pub fn read(fields: &Fields) -> Result<Self, Reply> {
        Ok(Self {
            id: fields.id("id")?,
            turn: fields.id("turn")?,
            session: fields.optional("session", "a string")?,
            workspace: fields.optional("workspace", "a string")?,
        })
    }

    /// `place` is the part of the request that it was read from.
    pub fn selection(&self, place: &str) -> Result<Selection, Reply> {
        match self {
            Self { id: Some(id), turn: None, session: None, .. } => Ok(Selection::Receipt(*id)),
            Self { id: None, turn: Some(id), session: None, .. } => Ok(Selection::Turn(Some(*id))),
            Self { id: None, turn: None, session: Some(name), .. } => {
                Ok(Selection::Session(Some(name.clone())))
            }
            _ => Err(Reply::invalid(
                &[place],
                "value_error",
                "give one of `id`, `turn` and `session`",
            )),
        }
    }
}

impl SelectionBody {
    pub fn read(fields: &Fields) -> Result<Self, Reply> {
        Ok(Self {
            steps: Steps::read(fields)?,
            redo: fields.switch("redo")?,
            options: Options::read(fields)?,
        })
    }

    pub fn selection(&self) -> Result<Selection, Reply> {
        match &self.steps {
            steps if self.redo != Some(true) => steps.selection("body"),
            Steps { id: None, turn: None, session, .. } => {
                Ok(session.clone().map_or(Selection::NewestUndo, Selection::NewestUndoOf))
            }
            _ => Err(Reply::invalid(&["body"], "value_error", "`redo` takes no `id` or `turn`")),
        }
    }
}

impl Approval {
    pub fn read(fields: &Fields) -> Result<Self, Reply> {
        Ok(Self {
            plan_id: fields.optional("plan_id", "a string")?,
            skip_conflicts: fields.switch("skip_conflicts")?,
            confirmation: Confirmation::read(fields)?,
        })
    }
}
