//! A process and its descendants, where no process namespace holds them alone.

use std::collections::HashMap;

use rustix::process::Signal;

use crate::process::{self, Handle};

/// It misses a process that is orphaned between two looks.
pub struct Family(HashMap<u32, Handle>);

impl Family {
    pub fn of(root: u32) -> Self {
        Self([(root, Handle::new(root, None))].into())
    }

    /// Takes in descendants that were found in another way.
    pub fn adopt(&mut self, pids: Vec<u32>) {
        self.0.extend(pids.into_iter().map(|pid| (pid, Handle::new(pid, None))));
    }

    /// Looks again, and returns those that are alive.
    pub fn members(&mut self) -> Vec<u32> {
        let parents = process::parents();
        self.0.retain(|_, member| member.is_alive());
        let found = descendants(self.0.keys().copied().collect(), &parents);
        for pid in &found {
            self.0.entry(*pid).or_insert_with(|| Handle::new(*pid, None));
        }
        found
    }

    /// Stops them all first, so that none can fork while the others are killed.
    pub fn end(&mut self) {
        for signal in [Signal::STOP, Signal::STOP, Signal::KILL] {
            self.members();
            self.0.values().for_each(|member| member.signal(signal));
        }
    }
}

/// `known`, and all below them by these pairs of a process and its parent.
fn descendants(mut known: Vec<u32>, parents: &[(u32, u32)]) -> Vec<u32> {
    let mut next = 0;
    while let Some(&member) = known.get(next) {
        let is_new_child = |(pid, parent): &&(u32, u32)| *parent == member && !known.contains(pid);
        let children: Vec<_> = parents.iter().filter(is_new_child).map(|(pid, _)| *pid).collect();
        known.extend(children);
        next += 1;
    }
    known
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_orphan_that_is_known_keeps_its_children_in_the_family() {
        let parents = [(30, 20), (20, 1), (11, 10), (12, 11), (40, 1), (10, 5), (5, 1)];
        let mut found = descendants(vec![10, 20], &parents);
        found.sort_unstable();
        assert_eq!(found, [10, 11, 12, 20, 30]);
    }
}
