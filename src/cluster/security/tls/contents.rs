//! What a store holds.

use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(Default)]
pub(super) struct Contents {
    pub(super) certificates: Vec<CertificateDer<'static>>,
    pub(super) keys: Vec<Key>,
}

/// Keys stay locked until they are needed: a store that is only trusted needs no key password.
pub(super) enum Key {
    Plain(PrivateKeyDer<'static>),
    EncryptedPkcs8(Vec<u8>),
    EncryptedJks(Vec<u8>),
    /// OpenSSL's `Proc-Type: 4,ENCRYPTED`, whose cipher key is one round of MD5.
    EncryptedTraditional,
}
