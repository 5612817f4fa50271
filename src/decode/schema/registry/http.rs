//! Requests to the registry, and what to tell the user when they fail.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use ureq::Agent;
use ureq::http::{HeaderName, HeaderValue};

use crate::cluster::{Sasl, https};
use crate::decode::error::{Error, ErrorKind, Reason, Result, Setting};
use crate::mutex::lock;

/// The pauses before asking a busy or restarting registry again double from one to the other.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// For this long after a request has run out of time, others are tried only once. Otherwise each
/// schema id would add a time-out to a run that is failing.
const OUTAGE_MEMORY: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 16 << 20;
const ACCEPT: &str = "application/vnd.schemaregistry.v1+json, application/json, */*;q=0.5";

pub(super) struct Http {
    /// Instances of one registry, to be tried in order.
    servers: Vec<Server>,
    timeout: Duration,
    /// The time-out for connecting, until there has been an answer.
    first_contact: Duration,
    has_answered: AtomicBool,
    gave_up_at: Mutex<Option<Instant>>,
}

pub(super) struct Server {
    /// Holds no credentials, so it may be shown.
    pub(super) url: String,
    /// The URL and the proxy, for messages.
    pub(super) name: String,
    pub(super) agent: Agent,
    pub(super) login: Option<Login>,
    pub(super) headers: Vec<(HeaderName, HeaderValue)>,
    /// Whether the config file is for another registry.
    pub(super) is_foreign: bool,
}

#[derive(Clone)]
pub(super) enum Login {
    /// `USER:PASSWORD`
    Basic(String),
    /// A source of tokens, as for a broker.
    Bearer(Sasl),
}

impl Login {
    pub(super) fn basic(user: &str) -> Result<Self, Reason> {
        let login = user.contains(':').then(|| Self::Basic(user.into()));
        login.ok_or_else(|| "the schema registry's user is not of the form USER:PASSWORD".into())
    }
}

/// Why one attempt at one server failed.
#[derive(Clone)]
struct Failure {
    kind: FailureKind,
    reason: Reason,
}

#[derive(Clone, Copy, PartialEq)]
enum FailureKind {
    Busy,
    Unreachable,
    Lasting,
}

impl Http {
    pub(super) fn new(servers: Vec<Server>, timeout: Duration, first_contact: Duration) -> Self {
        let (has_answered, gave_up_at) = Default::default();
        Self { servers, timeout, first_contact, has_answered, gave_up_at }
    }

    pub(super) fn urls(&self) -> impl Iterator<Item = &str> {
        self.servers.iter().map(|server| server.url.as_str())
    }

    /// `None` is the registry's word that there is no such thing.
    pub(super) fn get<T>(
        &self,
        path: &str,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        self.ask(path, |reply| match reply.status {
            200 => read(&reply.body).map(Some),
            404 if reply.denies(path) => Some(None),
            _ => None,
        })
    }

