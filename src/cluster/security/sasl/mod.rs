//! What all SASL mechanisms share, and the mechanism PLAIN.
//!
//! A mechanism does no I/O with the broker. It produces a [`SaslStep`], which is a message to send and
//! a function that turns the broker's reply into the next step. `cluster::handshake` drives the
//! steps.

#[cfg(feature = "aws")]
pub(super) mod aws;
mod cache;
mod command;
#[cfg(feature = "kerberos")]
pub(super) mod kerberos;
mod oauth;
#[cfg(feature = "oidc")]
pub(super) mod oidc;
#[cfg(feature = "scram")]
mod scram;
pub(super) mod unsecured;

use std::fmt;
use std::sync::Arc;

pub(crate) use cache::CredentialStatus;

use super::{BoxFuture, config_error};
use crate::error::{Error, ErrorKind, Result};

/// How a client proves who it is. Pass it to [`ClientBuilder::sasl`](crate::ClientBuilder::sasl).
///
/// When a broker limits a session's lifetime, the client logs in again on a new connection before
/// the session ends, so a scan can outlive its credentials. `Debug` shows the mechanism alone.
#[derive(Clone)]
pub struct Sasl {
    /// The mechanism's name in the SASL handshake.
    name: &'static str,
    /// The user's name, for error messages, if the mechanism has one.
    user: Option<String>,
    extensions: Vec<(String, String)>,
    mechanism: Arc<dyn Mechanism>,
}

impl Sasl {
    /// PLAIN. The password crosses the network as it is, so use it with TLS.
    pub fn plain(user: impl Into<String>, password: impl Into<String>) -> Self {
        let user = user.into();
        Self::new("PLAIN", Some(user.clone()), Plain { user, password: password.into() })
    }

    /// Adds an extension to an OAUTHBEARER or SCRAM login, such as Confluent Cloud's `logicalCluster`,
    /// or `tokenauth=true` for a delegation token. The other mechanisms have none.
    #[must_use]
    pub fn extension(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let name = name.into();
        self.extensions.retain(|(known, _)| *known != name);
        self.extensions.push((name, value.into()));
        self
    }

    fn new(name: &'static str, user: Option<String>, mechanism: impl Mechanism + 'static) -> Self {
        Self { name, user, extensions: Vec::new(), mechanism: Arc::new(mechanism) }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Fetches the credentials and starts a login to the broker whose advertised name is `host`.
    pub(crate) async fn begin(&self, host: &str) -> Result<LoginAttempt> {
        for (name, value) in &self.extensions {
            if name.is_empty()
                || !name.bytes().all(|b| b.is_ascii_alphabetic())
                || value.contains(char::is_control)
            {
                return Err(config_error(
                    "a SASL extension needs a name of letters and a value of printable text",
                ));
            }
        }
        self.mechanism.begin(host, &self.extensions).await
    }

    pub(crate) fn extension_value(&self, name: &str) -> Option<&str> {
        self.extensions.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Returns a bearer token, and blocks while it is fetched. The caller may be inside a Tokio
    /// runtime, where `block_on` would panic, so the fetch runs in a new runtime on its own thread.
    pub(crate) fn wait_for_token(&self) -> Result<(String, CredentialStatus)> {
        let token = self.mechanism.token();
        let token = token.ok_or_else(|| config_error(format!("{} has no token", self.name)))?;
        let io_error =
            |error: std::io::Error| Error::new(ErrorKind::Io, error.to_string()).caused_by(error);
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let fetch = move || runtime.enable_all().build().map_err(io_error)?.block_on(token);
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().spawn_scoped(scope, fetch).map_err(io_error)?;
            thread.join().map_err(|_| login_error("the thread that fetches a token panicked"))?
        })
    }
}

impl fmt::Debug for Sasl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sasl").field("mechanism", &self.name).finish_non_exhaustive()
    }
}

/// SASL extensions, as pairs of a name and a value.
type Extensions = [(String, String)];

/// A SASL mechanism together with its credentials.
trait Mechanism: Send + Sync {
    /// Starts a login to the broker whose advertised name is `host`.
    fn begin<'a>(
        &'a self,
        host: &'a str,
        extensions: &'a Extensions,
    ) -> BoxFuture<'a, Result<LoginAttempt>>;

    /// Returns the bearer token for use over HTTP, or `None` if this mechanism has no tokens.
    fn token(&self) -> Option<BoxFuture<'_, Result<(String, CredentialStatus)>>> {
        None
    }
}

/// A login that is ready to send its first message.
pub(crate) struct LoginAttempt {
    pub(crate) first: SaslStep,
    /// The handle through which the caller reports whether the broker accepted the credentials. It
    /// is `None` for credentials that cannot be fetched again, such as a password.
    pub(crate) status: Option<CredentialStatus>,
}

/// A message for the broker, and what to do with its reply.
pub(crate) struct SaslStep {
    pub(crate) message: Vec<u8>,
    pub(crate) on_reply: OnReply,
}

/// Takes the broker's reply, and returns the next step, or `None` once the login is complete.
type OnReply = Box<dyn FnOnce(&[u8]) -> Result<Option<SaslStep>> + Send>;

impl SaslStep {
    fn new(
        message: impl Into<Vec<u8>>,
        on_reply: impl FnOnce(&[u8]) -> Result<Option<SaslStep>> + Send + 'static,
    ) -> Self {
        Self { message: message.into(), on_reply: Box::new(on_reply) }
    }

    /// Makes a step after which the login is complete, unless the broker reports an error.
    fn last(message: impl Into<Vec<u8>>) -> Self {
        Self::new(message, |_| Ok(None))
    }
}

struct Plain {
    user: String,
    password: String,
}

impl Mechanism for Plain {
    fn begin<'a>(&'a self, _: &'a str, _: &'a Extensions) -> BoxFuture<'a, Result<LoginAttempt>> {
        Box::pin(async move {
            if self.user.contains('\0') || self.password.contains('\0') {
                return Err(config_error(
                    "PLAIN cannot carry a NUL character in a user name or a password",
                ));
            }
            Ok(LoginAttempt {
                first: SaslStep::last(format!("\0{}\0{}", self.user, self.password)),
                status: None,
            })
        })
    }
}

fn login_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Authentication, message.into())
}

/// Runs blocking work on a new thread. Tokio's blocking pool is not used, since the runtime's
/// shutdown would wait for work whose caller has given up.
async fn on_login_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().name("kseek-login".into());
    thread.spawn(move || _ = sender.send(work())).map_err(|error| {
        let message = format!("cannot start a thread to fetch credentials: {error}");
        Error::new(ErrorKind::Io, message).caused_by(error)
    })?;
    receiver.await.map_err(|_| login_error("the thread that fetches credentials panicked"))?
}

/// Percent-encodes everything but the unreserved characters of RFC 3986.
fn percent_encode(text: &str) -> String {
    use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
