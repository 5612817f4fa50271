//! Java's original key store format.

use ring::digest::{Context, Digest, SHA1_FOR_LEGACY_USE_ONLY, SHA1_OUTPUT_LEN};

use super::contents::{Contents, Key};
use super::keys;

const PRIVATE_KEY: u32 = 1;
const TRUSTED_CERTIFICATE: u32 = 2;

/// The password only guards the store's integrity; as in Java, that goes unchecked without one.
pub(super) fn read(bytes: &[u8], password: Option<&str>) -> Result<Contents, &'static str> {
    const DAMAGED: &str = "this JKS store is damaged or cut short";

    let (body, checksum) = bytes.split_last_chunk::<SHA1_OUTPUT_LEN>().ok_or(DAMAGED)?;
    let contents = Reader(body).store().ok_or(DAMAGED)?;
    match password {
        Some(password) if sha1(password, &[b"Mighty Aphrodite", body]).as_ref() != checksum => {
            Err("the password is wrong")
        }
        _ => Ok(contents),
    }
}

/// The cipher is a chain of SHA-1 digests that starts at a salt. `None` means a wrong password.
pub(super) fn decrypt_key(info: &[u8], password: &str) -> Option<Vec<u8>> {
    let ciphertext = keys::ciphertext(info)?;
    let (salt, rest) = ciphertext.as_bytes().split_first_chunk::<SHA1_OUTPUT_LEN>()?;
    let (encrypted, checksum) = rest.split_last_chunk::<SHA1_OUTPUT_LEN>()?;
    let mut key = encrypted.to_vec();
    let mut pad = sha1(password, &[salt]);
    for block in key.chunks_mut(SHA1_OUTPUT_LEN) {
        block.iter_mut().zip(pad.as_ref()).for_each(|(byte, pad)| *byte ^= pad);
        pad = sha1(password, &[pad.as_ref()]);
    }
    (sha1(password, &[&key]).as_ref() == checksum).then_some(key)
}

fn sha1(password: &str, parts: &[&[u8]]) -> Digest {
    let mut context = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
    password.encode_utf16().for_each(|unit| context.update(&unit.to_be_bytes()));
    parts.iter().for_each(|part| context.update(part));
    context.finish()
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn store(&mut self) -> Option<Contents> {
        let (_magic, version, entries) = (self.u32()?, self.u32()?, self.u32()?);
        let mut contents = Contents::default();
        let mut trusted = Vec::new();
        for _ in 0..entries {
            let (tag, _alias, _created) = (self.u32()?, self.name()?, self.take(8)?);
            match tag {
                PRIVATE_KEY => {
                    contents.keys.push(Key::EncryptedJks(self.blob()?.to_vec()));
                    for _ in 0..self.u32()? {
                        contents.certificates.push(self.certificate(version)?.into());
                    }
                }
                TRUSTED_CERTIFICATE => trusted.push(self.certificate(version)?.into()),
                _ => return None,
            }
        }
        // Last, so that a key finds its own chain before an older certificate that is kept beside it.
        contents.certificates.append(&mut trusted);
        Some(contents)
    }

    fn certificate(&mut self, version: u32) -> Option<Vec<u8>> {
        if version > 1 {
            let _type = self.name()?;
        }
        Some(self.blob()?.to_vec())
    }

    fn name(&mut self) -> Option<&'a [u8]> {
        let length = u16::from_be_bytes(*self.take(2)?.as_array()?);
        self.take(length.into())
    }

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
