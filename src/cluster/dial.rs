//! From an address to a stream of bytes.

use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::address::Address;
use super::builder::Config;
use crate::error::{Error, ErrorKind, Result};

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}

pub(super) type Stream = Box<dyn Io>;

/// Where a stream leads.
#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    /// The bootstrap or advertised address that was dialled.
    pub(super) address: Address,
    peer: Option<SocketAddr>,
}

impl Endpoint {
    /// Whether a connection to here is as good as a new one to `address`. That lets the bootstrap
    /// connection go on to serve its broker's partitions.
    pub(super) fn serves(&self, _config: &Config, address: &Address) -> bool {
        self.address == *address || (self.peer.is_some() && self.peer == address.numeric())
    }
}

pub(super) async fn dial(_config: &Config, address: &Address) -> Result<(Stream, Endpoint)> {
    let unreachable =
        |cause| Error::new(ErrorKind::Unreachable, format!("cannot connect: {cause}"));
    let socket = TcpStream::connect((&*address.host, address.port)).await.map_err(unreachable)?;
    socket.set_nodelay(true).map_err(unreachable)?;
    let endpoint = Endpoint { address: address.clone(), peer: socket.peer_addr().ok() };
    Ok((Box::new(socket), endpoint))
}
