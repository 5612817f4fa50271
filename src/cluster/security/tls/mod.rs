//! TLS, by rustls over ring.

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
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ProtocolVersion, SupportedCipherSuite};

pub use store::TlsStore;

use self::verify::Checks;
use super::config_error;
use crate::error::Result;

/// Whom a client trusts, and which certificate it shows. Pass it to
/// [`ClientBuilder::tls`](crate::ClientBuilder::tls).
///
/// A broker's certificate is checked against the name that the broker advertises, through a tunnel too.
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
    /// `None` for the system's.
    pub(super) roots: Option<Vec<CertificateDer<'static>>>,
    /// Each with its key as it was stored, which an HTTP client needs.
    pub(super) identities: Vec<(Arc<CertifiedKey>, Arc<PrivateKeyDer<'static>>)>,
    checks: Checks,
    /// Never empty.
    provider: CryptoProvider,
}

impl Tls {
    /// TLS 1.2 or 1.3 with the system's roots, which `SSL_CERT_FILE` and `SSL_CERT_DIR` can replace,
    /// and no client certificate.
    pub fn new() -> Self {
        Self {
            roots: None,
            identities: Vec::new(),
            checks: Checks::IssuerAndName,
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

    /// Shows a client certificate, from a store that holds both it and its key. Of several, the one
    /// whose issuer the broker asks for is shown.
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
        Self { checks: self.checks.min(Checks::Issuer), ..self }
    }

    /// Accepts any certificate. Anyone on the network can then pose as the broker.
    #[must_use]
    pub fn danger_skip_verification(self) -> Self {
        Self { checks: Checks::Nothing, ..self }
    }

    fn add_identities(
        mut self,
        store: &TlsStore,
        mut certificates: Vec<CertificateDer<'static>>,
    ) -> Result<Self> {
        let contents = store.open()?;
        certificates.extend(contents.certificates);
        let known = self.identities.len();
        let mut fault = None;
        // A shared store may hold other applications' keys, under other passwords.
        for key in contents.keys {
            let pair = |key| match identity::pair(&key, &certificates) {
                Ok(certified) => Ok((Arc::new(certified), Arc::new(key))),
                Err(cause) => Err(store.error(cause)),
            };
            match store.unlock(key).and_then(pair) {
                Ok(identity) => self.identities.push(identity),
                Err(error) => fault = fault.or(Some(error)),
            }
        }
        if self.identities.len() == known {
            return Err(fault.unwrap_or_else(|| store.error("it holds no private key")));
        }
        Ok(self)
    }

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

    /// Takes Java's names. `None` if nothing would be left.
    pub(super) fn only_versions(self, names: &[&str]) -> Option<Self> {
        self.retain_suites(|suite| match suite.version().version {
            ProtocolVersion::TLSv1_2 => names.contains(&"TLSv1.2"),
            _ => names.contains(&"TLSv1.3"),
        })
    }

    /// Takes IANA's names. `None` if nothing would be left.
    pub(super) fn only_suites(self, names: &[&str]) -> Option<Self> {
        self.retain_suites(|suite| {
            suite
                .suite()
                .as_str()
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

/// A system's folder often has a stray file that is no certificate, so those errors are passed over.
pub(super) fn system_roots() -> Vec<CertificateDer<'static>> {
    rustls_native_certs::load_native_certs().certs
}
