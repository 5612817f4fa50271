//! From an address to a stream of bytes.

mod socks;
mod tunnels;

use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
pub(super) use tunnels::{Mapping, Tunnels};

use super::address::Address;
use super::config::Config;
use crate::error::{Error, ErrorKind, Result};

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Io for T {}

pub(super) type Stream = Box<dyn Io>;

/// Where a stream leads.
#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    /// The bootstrap or advertised address that was asked for.
    pub(super) address: Address,
    pub(super) route: Route,
    /// Unknown behind a proxy.
    peer: Option<SocketAddr>,
}

/// How an address is reached.
#[derive(Clone, Debug)]
pub(super) struct Route {
    /// What is dialled.
    target: Address,
    /// What the broker there is known as: the name that TLS verifies, and that AWS signs.
    pub(super) name: Address,
}

impl Endpoint {
    /// Whether a connection to here is as good as a new one to `address`. That lets the bootstrap
    /// connection go on to serve its broker's partitions.
    pub(super) fn serves(&self, config: &Config, address: &Address) -> bool {
        let route = config.tunnels.route(&config.bootstrap, address);
        let is_same_place = route.target == self.route.target
            || (self.peer.is_some() && self.peer == route.target.numeric());
        is_same_place && (config.tls.is_none() || route.name.host == self.route.name.host)
    }
}

pub(super) async fn dial(config: &Config, address: &Address) -> Result<(Stream, Endpoint)> {
    let route = config.tunnels.route(&config.bootstrap, address);
    let proxy = config.tunnels.socks5.as_ref();
    let socket = connect(proxy, &route.target).await.map_err(|cause| {
        let tunnel =
            if route.target == *address { String::new() } else { format!(" at {}", route.target) };
        let proxy =
            proxy.map(|proxy| format!(" through the SOCKS5 proxy {proxy}")).unwrap_or_default();
        Error::new(ErrorKind::Unreachable, format!("cannot connect{tunnel}{proxy}: {cause}"))
    })?;
    let peer = socket.peer_addr().ok().filter(|_| proxy.is_none());
    let stream = match &config.tls {
        Some(tls) => tls.start(socket, &route.name.host).await?,
        None => Box::new(socket),
    };
    Ok((stream, Endpoint { address: address.clone(), route, peer }))
}

async fn connect(proxy: Option<&Address>, target: &Address) -> std::io::Result<TcpStream> {
    let first_hop = proxy.unwrap_or(target);
    let mut socket = TcpStream::connect((&*first_hop.host, first_hop.port)).await?;
    socket.set_nodelay(true)?;
    if proxy.is_some() {
        socks::connect(&mut socket, target).await?;
    }
    Ok(socket)
}
