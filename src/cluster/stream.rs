//! What the layers of a connection hand one another.

use std::pin::Pin;

use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}

pub(super) type Stream = Box<dyn Io>;
