//! Verifies a broker's certificate in X.509 version 1, which webpki refuses to parse.
//!
//! Such a certificate has no extensions. So its host name is its Common Name, and nothing can mark
//! it as a CA: it may issue other certificates only if it is in the trust store.

use std::net::IpAddr;
use std::sync::Arc;

use der::oid::AssociatedOid;
use der::oid::db::rfc4519::COMMON_NAME;
use der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use der::{Any, Decode, Encode, Tag};
use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
    TrustAnchor, UnixTime,
};
use rustls::{CertificateError, OtherError};
use webpki::RawPublicKeyEntity;
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::DirectoryString;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints};
use x509_cert::{Certificate, Version};

/// The most intermediate CAs in a chain. webpki has the same limit.
const MAX_INTERMEDIATES: u8 = 6;

type CertificateResult<T = ()> = Result<T, CertificateError>;
type Algorithms = [&'static dyn SignatureVerificationAlgorithm];

/// A certificate in X.509 version 1.
pub(super) struct Version1Certificate(Certificate);

impl Version1Certificate {
    /// Returns `None` for any other certificate, which webpki verifies.
    pub(super) fn parse(der: &CertificateDer<'_>) -> Option<Self> {
        let certificate = Certificate::from_der(der).ok()?;
        let fields = certificate.tbs_certificate();
        (fields.version() == Version::V1 && fields.extensions().is_none())
            .then_some(Self(certificate))
    }

    pub(super) fn public_key(&self) -> CertificateResult<SubjectPublicKeyInfoDer<'static>> {
        public_key(&self.0)
    }

    pub(super) fn check_dates(&self, now: UnixTime) -> CertificateResult {
        check_dates(&self.0, now)
    }

    /// Checks that a chain of valid signatures leads from this certificate, through
    /// `intermediates`, to one of `roots`.
    pub(super) fn check_issuers(
        &self,
        intermediates: &[CertificateDer<'_>],
        roots: &[TrustAnchor<'_>],
        algorithms: &Algorithms,
        now: UnixTime,
    ) -> CertificateResult {
        let mut offered: Vec<_> =
            intermediates.iter().filter_map(|der| Certificate::from_der(der).ok()).collect();
        // A self-signed certificate from the broker cannot extend the chain. It counts only if it
        // is among `roots`.
        offered.retain(|it| it.tbs_certificate().subject() != it.tbs_certificate().issuer());

        let mut current = &self.0;
        // `below` counts the intermediates that the chain has so far.
        for below in 0..=MAX_INTERMEDIATES {
            let name = current.tbs_certificate().issuer();
            let raw_name = Any::encode_from(name).map_err(bad_encoding)?;
            let mut rejection = CertificateError::UnknownIssuer;
            for root in roots.iter().filter(|root| *root.subject == *raw_name.value()) {
                match check_root(root, current, algorithms) {
                    Ok(()) => return Ok(()),
                    Err(error) => rejection = error,
                }
            }
            let issuer = offered.iter().find(|it| it.tbs_certificate().subject() == name);
            let issuer = issuer.ok_or(rejection)?;
            check_signed_by(&public_key(issuer)?, current, algorithms)?;
            check_dates(issuer, now)?;
            check_may_issue(issuer, below)?;
            current = issuer;
        }
        Err(from_webpki(webpki::Error::MaximumPathDepthExceeded))
    }

    /// Checks the host name. As in Java, only the last Common Name counts, and it never matches an
    /// IP address.
    pub(super) fn check_name(&self, expected: &ServerName<'_>) -> CertificateResult {
        let name = common_name(&self.0);
        match (expected, &name) {
            (ServerName::DnsName(host), Some(name)) if is_name_for(name, host.as_ref()) => Ok(()),
            _ => Err(CertificateError::NotValidForNameContext {
                expected: expected.to_owned(),
                presented: name.into_iter().filter(|it| it.parse::<IpAddr>().is_err()).collect(),
            }),
        }
    }
}

/// Checks a signature by whichever of `algorithms` suits the key.
pub(super) fn check_signature<'a>(
    key: &SubjectPublicKeyInfoDer<'_>,
    algorithms: impl IntoIterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> CertificateResult {
    let key = RawPublicKeyEntity::try_from(key).map_err(from_webpki)?;
    for algorithm in algorithms {
        match key.verify_signature(*algorithm, message, signature) {
            Err(webpki::Error::UnsupportedSignatureAlgorithmForPublicKeyContext(_)) => {}
            outcome => return outcome.map_err(|_| CertificateError::BadSignature),
        }
    }
    Err(CertificateError::UnsupportedSignatureAlgorithmContext {
        signature_algorithm_id: Vec::new(),
        supported_algorithms: Vec::new(),
    })
}

/// Checks that `root` signed `issued`. A root with name constraints is refused, since they cannot
/// be applied to a Common Name.
fn check_root(
    root: &TrustAnchor<'_>,
    issued: &Certificate,
    algorithms: &Algorithms,
) -> CertificateResult {
    // A trust anchor holds its key without the outer SEQUENCE, which is put back here.
    let key = Any::new(Tag::Sequence, &*root.subject_public_key_info).and_then(|key| key.to_der());
    check_signed_by(&key.map_err(bad_encoding)?.into(), issued, algorithms)?;
    match root.name_constraints {
        Some(_) => Err(from_webpki(webpki::Error::NameConstraintViolation)),
        None => Ok(()),
    }
}

fn check_signed_by(
    key: &SubjectPublicKeyInfoDer<'_>,
    certificate: &Certificate,
    algorithms: &Algorithms,
) -> CertificateResult {
    let fields = certificate.tbs_certificate();
    let id = Any::encode_from(fields.signature()).map_err(bad_encoding)?;
    let named = algorithms.iter().filter(|it| *it.signature_alg_id() == *id.value());
    let signature = certificate.signature().as_bytes().ok_or(CertificateError::BadEncoding)?;
    check_signature(key, named, &fields.to_der().map_err(bad_encoding)?, signature)
}

fn check_dates(certificate: &Certificate, now: UnixTime) -> CertificateResult {
    let validity = certificate.tbs_certificate().validity();
    let [first, last] = [validity.not_before, validity.not_after]
        .map(|time| UnixTime::since_unix_epoch(time.to_unix_duration()));
    if now < first {
        Err(CertificateError::NotValidYet)
    } else if now > last {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

/// Checks that an intermediate is a CA that may issue a server's certificate. `below` is the number
/// of intermediates between it and the broker's certificate.
fn check_may_issue(issuer: &Certificate, below: u8) -> CertificateResult {
    let fields = issuer.tbs_certificate();
    if fields.version() != Version::V3 {
        return Err(from_webpki(webpki::Error::UnsupportedCertVersion));
    }
    let basics = fields.get_extension::<BasicConstraints>().map_err(bad_encoding)?;
    let Some((_, BasicConstraints { ca: true, path_len_constraint })) = basics else {
        return Err(from_webpki(webpki::Error::EndEntityUsedAsCa));
    };
    if path_len_constraint.is_some_and(|most| below > most) {
        return Err(from_webpki(webpki::Error::PathLenConstraintViolated));
    }
    fields.extensions().into_iter().flatten().try_for_each(check_extension)
}

/// Fails if an intermediate's extension forbids this use, or is critical and unknown.
fn check_extension(extension: &Extension) -> CertificateResult {
    let value = extension.extn_value.as_bytes();
    let (allows, rejection) = match extension.extn_id {
        BasicConstraints::OID => return Ok(()),
        KeyUsage::OID => (
            KeyUsage::from_der(value).map_err(bad_encoding)?.key_cert_sign(),
            from_webpki(webpki::Error::EndEntityUsedAsCa),
        ),
        ExtendedKeyUsage::OID => (
            ExtendedKeyUsage::from_der(value).map_err(bad_encoding)?.0.contains(&ID_KP_SERVER_AUTH),
            CertificateError::InvalidPurpose,
        ),
        // Name constraints apply to alternative names, so a Common Name would evade them.
        NameConstraints::OID => (false, from_webpki(webpki::Error::NameConstraintViolation)),
        _ => (!extension.critical, CertificateError::UnhandledCriticalExtension),
    };
    if allows { Ok(()) } else { Err(rejection) }
}

fn common_name(certificate: &Certificate) -> Option<String> {
    let subject = certificate.tbs_certificate().subject();
    let last = subject.iter().filter(|attribute| attribute.oid == COMMON_NAME).last()?;
    Some(DirectoryString::try_from(&last.value).ok()?.value().into_owned())
}

/// Whether a certificate's `name` matches `host`. A leading `*` matches one label, and needs at
/// least two labels after it.
fn is_name_for(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(parent), Some((_, rest))) => {
            parent.contains('.') && parent.eq_ignore_ascii_case(rest)
        }
        _ => name.eq_ignore_ascii_case(host),
    }
}

fn public_key(certificate: &Certificate) -> CertificateResult<SubjectPublicKeyInfoDer<'static>> {
    let key = certificate.tbs_certificate().subject_public_key_info();
    Ok(key.to_der().map_err(bad_encoding)?.into())
}

fn bad_encoding(_: der::Error) -> CertificateError {
    CertificateError::BadEncoding
}

/// Wraps a webpki error as rustls does, so that `explain` handles both versions of X.509 alike.
fn from_webpki(error: webpki::Error) -> CertificateError {
    CertificateError::Other(OtherError(Arc::new(error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_covers_one_label() {
        for (name, host, is_match) in [
            ("Kafka", "kafka", true),
            ("kafka", "kafka.a.test", false),
            ("*.a.test", "kafka.A.test", true),
            ("*.a.test", "a.test", false),
            ("*.a.test", "kafka.b.a.test", false),
            ("*.test", "kafka.test", false),
            ("*", "kafka", false),
        ] {
            assert_eq!(is_name_for(name, host), is_match, "{name} for {host}");
        }
    }
}
