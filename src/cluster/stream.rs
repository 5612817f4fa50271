//! The byte stream under a connection, which is either a TCP socket or a TLS session over one.

use tokio::io::{AsyncRead, AsyncWrite};

/// Combines the traits that a connection needs, since a trait object can name only one of them.
pub(super) trait AsyncReadWrite: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> AsyncReadWrite for T {}

pub(super) type ByteStream = Box<dyn AsyncReadWrite>;
