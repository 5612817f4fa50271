//! Builds the blocking HTTP client for schema registries and OAuth token endpoints, with the
//! trusted CAs and the client certificate of a [`Tls`].

use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::http::Uri;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};
use ureq::{Agent, Proxy, ProxyProtocol};

use super::config_error;
use super::tls::{Tls, provider, system_roots};
use crate::error::Result;

/// Kept short, so that a server that is down does not hold up the attempt at the next server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Returns a client for requests to the host of `url`. `tls` is called only if the URL or the proxy
/// uses HTTPS, since loading the system's root certificates takes longer than a whole search for a
/// record by its key.
pub(crate) fn agent(
    url: &Uri,
    proxy: Option<Proxy>,
    tls: impl FnOnce() -> Result<Tls>,
    timeout: Duration,
) -> Result<Agent> {
    let needs_tls = url.scheme_str() == Some("https")
        || proxy.as_ref().is_some_and(|proxy| proxy.protocol() == ProxyProtocol::Https);
    let tls = if needs_tls { Some(tls()?) } else { None };
    let identity = tls.as_ref().and_then(|tls| tls.identities.first());
    let identity =
        identity.map(|identity| client_cert(&identity.certified, &identity.key)).transpose()?;
    let roots = tls.map(|tls| tls.roots.unwrap_or_else(system_roots)).unwrap_or_default();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::new_with_certs(&certificates(&roots)))
        .client_cert(identity)
        .unversioned_rustls_crypto_provider(Arc::new(provider()));
    let config = Agent::config_builder()
        .proxy(proxy)
        .tls_config(tls.build())
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        // A redirect is most often to a login page, so reporting it helps more than following it.
        .max_redirects(0)
        .user_agent(concat!("kseek/", env!("CARGO_PKG_VERSION")));
    Ok(config.build().into())
}

/// Returns the TLS error that caused a request to fail, or `None` if it failed for another reason.
pub(crate) fn tls_error(error: &ureq::Error) -> Option<&rustls::Error> {
    match error {
        ureq::Error::Rustls(error) => Some(error),
        ureq::Error::Io(error) => error.get_ref()?.downcast_ref(),
        _ => None,
    }
}

/// Converts a certificate chain and its private key to ureq's form.
fn client_cert(certified: &CertifiedKey, key: &PrivateKeyDer<'_>) -> Result<ClientCert> {
    let unusable = |why: String| config_error(format!("cannot use the client certificate: {why}"));
    // ureq would panic on a pair that rustls refuses.
    CertifiedKey::from_der(certified.cert.clone(), key.clone_key(), &provider())
        .map_err(|error| unusable(error.to_string()))?;
    // ureq takes a key only as PEM.
    let label = match key {
        PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
        PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    let key = PrivateKey::from_pem(pem::encode(&pem::Pem::new(label, key.secret_der())).as_bytes());
    let key = key.map_err(|_| unusable("its key is of an unknown kind".into()))?;
    Ok(ClientCert::new_with_certs(&certificates(&certified.cert), key))
}

fn certificates(all: &[CertificateDer<'_>]) -> Vec<Certificate<'static>> {
    all.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
}
