//! Package caches. A command sees the host's, and what it adds is kept apart for its project.

mod store;
pub mod table;

use std::path::{Path, PathBuf};

use glassbox_model::AbsPath;
use serde::{Deserialize, Serialize};

pub use self::store::{CacheStore, create_folder};
use self::table::{BASES, Pointer, ROWS, Row};
use crate::plan::Plan;
use crate::tool_files::ToolFile;
use crate::{Access, Reason};

/// One row of the table, on this machine.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cache {
    /// Its place in [`ROWS`].
    pub row: usize,
    /// As the tool spells it on the host. Some tools rebuild everything when that changes.
    pub usual: AbsPath,
    /// Where this project's additions are.
    pub kept: AbsPath,
    /// The resolved folder, if it is hidden, so that a writable one can be put in its place.
    pub cover: Option<AbsPath>,
    /// Empty if the cache cannot be shown at its usual place.
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub path: AbsPath,
    pub kept: AbsPath,
    pub kind: PartKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum PartKind {
    /// The host's folder, with the project's additions over it.
    Layered,
    Folder,
    File,
}

impl Row {
    pub fn usual_folder(&self, home: &Path) -> PathBuf {
        let named =
            |variable| std::env::var_os(variable).map(PathBuf::from).filter(|it| it.is_absolute());
        let in_moved_base = BASES.iter().find_map(|(base, variable)| {
            Some(named(*variable)?.join(Path::new(self.folder).strip_prefix(base).ok()?))
        });
        // `GOPATH` is a list, of which Go uses the first.
        let moved = self.moved_by.and_then(named).and_then(|it| std::env::split_paths(&it).next());
        moved.or(in_moved_base).unwrap_or_else(|| home.join(self.folder))
    }
}

impl Cache {
    pub fn row(&self) -> &'static Row {
        &ROWS[self.row]
    }

    /// Tells the tool that its cache is at `folder`, unless a setting of the person's says otherwise.
    pub(crate) fn point(&self, folder: &Path, plan: &mut Plan) {
        let filled = |template: &str| {
            let (before, after) = template.split_once("{}").unwrap_or_default();
            let parts = [before.as_ref(), folder.as_os_str(), after.as_ref()];
            parts.into_iter().collect::<std::ffi::OsString>()
        };
        for pointer in self.row().pointers {
            match pointer {
                Pointer::Variable(name, _) if plan.variables.iter().any(|(set, _)| set == name) => {
                }
                Pointer::Variable(name, template) => {
                    plan.variables.push((name.into(), filled(template)))
                }
                Pointer::File(name, template) => {
                    plan.tool_files
                        .push(ToolFile::new(name, filled(template).into_encoded_bytes()));
                }
                Pointer::Link(name) => plan.tool_files.push(ToolFile::link(name, folder)),
            }
        }
    }
}

impl Plan {
    /// For caches that no mount can show at their usual places: their tools get the project's own
    /// folder, which starts empty. With the network closed, the host's is of more use to those
    /// tools that need not write to it.
    pub(crate) fn redirect_caches(&mut self, is_meant: impl Fn(&Cache) -> bool) {
        let caches: Vec<_> = self.layout.caches.extract_if(.., |cache| is_meant(cache)).collect();
        for cache in caches {
            let is_on_host = cache.parts.first().is_some_and(|part| part.path.is_dir());
            if cache.row().works_read_only && is_on_host && self.network.is_closed() {
                cache.point(&cache.usual, self);
            } else if create_folder(&cache.kept).is_ok() {
                cache.point(&cache.kept, self);
                self.layout.insert(&cache.kept, Access::Write, Reason::Cache);
                // Cargo keeps its settings in the same folder.
                let settings =
                    self.tool_files.iter().filter(|it| it.name.starts_with(cache.row().name));
                for file in settings {
                    let _ = file.write_under(cache.kept.parent().unwrap_or(&cache.kept));
                }
            }
        }
    }
}
