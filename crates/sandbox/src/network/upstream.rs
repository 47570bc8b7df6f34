//! The proxy that the host itself has been told to use.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::split_authority;

pub struct Upstream {
    pub host: String,
    pub port: u16,
    /// Empty, or a whole `Proxy-Authorization` line.
    pub authorization: String,
}

impl Upstream {
    pub fn for_host(host: &str, tunnel: bool) -> Option<Self> {
        let variable = |name: &str| {
            let value = std::env::var(name).or_else(|_| std::env::var(name.to_uppercase()));
            value.ok().filter(|value| !value.is_empty())
        };
        let is_exempt = |entry: &str| {
            let name = entry.trim().trim_start_matches(['*', '.']);
            entry.trim() == "*"
                || host == name
                || (!name.is_empty() && host.ends_with(&format!(".{name}")))
        };
        if variable("no_proxy").is_some_and(|list| list.to_lowercase().split(',').any(is_exempt)) {
            return None;
        }
        let url = variable(if tunnel { "https_proxy" } else { "http_proxy" })?;
        let rest = url.trim_start_matches("http://").trim_end_matches('/');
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
