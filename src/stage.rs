//! A throwaway home and project, in which the demos run real commands.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use glassbox_model::{IoContext, text};

use crate::failure::{Failure, Outcome};
use crate::ui::{BOLD, CYAN, GREEN, say};

/// In the stage's home.
pub const KEY: &str = ".ssh/id_ed25519";
const FILES: [(&str, &str); 3] = [
    ("README.md", "# Greeter\n"),
    ("src/main.py", "from greeting import greet\n\nprint(greet(\"world\"))\n"),
    ("src/greeting.py", "def greet(name):\n    return f\"Hello, {name}!\"\n"),
];

pub struct Stage {
    home: PathBuf,
    pub project: PathBuf,
    data_dir: PathBuf,
}

impl Stage {
    /// `folder` is new and empty.
    pub fn set(folder: &Path, data_dir: PathBuf) -> Outcome<Self> {
        let (home, project) = (folder.join("home"), folder.join("home/project"));
        let files = FILES.map(|(name, text)| (project.join(name), text));
        for (file, text) in files.into_iter().chain([(home.join(KEY), "not a real key\n")]) {
            file.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&file, text))
                .at("create", &file)?;
        }
        Ok(Self { home, project, data_dir })
    }

    fn glassbox(&self, arguments: &[&str]) -> Outcome<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        let kept = ["PATH", "TERM", "TZ", "TMPDIR", "NO_COLOR"]
            .into_iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?)));
        command
            .env_clear()
            .envs(kept)
            .env("HOME", &self.home)
            .current_dir(&self.project)
            .arg("--data-dir")
            .arg(&self.data_dir);
        // Or a repository around the stage would be taken for the workspace.
        command.arg("--workspace").arg(&self.project).args(arguments);
        Ok(command)
    }

    pub fn can_confine(&self) -> bool {
        self.glassbox(&["sandbox", "status"])
            .is_ok_and(|mut status| status.output().is_ok_and(|output| output.status.success()))
    }

    pub fn scene(&self, narration: &str) {
        say!("\n{BOLD}{narration}{BOLD:#}");
    }

    /// Shows a command and runs it. The demo fails if it does not end as it should.
    pub fn run(&self, arguments: &[&str], should_succeed: bool) -> Outcome<()> {
        let shown =
            arguments.iter().map(|word| text::shell_word(word)).collect::<Vec<_>>().join(" ");
        say!("{CYAN}$ glassbox {shown}{CYAN:#}");
        let status = self.glassbox(arguments)?.status()?;
        if status.success() == should_succeed {
            Ok(())
        } else {
            Err(Failure::new(format!("`glassbox {shown}` unexpectedly ended with {status}")))
        }
    }

    pub fn expect(&self, holds: bool, claim: &str) -> Outcome<()> {
        holds.then(|| say!("{GREEN}{claim}{GREEN:#}")).ok_or_else(|| {
            Failure::new(format!("the demo expected this, and it is not so: {claim}"))
        })
    }

    pub fn is_intact(&self) -> bool {
        FILES.iter().all(|(name, text)| {
            fs::read(self.project.join(name)).is_ok_and(|bytes| bytes == text.as_bytes())
        })
    }
}
