//! The shapes that private keys come in, and those that their readers want.

use der::asn1::{AnyRef, BitStringRef, ObjectIdentifier, OctetString};
use der::{Any, Decode, Encode, Sequence, Tag};
use pkcs8::PrivateKeyInfoRef;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_cert::Certificate;

/// RFC 5915.
#[derive(Sequence)]
struct EcPrivateKey<'a> {
    version: u8,
    secret: OctetString,
    #[asn1(context_specific = "0", optional = "true")]
    curve: Option<AnyRef<'a>>,
    #[asn1(context_specific = "1", optional = "true")]
    point: Option<BitStringRef<'a>>,
}

/// RFC 5958. The one in `pkcs8` refuses an algorithm that it does not know, such as Java's.
#[derive(Sequence)]
struct EncryptedPrivateKeyInfo {
    algorithm: Any,
    ciphertext: OctetString,
}

/// RFC 7292, with no MAC.
#[derive(Sequence)]
struct Pfx {
    version: u8,
    safes: Typed,
}

/// A `ContentInfo` or a `SafeBag` of RFC 7292, which are laid out alike.
#[derive(Sequence)]
struct Typed {
    kind: ObjectIdentifier,
    #[asn1(context_specific = "0")]
    content: Any,
}

/// Puts an encrypted PKCS#8 key into a PKCS#12 store. The PKCS#12 reader has PBE-SHA1-3DES as well as
/// PBES2, and it bounds their cost.
pub(super) fn pkcs12_around(encrypted_key: &[u8]) -> der::Result<Vec<u8>> {
    const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
    const KEY_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.2");

    let list_of = |item: Typed| -> der::Result<Typed> {
        Ok(Typed { kind: DATA, content: Any::new(Tag::OctetString, [item].to_der()?)? })
    };
    let safe = list_of(Typed { kind: KEY_BAG, content: Any::from_der(encrypted_key)? })?;
    Pfx { version: 3, safes: list_of(safe)? }.to_der()
}

/// Adds a certificate's public point to an EC key. Java leaves it out and ring insists on it, though it
/// does check that the two belong together.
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

/// A key starts with version 0 or 1, and a PKCS#12 store, which is otherwise much like one, with 3.
pub(super) fn unencrypted(bytes: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let version: u8 = Vec::<AnyRef<'_>>::from_der(bytes).ok()?.first()?.decode_as().ok()?;
    Some(PrivateKeyDer::try_from(bytes).ok().filter(|_| version <= 1)?.clone_key())
}

pub(super) fn ciphertext(encrypted_key: &[u8]) -> Option<OctetString> {
    Some(EncryptedPrivateKeyInfo::from_der(encrypted_key).ok()?.ciphertext)
}
