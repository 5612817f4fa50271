//! Pairs each of the client's private keys with its certificate chain, and chooses which pair to
//! present to a broker. Such a pair is called an *identity*.

use std::sync::Arc;

use memchr::memmem;
use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey};

use super::keys;

/// The most certificates in a chain. It also ends a cycle of issuers.
const MAX_CHAIN: usize = 10;

/// A client certificate's chain, with its private key.
#[derive(Clone)]
pub(in crate::cluster::security) struct ClientIdentity {
    pub(in crate::cluster::security) certified: Arc<CertifiedKey>,
    /// The key as it was stored. The HTTP client needs its bytes, which `certified` does not give.
    pub(in crate::cluster::security) key: Arc<PrivateKeyDer<'static>>,
}

/// Finds the certificate of `key` and the certificates that issued it, in whatever order they were
/// stored. The broker validates the chain, so a certificate that webpki would refuse (X.509 version
/// 1) is accepted here.
pub(super) fn pair(
    key: &PrivateKeyDer<'_>,
    certificates: &[CertificateDer<'static>],
) -> Result<CertifiedKey, &'static str> {
    // This fails for an elliptic curve key that lacks its public point, as those from Java do.
    let complete_key = any_supported_type(key).ok();
    let signer_for = |certificate: &CertificateDer<'_>| -> Option<Arc<dyn SigningKey>> {
        match &complete_key {
            Some(signer) => {
                // A certificate belongs to the key if its DER bytes contain the public key.
                memmem::find(certificate, &signer.public_key()?).map(|_| signer.clone())
            }
            None => any_supported_type(&keys::with_public_point(key, certificate)?).ok(),
        }
    };
    match certificates.iter().find_map(|leaf| Some((leaf, signer_for(leaf)?))) {
        Some((leaf, signer)) => Ok(CertifiedKey::new(chain(leaf, certificates), signer)),
        None if certificates.is_empty() => {
            Err("its key comes with no certificate; set ssl.certificate.location")
        }
        None if complete_key.is_some() => Err("its key does not belong to the certificate"),
        None => Err(
            "its key does not belong to the certificate, or is of a kind that kseek cannot use; \
                     reissue it as RSA of 2048 to 4096 bits, ECDSA on P-256 or P-384, or Ed25519",
        ),
    }
}

/// Returns `leaf` followed by its issuers, which are matched by name.
fn chain(
    leaf: &CertificateDer<'static>,
    certificates: &[CertificateDer<'static>],
) -> Vec<CertificateDer<'static>> {
    let parse =
        |certificate: &CertificateDer<'_>| p12_keystore::Certificate::from_der(certificate).ok();
    let mut chain = vec![leaf.clone()];
    while let Some(last) = chain.last().and_then(parse)
        && last.issuer() != last.subject()
        && chain.len() < MAX_CHAIN
        && let Some(issuer) =
            certificates.iter().find(|c| parse(c).is_some_and(|c| c.subject() == last.issuer()))
    {
        chain.push(issuer.clone());
    }
    chain
}

/// Presents the identity whose issuer the broker asks for, as Java does, or else the first.
#[derive(Debug)]
pub(super) struct IdentityResolver(pub(super) Vec<Arc<CertifiedKey>>);

impl ResolvesClientCert for IdentityResolver {
    fn resolve(&self, issuers: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        // A certificate's DER bytes contain its issuer's name as the broker encodes it.
        let is_wanted = |identity: &&Arc<CertifiedKey>| {
            identity.cert.iter().any(|certificate| {
                issuers.iter().any(|name| memmem::find(certificate, name).is_some())
            })
        };
        self.0.iter().find(is_wanted).or(self.0.first()).cloned()
    }

    fn has_certs(&self) -> bool {
        !self.0.is_empty()
    }
}
