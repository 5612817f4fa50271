//! The certificates and private keys that were read from a key store or a trust store.

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(Default)]
pub(super) struct StoreContents {
    pub(super) certificates: Vec<CertificateDer<'static>>,
    pub(super) keys: Vec<StoredKey>,
}

/// A private key as it is stored. It is decrypted only when needed, so a store that is used only
/// for its certificates needs no key password.
pub(super) enum StoredKey {
    Plain(PrivateKeyDer<'static>),
    EncryptedPkcs8(Vec<u8>),
    EncryptedJks(Vec<u8>),
    /// A key in OpenSSL's old `Proc-Type: 4,ENCRYPTED` format, whose cipher key is one round of
    /// MD5. kseek does not decrypt it.
    EncryptedTraditional,
}
