//! Connecting through a SOCKS5 proxy, with or without a user name and a password.

use std::fmt;

use percent_encoding::percent_decode_str;
use tokio::net::TcpStream;
use tokio_socks::Error as SocksError;
use tokio_socks::tcp::Socks5Stream;

use super::pattern::AddressPattern;
use super::proxy::Proxy;
use crate::cluster::address::Address;
use crate::error::{Error, ErrorKind, Result};
use crate::system::BoxFuture;

const DEFAULT_PORT: u16 = 1080;

pub(crate) struct Socks5 {
    pub(crate) address: Address,
    pub(crate) login: Option<ProxyLogin>,
}

pub(crate) struct ProxyLogin {
    pub(crate) user: String,
    pub(crate) password: String,
}

impl Socks5 {
    /// Parses `[USER:PASSWORD@]HOST[:PORT]`, with or without a URL scheme in front. Errors quote
    /// none of the text, since any part of malformed text may be the password.
    pub(crate) fn new(text: &str) -> Result<Self> {
        // If a colon comes before the `://`, that `://` is part of a password.
        let url = text.trim_start().split_once("://").filter(|(scheme, _)| !scheme.contains(':'));
        let rest = url.map_or(text, |(_, rest)| rest);
        let (login, host_and_port) = match rest.rsplit_once('@') {
            Some((login, host_and_port)) => {
                (Some(ProxyLogin::new(login, url.is_some())?), host_and_port)
            }
            None => (None, rest),
        };
        let host_and_port = AddressPattern::new(host_and_port)
            .map_err(|_| malformed("must be HOST:PORT or USER:PASSWORD@HOST:PORT"))?;
        Ok(Self { address: host_and_port.with_default_port(DEFAULT_PORT), login })
    }

    /// Converts the SOCKS5 library's error to one whose message says what the proxy did.
    fn explain(&self, error: SocksError) -> Error {
        let refused = |cause: &str| Error::new(ErrorKind::Authentication, cause);
        let cause = match error {
            SocksError::NoAcceptableAuthMethods | SocksError::AuthorizationRequired => {
                return refused(match self.login {
                    None => "it wants a login; give it as USER:PASSWORD@HOST:PORT",
                    Some(_) => "it wants another kind of login than a user name and a password",
                });
            }
            SocksError::PasswordAuthFailure(_) => {
                return refused("it refused the login; check the user name and the password");
            }
            // OpenSSH closes the connection if it cannot reach the target, and so do many servers
            // that are not proxies at all.
            SocksError::Io(_) => {
                "it hung up, so it cannot reach this address or does not speak SOCKS5"
            }
            SocksError::InvalidResponseVersion
            | SocksError::InvalidReservedByte
            | SocksError::UnknownAddressType => "it does not speak SOCKS5",
            SocksError::InvalidTargetAddress(cause) => cause,
            SocksError::ConnectionNotAllowedByRuleset => "its rules do not allow this address",
            SocksError::NetworkUnreachable => "network unreachable",
            SocksError::HostUnreachable => "host unreachable",
            SocksError::ConnectionRefused => "connection refused",
            SocksError::TtlExpired => "timed out",
            SocksError::AddressTypeNotSupported => "it does not support this kind of address",
            _ => "it cannot reach this address",
        };
        Error::new(ErrorKind::Unreachable, cause)
    }
}

impl Proxy for Socks5 {
    fn address(&self) -> &Address {
        &self.address
    }

    fn connect_to<'a>(
        &'a self,
        socket: &'a mut TcpStream,
        target: &'a Address,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let target = (&*target.host, target.port);
            let outcome = match &self.login {
                Some(ProxyLogin { user, password }) => {
                    Socks5Stream::connect_with_password_and_socket(socket, target, user, password)
                        .await
                }
                None => Socks5Stream::connect_with_socket(socket, target).await,
            };
            outcome.map(drop).map_err(|error| self.explain(error))
        })
    }
}

impl fmt::Debug for Socks5 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Socks5").field("address", &self.address).finish_non_exhaustive()
    }
}

impl ProxyLogin {
    /// Parses `USER:PASSWORD`. In a URL, both parts are percent-encoded.
    fn new(text: &str, is_in_url: bool) -> Result<Self> {
        let field = |text: &str| {
            let text =
                if is_in_url { percent_decode_str(text).decode_utf8().ok()? } else { text.into() };
            (1..=255).contains(&text.len()).then(|| text.into_owned())
        };
        text.split_once(':')
            .and_then(|(user, password)| {
                Some(Self { user: field(user)?, password: field(password)? })
            })
            .ok_or_else(|| {
                malformed("needs a login of USER:PASSWORD, each 1 to 255 bytes of UTF-8")
            })
    }
}

fn malformed(cause: &str) -> Error {
    Error::new(ErrorKind::Config, format!("the SOCKS5 proxy {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_accepted_form_of_proxy() {
        for (text, address, login) in [
            ("proxy", "proxy:1080", None),
            ("socks5h://[::1]:7", "[::1]:7", None),
            ("me:a:b@c://%40@proxy:7", "proxy:7", Some(("me", "a:b@c://%40"))),
            ("socks5://m%3Ae:%40ä@proxy", "proxy:1080", Some(("m:e", "@ä"))),
        ] {
            let proxy = Socks5::new(text).unwrap();
            assert_eq!(proxy.address.to_string(), address);
            assert_eq!(proxy.login.as_ref().map(|it| (&*it.user, &*it.password)), login);
        }
    }

    #[test]
    fn a_malformed_proxy_is_not_quoted() {
        let long = format!("me:{}@proxy", "s3cret".repeat(43));
        for (text, cause) in [
            ("me:s3cret", "must be HOST:PORT"),
            ("me:s3cret@", "must be HOST:PORT"),
            ("proxy:1080@me:s3cret", "must be HOST:PORT"),
            ("s3cret@proxy", "USER:PASSWORD"),
            (":s3cret@proxy", "1 to 255"),
            (&long, "1 to 255"),
            ("socks5://me:s3cret%ff@proxy", "UTF-8"),
        ] {
            let error = format!("{:?}", Socks5::new(text).unwrap_err());
            assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
        }
    }
}
