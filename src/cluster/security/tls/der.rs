//! The little DER that it takes to hand each kind of key to a library that can read it.

use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Decode, Reader, SliceReader};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

pub(super) const SEQUENCE: u8 = 0x30;
const INTEGER: u8 = 0x02;
const OCTET_STRING: u8 = 0x04;
const EXPLICIT_0: u8 = 0xa0;
const EXPLICIT_1: u8 = 0xa1;

/// Puts an encrypted PKCS#8 key into a PKCS#12 store with no MAC. The PKCS#12 reader has PBE-SHA1-3DES
/// as well as PBES2, and it bounds their cost.
pub(super) fn pkcs12_around(encrypted_key: &[u8]) -> Vec<u8> {
    const VERSION_3: &[u8] = b"\x02\x01\x03";
    const DATA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01";
    const SHROUDED_KEY_BAG: &[u8] = b"\x06\x0b\x2a\x86\x48\x86\xf7\x0d\x01\x0c\x0a\x01\x02";

    let typed = |oid, content: &[u8]| encode(SEQUENCE, &[oid, &encode(EXPLICIT_0, &[content])]);
    let list_as_data =
        |item: &[u8]| typed(DATA, &encode(OCTET_STRING, &[&encode(SEQUENCE, &[item])]));
    let safe = list_as_data(&typed(SHROUDED_KEY_BAG, encrypted_key));
    encode(SEQUENCE, &[VERSION_3, &list_as_data(&safe)])
}

/// Adds a certificate's public point to an EC key. Java leaves it out and ring insists on it, though it
/// does check that the two belong together.
pub(super) fn with_public_point(
    key: &PrivateKeyDer<'_>,
    certificate: &CertificateDer<'_>,
) -> Option<PrivateKeyDer<'static>> {
    let sec1 = match key {
        PrivateKeyDer::Sec1(key) => key.secret_sec1_der(),
        key => pkcs8::PrivateKeyInfoRef::from_der(key.secret_der()).ok()?.private_key.as_bytes(),
    };
    let public_key = webpki::anchor_from_trusted_cert(certificate).ok()?.subject_public_key_info;
    let [_algorithm, point] = first_two(&public_key)?;
    let [version, secret] = first_two(AnyRef::from_der(sec1).ok()?.value())?;
    Some(PrivateKeyDer::Sec1(
        encode(SEQUENCE, &[version, secret, &encode(EXPLICIT_1, &[point])]).into(),
    ))
}

/// A key starts with version 0 or 1, and a PKCS#12 store, which is otherwise much like one, with 3.
pub(super) fn private_key(bytes: &[u8]) -> Option<PrivateKeyDer<'static>> {
    let [[INTEGER, 1, 0 | 1], _] = first_two(AnyRef::from_der(bytes).ok()?.value())? else {
        return None;
    };
    Some(PrivateKeyDer::try_from(bytes).ok()?.clone_key())
}

/// The ciphertext of an `EncryptedPrivateKeyInfo`, whatever its algorithm.
pub(super) fn encrypted_data(info: &[u8]) -> Option<&[u8]> {
    let [_algorithm, data] = first_two(AnyRef::from_der(info).ok()?.value())?;
    Some(AnyRef::from_der(data).ok()?.value())
}

fn first_two(values: &[u8]) -> Option<[&[u8]; 2]> {
    let mut reader = SliceReader::new(values).ok()?;
    Some([reader.tlv_bytes().ok()?, reader.tlv_bytes().ok()?])
}

fn encode(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let value = parts.concat();
    let length = value.len().to_be_bytes();
    let length = &length[value.len().max(1).leading_zeros() as usize / 8..];
    let header: &[u8] = if value.len() < 0x80 { &[tag] } else { &[tag, 0x80 | length.len() as u8] };
    [header, length, &value].concat()
}
