//! Reads certificates and private keys from PEM, DER, PKCS#12 and JKS. The format is detected from
//! the bytes.

use std::fmt;
use std::path::PathBuf;

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error as Pkcs12Error;
use rustls::pki_types::PrivateKeyDer;

use super::contents::{StoreContents, StoredKey};
use super::{jks, keys};
use crate::cluster::security::{config_error, read_file};
use crate::error::{Error, Result};
use crate::text_file::Text;

/// Certificates, a private key, or both: PEM, DER, PKCS#12 or JKS, whatever the file is called.
///
/// A key may be PKCS#1, SEC1 or PKCS#8. A PKCS#8 key may be encrypted with PBES2 or PBE-SHA1-3DES.
/// Nothing is read until the store is given to [`Tls`](crate::Tls). `Debug` shows the path alone.
#[derive(Clone)]
pub struct TlsStore {
    location: StoreLocation,
    /// The property that gave this store, for error messages.
    setting: Option<String>,
    password: Option<String>,
    key_password: Option<String>,
}

#[derive(Clone)]
enum StoreLocation {
    File(PathBuf),
    Bytes(Vec<u8>),
}

impl TlsStore {
    /// A store in a file.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(StoreLocation::File(path.into()))
    }

    /// A store in memory.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(StoreLocation::Bytes(bytes.into()))
    }

    /// The password of the store, and of its key unless that has its own.
    #[must_use]
    pub fn password(self, password: impl Into<String>) -> Self {
        Self { password: Some(password.into()), ..self }
    }

    /// The password of the key, where it differs from the store's.
    #[must_use]
    pub fn key_password(self, password: impl Into<String>) -> Self {
        Self { key_password: Some(password.into()), ..self }
    }

    fn new(location: StoreLocation) -> Self {
        Self { location, setting: None, password: None, key_password: None }
    }

    /// Names the property that gave this store, for errors.
    pub(crate) fn named(self, setting: String) -> Self {
        Self { setting: Some(setting), ..self }
    }

    /// Reads and parses the store. Keys in JKS and PEM stay encrypted until
    /// [`decrypt`](Self::decrypt).
    pub(super) fn open(&self) -> Result<StoreContents> {
        let bytes = match (&self.location, &self.setting) {
            (StoreLocation::Bytes(bytes), _) => bytes,
            (StoreLocation::File(path), None) => &read_file(path)?,
            (StoreLocation::File(path), Some(setting)) => {
                &read_file(path).map_err(|error| config_error(format!("{setting}: {error}")))?
            }
        };
        let contents = match bytes.as_slice() {
            // The magic numbers of JKS and JCEKS.
            [0xfe, 0xed, 0xfe, 0xed, ..] => jks::read(bytes, self.password.as_deref()).map_err(str::to_owned),
            [0xce, 0xce, 0xce, 0xce, ..] => {
                Err("it is a JCEKS store; convert it with `keytool -importkeystore -deststoretype PKCS12`".into())
            }
            _ if let Some(key) = keys::unencrypted(bytes) => {
                Ok(StoreContents { certificates: Vec::new(), keys: vec![StoredKey::Plain(key)] })
            }
            // A DER SEQUENCE whose length takes the long form, which no text starts with.
            [0x30, 0x80..=0x84, ..] => read_der(bytes, self.password.as_ref().or(self.key_password.as_ref())),
            _ => read_pem(bytes),
        };
        contents.map_err(|cause| self.error(&cause))
    }

    /// Decrypts one of the store's keys, with the key password or else the store's password.
    pub(super) fn decrypt(&self, key: StoredKey) -> Result<PrivateKeyDer<'static>> {
        let password = self.key_password.as_deref().or(self.password.as_deref());
        let password =
            || password.ok_or_else(|| self.error("its key is encrypted; give ssl.key.password"));
        let pkcs8 = match key {
            StoredKey::Plain(key) => return Ok(key),
            StoredKey::EncryptedJks(key) => jks::decrypt_key(&key, password()?),
            StoredKey::EncryptedPkcs8(key) => {
                let store =
                    keys::wrap_in_pkcs12(&key).map_err(|_| self.error("its key is damaged"))?;
                match Pkcs12Archive::from_pkcs12(&store, password()?) {
                    Ok(archive) => archive.keys.first().map(|bag| bag.key.as_der().to_vec()),
                    Err(Pkcs12Error::UnsupportedEncryptionScheme) => {
                        return Err(self.obsolete_cipher_error());
                    }
                    Err(_) => None,
                }
            }
            StoredKey::EncryptedTraditional => return Err(self.obsolete_cipher_error()),
        };
        pkcs8
            .map(|key| PrivateKeyDer::Pkcs8(key.into()))
            .ok_or_else(|| self.error("the password of its key is wrong"))
    }

    fn obsolete_cipher_error(&self) -> Error {
        self.error("its key is encrypted in an obsolete way; convert it with `openssl pkcs8 -topk8 -v2 aes256 -in KEY`")
    }

    /// Returns an error that names this store and gives `cause`.
    pub(super) fn error(&self, cause: &str) -> Error {
        let name = match (&self.location, &self.setting) {
            (StoreLocation::File(path), Some(setting)) => format!("{} ({setting})", path.display()),
            (StoreLocation::File(path), None) => path.display().to_string(),
            (StoreLocation::Bytes(_), Some(setting)) => setting.clone(),
            (StoreLocation::Bytes(_), None) => "the TLS store".to_owned(),
        };
        config_error(format!("cannot use {name}: {cause}"))
    }
}

