//! The jobs for which the sandbox starts this program again.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use crate::{linux, selftest};

/// A command line whose further arguments reach [`Helper::main`].
pub struct Helper {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
}

impl Helper {
    pub(crate) const WARDEN: &str = "warden";
    pub(crate) const CONNECT: &str = "connect";

    pub fn command(&self, job: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).arg(job);
        command
    }

    /// Call it before the process has threads.
    pub fn main(job: &str, argument: &str) -> io::Result<()> {
        match job {
            Self::WARDEN => linux::warden::run(argument.parse().map_err(io::Error::other)?),
            Self::CONNECT => selftest::connect(argument.parse().map_err(io::Error::other)?),
            _ => Err(io::ErrorKind::InvalidInput.into()),
        }
    }
}
