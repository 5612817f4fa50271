//! TLS, SASL, and the Kafka client properties that configure them.
//!
//! `properties` parses files into keys and values, `settings` interprets the security keys, and
//! `tls` and `sasl` carry them out. The rest of the client reaches TLS and each SASL mechanism
//! through a trait object, so a program links only those that it constructs.

#[cfg(feature = "oidc")]
pub(crate) mod https;
mod jaas;
mod properties;
#[cfg(feature = "oidc")]
pub(crate) mod proxy;
pub(crate) mod sasl;
pub(crate) mod settings;
#[cfg(feature = "tls")]
mod tls;

use std::io::{self, Read};
use std::path::Path;

use tokio::net::TcpStream;

pub use properties::Properties;
pub use sasl::Sasl;
#[cfg(feature = "tls")]
pub use tls::{Tls, TlsStore};

use super::stream::ByteStream;
use crate::error::{Error, ErrorKind, Result};
use crate::system::BoxFuture;

/// The largest properties file, key store or token that is read. For scale, Java's `cacerts` is
/// about 200 KB.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Starts TLS sessions.
pub(super) trait Encryption: std::fmt::Debug + Send + Sync {
    /// Performs the TLS handshake on `tcp`. The certificate is verified for `host`, even if the
    /// socket leads to a tunnel.
    fn start<'a>(&'a self, tcp: TcpStream, host: &'a str) -> BoxFuture<'a, Result<ByteStream>>;

    /// Explains an I/O error from an established session, or returns `None` if TLS did not cause
    /// it.
    fn explain(&self, error: &io::Error) -> Option<Error>;
}

fn config_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message.into())
}

/// Reads everything, but fails beyond `MAX_FILE_BYTES`, since a pipe or a device may never end.
fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::File::open(path).and_then(read_bounded).map_err(|error| {
        config_error(format!("cannot read {}: {error}", path.display())).caused_by(error)
    })
}
