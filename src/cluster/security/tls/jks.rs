//! Reads JKS, Java's original key store format.

use ring::digest::{Context, Digest, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};

use super::contents::{StoreContents, StoredKey};
use super::keys;

/// The tag of a store's entry that holds a key and its certificate chain.
const PRIVATE_KEY: u32 = 1;
/// The tag of a store's entry that holds one certificate.
const TRUSTED_CERTIFICATE: u32 = 2;

/// Reads a store. Its password protects only its checksum; as in Java, the checksum is not verified
/// if no password is given.
pub(super) fn read(bytes: &[u8], password: Option<&str>) -> Result<StoreContents, &'static str> {
    const DAMAGED: &str = "this JKS store is damaged or cut short";

    let (body, checksum) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>().ok_or(DAMAGED)?;
    let contents = JksParser(body).store().ok_or(DAMAGED)?;
    match password {
        // The format hashes this fixed phrase between the password and the store's bytes.
        Some(password) if sha1(password, &[b"Mighty Aphrodite", body]).as_ref() != checksum => {
            Err("the password is wrong")
        }
        _ => Ok(contents),
    }
}

/// Decrypts `info`, a DER `EncryptedPrivateKeyInfo`, to a PKCS#8 key. Returns `None` if the
/// password is wrong or the key is damaged. The key is XORed with a chain of SHA-1 digests that
/// starts from a salt.
pub(super) fn decrypt_key(info: &[u8], password: &str) -> Option<Vec<u8>> {
    let ciphertext = keys::ciphertext(info)?;
    let (salt, rest) = ciphertext.as_bytes().split_first_chunk::<SHA1_OUTPUT_LEN>()?;
    let (encrypted, checksum) = rest.split_last_chunk::<SHA1_OUTPUT_LEN>()?;
    let mut key = encrypted.to_vec();
    let mut pad = sha1(password, &[salt]);
    for block in key.chunks_mut(SHA1_OUTPUT_LEN) {
        for (byte, pad) in block.iter_mut().zip(pad.as_ref()) {
            *byte ^= pad;
        }
        pad = sha1(password, &[pad.as_ref()]);
    }
    (sha1(password, &[&key]).as_ref() == checksum).then_some(key)
}

/// Hashes the password in UTF-16BE, followed by `parts`.
fn sha1(password: &str, parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    for unit in password.encode_utf16() {
        context.update(&unit.to_be_bytes());
    }
    for part in parts {
        context.update(part);
    }
    context.finish()
}

/// The bytes of a store that have not been read yet. Each method returns `None` if they are
/// malformed.
struct JksParser<'a>(&'a [u8]);

impl<'a> JksParser<'a> {
    fn store(&mut self) -> Option<StoreContents> {
        let _magic = self.u32()?;
        let version = self.u32()?;
        let entries = self.u32()?;
        let mut contents = StoreContents::default();
        let mut trusted = Vec::new();
        for _ in 0..entries {
            let tag = self.u32()?;
            let _alias = self.name()?;
            let _created = self.take(8)?;
            match tag {
                PRIVATE_KEY => {
                    contents.keys.push(StoredKey::EncryptedJks(self.blob()?.to_vec()));
                    for _ in 0..self.u32()? {
                        contents.certificates.push(self.certificate(version)?.into());
                    }
                }
                TRUSTED_CERTIFICATE => trusted.push(self.certificate(version)?.into()),
                _ => return None,
            }
        }
        // Trusted certificates go last, so that a key is paired with its own chain and not with an
        // older certificate that is kept beside it.
        contents.certificates.append(&mut trusted);
        Some(contents)
    }

    fn certificate(&mut self, version: u32) -> Option<Vec<u8>> {
        if version > 1 {
            let _type = self.name()?;
        }
        Some(self.blob()?.to_vec())
    }

    /// Reads bytes that follow a two-byte length.
    fn name(&mut self) -> Option<&'a [u8]> {
        let length = u16::from_be_bytes(*self.take(2)?.as_array()?);
        self.take(length.into())
    }

    /// Reads bytes that follow a four-byte length.
    fn blob(&mut self) -> Option<&'a [u8]> {
        let length = self.u32()?;
        self.take(length.try_into().ok()?)
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_be_bytes(*self.take(4)?.as_array()?))
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }
}
