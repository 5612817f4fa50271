//! Certificates and keys in any of the containers that Kafka's users have, told apart by their bytes.

use std::fmt;
use std::path::PathBuf;

use p12_keystore::Pkcs12Archive;
use p12_keystore::error::Error as Pkcs12Error;
use rustls::pki_types::PrivateKeyDer;

use super::contents::{Contents, Key};
use super::{jks, keys};
use crate::cluster::security::{config_error, read_file};
use crate::error::{Error, Result};
use crate::text_file::Text;

/// Certificates, a private key, or both: PEM, DER, PKCS#12 or JKS, whatever the file is called.
///
/// A key may be PKCS#1, SEC1 or PKCS#8, the last also encrypted with PBES2 or PBE-SHA1-3DES.
/// Nothing is read until the store is given to [`Tls`](crate::Tls). `Debug` shows the path alone.
#[derive(Clone)]
pub struct TlsStore {
    source: Source,
    setting: Option<String>,
    password: Option<String>,
    key_password: Option<String>,
}

#[derive(Clone)]
enum Source {
    File(PathBuf),
    Bytes(Vec<u8>),
}

impl TlsStore {
    /// A store in a file.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self::new(Source::File(path.into()))
    }

    /// A store in memory.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Source::Bytes(bytes.into()))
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

    fn new(source: Source) -> Self {
        Self { source, setting: None, password: None, key_password: None }
    }

    /// Names the property that gave this store, for errors.
    pub(crate) fn named(self, setting: String) -> Self {
        Self { setting: Some(setting), ..self }
    }

    pub(super) fn open(&self) -> Result<Contents> {
        let bytes = match (&self.source, &self.setting) {
            (Source::Bytes(bytes), _) => bytes,
            (Source::File(path), None) => &read_file(path)?,
            (Source::File(path), Some(setting)) => {
                &read_file(path).map_err(|error| config_error(format!("{setting}: {error}")))?
            }
        };
        let contents = match bytes.as_slice() {
            [0xfe, 0xed, 0xfe, 0xed, ..] => jks::read(bytes, self.password.as_deref()).map_err(str::to_owned),
            [0xce, 0xce, 0xce, 0xce, ..] => {
                Err("it is a JCEKS store; convert it with `keytool -importkeystore -deststoretype PKCS12`".into())
            }
            _ if let Some(key) = keys::unencrypted(bytes) => {
                Ok(Contents { certificates: Vec::new(), keys: vec![Key::Plain(key)] })
            }
            // A SEQUENCE whose length takes the long form, which no text starts with.
            [0x30, 0x80..=0x84, ..] => read_der(bytes, self.password.as_ref().or(self.key_password.as_ref())),
            _ => read_pem(bytes),
        };
        contents.map_err(|cause| self.error(&cause))
    }

    pub(super) fn unlock(&self, key: Key) -> Result<PrivateKeyDer<'static>> {
        let password = self.key_password.as_deref().or(self.password.as_deref());
        let password =
            || password.ok_or_else(|| self.error("its key is encrypted; give ssl.key.password"));
        let pkcs8 = match key {
            Key::Plain(key) => return Ok(key),
            Key::EncryptedJks(key) => jks::decrypt_key(&key, password()?),
            Key::EncryptedPkcs8(key) => {
                let store =
                    keys::pkcs12_around(&key).map_err(|_| self.error("its key is damaged"))?;
                match Pkcs12Archive::from_pkcs12(&store, password()?) {
                    Ok(archive) => archive.keys.first().map(|bag| bag.key.as_der().to_vec()),
                    Err(Pkcs12Error::UnsupportedEncryptionScheme) => return Err(self.old_cipher()),
                    Err(_) => None,
                }
            }
            Key::EncryptedTraditional => return Err(self.old_cipher()),
        };
        pkcs8
            .map(|key| PrivateKeyDer::Pkcs8(key.into()))
            .ok_or_else(|| self.error("the password of its key is wrong"))
    }

    fn old_cipher(&self) -> Error {
        self.error("its key is encrypted in an obsolete way; convert it with `openssl pkcs8 -topk8 -v2 aes256 -in KEY`")
    }

    pub(super) fn error(&self, cause: &str) -> Error {
        let name = match (&self.source, &self.setting) {
            (Source::File(path), Some(setting)) => format!("{} ({setting})", path.display()),
            (Source::File(path), None) => path.display().to_string(),
            (Source::Bytes(_), Some(setting)) => setting.clone(),
            (Source::Bytes(_), None) => "the TLS store".to_owned(),
        };
        config_error(format!("cannot use {name}: {cause}"))
    }
}

impl fmt::Debug for TlsStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut store = f.debug_struct("TlsStore");
        if let Source::File(path) = &self.source {
            store.field("path", path);
        }
        store.finish_non_exhaustive()
    }
}

fn read_der(bytes: &[u8], password: Option<&String>) -> Result<Contents, String> {
    if p12_keystore::Certificate::from_der(bytes).is_ok() {
        return Ok(Contents { certificates: vec![bytes.to_vec().into()], keys: Vec::new() });
    }
    match Pkcs12Archive::from_pkcs12(bytes, password.map_or("", String::as_str)) {
        Ok(archive) => Ok(Contents {
            certificates: archive
                .certs
                .iter()
                .map(|bag| bag.cert.as_der().to_vec().into())
                .collect(),
            keys: (archive.keys.iter())
                .map(|bag| Key::Plain(PrivateKeyDer::Pkcs8(bag.key.as_der().to_vec().into())))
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

fn read_pem(bytes: &[u8]) -> Result<Contents, String> {
    let text = Text::decode(bytes, encoding_rs::UTF_8).text;
    // Inline PEM often comes with its line breaks spelled out.
    let text = text.replace("\\n", "\n");
    // The parser's own errors quote the text, which may be a key.
    let blocks = pem::parse_many(&text)
        .ok()
        .filter(|blocks| blocks.len() == text.matches("-----BEGIN ").count());
    let blocks = blocks.ok_or("its PEM text is damaged or cut short")?;
    if blocks.is_empty() {
        return Err("it is not PEM, DER, PKCS#12 or JKS".into());
    }
    let mut contents = Contents::default();
    for block in blocks {
        let der = block.contents().to_vec();
        match block.tag() {
            "CERTIFICATE" => contents.certificates.push(der.into()),
            _ if block.headers().get("DEK-Info").is_some() => {
                contents.keys.push(Key::EncryptedTraditional)
            }
            "ENCRYPTED PRIVATE KEY" => contents.keys.push(Key::EncryptedPkcs8(der)),
            "PRIVATE KEY" => contents.keys.push(Key::Plain(PrivateKeyDer::Pkcs8(der.into()))),
            "RSA PRIVATE KEY" => contents.keys.push(Key::Plain(PrivateKeyDer::Pkcs1(der.into()))),
            "EC PRIVATE KEY" => contents.keys.push(Key::Plain(PrivateKeyDer::Sec1(der.into()))),
            _ => {}
        }
    }
    Ok(contents)
}
