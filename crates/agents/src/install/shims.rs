//! Shell functions that make a plain `claude` mean `glassbox run -- claude`.

use std::ops::Range;
use std::path::{Path, PathBuf};

use glassbox_model::{home_dir, text};
use glassbox_protocol::Wiring;
use serde::{Deserialize, Serialize};

use crate::{Agent, folder_in};

const BEGIN: &str = "# >>> glassbox shims >>>";
const END: &str = "# <<< glassbox shims <<<";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Shell {
    /// bash and zsh.
    Bourne,
    Fish,
}

impl Shell {
    pub fn reading(file: &Path) -> Self {
        if file.extension().is_some_and(|ending| ending == "fish") {
            Self::Fish
        } else {
            Self::Bourne
        }
    }

    /// Both kinds of shell read it alike.
    fn quote(word: &str) -> String {
        if text::shell_word(word) == word {
            return word.into();
        }
        let escape = |c| if matches!(c, '\'' | '\\') { format!("'\\{c}'") } else { c.into() };
        format!("'{}'", word.chars().map(escape).collect::<String>())
    }

    /// One line. It gives way to a function of the user's, though not to its earlier self. With
    /// Glassbox gone the agent still starts, unless it was to be confined.
    fn function(self, agent: &str, wiring: &Wiring) -> String {
        let mut words = wiring.words(if wiring.sandbox { &["run", "--sandbox"] } else { &["run"] });
        words.extend(["--".into(), agent.into()]);
        let run = words.iter().map(|word| Self::quote(word)).collect::<Vec<_>>().join(" ");
        let (program, mark) = (Self::quote(&wiring.program), mark_of(agent));
        let otherwise = |arguments| {
            if wiring.sandbox {
                "echo 'glassbox is gone, so nothing can be confined' >&2; return 127".into()
            } else {
                format!("command {agent} {arguments}")
            }
        };
        match self {
            // Plain `sh` may read the file too, and must not even have to parse the function.
            Self::Bourne => {
                let function = format!(
                    "function {agent} {{ if test -x {program} && {program} --version >/dev/null 2>&1; then {run} \"$@\"; else {}; fi; }}",
                    otherwise("\"$@\"")
                );
                format!(
                    "if test -n \"${{BASH_VERSION-}}${{ZSH_VERSION-}}\" && {{ test -n \"${{{mark}-}}\" || ! typeset -f {agent} >/dev/null; }}; then {mark}=1; eval {}; fi\n",
                    Self::quote(&function)
                )
            }
            Self::Fish => format!(
                "if set -q {mark}; or not functions -q {agent}; set -g {mark}; function {agent} --wraps {agent}; if test -x {program} ; and {program} --version >/dev/null 2>&1; {run} $argv; else; {}; end; end; end\n",
                otherwise("$argv")
            ),
        }
    }
}

pub fn confine(start_up_file: &str) -> bool {
    let ours = start_up_file.split_once(BEGIN).and_then(|(_, rest)| rest.split_once(END));
    ours.is_some_and(|(ours, _)| ours.contains(" --sandbox "))
}

/// The variable that says that a function is ours.
fn mark_of(program: &str) -> String {
    format!("_glassbox_{}", program.replace('-', "_"))
}

/// The start-up files that exist, and that of the user's own shell.
pub fn usual_files() -> Vec<(Shell, PathBuf)> {
    let Some(home) = home_dir() else { return Vec::new() };
    let files = [
        ("bash", home.join(".bashrc")),
        ("zsh", folder_in("ZDOTDIR").unwrap_or(home.clone()).join(".zshrc")),
        (
            "fish",
            folder_in("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("fish/config.fish"),
        ),
    ];
    let own = std::env::var_os("SHELL").map(PathBuf::from);
    let mut chosen: Vec<_> = files
        .iter()
        .filter(|(name, file)| file.exists() || own.as_ref().is_some_and(|own| own.ends_with(name)))
        .collect();
    chosen.extend(chosen.is_empty().then_some(&files[0]));
    chosen.into_iter().map(|(_, file)| (Shell::reading(file), file.clone())).collect()
}

fn block(file: &[u8]) -> Result<Option<Range<usize>>, String> {
    let (mut start, mut offset) = (None, 0);
    for (index, line) in file.split_inclusive(|&byte| byte == b'\n').enumerate() {
        match start {
            None if line.trim_ascii() == BEGIN.as_bytes() => start = Some((offset, index + 1)),
            Some((start, _)) if line.trim_ascii() == END.as_bytes() => {
                return Ok(Some(start..offset + line.len()));
            }
            _ => {}
        }
        offset += line.len();
    }
    start.map_or(Ok(None), |(_, line)| {
        Err(format!("has no `{END}` to end the block that begins on line {line}"))
    })
}

/// The lines in the file's block that shim agents other than `agents`.
pub fn others(file: &[u8], agents: &[&'static dyn Agent]) -> Result<String, String> {
    let ours = String::from_utf8_lossy(&file[block(file)?.unwrap_or(0..0)]);
    let is_kept = |line: &&str| {
        crate::ALL
            .iter()
            .any(|agent| !agents.contains(agent) && line.contains(&mark_of(agent.program())))
    };
    Ok(ours.split_inclusive('\n').filter(is_kept).collect())
}

pub fn add(
    file: &[u8],
    shell: Shell,
    agents: &[&'static dyn Agent],
    wiring: &Wiring,
) -> Result<Vec<u8>, String> {
    let (mut functions, kept): (Vec<_>, _) = (
        agents.iter().map(|agent| shell.function(agent.program(), wiring)).collect(),
        others(file, agents)?,
    );
    functions.extend(kept.split_inclusive('\n').map(String::from));
    functions.sort();
    with_block(file, &functions.concat())
}

fn with_block(file: &[u8], functions: &str) -> Result<Vec<u8>, String> {
    let ours = format!("{BEGIN}\n{functions}{END}\n");
    let place = block(file)?.unwrap_or(file.len()..file.len());
    let (before, after) = (&file[..place.start], &file[place.end..]);
    let separator: &[u8] = if before.is_empty() || before.ends_with(b"\n") { b"" } else { b"\n" };
    Ok([before, separator, ours.as_bytes(), after].concat())
}

pub fn remove(file: &[u8], agents: &[&'static dyn Agent]) -> Result<Vec<u8>, String> {
    let kept = others(file, agents)?;
    if !kept.is_empty() {
        return with_block(file, &kept);
    }
    let mut rest = file.to_vec();
    while let Some(place) = block(&rest)? {
        rest.drain(place);
    }
    Ok(rest)
}

/// The program that the shims in `file` run.
pub fn program(file: &[u8]) -> Option<String> {
    let ours = String::from_utf8_lossy(&file[block(file).ok()??]).into_owned();
    let ours = ours
        .split_once("; eval ")
        .and_then(|(_, quoted)| shlex::Shlex::new(quoted).next())
        .unwrap_or(ours);
    shlex::Shlex::new(ours.split_once("if test -x ")?.1).next()
}

/// A shimmed program that an alias in `file` starts by its path, and so without the shim.
pub fn passed_by(file: &str) -> Option<&'static str> {
    let is_passed_by = |program: &&str| {
        let is_alias = |line: &str| {
            let value = line.trim().strip_prefix(&format!("alias {program}="))?;
            Some(value.split_whitespace().next()?.contains('/'))
        };
        file.contains(&mark_of(program)) && file.lines().any(|line| is_alias(line) == Some(true))
    };
    crate::ALL.iter().map(|agent| agent.program()).find(is_passed_by)
}
