//! Opening a connection: dialling the broker, asking for its API versions, and logging in by SASL.

use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout};

use super::address::Address;
use super::config::ConnectionConfig;
use super::connection::{CallOptions, Connection};
use super::dial::dial;
use super::retry::MAX_DURATION;
use super::security::sasl::{Sasl, SaslStep};
use super::wire::{ApiVersions, ErrorCode, SaslAuthenticate, SaslHandshake};
use crate::error::{Error, ErrorKind, Result};
use crate::system::BoxFuture;

const UNSUPPORTED_SASL_MECHANISM: ErrorCode = ErrorCode(33);
const ILLEGAL_SASL_STATE: ErrorCode = ErrorCode(34);
const SASL_AUTHENTICATION_FAILED: ErrorCode = ErrorCode(58);

/// The reason that Amazon MSK gives for a failed login when logins come too fast.
const TOO_MANY_CONNECTS: &str = "Too many connects";

/// How long to listen for the alert that a broker sends when it refuses a TLS session.
const ALERT_WAIT: Duration = Duration::from_secs(1);

/// The fraction of a SASL session's lifetime for which its connection is used.
const SESSION_LIFETIME_FRACTION: f64 = 0.8;

/// Opens a connection that is ready for requests. If cached credentials are refused, this tries
/// once more with new ones.
///
/// The future is boxed, so that a program holds only one copy of its code.
pub(super) fn open<'a>(
    config: &'a ConnectionConfig,
    address: &'a Address,
    options: CallOptions<'a>,
) -> BoxFuture<'a, Result<Connection, HandshakeError>> {
    Box::pin(connect_and_log_in(config, address, options))
}

async fn connect_and_log_in(
    config: &ConnectionConfig,
    address: &Address,
    options: CallOptions<'_>,
) -> Result<Connection, HandshakeError> {
    let mut is_second_try = false;
    loop {
        let mut connection = connect(config, address, options).await?;
        let outcome = match &config.sasl {
            Some(sasl) => log_in(&mut connection, sasl, config.timeout, options).await,
            None => Ok(()),
        };
        match outcome {
            Ok(()) => {
                // A client's first connection is to a bootstrap address. Only that address is kept.
                config.tunnels.working_bootstrap.get_or_init(|| address.clone());
                return Ok(connection);
            }
            Err(HandshakeError::StaleCredentials(_)) if !is_second_try => is_second_try = true,
            Err(failure) => return Err(failure),
        }
    }
}

/// Finds out whether the listener wants SASL although none is configured, and if so returns an
/// error that says so. Such a listener answers ApiVersions, and then closes the connection at the
/// next request without giving a reason.
pub(super) fn detect_missing_sasl<'a>(
    config: &'a ConnectionConfig,
    address: &'a Address,
    options: CallOptions<'a>,
) -> BoxFuture<'a, Option<Error>> {
    Box::pin(probe_for_sasl(config, address, options))
}

async fn probe_for_sasl(
    config: &ConnectionConfig,
    address: &Address,
    options: CallOptions<'_>,
) -> Option<Error> {
    if config.sasl.is_some() {
        return None;
    }
    let mut connection = connect(config, address, options).await.ok()?;
    // Any mechanism will do: a SASL listener replies with those that it offers.
    let (code, mechanisms) = connection.call(SaslHandshake("PLAIN"), options).await.ok()?;
    let protocol = if config.tls.is_some() { "SASL_SSL" } else { "SASL_PLAINTEXT" };
    let message = format!(
        "this listener wants SASL; set security.protocol={protocol}, and sasl.mechanism to one of: {}",
        mechanisms.join(", ")
    );
    let wants_sasl =
        matches!(code, ErrorCode::NONE | UNSUPPORTED_SASL_MECHANISM) && !mechanisms.is_empty();
    wants_sasl.then(|| Error::new(ErrorKind::Authentication, message))
}

/// Dials the broker and asks for its API versions, but does not log in.
async fn connect(
    config: &ConnectionConfig,
    address: &Address,
    options: CallOptions<'_>,
) -> Result<Connection> {
    let timed_out = |_| {
        Error::new(
            ErrorKind::Unreachable,
            format!("cannot connect: no answer in {:?}", options.read_timeout),
        )
    };
    let (stream, low_water_mark, endpoint) =
        timeout(options.read_timeout, dial(config, address)).await.map_err(timed_out)??;
    let mut connection = Connection::new(stream, low_water_mark, endpoint, config);
    match connection.call(ApiVersions, options).await {
        Ok((ErrorCode::NONE, versions)) => connection.versions = versions,
        Ok((code, _)) => return Err(code.error()),
        // The listener has answered a plaintext request with a TLS record.
        Err(error) if error.kind() == ErrorKind::Tls => {
            let protocol = if config.sasl.is_some() { "SASL_SSL" } else { "SSL or SASL_SSL" };
            let message = format!("{}; set security.protocol to {protocol}", error.message());
            return Err(error.reworded(ErrorKind::Tls, message));
        }
        Err(error) if error.kind() == ErrorKind::Io => {
            let alert =
                timeout(options.read_timeout.min(ALERT_WAIT), read_tls_alert(config, address))
                    .await;
            return Err(alert.ok().flatten().unwrap_or(error));
        }
        Err(error) => return Err(error),
    }
    Ok(connection)
}

