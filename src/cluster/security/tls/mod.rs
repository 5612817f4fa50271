//! A client's TLS settings. The implementation is rustls, with ring for cryptography.

mod connector;
mod contents;
mod explain;
mod identity;
mod jks;
mod keys;
mod store;
mod verify;
mod version_1;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::{ProtocolVersion, SupportedCipherSuite};

pub use store::TlsStore;

use self::identity::ClientIdentity;
use self::verify::CertificateChecks;
use super::config_error;
use crate::error::Result;

/// The CAs that a client trusts, and the certificate that it presents. Pass it to
/// [`ClientBuilder::tls`](crate::ClientBuilder::tls).
///
/// A broker's certificate is checked against the name that the broker advertises, even if the
/// connection goes through a tunnel.
///
/// ```no_run
/// use kseek::{Tls, TlsStore};
///
/// let tls = Tls::new()
///     .trust(&TlsStore::file("ca.pem"))?
///     .identity(&TlsStore::file("client.jks").password("changeit"))?;
/// # Ok::<_, kseek::Error>(())
/// ```
#[derive(Clone)]
pub struct Tls {
    /// The trusted certificates, or `None` for the system's.
    pub(super) roots: Option<Vec<CertificateDer<'static>>>,
    /// The client certificates.
    pub(super) identities: Vec<ClientIdentity>,
    checks: CertificateChecks,
    /// The cryptography, with the cipher suites that are enabled. At least one always is.
    provider: CryptoProvider,
}

impl Tls {
    /// TLS 1.2 or 1.3 with the system's roots, which `SSL_CERT_FILE` and `SSL_CERT_DIR` can replace,
    /// and no client certificate.
    pub fn new() -> Self {
        Self {
            roots: None,
            identities: Vec::new(),
            checks: CertificateChecks::IssuerAndName,
            provider: provider(),
        }
    }

    /// Trusts the certificates in a store, in place of the system's roots. Further calls add to them.
    ///
    /// # Errors
    ///
    /// If the store cannot be opened, or holds no certificate.
    pub fn trust(mut self, store: &TlsStore) -> Result<Self> {
        let certificates = store.open()?.certificates;
        if !certificates
            .iter()
            .any(|certificate| webpki::anchor_from_trusted_cert(certificate).is_ok())
        {
            return Err(store.error("it holds no certificate"));
        }
        self.roots.get_or_insert_default().extend(certificates);
        Ok(self)
    }

    /// Presents a client certificate, from a store that holds both the certificate and its key. If
    /// there are several certificates, the one whose issuer the broker asks for is presented.
    ///
    /// # Errors
    ///
    /// If the store cannot be opened, or holds no key that can be used with its certificate.
    pub fn identity(self, store: &TlsStore) -> Result<Self> {
        self.add_identities(store, Vec::new())
    }

    /// As [`identity`](Self::identity), for a certificate chain and a key that are kept apart.
    ///
    /// # Errors
    ///
    /// As for [`identity`](Self::identity).
    pub fn identity_from_parts(self, chain: &TlsStore, key: &TlsStore) -> Result<Self> {
        let certificates = chain.open()?.certificates;
        if certificates.is_empty() {
            return Err(chain.error("it holds no certificate"));
        }
        self.add_identities(key, certificates)
    }

    /// Accepts a trusted certificate that was issued for another host. Whoever holds any such
    /// certificate can then pose as the broker.
    #[must_use]
    pub fn danger_skip_host_name_check(self) -> Self {
        Self { checks: self.checks.min(CertificateChecks::Issuer), ..self }
    }

    /// Accepts any certificate. Anyone on the network can then pose as the broker.
    #[must_use]
    pub fn danger_skip_verification(self) -> Self {
        Self { checks: CertificateChecks::Nothing, ..self }
    }

    /// Adds every key in `store` that can be decrypted and has a certificate, in the store or in
    /// `certificates`. Fails only if there is no such key.
    fn add_identities(
        mut self,
        store: &TlsStore,
        mut certificates: Vec<CertificateDer<'static>>,
    ) -> Result<Self> {
        let contents = store.open()?;
        certificates.extend(contents.certificates);
        let count_before = self.identities.len();
        let mut first_error = None;
        // A shared store may hold other applications' keys, under other passwords.
        for key in contents.keys {
            let pair = |key| match identity::pair(&key, &certificates) {
                Ok(certified) => {
                    Ok(ClientIdentity { certified: Arc::new(certified), key: Arc::new(key) })
                }
                Err(cause) => Err(store.error(cause)),
            };
            match store.decrypt(key).and_then(pair) {
                Ok(identity) => self.identities.push(identity),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        if self.identities.len() == count_before {
            return Err(first_error.unwrap_or_else(|| store.error("it holds no private key")));
        }
        Ok(self)
    }

    /// Trusts the PEM certificates in a folder, in place of the system's roots.
    pub(super) fn trust_folder(mut self, folder: &Path) -> Result<Self> {
        let certificates = rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs;
        if certificates.is_empty() {
            return Err(config_error(format!(
                "the folder {} holds no PEM certificate",
                folder.display()
            )));
        }
        self.roots.get_or_insert_default().extend(certificates);
        Ok(self)
    }

    /// Disables all TLS versions but those named, as Java names them. Returns `None` if none would
    /// be left.
    pub(super) fn only_versions(self, names: &[&str]) -> Option<Self> {
        self.retain_suites(|suite| match suite.version().version {
            ProtocolVersion::TLSv1_2 => names.contains(&"TLSv1.2"),
            _ => names.contains(&"TLSv1.3"),
        })
    }

    /// Disables all cipher suites but those named, as IANA names them. Returns `None` if none would
    /// be left.
    pub(super) fn only_suites(self, names: &[&str]) -> Option<Self> {
        self.retain_suites(|suite| {
            suite
                .suite()
                .as_str()
                // rustls writes `TLS13_` where IANA writes `TLS_`.
                .is_some_and(|name| names.contains(&&*name.replace("TLS13", "TLS")))
        })
    }

    fn retain_suites(mut self, keep: impl Fn(&SupportedCipherSuite) -> bool) -> Option<Self> {
        self.provider.cipher_suites.retain(keep);
        (!self.provider.cipher_suites.is_empty()).then_some(self)
    }
}

impl Default for Tls {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls")
            .field("roots", &self.roots.as_ref().map(Vec::len))
            .field("identities", &self.identities.len())
            .field("checks", &self.checks)
            .finish_non_exhaustive()
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but keeps the build small")]
pub(super) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Loads the system's root certificates. Errors are ignored, since the system's folder often has a
/// stray file that is not a certificate.
pub(super) fn system_roots() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}
