//! Expanding `deny_paths`, whose entries may be globs, into the paths that exist now.

use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};

use glassbox_model::resolve_existing_part;
use globset::{GlobBuilder, GlobMatcher};

use crate::SandboxError;

pub fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?', '[', '{']) && !path.exists()
}

/// The part of a pattern before its first glob, and the rest, which may be empty.
fn split(pattern: &Path) -> (&Path, Cow<'_, str>) {
    let start = pattern.ancestors().find(|folder| !is_glob(folder)).unwrap_or(pattern);
    (start, pattern.strip_prefix(start).unwrap_or(pattern).to_string_lossy())
}

fn compile(glob: &str) -> Result<GlobMatcher, SandboxError> {
    let built = GlobBuilder::new(glob).literal_separator(true).build();
    Ok(built.map_err(|_| SandboxError::BadSetting(glob.into(), "a valid glob"))?.compile_matcher())
}

pub fn covers(pattern: &Path, path: &Path) -> bool {
    let (start, glob) = split(pattern);
    let is_matched = |below: &Path| {
        glob.is_empty()
            || compile(&glob).is_ok_and(|it| below.ancestors().any(|part| it.is_match(part)))
    };
    let is_matched_through_a_link = || {
        let found = expand(pattern).unwrap_or_default();
        found.iter().any(|found| path.starts_with(resolve_existing_part(found)))
    };
    path.strip_prefix(resolve_existing_part(start)).is_ok_and(is_matched)
        || (glob.contains('/') && !glob.contains("**") && is_matched_through_a_link())
}

pub fn expand(pattern: &Path) -> Result<Vec<PathBuf>, SandboxError> {
    let (start, glob) = split(pattern);
    if glob.is_empty() {
        return Ok(vec![pattern.into()]);
    }
    let matcher = compile(&glob)?;
    let deepest = if glob.contains("**") { usize::MAX } else { glob.split('/').count() };

    // As in a shell, `**` follows no link and `*` does.
    let is_folder = |entry: &fs::DirEntry| match deepest {
        usize::MAX => entry.file_type().is_ok_and(|kind| kind.is_dir()),
        _ => entry.path().is_dir(),
    };
    let (mut pending, mut found) = (vec![(start.to_owned(), 1)], Vec::new());
    while let Some((folder, depth)) = pending.pop() {
        let Ok(entries) = fs::read_dir(&folder) else {
            // It may hold a match, and a command could make it readable again.
            found.push(folder);
            continue;
        };
        for entry in entries.flatten() {
            let path = entry.path();
            if matcher.is_match(path.strip_prefix(start).unwrap_or(&path)) {
                found.push(path);
            } else if depth < deepest && is_folder(&entry) {
                pending.push((path, depth + 1));
            }
        }
    }
    Ok(found)
}
