//! Who wrote each line of a file.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use glassbox_history::blame::{Blame, LARGEST_TEXT, is_text};
use glassbox_history::{Node, StoreError, read_start};
use glassbox_model::{Attribution, IoContext, Receipt, ReceiptId, RelPath, Workspace};
use glassbox_sys::dir::Dir;

use crate::inspect::changes_of;
use crate::{Error, Repo, Result};

#[derive(Clone, Debug)]
pub enum Origin {
    /// It is older than any change whose content is still kept.
    Earlier,
    /// No step wrote it. The receipt is the `workspace.change` that noticed it, if one has.
    Outside(Option<Rc<Receipt>>),
    Step {
        receipt: Rc<Receipt>,
        attribution: Attribution,
        prompt: Option<Rc<str>>,
    },
}

pub struct BlamedLine {
    pub text: Vec<u8>,
    pub origin: Origin,
}

impl Repo<'_> {
    pub fn blame(&self, workspace: &Workspace, path: &RelPath) -> Result<Vec<BlamedLine>> {
        self.hold_secrets_of(workspace.root());
        let read = Dir::open_resolved(workspace.root())
            .and_then(|root| read_start(&root, path, LARGEST_TEXT + 1));
        let now = Some(read.at("read", path)?)
            .filter(|text| is_text(text))
            .ok_or(Error::NotText(path.clone()))?;
        let store = self.store()?;

        let (mut history, mut prompts) = (Vec::new(), HashMap::<ReceiptId, Option<Rc<str>>>::new());
        let mut is_thinned = false;
        let failed = self.visit_backward(|entry| {
            is_thinned |= entry.authentic && entry.receipt.body.thinned_through.is_some();
            let receipt = Rc::new(entry.receipt);
            if let Some(prompt) = prompts.get_mut(&receipt.id).filter(|_| entry.authentic) {
                *prompt = Some(receipt.body.summary.as_str().into());
            }
            let is_here =
                receipt.body.step.as_ref().is_some_and(|step| step.workspace == *workspace.root());
            if !is_here || !entry.authentic || entry.standing.pruned {
                return ControlFlow::Continue(());
            }
            let changes = changes_of(&store, &receipt)
                .map_or_else(ControlFlow::Break, ControlFlow::Continue)?;
            for change in changes.into_iter().rev().filter(|change| change.path == *path) {
                prompts.extend(receipt.body.turn.map(|turn| (turn.id, None)));
                history.push((receipt.clone(), change));
            }
            ControlFlow::Continue(())
        })?;
        failed.map_or(Ok(()), Err)?;

        history.sort_by_key(|(_, change)| std::cmp::Reverse(change.moment));
        let text_of = |node: &Node| -> Result<Vec<u8>> {
            let content = node.content().filter(|content| content.size <= LARGEST_TEXT);
            match content.map(|content| store.read(content)).transpose() {
                // Old versions of build output and of large files are pruned first.
                Err(StoreError::Missing(_)) if is_thinned => Ok(Vec::new()),
                read => Ok(read?.unwrap_or_default()),
            }
        };
        let oldest =
            history.last().map_or(Ok(now.clone()), |(_, change)| text_of(&change.before))?;
        let mut blame = Blame::new(oldest, Origin::Earlier);
        for (receipt, change) in history.into_iter().rev() {
            blame.advance(text_of(&change.before)?, Origin::Outside(None), false);
            let restores = receipt.body.reversal.is_some();
            let prompt = receipt.body.turn.and_then(|turn| prompts.get(&turn.id)?.clone());
            let origin = if receipt.body.is_users() {
                Origin::Outside(Some(receipt))
            } else {
                Origin::Step { receipt, attribution: change.attribution, prompt }
            };
            blame.advance(text_of(&change.after)?, origin, restores);
        }
        blame.advance(now, Origin::Outside(None), false);
        Ok(blame
            .lines()
            .map(|(text, origin)| BlamedLine { text: text.to_vec(), origin: origin.clone() })
            .collect())
    }
}
