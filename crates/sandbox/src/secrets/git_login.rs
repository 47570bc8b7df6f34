//! Logging git in to a host, with what the person's own credential helper gives.

use std::collections::HashMap;
use std::sync::Mutex;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use glassbox_sys::lock::locked;
use hyper::{Method, Request, header};

use crate::HostRule;
use crate::host_tools::HostTools;
use crate::network::request_rule::normalised_path;

const SERVICES: [&str; 2] = ["git-upload-pack", "git-receive-pack"];

pub struct GitLogin {
    pub host: HostRule,
    /// By origin, since the rule may cover several.
    answers: Mutex<HashMap<String, Option<Login>>>,
}

#[derive(Clone)]
pub struct Login {
    /// For a Basic header.
    pub encoded: String,
    pub password: String,
}

/// A login is given to these alone, so it is of no use with the host's API.
pub fn is_gits_own<B>(request: &Request<B>) -> bool {
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    let has = |name, start: &str| {
        request.headers().get(name).is_some_and(|it| it.as_bytes().starts_with(start.as_bytes()))
    };
    let is_for = |service: &&str| match *request.method() {
        Method::GET => path.ends_with("/info/refs") && query == format!("service={service}"),
        Method::POST => {
            path.ends_with(&format!("/{service}"))
                && has(header::CONTENT_TYPE, &format!("application/x-{service}-request"))
        }
        _ => false,
    };
    let is_for_lfs =
        [".git/info/lfs/objects", ".git/info/lfs/locks"].iter().any(|it| path.contains(it));
    normalised_path(path).is_some_and(|it| it == path)
        && !path.starts_with("/api/")
        && (SERVICES.iter().any(is_for) || is_for_lfs)
}

impl GitLogin {
    pub fn new(host: HostRule) -> Self {
        Self { host, answers: Mutex::default() }
    }

    /// Asks once. `origin` is as in `https://example.com`.
    pub fn ask(&self, origin: &str, tools: &HostTools) -> Option<Login> {
        locked(&self.answers).entry(origin.into()).or_insert_with(|| fill(origin, tools)).clone()
    }

    pub fn known(&self, origin: &str) -> Option<Login> {
        locked(&self.answers).get(origin)?.clone()
    }
}

/// From outside any repository, so that no project's settings have a say.
fn fill(origin: &str, tools: &HostTools) -> Option<Login> {
    let mut git = tools.command("git")?;
    git.args(["credential", "fill"]).current_dir("/").env("GIT_TERMINAL_PROMPT", "0");
    let answer =
        String::from_utf8(HostTools::run(&mut git, format!("url={origin}\n\n").as_bytes())?)
            .ok()?;
    let field = |name| answer.lines().find_map(|line| line.strip_prefix(name));
    let (user, password) = (field("username=")?, field("password=")?);
    Some(Login {
        encoded: STANDARD.encode(format!("{user}:{password}")),
        password: password.into(),
    })
}
