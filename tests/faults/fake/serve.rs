//! The fake brokers' sockets. Each connection has a thread, and serves one request at a time.

use std::io::{self, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::{ApiKey, RequestHeader, ResponseHeader, SaslHandshakeResponse};
use kafka_protocol::protocol::{Decodable, Encodable};
use tokio::net::TcpSocket;

use super::{Call, Delivery, Hook, Seen, Shared, World, lock};

pub(super) fn accept(shared: &Arc<Mutex<Shared>>, node: i32, listener: &TcpListener) {
    for socket in listener.incoming().flatten() {
        let Shared { is_closed: false, world, .. } = &mut *lock(shared) else { return };
        world.connections += 1;
        world.open_connections += 1;
        let shared = shared.clone();
        thread::spawn(move || {
            // The client may hang up at any moment.
            let _ = serve(&shared, node, socket);
            lock(&shared).world.open_connections -= 1;
        });
    }
}

fn serve(shared: &Mutex<Shared>, node: i32, mut socket: TcpStream) -> io::Result<()> {
    socket.set_nodelay(true)?;
    let mut reader = BufReader::with_capacity(1 << 16, socket.try_clone()?);
    loop {
        let (is_pipelined, mut size) = (!reader.buffer().is_empty(), [0; 4]);
        reader.read_exact(&mut size)?;
        let mut request = vec![0; u32::from_be_bytes(size) as usize];
        reader.read_exact(&mut request)?;

        let (frame, delivery) = lock(shared).respond(node, request.into(), is_pipelined);
        let latency = lock(shared).world.latency;
        thread::sleep(latency * u32::from(!is_pipelined));
        match delivery {
            Delivery::Delay(pause) => thread::sleep(pause),
            Delivery::Dribble(pause) => {
                frame
                    .chunks(1)
                    .try_for_each(|it| socket.write_all(it).map(|()| thread::sleep(pause)))?;
                continue;
            }
            _ => {}
        }
        socket.write_all(&frame)?;
        match delivery {
            Delivery::Stall => return io::copy(&mut reader, &mut io::sink()).map(drop),
            Delivery::Close => return Ok(()),
            Delivery::Reset => return TcpSocket::from_std_stream(socket).set_zero_linger(),
            _ => {}
        }
    }
}

impl Shared {
    fn respond(&mut self, node: i32, mut body: Bytes, is_pipelined: bool) -> (Vec<u8>, Delivery) {
        let [key, version] = [0, 2].map(|at| i16::from_be_bytes([body[at], body[at + 1]]));
        let key = ApiKey::try_from(key).unwrap();
        let header = RequestHeader::decode(&mut body, key.request_header_version(version)).unwrap();
        let world = &mut self.world;
        let client_id = header.client_id.map(|id| id.to_string());
        world.require(client_id.is_some(), "a request has no client id");
        let seen = Seen { key, version, nth: world.count(key), node, client_id, is_pipelined };
        world.seen.push(seen.clone());
        let is_offered = world.api_versions().api_keys.iter().any(|api| {
            api.api_key == key as i16 && (api.min_version..=api.max_version).contains(&version)
        });
        let offence = format!("{key:?} v{version} was not offered");
        world.require(is_offered, &offence);

        let mut frame = vec![0; 4];
        let header = ResponseHeader::default().with_correlation_id(header.correlation_id);
        header.encode(&mut frame, key.response_header_version(version)).unwrap();
        let exchange = Exchange { seen: &seen, world, body, frame: &mut frame };
        match key {
            ApiKey::ApiVersions => {
                exchange.world.api_versions().encode(exchange.frame, version).unwrap()
            }
            ApiKey::Metadata => {
                exchange.run(&mut self.on_metadata, |it, ask| it.metadata(ask, version))
            }
            ApiKey::ListOffsets => {
                exchange.run(&mut self.on_list_offsets, |it, ask| it.list_offsets(node, ask));
            }
            ApiKey::Fetch => exchange.run(&mut self.on_fetch, |it, ask| it.fetch(node, ask)),
            // No mechanism is listed, so that a client that probes for SASL finds none.
            ApiKey::SaslHandshake => {
                SaslHandshakeResponse::default().encode(exchange.frame, version).unwrap()
            }
            ApiKey::SaslAuthenticate => exchange.run(&mut self.on_login, |_, _| Default::default()),
            ApiKey::ListGroups => {
                exchange.run(&mut self.on_list_groups, |it, _| it.list_groups(node))
            }
            ApiKey::DescribeGroups => {
                exchange.run(&mut self.on_describe_groups, |it, ask| it.describe_groups(node, ask));
            }
            ApiKey::OffsetFetch => {
                exchange.run(&mut self.on_fetch_commits, |it, ask| it.fetch_commits(node, ask));
            }
            ApiKey::ConsumerGroupDescribe => {
                exchange
                    .run(&mut self.on_describe_consumers, |_, _| World::describe_consumer_group());
            }
            _ => return (Vec::new(), Delivery::Close),
        }
        let size = frame.len() as u32 - 4;
        frame[..4].copy_from_slice(&size.to_be_bytes());
        let delivery = (self.on_frame)(&seen, &mut frame);
        (frame, delivery)
    }
}

struct Exchange<'a> {
    seen: &'a Seen,
    world: &'a mut World,
    body: Bytes,
    frame: &'a mut Vec<u8>,
}

impl Exchange<'_> {
    fn run<Q: Decodable, R: Encodable>(
        mut self,
        hook: &mut Hook<Q, R>,
        answer: impl FnOnce(&mut World, &Q) -> R,
    ) {
        let Seen { nth, version, .. } = *self.seen;
        let request = Q::decode(&mut self.body, version).unwrap();
        let reply = answer(self.world, &request);
        let mut call = Call { nth, version, request, reply, world: self.world };
        hook(&mut call);
        call.reply.encode(self.frame, version).unwrap();
    }
}
