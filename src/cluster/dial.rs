//! Opening a byte stream to a broker: the TCP connection, any SOCKS5 proxy, and TLS.

use std::net::SocketAddr;

use tokio::net::TcpStream;

use super::address::Address;
use super::config::ConnectionConfig;
use super::low_water_mark::LowWaterMark;
use super::stream::ByteStream;
use super::tunnels::{Proxy, Route};
use crate::error::{Error, ErrorKind, Result};

/// Identifies the broker at the other end of a stream.
#[derive(Clone, Debug)]
pub(super) struct BrokerEndpoint {
    /// The bootstrap or advertised address that was asked for.
    pub(super) address: Address,
    pub(super) route: Route,
    /// The socket's remote address. It is `None` if the stream goes through a proxy.
    peer: Option<SocketAddr>,
}

impl BrokerEndpoint {
    /// Whether a connection to this endpoint can be used in place of a new one to `address`. That
    /// lets the bootstrap connection be reused for the partitions that its broker leads.
    pub(super) fn serves(&self, config: &ConnectionConfig, address: &Address) -> bool {
        let route = config.tunnels.route(&config.bootstrap, address);
        // A host name and an IP address match if the name led to that IP address.
        let is_same_socket_address = route.target == self.route.target
            || (self.peer.is_some() && self.peer == route.target.numeric());
        // A TLS session has verified the certificate for one host name only.
        is_same_socket_address && (config.tls.is_none() || route.name.host == self.route.name.host)
    }
}

/// Connects to the broker at `address`, by way of the configured tunnels, and starts TLS if it is
/// on.
pub(super) async fn dial(
    config: &ConnectionConfig,
    address: &Address,
) -> Result<(ByteStream, LowWaterMark, BrokerEndpoint)> {
    let route = config.tunnels.route(&config.bootstrap, address);
    let proxy = config.tunnels.socks5.as_deref();
    let socket = connect(proxy, &route.target).await.map_err(|cause| {
        let tunnel =
            if route.target == *address { String::new() } else { format!(" at {}", route.target) };
        let proxy = proxy.map(|proxy| format!(" through the SOCKS5 proxy {}", proxy.address()));
        let proxy = proxy.unwrap_or_default();
        let kind = cause.kind();
        let message = format!("cannot connect{tunnel}{proxy}: {}", cause.message());
        cause.reworded(kind, message)
    })?;
    let peer = if proxy.is_none() { socket.peer_addr().ok() } else { None };
    let low_water_mark = LowWaterMark::new(&socket);
    let stream = match &config.tls {
        Some(tls) => tls.start(socket, &route.name.host).await?,
        None => Box::new(socket),
    };
    Ok((stream, low_water_mark, BrokerEndpoint { address: address.clone(), route, peer }))
}

/// Opens a TCP connection to `target`, directly or through `proxy`.
async fn connect(proxy: Option<&dyn Proxy>, target: &Address) -> Result<TcpStream> {
    let unreachable = |cause: std::io::Error| {
        Error::new(ErrorKind::Unreachable, cause.to_string()).caused_by(cause)
    };
    let Address { host, port } = proxy.map_or(target, Proxy::address);
    let mut socket = TcpStream::connect((&**host, *port)).await.map_err(unreachable)?;
    socket.set_nodelay(true).map_err(unreachable)?;
    if let Some(proxy) = proxy {
        proxy.connect_to(&mut socket, target).await?;
    }
    Ok(socket)
}
