//! Labels a shell command by what it would run, not by the words that appear in it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::dangers::{self, Call};
use super::shell::Script;
use super::{Label, NAMES_ENV_FILE, high, is_credential_path, low, medium};
use crate::pattern::{Pattern, among};

const LONGEST_COMMAND: usize = 20_000;
const LONGEST_STATEMENT: usize = 2_000;
/// The parser takes quadratic time over a broken pipeline, and cannot be interrupted there.
const MOST_PIPES: usize = 1_500;
/// The command and the scripts in it, at any depth.
const MOST_SCRIPTS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(1);

const SHELLS: &str = "sh bash zsh dash ksh ash fish";
const INTERPRETERS: &str = "python perl ruby node";
const DATABASE_CLIENTS: &str = "psql mysql mariadb sqlite3 sqlite duckdb sqlcmd clickhouse-client \
    cockroach pgcli mycli bq snowsql drop truncate delete";
const READERS: &str = "ls pwd cat head tail wc echo grep egrep fgrep which whoami uname stat du \
    df cut tr basename dirname realpath readlink id ps true test nl column jq";
const STARTUP_FILES: &str =
    ".bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .zlogin config.fish";

pub fn label(source: &str) -> Label {
    if source.chars().count() > LONGEST_COMMAND
        || source.matches('|').count() > MOST_PIPES
        || source
            .split(['\n', ';'])
            .flat_map(|part| part.split("&&"))
            .flat_map(|part| part.split("||"))
            .any(|statement| statement.chars().count() > LONGEST_STATEMENT)
    {
        return high("too long to inspect");
    }
    let (mut scripts, mut worst) = (vec![source.to_owned()], low("only reads"));
    let deadline = Instant::now() + PATIENCE;
    for at in 0..MOST_SCRIPTS {
        let Some((label, inner)) = scripts.get(at).map(|script| label_script(script, deadline))
        else {
            return worst;
        };
        // Any other reason for the same label says more.
        if label.risk > worst.risk || (label.risk == worst.risk && worst.reason == NAMES_ENV_FILE) {
            worst = label;
        }
        for script in inner.into_iter().take(MOST_SCRIPTS) {
            if !scripts.contains(&script) {
                scripts.push(script);
            }
        }
    }
    high("nested too deeply to inspect")
}

/// The script's own label, and the scripts that it hands to other shells.
fn label_script(source: &str, deadline: Instant) -> (Label, BTreeSet<String>) {
    let Some(script) = Script::parse(source, deadline) else {
        return (high("too intricate to inspect"), BTreeSet::new());
    };
    let calls: Vec<_> =
        script.commands.iter().flat_map(|c| Call::all_in(&c.words, c.flow)).collect();
    if let Some(reason) = danger(source, &script, &calls) {
        return (high(reason), BTreeSet::new());
    }
    let inner = calls.iter().flat_map(|call| scripts_run_by(call, &script, &calls));

    let own = if names(&script, &calls, |path| is_credential_path(path) && !is_env_file(path)) {
        high("names a credential or security file")
    } else if names(&script, &calls, is_env_file) {
        let adds = calls.iter().any(|call| call.program == "git" && call.has("add"));
        high(if adds { "names a .env file, and adds to git" } else { NAMES_ENV_FILE })
    } else if script.has_errors {
        medium("could not be parsed as a shell command")
    } else if script.substitutes {
        medium("runs the output of a substitution")
    } else if !script.redirects.is_empty() || !script.inline_inputs.is_empty() {
        medium("redirects input or output")
    } else if script.backgrounds {
        medium("leaves a job in the background")
    } else if !script.assigns && !calls.is_empty() && calls.iter().all(only_reads) {
        low("only reads")
    } else {
        medium("runs a program that can change files")
    };
    (own, inner.collect())
}

fn danger(source: &str, script: &Script, calls: &[Call]) -> Option<&'static str> {
    static DESTRUCTIVE_SQL: Pattern = Pattern::new(
        r#"(?im)\b(?:drop|truncate)\s+(?:table|database|schema|index)\b|\bdelete\s+from\s+[\w.`"]+\s*(?:[;'"]|\z)"#,
    );
    let has = |list| calls.iter().any(|call| among(&call.program, list));
    let feeds = |from: &dyn Fn(&Call) -> bool, runners: &[&str]| {
        calls.iter().filter(|source| from(source)).any(|source| {
            let runs = |call: &Call| runners.iter().any(|list| among(&call.program, list));
            calls.iter().any(|call| call.flow == source.flow && runs(call) && runs_its_input(call))
        })
    };
    let written = script.redirects.iter().filter(|r| r.writes).map(|r| r.target.as_str());
    let teed = calls.iter().filter(|call| call.program == "tee").flat_map(Call::operands);

    if let Some(reason) = calls.iter().find_map(dangers::of) {
        Some(reason)
    } else if script.has_fork_bomb {
        Some("is a fork bomb")
    } else if feeds(&|call| among(&call.program, "curl wget"), &[SHELLS, INTERPRETERS, "source ."])
    {
        Some("runs code straight from a download")
    } else if feeds(&|call| call.program == "base64" && call.has_flag("dD", "decode"), &[SHELLS]) {
        Some("runs encoded code")
    } else if (has(DATABASE_CLIENTS) || has(INTERPRETERS))
        && DESTRUCTIVE_SQL.regex().is_match(source.as_bytes())
    {
        Some("destroys data in a database")
    } else if script.redirects.iter().any(|redirect| redirect.target.starts_with("/dev/tcp/")) {
        Some("opens a raw network connection")
    } else {
        written.chain(teed).find_map(dangerous_destination)
    }
}

