//! Requests to the registry, and what to tell the user when they fail.

use std::thread;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use ureq::Agent;
use ureq::http::HeaderValue;

use crate::cluster::{Sasl, https};
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};

/// The pauses before asking a busy or restarting registry again.
const BACKOFF: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1600)];
const MAX_REPLY_BYTES: u64 = 16 << 20;
const ACCEPT: &str = "application/vnd.schemaregistry.v1+json, application/json, */*;q=0.5";

pub(super) struct Http {
    pub(super) agent: Agent,
    /// Instances of one registry, to be tried in order.
    pub(super) servers: Vec<Server>,
    pub(super) headers: Vec<(&'static str, HeaderValue)>,
}

pub(super) struct Server {
    /// Holds no credentials, so it may be shown.
    pub(super) url: String,
    pub(super) login: Option<Login>,
}

#[derive(Clone)]
pub(super) enum Login {
    /// `USER:PASSWORD`
    Basic(String),
    /// A source of tokens, as for a broker.
    Bearer(Sasl),
}

impl Http {
    pub(super) fn urls(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.url.as_str())
    }

    /// Asks each server in turn until one answers. `None` is its word that there is no such thing.
    pub(super) fn get<T>(
        &self,
        path: &str,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut failures = Vec::new();
        for server in &self.servers {
            let reply = self.request_patiently(server, path);
            match reply.and_then(|reply| reply.interpret(server, path, &read)) {
                Ok(found) => return Ok(found),
                Err(why) => failures.push(
                    Reason::from(format!("the schema registry at {} ", server.url)).then(why),
                ),
            }
        }
        let all = failures.into_iter().reduce(|all, next| all.then("; ").then(next));
        Err(Error::new(ErrorKind::Registry, all.expect("there is a server")))
    }

    fn request_patiently(&self, server: &Server, path: &str) -> Result<Reply, Reason> {
        let mut pauses = BACKOFF.into_iter();
        loop {
            let (authorization, lease) = match &server.login {
                None => (None, None),
                Some(Login::Basic(user)) => {
                    (Some(format!("Basic {}", BASE64_STANDARD.encode(user))), None)
                }
                Some(Login::Bearer(source)) => {
                    let fetched = source.wait_for_token();
                    let (token, lease) = fetched.map_err(|why| format!("needs a token: {why}"))?;
                    (Some(format!("Bearer {token}")), Some(lease))
                }
            };
            let reply = self.request(&format!("{}/{path}", server.url), authorization);
            let passing = match &reply {
                Ok(Reply { status: 401, .. }) => lease.is_some_and(|lease| lease.refused()),
                Ok(Reply { status, .. }) => {
                    lease.inspect(|lease| lease.accepted(None));
                    matches!(status, 408 | 429 | 500 | 502..=504)
                }
                // A kept connection may have been closed since its last use.
                Err(ureq::Error::Io(error)) => is_hang_up(error),
                Err(_) => false,
            };
            match pauses.next() {
                Some(pause) if passing => thread::sleep(pause),
                _ => return reply.map_err(|error| describe(&error)),
            }
        }
    }

    fn request(&self, url: &str, authorization: Option<String>) -> Result<Reply, ureq::Error> {
        let mut request = self.agent.get(url).header("accept", ACCEPT);
        request = authorization.into_iter().fold(request, |it, to| it.header("authorization", to));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let mut response = request.call()?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        Ok(Reply { status: response.status().as_u16(), body })
    }
}

struct Reply {
    status: u16,
    body: Vec<u8>,
}

impl Reply {
    /// The body is never quoted, since gateways echo the request, credentials and all.
    fn interpret<T>(
        self,
        server: &Server,
        path: &str,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>, Reason> {
        const CHECK_URL: &str = "check the URL and its path";
        Err(match self.status {
            200 if let Some(found) = read(&self.body) => return Ok(Some(found)),
            200 => format!("answered /{path} with no schema; {CHECK_URL}").into(),
            404 if self.denies(path) => return Ok(None),
            401 if server.login.is_none() => {
                Reason::from("wants credentials (HTTP 401); give ").then(Setting::Credentials)
            }
            401 => "refused the credentials (HTTP 401)".into(),
            403 => format!("does not permit reading /{path} (HTTP 403)").into(),
            status @ (300..=399 | 404) => {
                format!("answered /{path} with HTTP {status}; {CHECK_URL}").into()
            }
            status => format!("answered /{path} with HTTP {status}").into(),
        })
    }

    /// Whether a 404 says that there is no such schema, and not that the path is unknown.
    ///
    /// Confluent's then has a five-digit code, and Apicurio's names an exception. Older registries
    /// have no path for GUIDs or references.
    fn denies(&self, path: &str) -> bool {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let names_lack = |member: &str| {
            let text = json[member].as_str().unwrap_or_default();
            ["Artifact", "Version", "Content"]
                .iter()
                .any(|it| text.contains(&format!("{it}NotFound")))
        };
        json["error_code"].as_u64().is_some_and(|code| code / 100 == 404)
            || ["name", "detail"].into_iter().any(names_lack)
            || path.starts_with("schemas/guids/")
            || path.ends_with("/references")
    }
}

fn is_hang_up(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
}

fn describe(error: &ureq::Error) -> Reason {
    use rustls::{AlertDescription, CertificateError, Error as Tls};
    match (https::tls_error(error), error) {
        (Some(Tls::InvalidCertificate(CertificateError::UnknownIssuer)), _) => {
            Reason::from("has a certificate that is not trusted; give its CA with ")
                .then(Setting::Trust)
        }
        (Some(Tls::AlertReceived(AlertDescription::CertificateRequired)), _) => {
            Reason::from("wants a client certificate; give it with ").then(Setting::Identity)
        }
        (Some(Tls::InvalidMessage(_)), _) => "does not speak TLS; try http://".into(),
        (Some(tls), _) => format!("failed the TLS handshake: {tls}").into(),
        (None, ureq::Error::Protocol(_)) => "did not answer in HTTP; it may want https://".into(),
        (None, ureq::Error::Timeout(_)) => "did not answer in time".into(),
        (None, ureq::Error::Io(error)) => format!("cannot be reached: {error}").into(),
        (None, error) => format!("cannot be reached: {error}").into(),
    }
}
