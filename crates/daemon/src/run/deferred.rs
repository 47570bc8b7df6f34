//! Keeping warnings back while an agent has the screen.

use std::sync::Mutex;

use glassbox_protocol::{Listener, Notice};
use glassbox_sys::lock::locked;

const MOST_HELD: usize = 20;

pub struct DeferredWarnings<'d> {
    listener: &'d dyn Listener,
    held: Mutex<Option<Vec<String>>>,
}

impl<'d> DeferredWarnings<'d> {
    pub fn new(listener: &'d dyn Listener) -> Self {
        Self { listener, held: Mutex::new(None) }
    }

    /// Passes nothing on until `work` is done.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        *locked(&self.held) = Some(Vec::new());
        let result = work();
        for warning in locked(&self.held).take().unwrap_or_default() {
            self.listener.warn(&warning);
        }
        result
    }
}

impl Listener for DeferredWarnings<'_> {
    fn notify(&self, notice: Notice) {
        match (&mut *locked(&self.held), notice) {
            (None, notice) => self.listener.notify(notice),
            (Some(held), Notice::Warning(warning))
                if held.len() < MOST_HELD && !held.contains(&warning) =>
            {
                held.push(warning);
            }
            _ => {}
        }
    }
}
