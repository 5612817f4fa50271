//! Starts TLS sessions on the sockets to brokers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, io};

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::BufReader;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::explain::{NOT_TLS, TlsSetup, explain};
use super::identity::IdentityResolver;
use super::verify::{BrokerVerifier, CertificateChecks};
use super::{Tls, system_roots};
use crate::cluster::security::{BoxFuture, Encryption};
use crate::cluster::stream::ByteStream;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::KIB;

/// rustls reads 4 KiB at a time, which would be a system call each.
const SOCKET_BUFFER_BYTES: usize = 128 * KIB;

struct BrokerConnector {
    connector: TlsConnector,
    setup: TlsSetup,
    /// Whether any handshake has succeeded. If so, a handshake that is cut short means that a
    /// broker is going down, and is retried. If not, it means that the listener does not speak TLS.
    has_worked: AtomicBool,
}

impl Tls {
    /// Builds the rustls configuration. This loads the system's root certificates if they are
    /// needed.
    pub(in crate::cluster) fn into_encryption(self) -> Arc<dyn Encryption> {
        let setup = TlsSetup {
            has_own_roots: self.roots.is_some(),
            has_identity: !self.identities.is_empty(),
        };
        let roots = match self.checks {
            CertificateChecks::Nothing => Vec::new(),
            _ => self.roots.unwrap_or_else(system_roots),
        };
        let verifier = BrokerVerifier::new(
            self.checks,
            roots,
            self.provider.signature_verification_algorithms,
        );
        let has_suites = |version: &&_| {
            self.provider.cipher_suites.iter().any(|suite| suite.version() == *version)
        };
        let versions: Vec<_> = rustls::ALL_VERSIONS.iter().copied().filter(has_suites).collect();
        let identities = self.identities.into_iter().map(|identity| identity.certified).collect();
        let config = ClientConfig::builder_with_provider(Arc::new(self.provider))
            .with_protocol_versions(&versions)
            .expect("there is a suite, and its version is among these")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(Arc::new(IdentityResolver(identities)));
        Arc::new(BrokerConnector {
            connector: Arc::new(config).into(),
            setup,
            has_worked: AtomicBool::new(false),
        })
    }
}

impl Encryption for BrokerConnector {
    fn start<'a>(&'a self, tcp: TcpStream, host: &'a str) -> BoxFuture<'a, Result<ByteStream>> {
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
                .connect(name, BufReader::with_capacity(SOCKET_BUFFER_BYTES, tcp))
                .await
                .map_err(|error| self.handshake_error(error))?;
            self.has_worked.store(true, Ordering::Relaxed);
            Ok(Box::new(session) as ByteStream)
        })
    }

    fn explain(&self, error: &io::Error) -> Option<Error> {
        Some(Error::new(ErrorKind::Tls, explain(error.get_ref()?.downcast_ref()?, self.setup)))
    }
}

impl BrokerConnector {
    fn handshake_error(&self, error: io::Error) -> Error {
        if let Some(explained) = self.explain(&error) {
            return explained;
        }
        let failure = if self.has_worked.load(Ordering::Relaxed) {
            Error::new(ErrorKind::Io, format!("the TLS handshake was cut short: {error}"))
        } else {
            let message = format!("the connection was closed during the handshake: {NOT_TLS}");
            Error::new(ErrorKind::Tls, message)
        };
        failure.caused_by(error)
    }
}

impl fmt::Debug for BrokerConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").field("setup", &self.setup).finish_non_exhaustive()
    }
}