    /// Asks each server in turn until `accept` takes a reply, and goes round again while one of
    /// them may yet recover.
    pub(super) fn ask<T>(&self, path: &str, accept: impl Fn(&Reply) -> Option<T>) -> Result<T> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        let mut failures: Vec<Option<Failure>> = vec![None; self.servers.len()];
        loop {
            for (server, last) in self.servers.iter().zip(&mut failures) {
                if last.as_ref().is_some_and(|failure| failure.kind == FailureKind::Lasting) {
                    continue;
                }
                match self.attempt(server, path, &accept) {
                    Ok(found) => return Ok(found),
                    Err(failure) => *last = Some(failure),
                }
            }
            let limits = failures.iter().flatten().map(|failure| self.time_limit(failure.kind));
            let limit = limits.max().unwrap_or_default();
            if limit.is_zero() {
                break;
            }
            if start.elapsed() >= limit {
                *lock(&self.gave_up_at) = Some(Instant::now());
                break;
            }
            thread::sleep(pause.min(limit.saturating_sub(start.elapsed())));
            pause = LONGEST_PAUSE.min(2 * pause);
        }
        let reasons = self.servers.iter().zip(failures.into_iter().flatten());
        let reasons = reasons.map(|(server, failure)| {
            Reason::from(format!("the schema registry at {} ", server.name)).then(failure.reason)
        });
        let all = reasons.reduce(|all, next| all.then("; ").then(next));
        Err(Error::new(ErrorKind::Registry, all.expect("there is a server")))
    }

    /// How long a request that fails in this way is tried again.
    fn time_limit(&self, kind: FailureKind) -> Duration {
        if lock(&self.gave_up_at).is_some_and(|at| at.elapsed() < OUTAGE_MEMORY) {
            return Duration::ZERO;
        }
        match kind {
            FailureKind::Lasting => Duration::ZERO,
            FailureKind::Unreachable if !self.has_answered.load(Ordering::Relaxed) => {
                self.first_contact
            }
            FailureKind::Unreachable | FailureKind::Busy => self.timeout,
        }
    }

    fn attempt<T>(
        &self,
        server: &Server,
        path: &str,
        accept: impl Fn(&Reply) -> Option<T>,
    ) -> Result<T, Failure> {
        let (authorization, lease) = match &server.login {
            None => (None, None),
            Some(Login::Basic(user)) => {
                (Some(format!("Basic {}", BASE64_STANDARD.encode(user))), None)
            }
            Some(Login::Bearer(source)) => {
                let (token, lease) = source.wait_for_token().map_err(|why| Failure {
                    kind: FailureKind::Lasting,
                    reason: format!("needs a token: {why}").into(),
                })?;
                (Some(format!("Bearer {token}")), Some(lease))
            }
        };
        let reply = server.request(path, authorization).map_err(|error| Failure {
            kind: if may_pass(&error) { FailureKind::Unreachable } else { FailureKind::Lasting },
            reason: describe(&error),
        })?;
        self.has_answered.store(true, Ordering::Relaxed);
        let mut is_worth_retry = reply.is_busy();
        match lease {
            Some(lease) if reply.status == 401 => is_worth_retry = lease.refused(),
            Some(lease) => lease.accepted(None),
            None => {}
        }
        accept(&reply).ok_or_else(|| Failure {
            kind: if is_worth_retry { FailureKind::Busy } else { FailureKind::Lasting },
            reason: reply.describe(server, path),
        })
    }
}

impl Server {
    fn request(&self, path: &str, authorization: Option<String>) -> Result<Reply, ureq::Error> {
        let mut request = self.agent.get(format!("{}/{path}", self.url)).header("accept", ACCEPT);
        if let Some(authorization) = authorization {
            request = request.header("authorization", authorization);
        }
        if let Some(headers) = request.headers_mut() {
            for (name, value) in &self.headers {
                headers.insert(name, value.clone());
            }
        }
        let mut response = request.call()?;
        let body = response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        Ok(Reply { status: response.status().as_u16(), body })
    }
}

#[derive(Clone)]
pub(super) struct Reply {
    pub(super) status: u16,
    pub(super) body: Vec<u8>,
}

impl Reply {
    pub(super) fn is_busy(&self) -> bool {
        matches!(self.status, 408 | 429 | 500 | 502..=504)
    }

    /// The body is never quoted, since gateways echo the request, credentials and all.
    fn describe(&self, server: &Server, path: &str) -> Reason {
        const CHECK_URL: &str = "check the URL and its path";
        match self.status {
            200 => format!("answered /{path} with no schema; {CHECK_URL}").into(),
            401 if server.login.is_some() => "refused the credentials (HTTP 401)".into(),
            401 if server.is_foreign => Reason::from(
                "wants credentials (HTTP 401), and a config file's go only to the registry that \
                 it names; give ",
            )
            .then(Setting::Credentials),
            401 => Reason::from("wants credentials (HTTP 401); give ").then(Setting::Credentials),
            403 => format!("does not permit reading /{path} (HTTP 403)").into(),
            status @ (300..=399 | 404) => {
                format!("answered /{path} with HTTP {status}; {CHECK_URL}").into()
            }
            status => format!("answered /{path} with HTTP {status}").into(),
        }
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

/// Whether it is how a registry fails while it restarts, or a kept connection once it is closed.
fn may_pass(error: &ureq::Error) -> bool {
    use io::ErrorKind::{
        BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, HostUnreachable, Other,
        TimedOut, UnexpectedEof,
    };
    match error {
        ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => true,
        // A SOCKS5 proxy's word that it could not connect is of the kind `Other`.
        ureq::Error::Io(cause) if https::tls_error(error).is_none() => matches!(
            cause.kind(),
            BrokenPipe
                | ConnectionAborted
                | ConnectionRefused
                | ConnectionReset
                | HostUnreachable
                | Other
                | TimedOut
                | UnexpectedEof
        ),
        _ => false,
    }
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
