//! Single programs and the arguments that make them dangerous.

use crate::pattern::among;

/// Programs that run the rest of their arguments as a command.
const WRAPPERS: &str = "env command builtin exec nohup time nice ionice timeout xargs stdbuf \
    setsid busybox flock npx";

const EXEC_FLAGS: &str = "-exec -execdir -ok -okdir";

/// One program with its arguments.
pub struct Call<'w> {
    /// Lowercased, without its folder.
    pub program: String,
    /// Started from a path outside the system's folders, so its name proves nothing.
    pub is_local_program: bool,
    pub arguments: &'w [String],
    pub flow: usize,
}

impl<'w> Call<'w> {
    /// The call that `words` make, and those that it makes in turn, as in `xargs rm -rf`.
    pub fn all_in(words: &'w [String], flow: usize) -> Vec<Self> {
        let (mut calls, mut rest) = (Vec::new(), words);
        while let [name, arguments @ ..] = rest {
            let (folder, program) = name.rsplit_once('/').unwrap_or(("/bin", name));
            let program = if program.starts_with("python") { "python" } else { program };
            let is_local_program = !among(folder, "/bin /usr/bin");
            let call = Self { program: program.to_lowercase(), is_local_program, arguments, flow };
            rest = call.wrapped();
            // Each `-exec` of a `find` starts another command.
            let next_exec = || {
                arguments
                    .iter()
                    .position(|word| among(word, EXEC_FLAGS))
                    .map_or(&[][..], |at| &arguments[at + 1..])
            };
            if rest.is_empty()
                && (call.program == "find"
                    || calls.iter().any(|call: &Self| call.program == "find"))
            {
                rest = next_exec();
            }
            calls.push(call);
        }
        calls
    }

    fn wrapped(&self) -> &'w [String] {
        let mut rest = self.arguments;
        if !among(&self.program, WRAPPERS)
            || (self.program == "command" && rest.len() == 2 && self.has("-v"))
        {
            return &[];
        }
        while let [word, others @ ..] = rest {
            rest = match others {
                [_, after_value @ ..] if among(word, "-u -C -I -s -k -d -a -E") => after_value,
                _ if word.starts_with(|c: char| "-{/".contains(c) && !word.contains("bin/")) => {
                    others
                }
                _ if word.contains('=') || word.starts_with(|c: char| c.is_ascii_digit()) => others,
                _ => break,
            };
        }
        // What is left starts with the lock file, unless that looked like an option.
        if self.program == "flock" && !self.arguments.iter().any(|word| word.starts_with('/')) {
            rest.get(1..).unwrap_or_default()
        } else {
            rest
        }
    }

    /// Whether a shell has `-c`. After the name of a script file, that would be the script's flag.
    pub fn is_given_script(&self) -> bool {
        let is_option = |word: &&String| {
            word.starts_with(['-', '+']) || among(word, "pipefail errexit nounset")
        };
        self.arguments
            .iter()
            .take_while(is_option)
            .any(|word| word.starts_with('-') && !word.starts_with("--") && word.contains('c'))
    }

    pub fn operands(&self) -> impl Iterator<Item = &'w str> + use<'w> {
        self.arguments.iter().map(String::as_str).filter(|w| *w == "-" || !w.starts_with('-'))
    }

    /// Whether any of the listed words is an argument, ignoring case.
    pub fn has(&self, list: &str) -> bool {
        self.arguments.iter().any(|word| among(&word.to_lowercase(), list))
    }

    /// Whether any of the letters is a short flag, alone or in a cluster, or a long one starts so.
    pub fn has_flag(&self, letters: &str, long_names: &str) -> bool {
        self.arguments.iter().take_while(|word| *word != "--").any(|word| {
            match (word.strip_prefix("--"), word.strip_prefix('-')) {
                (Some(long), _) => long_names.split_whitespace().any(|name| long.starts_with(name)),
                (_, Some(cluster)) => cluster.contains(|letter| letters.contains(letter)),
                _ => false,
            }
        })
    }
}

