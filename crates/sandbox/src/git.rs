//! What git needs from outside the workspace: the user's settings and hooks, and a linked
//! worktree's repository.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt::Write;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glassbox_model::{home_dir, resolve_existing_part};

use crate::Policy;
use crate::host_tools::HostTools;
use crate::layout::tool_settings::harmless_value;

/// How the names of git's own settings begin, apart from those made to hold secrets, such as
/// `http.` and `sendemail.`. A value that looks like a secret stays behind too.
#[rustfmt::skip]
const CARRIED: &[&str] = &[
    "advice.", "alias.", "am.", "apply.", "author.", "blame.", "branch.", "checkout.", "clean.",
    "clone.", "color.", "column.", "commit.", "committer.", "core.", "diff.", "feature.", "fetch.",
    "filter.", "format.", "gc.", "gpg.", "grep.", "help.", "index.", "init.", "log.", "mailmap.",
    "merge.", "notes.", "pack.", "pretty.", "protocol.", "pull.", "push.", "rebase.",
    "remote.pushdefault", "rerere.", "safe.", "stash.", "status.", "submodule.", "tag.", "transfer.",
    "url.", "user.", "versionsort.", "worktree.",
];
/// They start a daemon, or a dialog on the person's screen.
const LEFT_BEHIND: [&str; 2] = ["core.fsmonitor", "core.askpass"];
pub const ALTERNATES: &str = "objects/info/alternates";
/// Settings that name a folder of hooks.
const HOOK_FOLDERS: [&str; 2] = ["core.hookspath", "init.templatedir"];
/// Hooks that are settings, and the settings that common hooks go by.
const HOOK_SECTIONS: [&str; 3] = ["hook.", "hooks.", "secrets."];

/// What git's configuration means for a confined command.
#[derive(Default)]
pub struct GitConfig {
    /// The part of the user's own configuration that the command gets.
    carried: Vec<(String, String)>,
    /// The hooks that the user has set up for every repository.
    pub hook_folders: Vec<PathBuf>,
    /// Folders of hooks and included files. Whoever writes there decides what git runs.
    pub code_paths: Vec<PathBuf>,
}

/// One line of `git config --list`.
struct Setting<'s> {
    scope: &'s [u8],
    file: &'s Path,
    key: String,
    value: &'s OsStr,
}

impl GitConfig {
    pub fn read(policy: &Policy) -> Self {
        let home = home_dir().unwrap_or_default();
        let folder = std::env::var_os("XDG_CONFIG_HOME")
            .map_or(home.join(".config"), PathBuf::from)
            .join("git");
        let mut config = Self::default();
        // A protected file gets its name after git has noted its times, which changes this one.
        config.carried.push(("core.trustctime".into(), "false".into()));
        if folder.join("attributes").is_file() {
            let file = folder.join("attributes").to_string_lossy().into();
            config.carried.push(("core.attributesfile".into(), file));
        }
        if folder.join("ignore").is_file() {
            let file = folder.join("ignore").to_string_lossy().into();
            config.carried.push(("core.excludesfile".into(), file));
        }
        let root = policy.workspace.root();
        let top = root.ancestors().find(|above| above.join(".git").exists()).unwrap_or(root);
        let has_users_settings = std::env::var_os("GIT_CONFIG_GLOBAL").is_some()
            || home.join(".gitconfig").exists()
            || folder.join("config").exists();
        if has_users_settings || may_name_code(top) {
            config.add_all(policy, top);
        }
        for nested in nested_repositories(root) {
            if may_name_code(&nested) {
                let mut its_own = Self::default();
                its_own.add_all(policy, &nested);
                config.code_paths.append(&mut its_own.code_paths);
            }
            // A hook that is a link runs a file that lies among ordinary ones.
            let hooks = fs::read_dir(git_dir_of(&nested).join("hooks")).into_iter().flatten();
            let links = hooks.flatten().map(|hook| hook.path()).filter(|hook| hook.is_symlink());
            config.code_paths.extend(links.map(|link| resolve_existing_part(&link)));
        }
        config
    }

    /// Asks from the work tree, so that `includeIf` applies. Listing settings runs none of them.
    fn add_all(&mut self, policy: &Policy, top: &Path) {
        #[rustfmt::skip]
        let arguments = [
            "-c", "safe.directory=*", "config", "--list", "--includes", "--show-scope",
            "--show-origin", "--null",
        ];
        let listed = HostTools::new(policy).output("git", &arguments, top).unwrap_or_default();
        let fields: Vec<_> = listed.split(|byte| *byte == 0).collect();
        for [scope, origin, entry] in fields.as_chunks().0 {
            let Some(file) = origin.strip_prefix(b"file:") else { continue };
            let mut parts = entry.splitn(2, |byte| *byte == b'\n');
            let key = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
            let value = OsStr::from_bytes(parts.next().unwrap_or(b"true"));
            self.add(Setting { scope, file: OsStr::from_bytes(file).as_ref(), key, value }, top);
        }
    }

