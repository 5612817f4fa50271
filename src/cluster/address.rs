//! The address of a broker or a proxy, and how it is parsed from text.

use std::fmt;
use std::net::{Ipv6Addr, SocketAddr};
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, ErrorKind, Result};

const DEFAULT_PORT: u16 = 9092;

/// A host and a port.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Address {
    /// A host name or an IP address. An IPv6 address is stored without brackets.
    pub(crate) host: Arc<str>,
    pub(crate) port: u16,
}

impl Address {
    pub(crate) fn new(host: &str, port: u16) -> Self {
        let bare = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        Self { host: bare.unwrap_or(host).into(), port }
    }

    /// The socket address, or `None` if the host is a name that needs a DNS look-up.
    pub(crate) fn numeric(&self) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.host.parse().ok()?, self.port))
    }
}

impl FromStr for Address {
    type Err = Error;

    /// Parses `host` or `host:port`. A listener name in front, such as `SSL://`, is ignored.
    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.contains('@') {
            // The text before `@` may be a password, so the error does not quote it.
            return Err(Error::new(
                ErrorKind::Config,
                "a broker's address cannot hold a user or a password",
            ));
        }
        if text.contains('=') {
            // The text after `=` may be another setting's secret, so the error does not quote it.
            return Err(Error::new(ErrorKind::Config, "a broker's address cannot hold a `=`"));
        }
        let bare = text.split_once("://").map_or(text, |(_, rest)| rest);
        // The last colon starts a port, unless it is part of an IPv6 address.
        let address = match bare.rsplit_once(':') {
            Some((host, port)) if !bare.ends_with(']') && bare.parse::<Ipv6Addr>().is_err() => {
                port.parse().ok().map(|port| Self::new(host, port))
            }
            _ => Some(Self::new(bare, DEFAULT_PORT)),
        };
        let is_host = |host: &str| !host.is_empty() && !host.contains([' ', ',', '/', '[', ']']);
        address.filter(|address| is_host(&address.host)).ok_or_else(|| {
            Error::new(
                ErrorKind::Config,
                format!("`{text}` is not an address such as kafka:9092 or [::1]:9092"),
            )
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_accepted_form_and_never_quotes_a_secret() {
        for (text, expected) in [
            ("kafka", "kafka:9092"),
            (" kafka:1 ", "kafka:1"),
            ("SASL_SSL://kafka:9093", "kafka:9093"),
            ("::1", "[::1]:9092"),
            ("[::1]", "[::1]:9092"),
            ("[::1]:7", "[::1]:7"),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), expected);
        }
        for text in ["", ":9092", "kafka:", "kafka:65536", "a b:1", "[::1:7"] {
            assert_eq!(text.parse::<Address>().unwrap_err().kind(), ErrorKind::Config, "{text}");
        }
        for text in ["me:secret@kafka:1", "kafka:1 db.pass=secret", "kafkapass=secret"] {
            assert!(!text.parse::<Address>().unwrap_err().to_string().contains("secret"));
        }
    }
}
