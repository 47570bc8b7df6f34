//! The proxy that the host itself has been told to use.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::split_authority;

pub struct Upstream {
    pub host: String,
    pub port: u16,
    /// Empty, or a whole `Proxy-Authorization` line.
    pub authorization: String,
}

impl Upstream {
    /// A proxy that cannot be used is an error. Going around it could break the user's own rules.
    pub fn for_host(host: &str, port: u16, tunnel: bool) -> io::Result<Option<Self>> {
        let variable = |name: &str| {
            let value = std::env::var(name).or_else(|_| std::env::var(name.to_uppercase()));
            value.ok().filter(|value| !value.is_empty())
        };
        let is_exempt = |entry: &str| {
            let name = entry.trim().trim_start_matches(['*', '.']);
            let name = name.strip_suffix(&format!(":{port}")).unwrap_or(name);
            entry.trim() == "*"
                || host == name
                || (!name.is_empty() && host.ends_with(&format!(".{name}")))
        };
        if variable("no_proxy").is_some_and(|list| list.to_lowercase().split(',').any(is_exempt)) {
            return Ok(None);
        }
        let url = variable(if tunnel { "https_proxy" } else { "http_proxy" })
            .or_else(|| variable("all_proxy"));
        let unusable = || {
            io::Error::other(
                "the host's proxy is not an http:// one, which is all that can be used",
            )
        };
        url.map(|url| Self::parse(&url).ok_or_else(unusable)).transpose()
    }

    fn parse(url: &str) -> Option<Self> {
        let rest = Some(url.trim_start_matches("http://").trim_end_matches('/'))
            .filter(|rest| !rest.contains("://"))?;
        let (login, authority) =
            rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let header = |login| {
            format!(
                "Proxy-Authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(percent_decoded(login))
            )
        };
        let (host, port) = split_authority(authority)?;
        Some(Self {
            host,
            port: port.unwrap_or(80),
            authorization: login.map(header).unwrap_or_default(),
        })
    }
}

fn percent_decoded(text: &str) -> Vec<u8> {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let escaped = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(escaped.unwrap_or(b'%'));
        bytes.extend(&part.as_bytes()[escaped.map_or(0, |_| 2)..]);
    }
    bytes
}
