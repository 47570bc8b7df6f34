//! Changing one setting in a file, and nothing else in it.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use glassbox_model::{IoContext, resolve_existing_part};
use glassbox_sys::durable;
use glassbox_sys::lock::{Access, Lock};
use toml_edit::{Array, Item, Table, TableLike};

use crate::document::{Document, WORKSPACES};
use crate::value::Kind;
use crate::{Key, PROJECT_FILE, Places, ProjectText, SettingsError, Value};

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The user's settings for every workspace.
    User,
    /// The user's settings for this workspace.
    Workspace,
    /// The file that travels with the project.
    Project,
}

#[derive(Clone)]
pub enum Edit {
    Set(Value),
    Add(Vec<String>),
    Remove(Vec<String>),
    Unset,
}

/// Returns the file that holds the scope.
pub fn edit(
    places: &Places,
    scope: Scope,
    key: &Key,
    edit: Edit,
) -> Result<PathBuf, SettingsError> {
    let path = if scope == Scope::Project { places.project_file()? } else { places.user_file()? };
    let _turn = take_turn(places)?;
    let document = Document::read(&path)?;
    let mut toml = document.toml.clone().into_mut();

    if scope == Scope::Workspace {
        edit_workspace(descend(toml.as_table_mut(), WORKSPACES)?, places, key, edit)?;
    } else {
        edit_table(toml.as_table_mut(), key, edit)?;
    }

    let text = document.respell(&toml.to_string());
    if text != document.text {
        // The user's file may be a link into their dotfiles. A project's may have been planted.
        let target =
            if scope == Scope::Project { path.clone() } else { resolve_existing_part(&path) };
        let permissions = fs::metadata(&target).map(|found| found.permissions());
        target.parent().map_or(Ok(()), durable::create_dir).at("create the folder of", &path)?;
        durable::replace(&target, text.as_bytes()).at("write", &path)?;
        permissions.map_or(Ok(()), |kept| fs::set_permissions(&target, kept)).at("write", &path)?;
    }
    // The user's own edit keeps trust, but does not extend it to what others wrote in the file.
    let of_project = |content| ProjectText { name: PROJECT_FILE, content };
    if scope == Scope::Project
        && (document.text.is_empty() || places.trusts(&of_project(document.text)))
    {
        places.trust(&of_project(text))?;
    }
    Ok(path)
}

/// All workspaces share the user's file. The lock is on its folder, so a project gets no litter.
fn take_turn(places: &Places) -> Result<Option<Lock>, SettingsError> {
    let Some(folder) = &places.user_dir else { return Ok(None) };
    durable::create_dir(folder).at("create", folder)?;
    let lock = |file| Lock::on(file, Access::Exclusive, Instant::now() + PATIENCE);
    Ok(Some(fs::File::open(folder).and_then(lock).at("lock", folder)?))
}

/// Several tables may name the workspace. A value goes in the last, which outranks the others, and
/// is taken out of all.
fn edit_workspace(
    workspaces: &mut dyn TableLike,
    places: &Places,
    key: &Key,
    edit: Edit,
) -> Result<(), SettingsError> {
    let root = places.workspace()?.root();
    let mut names: Vec<_> = workspaces
        .iter()
        .filter(|(name, _)| places.is_workspace(name))
        .map(|(name, _)| name.to_owned())
        .collect();
    let last = names.pop().unwrap_or_else(|| root.to_string());
    if matches!(edit, Edit::Remove(_) | Edit::Unset) {
        for name in &names {
            edit_table(descend(workspaces, name)?, key, edit.clone())?;
        }
    }
    edit_table(descend(workspaces, &last)?, key, edit)
}

fn edit_table(table: &mut dyn TableLike, key: &Key, edit: Edit) -> Result<(), SettingsError> {
    let (section, name) = key.name.split_once('.').unwrap_or_default();
    let table = descend(table, section)?;
    let old = table.get(name).and_then(Item::as_value).cloned();
    let is_partial = matches!(edit, Edit::Add(_) | Edit::Remove(_));
    let list = table.get_mut(name).and_then(Item::as_array_mut);
    let list = list.filter(|list| is_partial && list.to_string().contains('\n'));
    match (edited(key, old.as_ref(), edit)?, list) {
        (Some(Value::List(items)), Some(list)) => edit_lines(list, &items),
        (Some(value), _) => {
            let mut value = value.to_toml();
            *value.decor_mut() = old.map(|old| old.decor().clone()).unwrap_or_default();
            *table.entry(name).or_insert(Item::None) = Item::Value(value);
        }
        (None, _) => drop(table.remove(name)),
    }
    Ok(())
}

/// Makes a list of several lines hold `items`, and keeps the comments of those that stay.
fn edit_lines(list: &mut Array, items: &[String]) {
    let spelled = |value: &toml_edit::Value| {
        value.as_str().map(String::from).or(value.as_integer().map(|number| number.to_string()))
    };
    list.retain(|value| spelled(value).is_some_and(|text| items.contains(&text)));
    for item in items {
        if !list.iter().any(|value| spelled(value).as_ref() == Some(item)) {
            // A comment after the last item is stored as the list's own end.
            let end = list.trailing().as_str().unwrap_or_default().trim_end().to_owned();
            list.push_formatted(toml_edit::Value::from(item).decorated(end + "\n  ", ""));
            list.set_trailing("\n");
            list.set_trailing_comma(true);
        }
    }
}

fn descend<'t>(
    table: &'t mut dyn TableLike,
    name: &str,
) -> Result<&'t mut dyn TableLike, SettingsError> {
    let mut empty = Table::new();
    empty.set_implicit(true);
    let found = table.entry(name).or_insert(Item::Table(empty)).as_table_like_mut();
    found.ok_or_else(|| SettingsError::Malformed(format!("`{name}` is not a table")))
}

fn edited(
    key: &Key,
    old: Option<&toml_edit::Value>,
    edit: Edit,
) -> Result<Option<Value>, SettingsError> {
    let items = || match old.map(|old| key.kind.read(old)) {
        None if key.kind == Kind::List => Ok(Vec::new()),
        Some(Some(Value::List(items))) => Ok(items),
        _ => Err(key.bad_value()),
    };
    Ok(match edit {
        Edit::Set(value) => Some(value),
        Edit::Unset => None,
        Edit::Add(more) => {
            let mut items = items()?;
            for item in more {
                if !items.contains(&item) {
                    items.push(item);
                }
            }
            Some(Value::List(items))
        }
        Edit::Remove(unwanted) => Some(Value::List(
            items()?.into_iter().filter(|item| !unwanted.contains(item)).collect(),
        )),
    })
}
