//! The fake brokers' sockets. Each connection has a thread, and serves one request at a time.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, RequestHeader, ResponseHeader, SaslHandshakeResponse};
use kafka_protocol::protocol::{Decodable, Encodable};
use tokio::net::TcpSocket;

use super::{ClusterState, Delivery, Hook, HookCall, ReceivedRequest, StateAndHooks, lock};

/// Accepts connections for broker `node` until the cluster is dropped.
pub(super) fn accept(shared: &Arc<Mutex<StateAndHooks>>, node: i32, listener: &TcpListener) {
    for socket in listener.incoming().flatten() {
        let StateAndHooks { is_closed: false, state, .. } = &mut *lock(shared) else { return };
        state.connections += 1;
        state.open_connections += 1;
        let shared = shared.clone();
        thread::spawn(move || {
            // The client may hang up at any moment.
            let _ = serve(&shared, node, socket);
            lock(&shared).state.open_connections -= 1;
        });
    }
}

fn serve(shared: &Mutex<StateAndHooks>, node: i32, mut socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::with_capacity(1 << 16, socket.try_clone()?);
    loop {
        let is_pipelined = !reader.buffer().is_empty();
        let mut size = [0; 4];
        reader.read_exact(&mut size)?;
        let mut request = vec![0; u32::from_be_bytes(size) as usize];
        reader.read_exact(&mut request)?;

        let (frame, delivery) = lock(shared).respond(node, request.into(), is_pipelined);
        let latency = lock(shared).state.latency;
        if !is_pipelined {
            thread::sleep(latency);
        }
        match delivery {
            Delivery::Delay(pause) => thread::sleep(pause),
            Delivery::InPieces(size, pause) => {
                for piece in frame.chunks(size) {
                    socket.write_all(piece)?;
                    thread::sleep(pause);
                }
                continue;
            }
            _ => {}
        }
        socket.write_all(&frame)?;
        match delivery {
            Delivery::Hang => return io::copy(&mut reader, &mut io::sink()).map(drop),
            Delivery::Close => return Ok(()),
            Delivery::Reset => return TcpSocket::from_std_stream(socket).set_zero_linger(),
            _ => {}
        }
    }
}

impl StateAndHooks {
    /// Decodes one request, and returns the encoded reply as the hooks have left it.
    fn respond(&mut self, node: i32, mut body: Bytes, is_pipelined: bool) -> (Vec<u8>, Delivery) {
        let [key, version] = [0, 2].map(|at| i16::from_be_bytes([body[at], body[at + 1]]));
        let key = ApiKey::try_from(key).unwrap();
        let header = RequestHeader::decode(&mut body, key.request_header_version(version)).unwrap();
        let state = &mut self.state;
        let client_id = header.client_id.map(|id| id.to_string());
        state.require(client_id.is_some(), "a request has no client id");
        let received = ReceivedRequest {
            key,
            version,
            nth: state.request_count(key),
            node,
            client_id,
            is_pipelined,
        };
        state.requests.push(received.clone());
        let is_offered = state.api_versions().api_keys.iter().any(|api| {
            api.api_key == key as i16 && (api.min_version..=api.max_version).contains(&version)
        });
        let violation = format!("{key:?} v{version} was not offered");
        state.require(is_offered, &violation);

        let mut frame = vec![0; 4];
        let header = ResponseHeader::default().with_correlation_id(header.correlation_id);
        header.encode(&mut frame, key.response_header_version(version)).unwrap();
        let exchange = Exchange { received: &received, state, body, frame: &mut frame };
        match key {
            ApiKey::ApiVersions => {
                exchange.state.api_versions().encode(exchange.frame, version).unwrap()
            }
            ApiKey::Metadata => exchange
                .run(&mut self.on_metadata, |state, request| state.metadata(request, version)),
            ApiKey::ListOffsets => {
                exchange.run(&mut self.on_list_offsets, |state, request| {
                    state.list_offsets(node, request)
                });
            }
            ApiKey::Fetch => {
                exchange.run(&mut self.on_fetch, |state, request| state.fetch(node, request))
            }
            ApiKey::DescribeConfigs => {
                let mut no_hook: Hook<_, _> = Box::new(|_| {});
                exchange.run(&mut no_hook, |state, request| state.describe_configs(request));
            }
            ApiKey::DescribeProducers => {
                let mut no_hook: Hook<_, _> = Box::new(|_| {});
                exchange
                    .run(&mut no_hook, |state, request| state.describe_producers(node, request));
            }
            // No mechanism is listed, so that a client that probes for SASL finds none.
            ApiKey::SaslHandshake => {
                SaslHandshakeResponse::default().encode(exchange.frame, version).unwrap()
            }
            ApiKey::SaslAuthenticate => exchange.run(&mut self.on_login, |_, _| Default::default()),
            ApiKey::ListGroups => {
                exchange.run(&mut self.on_list_groups, |state, _| state.list_groups(node))
            }
            ApiKey::DescribeGroups => {
                exchange.run(&mut self.on_describe_groups, |state, request| {
                    state.describe_groups(node, request)
                });
            }
            ApiKey::OffsetFetch => {
                exchange.run(&mut self.on_fetch_commits, |state, request| {
                    state.fetch_commits(node, request)
                });
            }
            ApiKey::ConsumerGroupDescribe => {
                exchange.run(&mut self.on_describe_consumers, |_, _| {
                    ClusterState::describe_consumer_group()
                });
            }
            _ => return (Vec::new(), Delivery::Close),
        }
        let size = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        let delivery = (self.on_frame)(&received, &mut frame);
        (frame, delivery)
    }
}

/// One request whose header has been decoded, and the buffer for its reply.
struct Exchange<'a> {
    received: &'a ReceivedRequest,
    state: &'a mut ClusterState,
    body: Bytes,
    frame: &'a mut Vec<u8>,
}

impl Exchange<'_> {
    /// Decodes the request, answers it with `answer`, lets `hook` change the reply, and encodes
    /// that.
    fn run<Q: Decodable, R: Encodable>(
        mut self,
        hook: &mut Hook<Q, R>,
        answer: impl FnOnce(&mut ClusterState, &Q) -> R,
    ) {
        let ReceivedRequest { nth, version, .. } = *self.received;
        let request = Q::decode(&mut self.body, version).unwrap();
        let reply = answer(self.state, &request);
        let mut call = HookCall { nth, version, request, reply, state: self.state };
        hook(&mut call);
        call.reply.encode(self.frame, version).unwrap();
    }
}
