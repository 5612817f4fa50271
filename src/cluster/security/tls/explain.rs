//! Turns rustls's errors into messages that say why TLS with a broker failed, and what to do next.

use rustls::{AlertDescription as Alert, CertificateError, Error};

use super::verify::webpki_error;

const SKIP_NAME: &str = "or turn the check off with ssl.endpoint.identification.algorithm=none";
pub(super) const NOT_TLS: &str = "this listener does not seem to speak TLS; check the port, or set \
                                  security.protocol to PLAINTEXT or SASL_PLAINTEXT";

/// What the user configured for TLS, which decides the advice in a message.
#[derive(Clone, Copy, Debug)]
pub(super) struct TlsSetup {
    /// Whether a trust store replaces the system's root certificates.
    pub(super) has_own_roots: bool,
    /// Whether there is a client certificate.
    pub(super) has_identity: bool,
}

pub(super) fn explain(error: &Error, setup: TlsSetup) -> String {
    match error {
        Error::InvalidCertificate(error) => explain_certificate(error, setup),
        Error::AlertReceived(alert) => explain_alert(*alert, setup),
        Error::InvalidMessage(_) => NOT_TLS.to_owned(),
        Error::PeerIncompatible(_) => format!("{NOTHING_SHARED} ({error})"),
        _ => format!("TLS failed: {error}"),
    }
}

const NOTHING_SHARED: &str = "the broker shares no TLS version or cipher suite with kseek, which has TLS 1.2 and 1.3 \
                              with ECDHE and AES-GCM or ChaCha20";

/// Explains why the broker's certificate was rejected.
fn explain_certificate(error: &CertificateError, setup: TlsSetup) -> String {
    use CertificateError::*;

    let cause = match (error, webpki_error(error)) {
        (UnknownIssuer, _) if setup.has_own_roots => {
            "comes from a CA that is not trusted: the trust store (ssl.truststore.location or ssl.ca.location) lacks it"
        }
        (UnknownIssuer, _) => {
            "comes from a CA that is not trusted by this system; give that CA in ssl.ca.location or ssl.truststore.location"
        }
        (NotValidForNameContext { expected, presented }, _) => &match presented.as_slice() {
            [] => format!(
                "names no host: a Common Name counts only in X.509 version 1, and never as an IP address; reissue \
                 it with a subjectAltName for {}, {SKIP_NAME}",
                expected.to_str()
            ),
            names => format!(
                "is for {}, which does not match the host name {}; connect by that name (through a tunnel, by mapping it \
                 to the tunnel's address), reissue it, {SKIP_NAME}",
                names.iter().map(|name| bare_name(name)).collect::<Vec<_>>().join(", "),
                expected.to_str()
            ),
        },
        (Expired | ExpiredContext { .. }, _) => {
            "has expired, or its CA's has; renew it, or check this machine's clock"
        }
        (NotValidYet | NotValidYetContext { .. }, _) => {
            "is not valid yet; check this machine's clock"
        }
        (BadSignature, _) => {
            "is not trusted: it was not signed by the trusted CA of that name, which may have been made anew, \
             or its RSA key has fewer than 2048 bits and it must be reissued"
        }
        (InvalidPurpose | InvalidPurposeContext { .. }, _) => {
            "is not for a server; reissue it with extendedKeyUsage=serverAuth,clientAuth"
        }
        (
            UnsupportedSignatureAlgorithmContext { .. }
            | UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
            _,
        ) => {
            "uses an algorithm that kseek cannot verify, such as SHA-1, DSA or P-521; reissue it with SHA-256 and \
             an RSA, P-256 or P-384 key"
        }
        (_, Some(webpki::Error::UnsupportedCertVersion)) => {
            "leads through an X.509 version 1 certificate, which cannot be an intermediate CA; if that one is \
             your CA, put it in the trust store, or reissue it with basicConstraints=CA:TRUE"
        }
        (_, Some(webpki::Error::NameConstraintViolation)) => {
            "does not meet its CA's name constraints; reissue it with a subjectAltName that does"
        }
        (_, Some(webpki::Error::CaUsedAsEndEntity)) => {
            "is not trusted and is marked as a CA; put that very certificate in ssl.ca.location, or reissue it \
             with basicConstraints=CA:FALSE"
        }
        (_, Some(webpki::Error::EndEntityUsedAsCa)) => {
            "was issued by a certificate that is no CA; reissue that one with basicConstraints=CA:TRUE"
        }
        _ => &format!(
            "cannot be verified ({error}); reissue it as X.509 version 3, with SHA-256 and a subjectAltName"
        ),
    };
    format!("the broker's TLS certificate {cause}")
}

/// Explains the alert with which the broker ended the session.
fn explain_alert(alert: Alert, setup: TlsSetup) -> String {
    let is_about_certificate = matches!(
        alert,
        Alert::BadCertificate
            | Alert::CertificateRequired
            | Alert::CertificateUnknown
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::UnsupportedCertificate
            | Alert::UnknownCA
    );
    let cause = match alert {
        _ if is_about_certificate && setup.has_identity => {
            "the broker refused the client certificate; check that it is in date and that the broker trusts its CA"
        }
        _ if is_about_certificate => {
            "the broker wants a client certificate; set ssl.keystore.location, or ssl.certificate.location and \
             ssl.key.location"
        }
        Alert::HandshakeFailure if !setup.has_identity => {
            &format!("{NOTHING_SHARED}, or it wants a client certificate")
        }
        Alert::HandshakeFailure | Alert::ProtocolVersion | Alert::InsufficientSecurity => {
            NOTHING_SHARED
        }
        _ => "the broker ended the TLS session",
    };
    format!("{cause} (TLS alert {alert:?})")
}

/// Returns the name inside webpki's `DnsName("a")` or `IpAddress(::1)`, escaped for display.
fn bare_name(name: &str) -> String {
    let inner = ["DnsName(", "IpAddress("]
        .iter()
        .find_map(|kind| name.strip_prefix(kind)?.strip_suffix(')'))
        .unwrap_or(name);
    inner.trim_matches('"').escape_debug().to_string()
}
