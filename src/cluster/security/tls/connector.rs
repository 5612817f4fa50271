//! Starting a TLS session on a socket.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::explain::{Brought, NOT_TLS, explain};
use super::identity::Identities;
use super::verify::{Checks, Verifier};
use super::{Tls, system_roots};
use crate::cluster::security::{BoxFuture, Encryption};
use crate::cluster::stream::Stream;
use crate::error::{Error, ErrorKind, Result};

struct Connector {
    connector: TlsConnector,
    brought: Brought,
    /// Once a handshake has worked, one that is cut short means a broker going down, and is worth another try.
    has_worked: AtomicBool,
}

impl Tls {
    pub(in crate::cluster) fn into_encryption(self) -> Arc<dyn Encryption> {
        let brought =
            Brought { own_roots: self.roots.is_some(), identity: !self.identities.is_empty() };
        let roots = match self.checks {
            Checks::Nothing => Vec::new(),
            _ => self.roots.unwrap_or_else(system_roots),
        };
        let verifier =
            Verifier::new(self.checks, roots, self.provider.signature_verification_algorithms);
        let has_suites = |version: &&_| {
            self.provider.cipher_suites.iter().any(|suite| suite.version() == *version)
        };
        let versions: Vec<_> = rustls::ALL_VERSIONS.iter().copied().filter(has_suites).collect();
        let identities = self.identities.into_iter().map(|(certified, _)| certified).collect();
        let config = ClientConfig::builder_with_provider(Arc::new(self.provider))
            .with_protocol_versions(&versions)
            .expect("there is a suite, and its version is among these")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(Arc::new(Identities(identities)));
        Arc::new(Connector {
            connector: Arc::new(config).into(),
            brought,
            has_worked: AtomicBool::new(false),
        })
    }
}

impl Encryption for Connector {
    fn start<'a>(&'a self, tcp: TcpStream, host: &'a str) -> BoxFuture<'a, Result<Stream>> {
        Box::pin(async move {
            // Certificates never have the final dot of an absolute name.
            let name = ServerName::try_from(host.strip_suffix('.').unwrap_or(host).to_owned())
                .map_err(|_| {
                    Error::new(
                        ErrorKind::Tls,
                        "TLS cannot verify this host name, which is not a valid one",
                    )
                })?;
            let session = self
                .connector
                .connect(name, tcp)
                .await
                .map_err(|error| self.handshake_error(&error))?;
            self.has_worked.store(true, Ordering::Relaxed);
            Ok(Box::new(session) as Stream)
        })
    }

    fn explain(&self, error: &io::Error) -> Option<Error> {
        Some(Error::new(ErrorKind::Tls, explain(error.get_ref()?.downcast_ref()?, self.brought)))
    }
}

impl Connector {
    fn handshake_error(&self, error: &io::Error) -> Error {
        self.explain(error).unwrap_or_else(|| match self.has_worked.load(Ordering::Relaxed) {
            true => Error::new(ErrorKind::Io, format!("the TLS handshake was cut short: {error}")),
            false => Error::new(
                ErrorKind::Tls,
                format!("the connection was closed during the handshake: {NOT_TLS}"),
            ),
        })
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("brought", &self.brought).finish_non_exhaustive()
    }
}
