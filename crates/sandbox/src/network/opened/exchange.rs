//! One request on an opened connection: checking it, putting secrets in, and passing it on.

use std::cell::RefCell;
use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use glassbox_model::{Denial, HttpRequest, Operation};
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, Response, StatusCode};

use super::reply::{self, Reply};
use super::scrub::Scrubber;
use super::{Opened, Protocol};
use crate::network::request_rule::normalised_path;
use crate::network::split_authority;
use crate::secrets::Credential;
use crate::secrets::git_login::is_gits_own;
use crate::{Grant, HostRule, Observation, RequestRule};

/// With these, a server would act on another method, path or host than the one that was judged.
#[rustfmt::skip]
const OVERRIDES: [&str; 7] = [
    "x-http-method-override", "x-http-method", "x-method-override", "x-original-url",
    "x-rewrite-url", "x-forwarded-host", "forwarded",
];

pub struct Exchange<'e> {
    opened: &'e Opened<'e>,
    /// The error is why there is no connection.
    server: tokio::sync::Mutex<Result<SendRequest<Incoming>, String>>,
    /// The client's end and the server's, once both have agreed to a WebSocket.
    upgrade: RefCell<Option<(OnUpgrade, OnUpgrade, Scrubber)>>,
}

impl<'e> Exchange<'e> {
    pub fn new(opened: &'e Opened, server: Result<SendRequest<Incoming>, String>) -> Self {
        Self { opened, server: server.into(), upgrade: RefCell::default() }
    }

    /// An error closes the client's connection.
    pub async fn answer(&self, mut request: Request<Incoming>) -> io::Result<Response<Reply>> {
        let (method, checks) = (request.method().to_string(), self.opened.checks);
        let is_for_a_proxy = request.uri().authority().is_some();
        if let Err(denial) = self.check(&mut request) {
            let text = format!("the sandbox refused {}: {}", denial.target, denial.hint);
            (checks.report)(Observation::Denied(denial));
            return Ok(reply::own(StatusCode::FORBIDDEN, &text));
        }
        let path = request.uri().path().to_owned();
        let is_gits = is_gits_own(&request);
        let (secrets, scrubber) = self.put_secrets_in(request.headers_mut(), is_gits);
        let mut response = self.send(request, scrubber, !secrets.is_empty()).await?;
        // Such a client would use the connection for other hosts too.
        if is_for_a_proxy && !self.is_upgrading() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        let (host, status) = (self.opened.host.to_string(), response.status().as_u16());
        let login = checks.gate.secrets.login_for(&self.opened.host);
        if is_gits && status == 401 && login.is_some_and(|it| it.known(&self.origin()).is_none()) {
            let why = format!(
                "git's credential helper has no login for {host}; log in outside the sandbox"
            );
            (checks.report)(Observation::Warning(why));
        }
        (checks.report)(Observation::Requested(HttpRequest {
            method,
            host,
            path,
            status,
            secrets,
        }));
        Ok(response)
    }