    /// `top` is the work tree's, from which relative paths count.
    fn add(&mut self, Setting { scope, file, key, value }: Setting, top: &Path) {
        let mut text = value.to_string_lossy().into_owned();
        let is_include = key.ends_with(".path") && key.starts_with("include");
        let names_hooks = HOOK_FOLDERS.contains(&&*key);
        if is_include {
            self.code_paths.push(top.join(file).with_file_name("").join(expand_home(value)));
        } else if names_hooks && !value.is_empty() {
            let folder = expand_home(value);
            text = folder.to_string_lossy().into();
            if folder.is_absolute() {
                self.hook_folders.push(folder.clone());
            }
            // Husky's generated `_` folder only calls the scripts beside it.
            let scripts = folder.parent().filter(|_| folder.ends_with("_")).unwrap_or(&folder);
            self.code_paths.push(top.join(scripts));
        }
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| key.starts_with(start));
        let is_plain = |text: &str| harmless_value(text).is_some_and(|it| it == text);
        // A helper that is a script may hold the password itself.
        let is_helper = key.starts_with("credential.")
            && (!text.starts_with('!') || text.ends_with(" auth git-credential"));
        let is_wanted = is_helper || starts_with_any(&HOOK_SECTIONS) || starts_with_any(CARRIED);
        let is_safe = !LEFT_BEHIND.contains(&&*key) && is_plain(&key) && is_plain(&text);
        let names_a_key = key == "user.signingkey";
        if scope == b"global" && (names_hooks || names_a_key || (is_wanted && is_safe)) {
            self.carried.push((key, text));
        }
    }

    /// For a VM, whose system is not the host's: the hooks, and this name and address.
    pub fn for_guest(&self, name: Option<&str>, email: Option<&str>) -> Self {
        let mut carried = self.carried.clone();
        carried.retain(|(key, _)| {
            HOOK_FOLDERS.contains(&&**key) || HOOK_SECTIONS.iter().any(|it| key.starts_with(it))
        });
        for (key, value) in [("user.name", name), ("user.email", email)] {
            carried.extend(value.map(|value| (key.into(), value.into())));
        }
        Self { carried, ..Self::default() }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.carried.iter().rfind(|(known, _)| known == key).map(|(_, value)| &**value)
    }

    /// Files that the settings name, and that git has to read.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let is_file = |(key, value): &&(String, String)| {
            key.ends_with("sfile")
                || key == "commit.template"
                || (key == "user.signingkey" && value.ends_with(".pub"))
        };
        self.carried.iter().filter(is_file).map(|(_, value)| expand_home(value.as_ref()))
    }

    pub fn to_text(&self) -> String {
        let quote = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        let mut text = String::new();
        for (key, value) in &self.carried {
            let (section, name) = key.rsplit_once('.').unwrap_or_default();
            let header = section
                .split_once('.')
                .map_or(section.into(), |(section, sub)| format!("{section} {}", quote(sub)));
            let _ = writeln!(text, "[{header}]\n\t{name} = {}", quote(value));
        }
        text
    }
}

fn expand_home(path: &OsStr) -> PathBuf {
    match Path::new(path).strip_prefix("~") {
        Ok(in_home) => home_dir().unwrap_or_default().join(in_home),
        Err(_) => path.into(),
    }
}

/// Spares most commands a start of git: only these words lead from a configuration to other files.
fn may_name_code(top: &Path) -> bool {
    let mentions_code = |file: PathBuf| {
        let text = read_small(&file).map(|bytes| String::from_utf8_lossy(&bytes).to_lowercase());
        let words = ["hookspath", "templatedir", "include", "worktreeconfig"];
        text.map_or(file.exists(), |text| words.iter().any(|word| text.contains(word)))
    };
    let git_dir = git_dir_of(top);
    git_dir.join("commondir").exists()
        || mentions_code(git_dir.join("config"))
        || mentions_code("/etc/gitconfig".into())
}

pub fn git_dir_of(top: &Path) -> PathBuf {
    follow(&top.join(".git"), b"gitdir: ").unwrap_or(top.join(".git"))
}

