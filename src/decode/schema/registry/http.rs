//! Sends blocking HTTP requests to a schema registry, retries them, and explains their failures.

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

/// The pause before a busy or restarting registry is asked again. It doubles at each retry, up to
/// `LONGEST_PAUSE`.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// For this long after a request has run out of time, other requests are not retried. Otherwise a
/// search would wait out the whole time-out for each schema id that it meets during an outage.
const OUTAGE_MEMORY: Duration = Duration::from_secs(5);
const MAX_REPLY_BYTES: u64 = 16 << 20;
const ACCEPT: &str = "application/vnd.schemaregistry.v1+json, application/json, */*;q=0.5";

/// An HTTP client for one registry, which may have several instances: servers with the same
/// schemas, each at its own URL.
pub(super) struct RegistryHttp {
    /// The registry's instances, in the order in which they are tried.
    instances: Vec<Instance>,
    /// How long a request is retried.
    timeout: Duration,
    /// How long a failure to connect is retried, while no instance has ever answered.
    first_contact_timeout: Duration,
    /// Whether any instance has ever sent an HTTP reply.
    has_answered: AtomicBool,
    /// When a request last ran out of time.
    gave_up_at: Mutex<Option<Instant>>,
}

/// One instance of a registry, and how to send it a request.
pub(super) struct Instance {
    /// The base URL. It holds no credentials, so it may be shown.
    pub(super) url: String,
    /// The URL and the proxy, as error messages show them.
    pub(super) name: String,
    pub(super) agent: Agent,
    pub(super) credentials: Option<HttpCredentials>,
    /// Extra headers for every request.
    pub(super) headers: Vec<(HeaderName, HeaderValue)>,
    /// Whether the config file names another registry, so that its credentials were withheld.
    pub(super) withholds_credentials: bool,
}

/// What goes in a request's `Authorization` header.
#[derive(Clone)]
pub(super) enum HttpCredentials {
    /// `USER:PASSWORD`, for basic authentication.
    Basic(String),
    /// An OAUTHBEARER mechanism, which supplies bearer tokens as it does for a broker.
    Bearer(Sasl),
}

impl HttpCredentials {
    /// Fails unless the text has the form `USER:PASSWORD`.
    pub(super) fn basic(user: &str) -> Result<Self, Reason> {
        let credentials = user.contains(':').then(|| Self::Basic(user.into()));
        credentials
            .ok_or_else(|| "the schema registry's user is not of the form USER:PASSWORD".into())
    }
}

/// Why one request to one instance failed.
#[derive(Clone)]
struct RequestFailure {
    kind: FailureKind,
    reason: Reason,
}

#[derive(Clone, Copy, PartialEq)]
enum FailureKind {
    /// The instance answered, but may answer better later: it is overloaded, or a token has
    /// expired.
    Busy,
    /// The connection failed in a way that a restart would explain.
    Unreachable,
    /// Asking this instance again would not help.
    Permanent,
}

impl RegistryHttp {
    pub(super) fn new(
        instances: Vec<Instance>,
        timeout: Duration,
        first_contact_timeout: Duration,
    ) -> Self {
        Self {
            instances,
            timeout,
            first_contact_timeout,
            has_answered: AtomicBool::new(false),
            gave_up_at: Mutex::new(None),
        }
    }

    pub(super) fn urls(&self) -> impl Iterator<Item = &str> {
        self.instances.iter().map(|instance| instance.url.as_str())
    }