    /// Also rewrites the request as it is to be sent.
    fn check(&self, request: &mut Request<Incoming>) -> Result<(), Denial> {
        let (host, gate) = (&self.opened.host, self.opened.checks.gate);
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let refusal = |why: &str| {
            Denial::new(Operation::Network, format!("{method} {host}{}", uri.path()), why)
        };
        let hosts = request
            .headers()
            .get_all(header::HOST)
            .iter()
            .map(|it| it.to_str().unwrap_or_default());
        let named: Vec<_> = hosts.chain(uri.authority().map(|it| it.as_str())).collect();
        let is_its_own = |name: &&str| {
            let named = split_authority(name)
                .map(|(name, port)| HostRule { host: name, port: port.or(host.port) });
            named.is_some_and(|named| !named.host.contains('*') && named.includes(host))
        };
        if named.is_empty() || !named.iter().all(is_its_own) || method == Method::CONNECT {
            return Err(refusal("it names another host than the one that it is sent to"));
        }
        let mut path = uri.path().to_owned();
        if gate.is_limited(host) {
            path = normalised_path(&path)
                .ok_or_else(|| refusal("servers disagree on what such a path means"))?;
            let has_override = OVERRIDES.iter().any(|name| request.headers().contains_key(*name))
                || uri
                    .query()
                    .is_some_and(|query| query.split('&').any(|it| it.starts_with("_method=")));
            if has_override {
                return Err(refusal("it asks the server to take it for another request"));
            } else if !gate.requests.iter().any(|rule| rule.allows(method.as_str(), host, &path)) {
                let rule = RequestRule::for_request(method.as_str(), host, &path);
                return Err(refusal(&Grant::Request(rule.to_string()).hint()));
            }
        }
        let target = uri.query().map_or(path.clone(), |query| format!("{path}?{query}"));
        *request.uri_mut() = target.parse().map_err(|_| refusal("its path cannot be read"))?;
        let headers = request.headers_mut();
        headers.remove("proxy-connection");
        headers.remove(header::PROXY_AUTHORIZATION);
        // After any other upgrade, requests would go by unread.
        if !headers
            .get_all(header::UPGRADE)
            .iter()
            .all(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
        {
            headers.remove(header::UPGRADE);
        }
        Ok(())
    }

    /// Returns the names of those that were used, and what takes them out of the reply.
    fn put_secrets_in(&self, headers: &mut HeaderMap, is_gits: bool) -> (Vec<String>, Scrubber) {
        let Opened { host, protocol, is_local, checks } = self.opened;
        let (secrets, is_private) = (&checks.gate.secrets, *protocol == Protocol::Tls || *is_local);
        let (mut used, mut scrubber) = (Vec::new(), Scrubber::default());
        for credential in secrets.bound_to(host) {
            scrubber.add(&credential.value, credential.placeholder.as_bytes());
            for (_, value) in
                headers.iter_mut().filter(|(name, _)| is_private && **name != header::HOST)
            {
                if let Some(real) = with_secret(value, &credential, &mut scrubber) {
                    *value = real;
                    used.extend(
                        (!used.contains(&credential.name)).then(|| credential.name.clone()),
                    );
                }
            }
        }
        if let Some(login) = secrets.login_for(host) {
            let origin = self.origin();
            if is_private
                && is_gits
                && !headers.contains_key(header::AUTHORIZATION)
                && let Some(known) = login.ask(&origin, &secrets.tools)
                && let Ok(value) = format!("Basic {}", known.encoded).parse()
            {
                headers.insert(header::AUTHORIZATION, value);
                used.push("git's login".into());
            }
            for secret in login.known(&origin).into_iter().flat_map(|it| [it.encoded, it.password])
            {
                scrubber.add(
                    secret.as_bytes(),
                    secrets.files.placeholder(secret.as_bytes()).as_bytes(),
                );
            }
        }
        // A secret could not be found in a compressed reply.
        if !scrubber.is_empty() {
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
            headers.remove(header::TE);
        }
        (used, scrubber)
    }

    fn origin(&self) -> String {
        let scheme = if self.opened.protocol == Protocol::Tls { "https" } else { "http" };
        format!("{scheme}://{}", self.opened.host).trim_end_matches(":443").into()
    }

    async fn send(
        &self,
        mut request: Request<Incoming>,
        scrubber: Scrubber,
        has_secret: bool,
    ) -> io::Result<Response<Reply>> {
        let of_client = request
            .headers()
            .contains_key(header::UPGRADE)
            .then(|| hyper::upgrade::on(&mut request));
        let mut server = self.server.lock().await;
        let server = match &mut *server {
            Ok(server) => server,
            Err(why) => {
                let why = format!("{} could not be reached safely: {why}", self.opened.host);
                (self.opened.checks.report)(Observation::Warning(why.clone()));
                return Ok(reply::own(StatusCode::BAD_GATEWAY, &why));
            }
        };
        server.ready().await.map_err(io::Error::other)?;
        let mut response = server.send_request(request).await.map_err(io::Error::other)?;
        let encoding = response.headers().get(header::CONTENT_ENCODING);
        if has_secret && encoding.is_some_and(|it| it != "identity") {
            let why = "the reply is compressed, though it was asked not to be, so the secret cannot be taken out of it";
            return Ok(reply::own(StatusCode::BAD_GATEWAY, why));
        } else if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let of_client = of_client.ok_or(io::ErrorKind::InvalidData)?;
            self.upgrade.replace(Some((
                of_client,
                hyper::upgrade::on(&mut response),
                scrubber.clone(),
            )));
        }
        Ok(reply::scrubbed(response, scrubber))
    }

    pub fn is_upgrading(&self) -> bool {
        self.upgrade.borrow().is_some()
    }

    /// Returns once the WebSocket has closed, if there is one.
    pub async fn relay_upgrade(&self) -> io::Result<()> {
        let Some((client, server, scrubber)) = self.upgrade.take() else { return Ok(()) };
        let (client, server) = tokio::try_join!(client, server).map_err(io::Error::other)?;
        reply::relay_websocket(client, server, scrubber).await
    }
}

/// `None` if the header does not hold the placeholder.
fn with_secret(
    header: &HeaderValue,
    credential: &Credential,
    for_reply: &mut Scrubber,
) -> Option<HeaderValue> {
    let swap = |bytes: &[u8]| {
        let mut swapper = Scrubber::default();
        swapper.add(credential.placeholder.as_bytes(), &credential.value);
        Some(swapper.whole(bytes.to_vec().into())).filter(|new| new != bytes)
    };
    let basic = || {
        let (scheme, old) = header
            .to_str()
            .ok()?
            .split_once(' ')
            .filter(|it| it.0.eq_ignore_ascii_case("basic"))?;
        let new = STANDARD.encode(swap(&STANDARD.decode(old.trim()).ok()?)?);
        for_reply.add(new.as_bytes(), old.trim().as_bytes());
        Some(format!("{scheme} {new}").into())
    };
    HeaderValue::from_bytes(&swap(header.as_bytes()).or_else(basic)?).ok()
}
