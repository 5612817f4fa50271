//! Requests and replies on one socket.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::{Instant, sleep_until, timeout};

use super::config::Config;
use super::dial::Endpoint;
use super::stream::Stream;
use super::wire::{self, Request, Versions};
use crate::error::{Error, ErrorKind, Limit, Result};
use crate::limits::MIB;
use crate::stats::{Counter, Monitor};
use crate::system::BoxFuture;
use crate::system::Buffers;
use crate::trace::event;

/// A first reply that claims to be larger than this is not Kafka's.
const FIRST_REPLY_BYTES: usize = MIB;

/// A longer throttle is not waited out.
const MAX_THROTTLE: Duration = Duration::from_secs(10 * 60);

/// After an error, or if a call is cancelled, its framing is in doubt and it must be dropped.
pub(super) struct Connection {
    stream: BufReader<Stream>,
    pub(super) endpoint: Endpoint,
    pub(super) versions: Versions,
    /// When its credentials run out, after which it must not be used.
    pub(super) expiry: Option<Instant>,
    /// The least time that any reply has taken.
    pub(super) round_trip: Duration,
    client_id: String,
    max_reply_size: usize,
    next_id: i32,
    /// A broker that throttles does not read from the socket until then.
    muted_until: Option<Instant>,
}

/// What a call may take, and where it is counted.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    /// How long to wait for the next byte.
    pub(super) stall: Duration,
    pub(super) monitor: &'a Monitor,
    pub(super) buffers: &'a Buffers,
}

impl Connection {
    pub(super) fn new(stream: Stream, endpoint: Endpoint, config: &Config) -> Self {
        Self {
            stream: BufReader::new(stream),
            endpoint,
            versions: Versions::unknown(),
            expiry: None,
            round_trip: Duration::MAX,
            client_id: config.client_id.clone(),
            max_reply_size: config.max_reply_size,
            next_id: 0,
            muted_until: None,
        }
    }

    /// When a request that is made now will leave.
    pub(super) fn next_send(&self) -> Instant {
        self.muted_until.into_iter().fold(Instant::now(), Instant::max)
    }

    pub(super) async fn call<R: Request>(
        &mut self,
        request: R,
        terms: Terms<'_>,
    ) -> Result<R::Reply> {
        Ok(self.pipeline(&[request], terms).await?.remove(0))
    }

    /// Sends the requests at once, so that they share a round trip. The broker serves them in order.
    pub(super) async fn pipeline<R: Request>(
        &mut self,
        requests: &[R],
        terms: Terms<'_>,
    ) -> Result<Vec<R::Reply>> {
        let (mut frames, mut ids, mut versions) = (Vec::new(), Vec::new(), Vec::new());
        for request in requests {
            let version = self.versions.best(request)?;
            wire::encode(request, version, self.next_id, &self.client_id, &mut frames)?;
            ids.push(self.next_id);
            versions.push(version);
            self.next_id = self.next_id.checked_add(1).unwrap_or(1);
        }
        let mut replies = Vec::new();
        #[cfg(feature = "tracing")]
        let (broker, began) = (self.endpoint.address.clone(), Instant::now());
        let mut decode = |frame: Bytes| {
            let at = replies.len();
            event!(
                DEBUG, %broker, version = versions[at], bytes = frame.len(),
                took = ?began.elapsed(), "{:?}", R::KEY
            );
            let (reply, throttle_ms) = wire::decode(&requests[at], versions[at], frame)?;
            replies.push(reply);
            Ok(throttle_ms)
        };
        self.exchange(&frames, &ids, &mut decode, terms).await?;
        Ok(replies)
    }

    /// Writes the frames, and gives the reply to each id to `decode`, which returns its throttle.
    /// Boxed, so that every kind of request shares one copy.
    fn exchange<'a>(
        &'a mut self,
        frames: &'a [u8],
        ids: &'a [i32],
        decode: &'a mut (dyn FnMut(Bytes) -> Result<i32> + Send),
        mut terms: Terms<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if let Some(until) = self.muted_until.take() {
                sleep_until(until).await;
            }
            terms.monitor.count(Counter::Requests, ids.len() as u64);
            let began = Instant::now();

