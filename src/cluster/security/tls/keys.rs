//! Converts private keys from the DER structures that users have to those that ring and the PKCS#12
//! library accept.

use der::asn1::{AnyRef, BitStringRef, ObjectIdentifier, OctetString};
use der::{Any, Decode, Encode, Sequence, Tag};
use pkcs8::PrivateKeyInfoRef;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::Certificate;

/// An elliptic curve key in SEC1 form (RFC 5915).
#[derive(Sequence)]
struct EcPrivateKey<'a> {
    version: u8,
    secret: OctetString,
    #[asn1(context_specific = "0", optional = "true")]
    curve: Option<AnyRef<'a>>,
    #[asn1(context_specific = "1", optional = "true")]
    point: Option<BitStringRef<'a>>,
}

/// An encrypted PKCS#8 key (RFC 5958). The `pkcs8` crate's type refuses algorithms that it does not
/// know, such as that of JKS.
#[derive(Sequence)]
struct EncryptedPrivateKeyInfo {
    algorithm: Any,
    ciphertext: OctetString,
}

/// The outer structure of a PKCS#12 store (RFC 7292), without its optional MAC.
#[derive(Sequence)]
struct Pfx {
    version: u8,
    safes: TypedContent,
}

/// A `ContentInfo` or a `SafeBag` of RFC 7292, which are laid out alike.
#[derive(Sequence)]
struct TypedContent {
    kind: ObjectIdentifier,
    #[asn1(context_specific = "0")]
    content: Any,
}

/// Wraps an encrypted PKCS#8 key in a PKCS#12 store, so that the PKCS#12 library can decrypt it.
/// That library supports PBE-SHA1-3DES as well as PBES2, and limits their iteration counts.
pub(super) fn wrap_in_pkcs12(encrypted_key: &[u8]) -> der::Result<Vec<u8>> {
    const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
    const KEY_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.2");

    let list_of = |item: TypedContent| -> der::Result<TypedContent> {
        Ok(TypedContent { kind: DATA, content: Any::new(Tag::OctetString, [item].to_der()?)? })
    };
    let safe = list_of(TypedContent { kind: KEY_BAG, content: Any::from_der(encrypted_key)? })?;
    Pfx { version: 3, safes: list_of(safe)? }.to_der()
}

/// Adds a certificate's public point to an elliptic curve key. Java leaves the point out, and ring
/// requires it. ring then checks that the point belongs to the key. Returns `None` for any other
/// kind of key.
pub(super) fn with_public_point(
    key: &PrivateKeyDer<'_>,
    certificate: &CertificateDer<'_>,
) -> Option<PrivateKeyDer<'static>> {
    let sec1 = match key {
        PrivateKeyDer::Sec1(key) => key.secret_sec1_der(),
        key => PrivateKeyInfoRef::from_der(key.secret_der()).ok()?.private_key.as_bytes(),
    };
    let certificate = Certificate::from_der(certificate).ok()?;
    let point = &certificate.tbs_certificate().subject_public_key_info().subject_public_key;
    let key = EcPrivateKey { point: Some(point.into()), ..EcPrivateKey::from_der(sec1).ok()? };
    Some(PrivateKeyDer::Sec1(key.to_der().ok()?.into()))
}

/// Returns the key if `bytes` are an unencrypted private key in DER. A key begins with version 0 or
/// 1, which distinguishes it from a PKCS#12 store, whose version is 3.
pub(super) fn unencrypted(bytes: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let version: u8 = Vec::<AnyRef<'_>>::from_der(bytes).ok()?.first()?.decode_as().ok()?;
    if version > 1 {
        return None;
    }
    Some(PrivateKeyDer::try_from(bytes).ok()?.clone_key())
}

/// Returns the encrypted bytes inside an `EncryptedPrivateKeyInfo`.
pub(super) fn ciphertext(encrypted_key: &[u8]) -> Option<OctetString> {
    Some(EncryptedPrivateKeyInfo::from_der(encrypted_key).ok()?.ciphertext)
}
