//! Judges a broker's certificate.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
    verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::version_1::{Version1, check_signature};

/// In order of strictness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Checks {
    Nothing,
    Issuer,
    IssuerAndName,
}

#[derive(Debug)]
pub(super) struct Verifier {
    checks: Checks,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        checks: Checks,
        trusted: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            trusted.iter().map(|certificate| certificate.as_ref().into()),
        );
        Self { checks, trusted, roots, algorithms }
    }

    /// Java trusts a certificate that is itself in the trust store, whoever issued it and even if it calls
    /// itself a CA, as those of `openssl req -x509` do. Both faults are found after its dates are checked.
    fn is_pinned(&self, certificate: &CertificateDer<'_>, fault: &Error) -> bool {
        let Error::InvalidCertificate(fault) = fault else { return false };
        (*fault == CertificateError::UnknownIssuer
            || webpki_error(fault) == Some(&webpki::Error::CaUsedAsEndEntity))
            && self.is_in_store(certificate)
    }

    fn is_in_store(&self, certificate: &CertificateDer<'_>) -> bool {
        self.trusted.iter().any(|trusted| trusted == certificate)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.checks == Checks::Nothing {
            return Ok(ServerCertVerified::assertion());
        }
        if let Some(old) = Version1::parse(certificate) {
            old.check_dates(now)?;
            if !self.is_in_store(certificate) {
                old.check_issuers(intermediates, &self.roots.roots, self.algorithms.all, now)?;
            }
            if self.checks == Checks::IssuerAndName {
                old.check_name(name)?;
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
            Err(fault) if !self.is_pinned(certificate, &fault) => return Err(fault),
            _ => {}
        }
        if self.checks == Checks::IssuerAndName {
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
            Checks::Nothing => Ok(HandshakeSignatureValid::assertion()),
            _ if let Some(old) = Version1::parse(certificate) => {
                let named = self.algorithms.mapping.iter().filter(|it| it.0 == signature.scheme);
                let algorithms = named.flat_map(|(_, algorithms)| *algorithms);
                check_signature(&old.public_key()?, algorithms, message, signature.signature())?;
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
            Checks::Nothing => Ok(HandshakeSignatureValid::assertion()),
            _ if let Some(old) = Version1::parse(certificate) => {
                let key = old.public_key()?;
                verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
            }
            _ => verify_tls13_signature(message, certificate, signature, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

pub(super) fn webpki_error(error: &CertificateError) -> Option<&webpki::Error> {
    match error {
        CertificateError::Other(other) => other.0.downcast_ref(),
        _ => None,
    }
}