            // The broker reads no request until it has written the last reply, so both go on at once.
            let (mut reader, mut writer) = tokio::io::split(&mut self.stream);
            let write =
                async { writer.write_all(frames).await.and(writer.flush().await).map_err(broken) };
            let read = async {
                for &id in ids {
                    let frame = read_frame(&mut reader, id, self.max_reply_size, terms).await?;
                    self.round_trip = self.round_trip.min(began.elapsed());
                    if let Some(throttle) = throttle(decode(frame)?, terms.monitor)? {
                        self.muted_until = Some(Instant::now() + throttle);
                        terms.stall += throttle;
                    }
                }
                Ok(())
            };
            tokio::select! {
                biased;
                Err(error) = write => Err(error),
                outcome = read => outcome,
            }
        })
    }
}

/// Reads what follows the correlation id.
async fn read_frame(
    reader: &mut (impl AsyncRead + Unpin),
    id: i32,
    max_size: usize,
    terms: Terms<'_>,
) -> Result<Bytes> {
    let (mut size, mut echoed) = ([0; 4], [0; 4]);
    fill(reader, &mut size, terms).await?;
    let most = if id == 0 { FIRST_REPLY_BYTES } else { i32::MAX as usize };
    let body = (u32::from_be_bytes(size) as usize).checked_sub(4).filter(|&body| body <= most);
    let body = body.ok_or_else(|| not_kafka(size, id))?;
    fill(reader, &mut echoed, terms).await?;
    if i32::from_be_bytes(echoed) != id {
        return Err(not_kafka(size, id));
    }
    if body > max_size {
        let message =
            format!("a reply of {body} bytes is larger than the maximum reply size, {max_size}");
        return Err(Error::past_limit(Limit::MaxReplySize, message));
    }
    let mut buffer = terms.buffers.take(body);
    fill(reader, buffer.as_mut(), terms).await?;
    Ok(buffer.freeze())
}

async fn fill(
    reader: &mut (impl AsyncRead + Unpin),
    mut unfilled: &mut [u8],
    terms: Terms<'_>,
) -> Result<()> {
    let silent = |_| Error::new(ErrorKind::Timeout, "it does not answer");
    while !unfilled.is_empty() {
        let read =
            timeout(terms.stall, reader.read(unfilled)).await.map_err(silent)?.map_err(broken)?;
        if read == 0 {
            return Err(Error::new(ErrorKind::Io, "it closed the connection"));
        }
        terms.monitor.count(Counter::BytesRead, read as u64);
        unfilled = &mut unfilled[read..];
    }
    Ok(())
}

fn throttle(milliseconds: i32, monitor: &Monitor) -> Result<Option<Duration>> {
    let Ok(milliseconds @ 1..) = u64::try_from(milliseconds) else { return Ok(None) };
    let throttle = Duration::from_millis(milliseconds);
    if throttle > MAX_THROTTLE {
        return Err(Error::new(
            ErrorKind::Broker,
            format!("its quota throttles this client for {throttle:?}"),
        ));
    }
    monitor.count(Counter::ThrottledMs, milliseconds);
    Ok(Some(throttle))
}

fn broken(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("the connection failed: {cause}")).caused_by(cause)
}

fn not_kafka(first_bytes: [u8; 4], id: i32) -> Error {
    let (kind, message) = match (id, &first_bytes) {
        (0, [0x15 | 0x16, 0x03, ..]) => (ErrorKind::Tls, "this listener seems to want TLS"),
        (0, b"HTTP") => (ErrorKind::Protocol, "this is not a Kafka broker: it answers in HTTP"),
        (0, _) => (ErrorKind::Protocol, "this does not seem to be a Kafka broker"),
        _ => (ErrorKind::Protocol, "its reply does not belong to the request"),
    };
    Error::new(kind, message)
}