/// Why the call is dangerous, if it is.
pub fn of(call: &Call) -> Option<&'static str> {
    let has_part = |list| {
        call.operands()
            .flat_map(|word| word.split('-'))
            .any(|part| among(&part.to_lowercase(), list))
    };
    let (applies, reason) = match call.program.split('.').next()? {
        "git" => return of_git(call),
        "rm" => (call.has_flag("rRf", "recursive force"), "deletes recursively or by force"),
        "sudo" | "doas" | "su" | "pkexec" => (true, "runs with another user's privileges"),
        "eval" => (true, "runs text as code"),
        "dd" => (call.operands().any(|word| word.starts_with("of=")), "overwrites raw data"),
        "mkfs" | "fdisk" | "parted" | "shred" | "wipefs" => (true, "erases a disk or a file"),
        "chmod" => (call.has("777 0777 a+rwx"), "lets every user write to a file"),
        "chown" | "chgrp" => (call.has_flag("R", "recursive"), "changes owners recursively"),
        "kubectl" => (call.has("delete drain"), "removes cluster resources"),
        "terraform" | "tofu" => (call.has("apply destroy"), "changes infrastructure"),
        "pulumi" => (call.has("up destroy"), "changes infrastructure"),
        "docker" | "podman" => (
            !call.operands().next().is_some_and(|verb| among(verb, "run exec build"))
                && call.has("rm rmi prune"),
            "removes containers, images or volumes",
        ),
        "aws" | "az" | "gcloud" | "doctl" => {
            (has_part("delete terminate destroy rb rm remove"), "removes cloud resources")
        }
        "shutdown" | "reboot" | "halt" | "poweroff" => (true, "stops the machine"),
        "systemctl" => (call.has("stop disable mask reboot poweroff"), "stops a service"),
        "kill" | "killall" => (call.has("-9 -kill -sigkill kill"), "kills processes by force"),
        "pkill" => (true, "kills processes by name"),
        "nc" | "ncat" | "netcat" => (call.has_flag("e", "exec"), "hands a program to the network"),
        "crontab" => (true, "touches scheduled jobs"),
        "curl" => (curl_sends(call), "sends data out"),
        "wget" => (call.has_flag("", "post-"), "sends data out"),
        "scp" | "sftp" | "ftp" => (true, "copies files to or from another machine"),
        "rsync" => (call.operands().any(|w| w.contains(':')), "copies to or from another machine"),
        "npm" | "pnpm" | "yarn" | "cargo" => (call.has("publish"), "publishes a package"),
        "twine" => (call.has("upload"), "publishes a package"),
        "gh" => (
            matches!(
                call.operands().collect::<Vec<_>>()[..],
                ["release", "create", ..] | ["pr", "merge", ..] | ["repo", "delete", ..]
            ),
            "changes a hosted repository",
        ),
        _ => return None,
    };
    applies.then_some(reason)
}

fn of_git(git: &Call) -> Option<&'static str> {
    let mut rest = git.arguments;
    let (verb, arguments) = loop {
        rest = match rest {
            [flag, _, after @ ..] if among(flag, "-C -c --git-dir --work-tree") => after,
            [flag, after @ ..] if flag.starts_with('-') => after,
            _ => break rest.split_first()?,
        };
    };
    let call = Call { program: String::new(), arguments, ..*git };
    let discards = match verb.to_lowercase().as_str() {
        "push" => {
            let forced = call.has_flag("f", "force") || call.operands().any(|w| w.starts_with('+'));
            return forced.then_some("overwrites a remote's history");
        }
        "reset" => call.has("--hard"),
        "clean" => call.has_flag("f", "force"),
        "branch" => {
            call.has_flag("D", "") || (call.has_flag("d", "delete") && call.has_flag("f", "force"))
        }
        "checkout" => call.has("-- .") || call.has_flag("f", "force"),
        "restore" => !call.has_flag("S", "staged") || call.has_flag("W", "worktree"),
        _ => false,
    };
    discards.then_some("discards work in git")
}

fn curl_sends(call: &Call) -> bool {
    let is_writing_method = |word: &String| {
        let method = word.trim_start_matches("-X").trim_start_matches("--request=");
        among(&method.to_lowercase(), "post put patch delete")
    };
    call.has_flag("dFT", "data form upload-file json")
        || (call.has_flag("X", "request") && call.arguments.iter().any(is_writing_method))
}