    /// Fetches `path`, and parses the body with `read`, which returns `None` if it is malformed.
    /// Returns `Ok(None)` if the registry says that the resource does not exist.
    pub(super) fn get<T>(
        &self,
        path: &str,
        read: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Option<T>> {
        self.ask(path, |reply| match reply.status {
            200 => read(&reply.body).map(Some),
            404 if reply.means_not_found(path) => Some(None),
            _ => None,
        })
    }

    /// Requests `path` from each instance in order, until `accept` returns `Some` for a reply. If
    /// none does, this pauses and starts again, for as long as some instance may still recover.
    pub(super) fn ask<T>(&self, path: &str, accept: impl Fn(&HttpReply) -> Option<T>) -> Result<T> {
        let start = Instant::now();
        let mut pause = FIRST_PAUSE;
        let mut failures: Vec<Option<RequestFailure>> = vec![None; self.instances.len()];
        loop {
            for (instance, last) in self.instances.iter().zip(&mut failures) {
                if last.as_ref().is_some_and(|failure| failure.kind == FailureKind::Permanent) {
                    continue;
                }
                match self.attempt(instance, path, &accept) {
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
        let may_recover =
            failures.iter().flatten().any(|failure| failure.kind != FailureKind::Permanent);
        let reasons = self.instances.iter().zip(failures.into_iter().flatten());
        let reasons = reasons.map(|(instance, failure)| {
            Reason::from(format!("the schema registry at {} ", instance.name)).then(failure.reason)
        });
        let all = reasons.reduce(|all, next| all.then("; ").then(next));
        Err(Error::new(ErrorKind::Registry, all.expect("there is an instance"))
            .retriable_if(may_recover))
    }

    /// For how long a request that fails in this way is retried. Zero means no retry.
    fn time_limit(&self, kind: FailureKind) -> Duration {
        if lock(&self.gave_up_at).is_some_and(|at| at.elapsed() < OUTAGE_MEMORY) {
            return Duration::ZERO;
        }
        match kind {
            FailureKind::Permanent => Duration::ZERO,
            FailureKind::Unreachable if !self.has_answered.load(Ordering::Relaxed) => {
                self.first_contact_timeout
            }
            FailureKind::Unreachable | FailureKind::Busy => self.timeout,
        }
    }

    /// Sends one request to one instance. If it carries a cached token, the token cache is told
    /// whether the registry accepted it.
    fn attempt<T>(
        &self,
        instance: &Instance,
        path: &str,
        accept: impl Fn(&HttpReply) -> Option<T>,
    ) -> Result<T, RequestFailure> {
        let (authorization, token_status) = match &instance.credentials {
            None => (None, None),
            Some(HttpCredentials::Basic(user)) => {
                (Some(format!("Basic {}", BASE64_STANDARD.encode(user))), None)
            }
            Some(HttpCredentials::Bearer(mechanism)) => {
                let (token, token_status) =
                    mechanism.wait_for_token().map_err(|why| RequestFailure {
                        kind: FailureKind::Permanent,
                        reason: format!("needs a token: {why}").into(),
                    })?;
                (Some(format!("Bearer {token}")), Some(token_status))
            }
        };
        let reply = instance.request(path, authorization).map_err(|error| RequestFailure {
            kind: if is_transient(&error) {
                FailureKind::Unreachable
            } else {
                FailureKind::Permanent
            },
            reason: describe(&error),
        })?;
        self.has_answered.store(true, Ordering::Relaxed);
        let mut is_worth_retry = reply.is_busy();
        match token_status {
            // `refused` discards the token. It returns true if the token had worked before, and so
            // has probably expired.
            Some(token_status) if reply.status == 401 => is_worth_retry = token_status.refused(),
            Some(token_status) => token_status.accepted(None),
            None => {}
        }
        accept(&reply).ok_or_else(|| RequestFailure {
            kind: if is_worth_retry { FailureKind::Busy } else { FailureKind::Permanent },
            reason: reply.describe(instance, path),
        })
    }
}

impl Instance {
    fn request(&self, path: &str, authorization: Option<String>) -> Result<HttpReply, ureq::Error> {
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
        Ok(HttpReply { status: response.status().as_u16(), body })
    }
}

#[derive(Clone)]
pub(super) struct HttpReply {
    pub(super) status: u16,
    pub(super) body: Vec<u8>,
}

impl HttpReply {
    /// Whether the status is one of a temporary failure.
    pub(super) fn is_busy(&self) -> bool {
        matches!(self.status, 408 | 429 | 500 | 502..=504)
    }

    /// Explains a reply that was not accepted, in words that follow the registry's name. The body
    /// is never quoted, since gateways echo the request with its credentials.
    fn describe(&self, instance: &Instance, path: &str) -> Reason {
        const CHECK_URL: &str = "check the URL and its path";
        match self.status {
            200 => format!("answered /{path} with no schema; {CHECK_URL}").into(),
            401 if instance.credentials.is_some() => "refused the credentials (HTTP 401)".into(),
            401 if instance.withholds_credentials => Reason::from(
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
    /// For a missing schema, Confluent's reply has a five-digit error code, 404xx, and Apicurio's
    /// names an exception. Older registries have no path for GUIDs or references, so any 404 for
    /// those paths counts as not found.
    fn means_not_found(&self, path: &str) -> bool {
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let names_exception = |member: &str| {
            let text = json[member].as_str().unwrap_or_default();
            ["Artifact", "Version", "Content"]
                .iter()
                .any(|it| text.contains(&format!("{it}NotFound")))
        };
        json["error_code"].as_u64().is_some_and(|code| code / 100 == 404)
            || ["name", "detail"].into_iter().any(names_exception)
            || path.starts_with("schemas/guids/")
            || path.ends_with("/references")
    }
}

/// Whether an error is one that a restarting registry or a closed keep-alive connection causes.
fn is_transient(error: &ureq::Error) -> bool {
    use io::ErrorKind::{
        BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, HostUnreachable, Other,
        TimedOut, UnexpectedEof,
    };
    match error {
        ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed => true,
        // When a SOCKS5 proxy reports that it could not connect, the kind is `Other`.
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

/// Explains a failure to get any reply, in words that follow the registry's name.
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
