//! Giving an agent's file tools, which run on the host, masked copies of `.env` files.
//!
//! What they read goes straight to the model, so they get placeholders even for revealed names.

use std::path::{Path, PathBuf};

use glassbox_model::{Denial, IoContext, Operation, resolve_existing_part};
use glassbox_protocol::{Call, Effect, HookInput, Reach, Reply};
use glassbox_sandbox::secrets::{self, EnvFiles, LARGEST_FILE, Masked};
use glassbox_sandbox::{Access, Layout, Policy};
use glassbox_sys::durable;
use globset::Glob;

use super::routing::{Routing, path_of, redirect};
use crate::tool_check::readings;
use crate::{Error, Result};

const GREP: &str = "file.grep";
const ALL_BUT_ENV_FILES: &str = "!.env*";

pub struct MaskedFiles<'m> {
    policy: &'m Policy,
    files: EnvFiles,
    /// In the data folder, where no command can swap one for a link.
    copies: Option<PathBuf>,
}

fn refusal(operation: Operation, path: &Path, hint: impl Into<String>) -> Routing {
    Routing::Refused(Denial::new(operation, path.to_string_lossy(), hint))
}

/// Holds what the copy did when its edit was allowed. The person may take long to approve that.
fn base_of(copy: &Path) -> PathBuf {
    copy.with_added_extension("before-edit")
}

impl<'m> MaskedFiles<'m> {
    pub fn of(policy: &'m Policy) -> Result<Self> {
        let copies = policy
            .secrets
            .vault
            .as_ref()
            .map(|it| resolve_existing_part(&it.folder.join("copies")));
        Ok(Self { policy, files: policy.env_files()?, copies })
    }

    /// The file that a tool's path stands for, and whether the path is that of its copy.
    fn file_at(&self, path: &Path) -> Option<(Masked, bool)> {
        let resolved = resolve_existing_part(path);
        if secrets::has_env_name(path) && !self.files.may_mask(&resolved) {
            // A link's target is known only once the link has been found.
            self.files.find();
        }
        match self.copies.as_ref().and_then(|copies| resolved.strip_prefix(copies).ok()) {
            Some(rest) => Some((
                self.files.masked(&self.policy.workspace.root().to_path_buf().join(rest))?,
                true,
            )),
            None => Some((self.files.masked(&resolved)?, false)),
        }
    }

    fn copy_of(&self, file: &Masked) -> Option<PathBuf> {
        Some(
            self.copies
                .as_ref()?
                .join(file.path.strip_prefix(&**self.policy.workspace.root()).ok()?),
        )
    }

    /// `None` if the call has nothing to do with a masked file. Otherwise it is changed to name the
    /// real one, for the policy and the record.
    pub fn route(&self, call: &mut Call, hook: &HookInput) -> Result<Option<Routing>> {
        if let (Reach::Searches(folder), GREP) = (&call.reach, &*call.action)
            && let Some(resolved) = readings(folder).find(|it| it.is_dir())
        {
            if readings(folder).any(|other| other != resolved) {
                let hint = "it can be read in two ways; name it without `..`";
                return Ok(Some(refusal(Operation::Read, folder, hint)));
            }
            return self.narrow(&resolved, hook);
        }
        let Some((file, is_copy)) = path_of(call).and_then(|path| self.file_at(path)) else {
            return Ok(self.refuse_other_ways(call));
        };
        let (text, is_edit) = (self.files.text(&file, &|_| false), call.effect != Effect::Nothing);
        let by_command = "it holds secrets, which this tool would show; use a shell command, which sees placeholders";
        let input = hook.redirectable.clone();
        let Some(copy) = self.copy_of(&file).filter(|_| is_copy || input.is_some()) else {
            return Ok(Some(refusal(Operation::Read, &file.path, by_command)));
        };
        if Layout::of(self.policy)?.rule(&file.path).access >= Access::Read {
            let edited = call.edit.as_ref().and_then(|edit| edit.applied_to(&text));
            if let Some(Err(hint)) =
                edited.filter(|_| is_edit).map(|it| self.files.carried_over(&file, &it))
            {
                return Ok(Some(refusal(Operation::Write, &file.path, hint)));
            }
            // An agent refuses to edit a file that has been touched since it read it.
            if durable::read_at_most(&copy, LARGEST_FILE).ok().as_ref() != Some(&text) {
                let written = copy
                    .parent()
                    .map_or(Ok(()), durable::create_dir)
                    .and_then(|()| durable::replace(&copy, &text));
                written.at("write", &copy)?;
            }
            if is_edit {
                durable::replace(&base_of(&copy), &text).at("write", &copy)?;
            }
        }
        path_of(call).into_iter().for_each(|path| path.clone_from(&file.path));
        Ok(Some(match input.filter(|_| !is_copy) {
            None => Routing::Proceed(None),
            Some(input) => {
                let note = format!(
                    "This is a copy with placeholders for the secrets. To edit it, name {}; the change is carried over to the real file.",
                    copy.display()
                );
                redirect(input, &copy, note)
            }
        }))
    }

