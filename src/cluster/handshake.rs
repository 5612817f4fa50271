//! Opening a connection, up to where it can serve requests.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout};

use super::address::Address;
use super::config::Config;
use super::connection::{Connection, Terms};
use super::dial::dial;
use super::retry::ENDLESS;
use super::security::sasl::{Sasl, Step};
use super::wire::{ApiVersions, Code, SaslAuthenticate, SaslHandshake};
use crate::error::{Error, ErrorKind, Result};
use crate::system::BoxFuture;

const UNSUPPORTED_SASL_MECHANISM: Code = Code(33);
const ILLEGAL_SASL_STATE: Code = Code(34);
const SASL_AUTHENTICATION_FAILED: Code = Code(58);

/// What Amazon MSK gives as the reason for a failed login, when they come too fast.
const TOO_MANY_CONNECTS: &str = "Too many connects";

/// How long to listen for the alert that a broker sends when it refuses a TLS session.
const ALERT_WAIT: Duration = Duration::from_secs(1);

/// The share of a session's lifetime for which its connection is used.
const SESSION_SHARE: f64 = 0.8;

/// Boxed, so that a program holds one copy of all this and not one for each caller.
pub(super) fn open<'a>(
    config: &'a Config,
    address: &'a Address,
    terms: Terms<'a>,
) -> BoxFuture<'a, Result<Connection, Failure>> {
    Box::pin(greet_and_log_in(config, address, terms))
}

async fn greet_and_log_in(
    config: &Config,
    address: &Address,
    terms: Terms<'_>,
) -> Result<Connection, Failure> {
    let mut is_second_try = false;
    loop {
        let mut connection = greet(config, address, terms).await?;
        let outcome = match &config.sasl {
            Some(sasl) => log_in(&mut connection, sasl, config.timeout, terms).await,
            None => Ok(()),
        };
        match outcome {
            Ok(()) => {
                config.tunnels.entrance.get_or_init(|| address.clone());
                return Ok(connection);
            }
            Err(Failure::Stale(_)) if !is_second_try => is_second_try = true,
            Err(failure) => return Err(failure),
        }
    }
}

/// The error for a listener that wants SASL, if this one does. Such a listener answers a greeting, and
/// then hangs up at the first real request without a word.
pub(super) fn missing_sasl<'a>(
    config: &'a Config,
    address: &'a Address,
    terms: Terms<'a>,
) -> BoxFuture<'a, Option<Error>> {
    Box::pin(probe_for_sasl(config, address, terms))
}

async fn probe_for_sasl(config: &Config, address: &Address, terms: Terms<'_>) -> Option<Error> {
    if config.sasl.is_some() {
        return None;
    }
    let mut connection = greet(config, address, terms).await.ok()?;
    let (code, mechanisms) = connection.call(SaslHandshake("PLAIN"), terms).await.ok()?;
    let protocol = if config.tls.is_some() { "SASL_SSL" } else { "SASL_PLAINTEXT" };
    let message = format!(
        "this listener wants SASL; set security.protocol={protocol}, and sasl.mechanism to one of: {}",
        mechanisms.join(", ")
    );
    let wants_sasl =
        matches!(code, Code::NONE | UNSUPPORTED_SASL_MECHANISM) && !mechanisms.is_empty();
    wants_sasl.then(|| Error::new(ErrorKind::Authentication, message))
}

async fn greet(config: &Config, address: &Address, terms: Terms<'_>) -> Result<Connection> {
    let silent = |_| {
        Error::new(
            ErrorKind::Unreachable,
            format!("cannot connect: no answer in {:?}", terms.stall),
        )
    };
    let (stream, endpoint) =
        timeout(terms.stall, dial(config, address)).await.map_err(silent)??;
    let mut connection = Connection::new(stream, endpoint, config);
    match connection.call(ApiVersions, terms).await {
        Ok((Code::NONE, versions)) => connection.versions = versions,
        Ok((code, _)) => return Err(code.error()),
        Err(error) if error.kind() == ErrorKind::Tls => {
            let protocol = if config.sasl.is_some() { "SASL_SSL" } else { "SSL or SASL_SSL" };
            let message = format!("{}; set security.protocol to {protocol}", error.message());
            return Err(error.reworded(ErrorKind::Tls, message));
        }
        Err(error) if error.kind() == ErrorKind::Io => {
            let refusal = timeout(terms.stall.min(ALERT_WAIT), tls_refusal(config, address)).await;
            return Err(refusal.ok().flatten().unwrap_or(error));
        }
        Err(error) => return Err(error),
    }
    Ok(connection)
}