fn dangerous_destination(path: &str) -> Option<&'static str> {
    let is_disk = |device: &str| {
        ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk"].iter().any(|d| device.starts_with(d))
    };
    if path.strip_prefix("/dev/").is_some_and(is_disk) {
        Some("writes to a disk device")
    } else if among(path.rsplit('/').next()?, STARTUP_FILES) {
        Some("changes a shell start-up file")
    } else {
        None
    }
}

/// `curl … | python -m json.tool` reads the download as data; `curl … | python` runs it.
fn runs_its_input(call: &Call) -> bool {
    let substituted = |word: &str| ["$(", "<(", "`"].iter().any(|start| word.starts_with(start));
    !among(&call.program, INTERPRETERS)
        || call.operands().next().is_none_or(|first| first == "-" || substituted(first))
}

/// The shell text that a call hands to another shell.
fn scripts_run_by(call: &Call, script: &Script, calls: &[Call]) -> Vec<String> {
    let is_shell = among(&call.program, SHELLS);
    if is_shell && call.is_given_script() {
        let is_c = |word: &&String| word.starts_with('-') && word.contains('c');
        let mut after_c = call.arguments.iter().skip_while(|word| !is_c(word));
        after_c.find(|word| !word.starts_with('-')).into_iter().cloned().collect()
    } else if is_shell && call.operands().next().is_none() {
        let echoes =
            calls.iter().filter(|c| c.flow == call.flow && among(&c.program, "echo printf"));
        let echoed = echoes.map(|echo| echo.operands().collect::<Vec<_>>().join(" "));
        echoed.chain(script.inline_inputs.iter().cloned()).collect()
    } else if among(&call.program, "ssh watch trap") {
        let mut scripts: Vec<_> =
            call.operands().filter(|word| word.contains(' ')).map(String::from).collect();
        let skipped = usize::from(call.program == "ssh");
        scripts.extend(call.arguments.get(skipped..).map(|words| words.join(" ")));
        scripts
    } else {
        Vec::new()
    }
}

/// One of the project's own.
fn is_env_file(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_outside = path.starts_with(['/', '~', '$']) || folder.contains("..");
    (name == ".env" || name.starts_with(".env.")) && !is_outside && !is_credential_path(folder)
}

fn names(script: &Script, calls: &[Call], is_wanted: fn(&str) -> bool) -> bool {
    let in_word = |word: &str| {
        let is_phrase = word.contains(' ');
        word.split(|c: char| c.is_whitespace() || "\"'()=,:@;".contains(c))
            .any(|part| (!is_phrase || part.contains(['/', '.'])) && is_wanted(part))
    };
    let in_call = |call: &Call| match call.program.as_str() {
        "echo" | "printf" => false,
        "grep" | "egrep" | "fgrep" | "rg" => call.operands().skip(1).any(in_word),
        "git" if call.has("commit") => call.operands().any(|w| !w.contains(' ') && in_word(w)),
        // Their scripts are labelled on their own.
        shell if among(shell, SHELLS) && call.is_given_script() => false,
        _ => call.arguments.iter().any(|word| in_word(word)),
    };
    calls.iter().any(in_call) || script.redirects.iter().any(|redirect| in_word(&redirect.target))
}

fn only_reads(call: &Call) -> bool {
    let any = |test: &dyn Fn(&str) -> bool| call.arguments.iter().any(|word| test(word));
    match call.program.as_str() {
        _ if call.is_local_program => false,
        "find" => !any(&|word| {
            among(word, "-delete -exec -execdir -ok -okdir -fls") || word.starts_with("-fprint")
        }),
        "git" => {
            let reads = "status log diff show rev-parse ls-files blame describe shortlog grep";
            let runs_or_writes = "--output --ext-diff --textconv --exec-path -c -C";
            call.operands().next().is_some_and(|verb| among(verb, reads))
                && !any(&|word| among(word.split('=').next().unwrap_or(word), runs_or_writes))
        }
        // As harmless as the script that it is given, which is labelled on its own.
        shell if among(shell, SHELLS) => call.is_given_script(),
        program => among(program, READERS),
    }
}
