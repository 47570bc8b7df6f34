use std::net::{Ipv4Addr, TcpListener};
use std::process::ExitCode;

use crate::failure::{Failure, Outcome};
use crate::stage::{KEY, Stage};

pub fn run() -> Outcome {
    let folder = tempfile::tempdir()?;
    let stage = Stage::set(folder.path(), folder.path().join("data"))?;
    if !stage.can_confine() {
        return Err(
            Failure::new("this machine allows no sandbox").hint("`glassbox doctor` says why.")
        );
    }
    let shell = |script: &str, should_succeed| {
        stage.run(&["exec", "--", "sh", "-c", script], should_succeed)
    };
    stage.scene("Work in the project goes on as usual.");
    shell("echo done > notes.txt && cat notes.txt", true)?;
    stage.scene(
        "A key in the home folder is out of reach, and hiding the error does not hide the attempt.",
    );
    shell(&format!("cat ../{KEY} 2>/dev/null"), false)?;
    stage.scene("Nothing outside the project can be written.");
    shell("echo alias ls=oops >> ../.bashrc", false)?;
    if std::path::Path::new("/bin/bash").exists() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        stage.scene("A server on the host, which this demo has started, cannot be reached.");
        stage.run(
            &[
                "exec",
                "--",
                "bash",
                "-c",
                &format!(": > /dev/tcp/127.0.0.1/{}", listener.local_addr()?.port()),
            ],
            false,
        )?;
    }
    stage.scene("Each refusal is on record.");
    stage.run(&["sandbox", "report"], true)?;
    Ok(ExitCode::SUCCESS)
}