/// TLS 1.3 judges the client's certificate after the client has finished its handshake. Writing to
/// the closed socket can hide the verdict, so this only listens.
async fn tls_refusal(config: &Config, address: &Address) -> Option<Error> {
    let tls = config.tls.as_ref()?;
    let (mut stream, _) = dial(config, address).await.ok()?;
    tls.explain(&stream.read_u8().await.err()?)
}

pub(super) enum Failure {
    /// The broker takes no more logins for the moment, whatever the credentials.
    Crowded,
    /// Credentials that used to work were refused, and new ones can be had.
    Stale(Error),
    Other(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// The error for a broker that has stayed [crowded](Failure::Crowded).
pub(super) fn crowded() -> Error {
    let message = format!(
        "it limits the rate of new connections, and refuses logins with \"{TOO_MANY_CONNECTS}\""
    );
    Error::new(ErrorKind::Timeout, message)
}

async fn log_in(
    connection: &mut Connection,
    sasl: &Sasl,
    backoff: Duration,
    terms: Terms<'_>,
) -> Result<(), Failure> {
    agree_on_mechanism(connection, sasl.name(), terms).await?;
    let slow = |_| refusal(format!("no {} credentials came in {backoff:?}", sasl.name()));
    let login = timeout(backoff, sasl.begin(&connection.endpoint.route.name.host))
        .await
        .map_err(slow)??;

    let began = Instant::now();
    match exchange(connection, login.first, terms).await {
        Ok(lifetime) => {
            connection.expiry = lifetime.map(|it| began + it.min(ENDLESS).mul_f64(SESSION_SHARE));
            login.lease.inspect(|lease| lease.accepted(connection.expiry));
            Ok(())
        }
        Err(error) if error.message().contains(TOO_MANY_CONNECTS) => Err(Failure::Crowded),
        Err(error) if error.kind() == ErrorKind::Authentication => {
            let error = refusal(match sasl.user() {
                Some(user) => format!(
                    "{} login as {user} failed ({}); check the user name and the password",
                    sasl.name(),
                    error.message()
                ),
                None => format!(
                    "{} login failed ({}); its credentials may be wrong or expired",
                    sasl.name(),
                    error.message()
                ),
            });
            let is_stale = login.lease.is_some_and(|lease| lease.refused());
            Err(if is_stale { Failure::Stale(error) } else { Failure::Other(error) })
        }
        Err(error) => Err(error.into()),
    }
}

async fn agree_on_mechanism(
    connection: &mut Connection,
    name: &str,
    terms: Terms<'_>,
) -> Result<()> {
    match connection.call(SaslHandshake(name), terms).await? {
        (Code::NONE, _) => Ok(()),
        (UNSUPPORTED_SASL_MECHANISM, offered) => Err(refusal(format!(
            "this listener does not take {name}; set sasl.mechanism to one of: {}",
            offered.join(", ")
        ))),
        (ILLEGAL_SASL_STATE, _) => Err(refusal(
            "this listener does not use SASL; check the port, or set security.protocol to PLAINTEXT or SSL",
        )),
        (code, _) => Err(code.error()),
    }
}

/// Gives the session's lifetime, if it has one.
async fn exchange(
    connection: &mut Connection,
    mut step: Step,
    terms: Terms<'_>,
) -> Result<Option<Duration>> {
    loop {
        let reply = connection.call(SaslAuthenticate(&step.message), terms).await?;
        match reply.code {
            Code::NONE => {}
            SASL_AUTHENTICATION_FAILED => {
                return Err(refusal(reply.message.unwrap_or_else(|| reply.code.to_string())));
            }
            code => return Err(code.error()),
        }
        match (step.on_reply)(&reply.bytes)? {
            Some(next) => step = next,
            None => return Ok(reply.session_lifetime),
        }
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Authentication, message)
}
