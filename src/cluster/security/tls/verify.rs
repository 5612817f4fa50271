//! Verifies a broker's certificate, and its signature in the handshake.
//!
//! This follows rustls's own verifier, with three additions: checks can be turned off, a
//! certificate that is itself in the trust store is trusted, and X.509 version 1 is accepted.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
    verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::version_1::{Version1Certificate, check_signature};

/// What is verified of a certificate. The variants are in rising order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CertificateChecks {
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Debug)]
pub(super) struct BrokerVerifier {
    checks: CertificateChecks,
    /// The certificates in the trust store, as they were given.
    trusted: Vec<CertificateDer<'static>>,
    /// The same certificates, as trust anchors.
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl BrokerVerifier {
    pub(super) fn new(
        checks: CertificateChecks,
        trusted: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            trusted.iter().map(|certificate| certificate.as_ref().into()),
        );
        Self { checks, trusted, roots, algorithms }
    }

    /// Whether a certificate that failed with `error` is trusted nonetheless, because it is itself
    /// in the trust store.
    ///
    /// Java trusts such a certificate whoever issued it, and even if it is marked as a CA, as those
    /// from `openssl req -x509` are. webpki reports an unknown issuer, or a CA used as a server's
    /// certificate, only after it has checked the dates, so an expired certificate is still
    /// refused.
    fn is_pinned(&self, certificate: &CertificateDer<'_>, error: &Error) -> bool {
        let Error::InvalidCertificate(error) = error else { return false };
        (*error == CertificateError::UnknownIssuer
            || webpki_error(error) == Some(&webpki::Error::CaUsedAsEndEntity))
            && self.is_in_store(certificate)
    }

    fn is_in_store(&self, certificate: &CertificateDer<'_>) -> bool {
        self.trusted.iter().any(|trusted| trusted == certificate)
    }
}

impl ServerCertVerifier for BrokerVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.checks == CertificateChecks::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        if let Some(version_1) = Version1Certificate::parse(certificate) {
            version_1.check_dates(now)?;
            if !self.is_in_store(certificate) {
                version_1.check_issuers(
                    intermediates,
                    &self.roots.roots,
                    self.algorithms.all,
                    now,
                )?;
            }
            if self.checks == CertificateChecks::IssuerAndName {
                version_1.check_name(name)?;
            }
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &self.roots,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            Err(error) if !self.is_pinned(certificate, &error) => return Err(error),
            _ => {}
        }
        if self.checks == CertificateChecks::IssuerAndName {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks {
            CertificateChecks::Nothing => Ok(HandshakeSignatureValid::assertion()),
            _ if let Some(version_1) = Version1Certificate::parse(certificate) => {
                let named = self.algorithms.mapping.iter().filter(|it| it.0 == signature.scheme);
                let algorithms = named.flat_map(|(_, algorithms)| *algorithms);
                check_signature(
                    &version_1.public_key()?,
                    algorithms,
                    message,
                    signature.signature(),
                )?;
                Ok(HandshakeSignatureValid::assertion())
            }
            _ => verify_tls12_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.checks {
            CertificateChecks::Nothing => Ok(HandshakeSignatureValid::assertion()),
            _ if let Some(version_1) = Version1Certificate::parse(certificate) => {
                let key = version_1.public_key()?;
                verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
            }
            _ => verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Returns the webpki error that rustls has wrapped, if rustls has no variant of its own for it.
pub(super) fn webpki_error(error: &CertificateError) -> Option<&webpki::Error> {
    match error {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}
