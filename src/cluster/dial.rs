//! From an address to a stream of bytes.

use std::net::SocketAddr;

use tokio::net::TcpStream;

use super::address::Address;
use super::config::Config;
use super::stream::Stream;
use super::tunnels::{Proxy, Route};
use crate::error::{Error, ErrorKind, Result};

/// Where a stream leads.
#[derive(Clone, Debug)]
pub(super) struct Endpoint {
    /// The bootstrap or advertised address that was asked for.
    pub(super) address: Address,
    pub(super) route: Route,
    /// Unknown behind a proxy.
    peer: Option<SocketAddr>,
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
    let proxy = config.tunnels.socks5.as_deref();
    let socket = connect(proxy, &route.target).await.map_err(|cause| {
        let tunnel =
            if route.target == *address { String::new() } else { format!(" at {}", route.target) };
        let proxy = proxy.map(|proxy| format!(" through the SOCKS5 proxy {}", proxy.address()));
        let proxy = proxy.unwrap_or_default();
        Error::new(cause.kind(), format!("cannot connect{tunnel}{proxy}: {}", cause.message()))
    })?;
    let peer = socket.peer_addr().ok().filter(|_| proxy.is_none());
    let stream = match &config.tls {
        Some(tls) => tls.start(socket, &route.name.host).await?,
        None => Box::new(socket),
    };
    Ok((stream, Endpoint { address: address.clone(), route, peer }))
}

async fn connect(proxy: Option<&dyn Proxy>, target: &Address) -> Result<TcpStream> {
    let unreachable = |cause: std::io::Error| Error::new(ErrorKind::Unreachable, cause.to_string());
    let Address { host, port } = proxy.map_or(target, Proxy::address);
    let mut socket = TcpStream::connect((&**host, *port)).await.map_err(unreachable)?;
    socket.set_nodelay(true).map_err(unreachable)?;
    if let Some(proxy) = proxy {
        proxy.reach(&mut socket, target).await?;
    }
    Ok(socket)
}