impl fmt::Debug for TlsStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut store = f.debug_struct("TlsStore");
        if let StoreLocation::File(path) = &self.location {
            store.field("path", path);
        }
        store.finish_non_exhaustive()
    }
}

/// Reads a single DER certificate, or a PKCS#12 store.
fn read_der(bytes: &[u8], password: Option<&String>) -> Result<StoreContents, String> {
    if p12_keystore::Certificate::from_der(bytes).is_ok() {
        return Ok(StoreContents { certificates: vec![bytes.to_vec().into()], keys: Vec::new() });
    }
    match Pkcs12Archive::from_pkcs12(bytes, password.map_or("", String::as_str)) {
        Ok(archive) => Ok(StoreContents {
            certificates: archive
                .certs
                .iter()
                .map(|bag| bag.cert.as_der().to_vec().into())
                .collect(),
            keys: (archive.keys.iter())
                .map(|bag| StoredKey::Plain(PrivateKeyDer::Pkcs8(bag.key.as_der().to_vec().into())))
                .collect(),
        }),
        Err(Pkcs12Error::MacError(_)) if password.is_none() => {
            Err("this PKCS#12 store needs its password".into())
        }
        Err(Pkcs12Error::MacError(_)) => Err("the password is wrong".into()),
        Err(error) => Err(format!(
            "it is not a PKCS#12 store that kseek can read ({error}); `openssl pkcs12 -in STORE` converts one to PEM"
        )),
    }
}

fn read_pem(bytes: &[u8]) -> Result<StoreContents, String> {
    let text = Text::decode(bytes, encoding_rs::UTF_8).text;
    // Inline PEM often has the two characters `\n` in place of each line break.
    let text = text.replace("\\n", "\n");
    // The parser's own errors are dropped, since they quote the text, which may be a key. Counting
    // the blocks detects one that the parser has skipped.
    let blocks = pem::parse_many(&text)
        .ok()
        .filter(|blocks| blocks.len() == text.matches("-----BEGIN ").count());
    let blocks = blocks.ok_or("its PEM text is damaged or cut short")?;
    if blocks.is_empty() {
        return Err("it is not PEM, DER, PKCS#12 or JKS".into());
    }
    let mut contents = StoreContents::default();
    for block in blocks {
        let der = block.contents().to_vec();
        match block.tag() {
            "CERTIFICATE" => contents.certificates.push(der.into()),
            _ if block.headers().get("DEK-Info").is_some() => {
                contents.keys.push(StoredKey::EncryptedTraditional)
            }
            "ENCRYPTED PRIVATE KEY" => contents.keys.push(StoredKey::EncryptedPkcs8(der)),
            "PRIVATE KEY" => contents.keys.push(StoredKey::Plain(PrivateKeyDer::Pkcs8(der.into()))),
            "RSA PRIVATE KEY" => {
                contents.keys.push(StoredKey::Plain(PrivateKeyDer::Pkcs1(der.into())))
            }
            "EC PRIVATE KEY" => {
                contents.keys.push(StoredKey::Plain(PrivateKeyDer::Sec1(der.into())))
            }
            _ => {}
        }
    }
    Ok(contents)
}