    /// A patch of several files, a tool that is not known, or a path that can be read two ways.
    fn refuse_other_ways(&self, call: &Call) -> Option<Routing> {
        let paths = match (&call.effect, &call.reach) {
            (Effect::Files(paths), _) | (_, Reach::Touches(paths)) => paths.clone(),
            (_, Reach::Reads(path) | Reach::Searches(path)) => vec![path.clone()],
            _ => return None,
        };
        let mut readings = paths.iter().flat_map(|path| crate::tool_check::readings(path));
        let file = readings.find_map(|path| self.files.masked(&path))?;
        Some(refusal(
            Operation::Read,
            &file.path,
            "it holds secrets; name it by itself, or use a shell command",
        ))
    }

    /// Keeps a search out of masked files. Even whether they match would tell of their secrets.
    fn narrow(&self, folder: &Path, hook: &HookInput) -> Result<Option<Routing>> {
        let mut files = self.files.find_all(&|it| it.starts_with(folder) || folder.starts_with(it));
        files.retain(|file| file.path.starts_with(folder));
        let Some(first) = files.first() else { return Ok(None) };
        let hint = format!(
            "it could reach the secrets in {}; narrow it with a glob, or search with a command",
            first.path.display()
        );
        let refused = Ok(Some(refusal(Operation::Read, folder, hint)));
        let Some((mut input, key)) = hook.search.clone() else { return refused };
        let Some(globs) = input[&key].as_str().filter(|it| !it.trim().is_empty()) else {
            if !input.is_object() || !files.iter().all(|file| secrets::has_env_name(&file.path)) {
                return refused;
            }
            input[key] = ALL_BUT_ENV_FILES.into();
            return Ok(Some(Routing::Proceed(Some(Reply::Amend(input)))));
        };
        // Agents differ in where they cut such a list.
        let words = globs.split_whitespace().flat_map(|word| match word.contains('{') {
            true => vec![word],
            false => word.split(',').collect(),
        });
        let could_match = |glob: &str| {
            let name = glob.rsplit('/').next().unwrap_or(glob);
            let matches = |it: Glob| {
                files
                    .iter()
                    .flat_map(|file| file.path.file_name())
                    .any(|name| it.compile_matcher().is_match(name))
            };
            glob.starts_with(['!', '#']) || name.is_empty() || Glob::new(name).map_or(true, matches)
        };
        if words.chain([globs]).any(could_match) { refused } else { Ok(None) }
    }

    /// After a tool has edited a copy. The call is changed to name the real file.
    pub fn write_back(&self, call: &mut Call) -> Result<()> {
        let Some(path) = path_of(call) else { return Ok(()) };
        let Some((file, is_copy)) = self.file_at(path) else { return Ok(()) };
        path.clone_from(&file.path);
        if let Some(copy) =
            self.copy_of(&file).filter(|_| is_copy && call.effect != Effect::Nothing)
        {
            let edited = durable::read_at_most(&copy, LARGEST_FILE).at("read", &copy)?;
            let base = durable::read_at_most(&base_of(&copy), LARGEST_FILE).at("read", &copy)?;
            if base != self.files.text(&file, &|_| false) {
                let path = file.path.display();
                return Err(Error::new(format!(
                    "{path} was changed meanwhile, so the edit was not made; read it again"
                )));
            }
            let real = self.files.carried_over(&file, &edited).map_err(Error::new)?;
            self.files.note_written(&edited);
            secrets::overwrite(&file.path, &real, file.always_masked).at("write", &file.path)?;
        }
        Ok(())
    }

    /// Before a tool writes a `.env` file that is not masked: the model knows what it put there.
    pub fn note_written(&self, call: &Call) {
        let Effect::Files(paths) = &call.effect else { return };
        for path in paths.iter().filter(|path| secrets::has_env_name(path)) {
            let old = durable::read_at_most(path, LARGEST_FILE).unwrap_or_default();
            if let Some(new) = call.edit.as_ref().and_then(|edit| edit.applied_to(&old)) {
                self.files.note_written(&new);
            }
        }
    }
}