/// Connects again to see whether the broker rejects the client's certificate, and if so returns the
/// reason.
///
/// In TLS 1.3, the broker checks the certificate after the client has finished its handshake.
/// Writing to the closed socket can hide the broker's alert, so this only reads.
async fn read_tls_alert(config: &ConnectionConfig, address: &Address) -> Option<Error> {
    let tls = config.tls.as_ref()?;
    let (mut stream, ..) = dial(config, address).await.ok()?;
    tls.explain(&stream.read_u8().await.err()?)
}

/// Why a connection could not be opened.
pub(super) enum HandshakeError {
    /// The broker takes no more logins for the moment, whatever the credentials.
    RateLimited,
    /// Credentials that used to work were refused, and new ones can be fetched.
    StaleCredentials(Error),
    Other(Error),
}

impl From<Error> for HandshakeError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// The error for a broker that has kept [limiting logins](HandshakeError::RateLimited).
pub(super) fn rate_limit_error() -> Error {
    let message = format!(
        "it limits the rate of new connections, and refuses logins with \"{TOO_MANY_CONNECTS}\""
    );
    Error::new(ErrorKind::Timeout, message)
}

/// Logs in by SASL. `credentials_timeout` limits the wait for credentials, such as an OAuth token.
async fn log_in(
    connection: &mut Connection,
    sasl: &Sasl,
    credentials_timeout: Duration,
    options: CallOptions<'_>,
) -> Result<(), HandshakeError> {
    agree_on_mechanism(connection, sasl.name(), options).await?;
    let timed_out = |_| {
        authentication_error(format!(
            "no {} credentials came in {credentials_timeout:?}",
            sasl.name()
        ))
    };
    let login = timeout(credentials_timeout, sasl.begin(&connection.endpoint.route.name.host))
        .await
        .map_err(timed_out)??;

    let began = Instant::now();
    match authenticate(connection, login.first, options).await {
        Ok(lifetime) => {
            connection.expiry =
                lifetime.map(|it| began + it.min(MAX_DURATION).mul_f64(SESSION_LIFETIME_FRACTION));
            // `status` tells the cache of credentials whether the broker accepted them.
            if let Some(status) = login.status {
                status.accepted(connection.expiry);
            }
            Ok(())
        }
        Err(error) if error.message().contains(TOO_MANY_CONNECTS) => {
            Err(HandshakeError::RateLimited)
        }
        Err(error) if error.kind() == ErrorKind::Authentication => {
            let error = authentication_error(match sasl.user() {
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
            // `refused` records the refusal, and returns whether the credentials had worked before.
            let is_stale = login.status.is_some_and(|status| status.refused());
            Err(if is_stale {
                HandshakeError::StaleCredentials(error)
            } else {
                HandshakeError::Other(error)
            })
        }
        Err(error) => Err(error.into()),
    }
}

async fn agree_on_mechanism(
    connection: &mut Connection,
    name: &str,
    options: CallOptions<'_>,
) -> Result<()> {
    match connection.call(SaslHandshake(name), options).await? {
        (ErrorCode::NONE, _) => Ok(()),
        (UNSUPPORTED_SASL_MECHANISM, offered) => Err(authentication_error(format!(
            "this listener does not take {name}; set sasl.mechanism to one of: {}",
            offered.join(", ")
        ))),
        (ILLEGAL_SASL_STATE, _) => Err(authentication_error(
            "this listener does not use SASL; check the port, or set security.protocol to PLAINTEXT or SSL",
        )),
        (code, _) => Err(code.error()),
    }
}

/// Exchanges the mechanism's messages with the broker. Returns the lifetime of the SASL session, or
/// `None` if it does not expire.
async fn authenticate(
    connection: &mut Connection,
    mut step: SaslStep,
    options: CallOptions<'_>,
) -> Result<Option<Duration>> {
    loop {
        let reply = connection.call(SaslAuthenticate(&step.message), options).await?;
        match reply.code {
            ErrorCode::NONE => {}
            SASL_AUTHENTICATION_FAILED => {
                return Err(authentication_error(
                    reply.message.unwrap_or_else(|| reply.code.to_string()),
                ));
            }
            code => return Err(code.error()),
        }
        match (step.on_reply)(&reply.bytes)? {
            Some(next) => step = next,
            None => return Ok(reply.session_lifetime),
        }
    }
}

fn authentication_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Authentication, message)
}