/// The git folder that all of a repository's worktrees share.
#[cfg(target_os = "linux")]
pub fn common_dir_of(git_dir: &Path) -> PathBuf {
    follow(&git_dir.join("commondir"), b"").unwrap_or(git_dir.into())
}

/// The submodules, and the repositories that are the workspace's own subfolders.
fn nested_repositories(workspace: &Path) -> BTreeSet<PathBuf> {
    let entries = fs::read_dir(workspace).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut found: BTreeSet<_> = folders.map(|folder| folder.path()).collect();
    let modules = read_small(&workspace.join(".gitmodules")).unwrap_or_default();
    for line in modules.split(|byte| *byte == b'\n') {
        if let Some(path) = line.trim_ascii().strip_prefix(b"path = ") {
            found.insert(resolve_existing_part(&workspace.join(OsStr::from_bytes(path))));
        }
    }
    found.retain(|folder| folder.starts_with(workspace) && folder.join(".git").exists());
    found
}

/// The tops of all the worktrees of the workspace's repository.
pub fn worktrees_of(workspace: &Path) -> Vec<PathBuf> {
    let common = OutsideRepository::of(workspace).map_or(workspace.join(".git"), |it| it.common);
    let linked = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
    let top_of = |own: PathBuf| {
        let top = follow(&own.join("gitdir"), b"")?.parent()?.to_owned();
        (git_dir_of(&top) == own).then_some(top)
    };
    let main = common.parent().filter(|_| common.ends_with(".git")).map(PathBuf::from);
    linked.filter_map(|entry| top_of(entry.path())).chain(main).collect()
}

/// The git folders of a linked worktree, a submodule, or a project that keeps its own elsewhere.
pub struct OutsideRepository {
    pub own: PathBuf,
    /// The same as `own`, except for a linked worktree.
    pub common: PathBuf,
}

impl OutsideRepository {
    /// A `.git` file is believed only if its folder can be no other project's. One that came with a
    /// download could otherwise name any repository, and let commands into it.
    pub fn of(workspace: &Path) -> Option<Self> {
        let pointer = workspace.join(".git");
        let own = follow(&pointer, b"gitdir: ").filter(|own| !own.starts_with(workspace))?;
        if let Some(back) = follow(&own.join("gitdir"), b"") {
            let common = own.parent().filter(|it| it.ends_with("worktrees"))?.parent()?.to_owned();
            return (back == pointer).then_some(Self { own, common });
        }
        let config = String::from_utf8(read_small(&own.join("config"))?).ok()?;
        let value = |wanted: &str| {
            let mut settings = config.lines().filter_map(|line| line.split_once('='));
            settings
                .rfind(|(key, _)| key.trim() == wanted)
                .map(|(_, it)| it.trim().trim_matches('"'))
        };
        let is_its_own = match value("worktree") {
            Some(work_tree) => resolve_existing_part(&own.join(work_tree)) == workspace,
            None => value("bare") == Some("false") && !own.ends_with(".git"),
        };
        (is_its_own && own.join("HEAD").is_file()).then(|| Self { common: own.clone(), own })
    }
}

/// The folders from which the repository in `git_dir` borrows objects.
/// `is_steerable` tells of a path that a command could decide what it holds, or where it leads.
pub fn borrowed_objects(git_dir: &Path, is_steerable: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let mut folders = vec![git_dir.join("objects")];
    // Git follows five at most.
    for index in 0..8 {
        let Some(objects) = folders.get(index).cloned() else { break };
        let file = objects.join("info/alternates");
        // By way of a link, a command could have supplied a file that is not guarded.
        let text = read_small(&file).filter(|_| resolve_existing_part(&file) == file);
        for line in text.unwrap_or_default().split(|byte| *byte == b'\n') {
            let named = objects.join(OsStr::from_bytes(line));
            let folder = resolve_existing_part(&named);
            if !line.is_empty()
                && !is_steerable(&named)
                && folder.ends_with("objects")
                && folder.join("pack").is_dir()
            {
                folders.push(folder);
            }
        }
    }
    folders.split_off(1)
}

fn follow(pointer: &Path, prefix: &[u8]) -> Option<PathBuf> {
    let text = read_small(pointer)?;
    let target = OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii_end());
    Some(resolve_existing_part(&pointer.parent()?.join(target)))
}

/// A command may have left a FIFO, or something endless, under that name.
fn read_small(path: &Path) -> Option<Vec<u8>> {
    glassbox_sys::durable::read_at_most(path, 1 << 20).ok()
}
