//! The passes that make a plan, in their order.

use std::collections::{BTreeSet, HashMap};

use glassbox_model::{Attribution, RelPath};
use glassbox_sys::dir::Stat;
use rayon::prelude::*;

use super::plan::{Items, Plan, Planner, StepChanges};
use super::verdict::{Conflict, Verdict};
use super::{folders, obstacles, repository, uncertain, units};
use crate::{Node, Snapshot, StoreError, by_path};

impl Plan {
    /// `steps` are in order of their starts. Paths for which `is_guarded` holds are only written by
    /// force.
    pub fn build(
        planner: &Planner,
        mut steps: Vec<StepChanges>,
        is_guarded: &(dyn Fn(&RelPath) -> bool + Sync),
    ) -> Result<Self, StoreError> {
        let Planner { store, root, options, .. } = *planner;
        let first = steps.iter().find_map(|step| step.start);
        let start =
            std::cell::LazyCell::new(|| first.and_then(|blob| Snapshot::load(store, blob).ok()));
        let mut uncertain =
            if options.uncertain { BTreeSet::new() } else { uncertain::hold_back(&mut steps) };
        let mut runs = by_path(steps.iter().flat_map(|step| step.changes.clone()));
        let databases = units::complete_databases(planner, &mut runs, &|| start.as_ref());
        let units = units::of(planner, &runs, databases);

        let decided = runs
            .par_iter()
            .map(|(path, run)| Ok((path.clone(), planner.decide(path, run, &units)?)));
        let mut items: Items =
            decided.collect::<Result<Vec<_>, StoreError>>()?.into_iter().collect();
        let worked_out_refs = repository::mind(planner, &mut items, &steps, &units)?;
        planner.mind_writers(&mut items, &units);
        for (path, item) in &mut items {
            let is_written = item.target().is_some_and(|node| !node.is_absent());
            if is_written && is_guarded(path) && !options.force {
                item.verdict = Verdict::Conflict(Conflict::Protected);
            }
            let is_in_doubt = item.attribution == Attribution::Uncertain && !options.uncertain;
            if options.force
                && !is_in_doubt
                && item.conflict().is_some_and(Conflict::yields_to_force)
            {
                let original = item.original.defused(item.now());
                let is_as_before = original.is_absent() && item.now().is_absent();
                item.verdict =
                    if is_as_before { Verdict::AlreadyUndone } else { Verdict::Force(original) };
            }
        }
        planner.check_contents(&mut items);
        obstacles::find(root, &mut items);
        folders::reconcile(planner, &mut items, &units)?;
        if !options.uncertain {
            uncertain.extend(uncertain::give_way(&mut items));
        }
        // Each of these two can hold back a path on which the other depends.
        while units.bind(&mut items) {
            folders::reconcile(planner, &mut items, &units)?;
        }

        let root = Stat::of(root).map_err(StoreError::Stream)?.inode;
        let mut plan =
            Self { items, uncertain, worked_out_refs, root, link_sources: HashMap::new() };
        if plan.actions().any(|(.., node)| node.link_group().is_some())
            && let Some(start) = &*start
        {
            plan.find_link_sources(planner, start)?;
        }
        Ok(plan)
    }

    fn find_link_sources(&mut self, planner: &Planner, start: &Snapshot) -> Result<(), StoreError> {
        let key = |node: &Node| node.link_group().zip(node.content());
        let wanted: HashMap<_, _> =
            self.actions().filter_map(|(.., node)| Some((key(node)?, node.clone()))).collect();
        for (path, node) in start.entries() {
            let stays = self.items.get(path).is_none_or(|item| item.target().is_none());
            let Some((key, wanted)) = key(node).and_then(|key| wanted.get_key_value(&key)) else {
                continue;
            };
            if stays && !self.link_sources.contains_key(key) {
                let live = planner.read(path, key.1.size)?;
                if let Some(stat) = live.stat.filter(|_| live.node == *wanted) {
                    self.link_sources.insert(*key, (path.clone(), stat));
                }
            }
        }
        Ok(())
    }
}
