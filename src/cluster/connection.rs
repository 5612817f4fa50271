//! Sending requests and reading their replies on one connection to a broker.
//!
//! A frame is one request or reply as it is on the wire: a 4-byte size, and then that many bytes.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::{Instant, sleep_until, timeout};

use super::config::ConnectionConfig;
use super::dial::BrokerEndpoint;
use super::low_water_mark::LowWaterMark;
use super::stream::ByteStream;
use super::wire::{self, Request, SupportedVersions};
use crate::error::{Error, ErrorKind, Limit, Result};
use crate::limits::MIB;
use crate::stats::{Counter, Monitor};
use crate::system::{BoxFuture, Buffers};
use crate::trace::event;

/// If a connection's first reply claims to be larger than this, the peer is not a Kafka broker.
const MAX_FIRST_REPLY_BYTES: usize = MIB;

/// If a broker throttles the client for longer than this, the request fails.
const MAX_THROTTLE: Duration = Duration::from_secs(10 * 60);

/// If a reply takes this long to reach the socket's low-water mark, the rest is read as it comes.
const SLOW_REPLY: Duration = Duration::from_millis(100);

/// A connection to one broker.
///
/// It must be dropped after an error or a cancelled call, since part of a frame may be left unread.
pub(super) struct Connection {
    stream: BufReader<ByteStream>,
    low_water_mark: LowWaterMark,
    pub(super) endpoint: BrokerEndpoint,
    pub(super) versions: SupportedVersions,
    /// When the SASL session is about to expire. The connection must not be used after that.
    pub(super) expiry: Option<Instant>,
    /// The shortest time that any reply on this connection has taken.
    pub(super) min_round_trip: Duration,
    /// Whether a worker thread may read from the connection during its current use.
    pub(super) may_go_to_worker: bool,
    client_id: String,
    max_reply_size: usize,
    next_correlation_id: i32,
    /// When a quota throttle ends. The broker does not read from the socket before that.
    throttled_until: Option<Instant>,
}

/// A call's time-out, the monitor that counts its traffic, and the buffers for its replies.
#[derive(Clone, Copy)]
pub(super) struct CallOptions<'a> {
    /// How long to wait for the next byte.
    pub(super) read_timeout: Duration,
    pub(super) monitor: &'a Monitor,
    pub(super) buffers: &'a Buffers,
}

impl Connection {
    pub(super) fn new(
        stream: ByteStream,
        low_water_mark: LowWaterMark,
        endpoint: BrokerEndpoint,
        config: &ConnectionConfig,
    ) -> Self {
        Self {
            stream: BufReader::new(stream),
            low_water_mark,
            endpoint,
            versions: SupportedVersions::unknown(),
            expiry: None,
            min_round_trip: Duration::MAX,
            may_go_to_worker: false,
            client_id: config.client_id.clone(),
            max_reply_size: config.max_reply_size,
            next_correlation_id: 0,
            throttled_until: None,
        }
    }

    /// When the next request can be sent: now, or at the end of a throttle.
    pub(super) fn next_send_time(&self) -> Instant {
        let now = Instant::now();
        self.throttled_until.map_or(now, |until| until.max(now))
    }

    /// Sends one request and waits for its reply.
    pub(super) async fn call<R: Request>(
        &mut self,
        request: R,
        options: CallOptions<'_>,
    ) -> Result<R::Reply> {
        Ok(self.pipeline(&[request], options).await?.remove(0))
    }

    /// Sends the requests at once, so that they share a round trip. The broker serves them in
    /// order.
    pub(super) async fn pipeline<R: Request>(
        &mut self,
        requests: &[R],
        options: CallOptions<'_>,
    ) -> Result<Vec<R::Reply>> {
        let mut frames = Vec::new();
        let mut ids = Vec::new();
        let mut versions = Vec::new();
        for request in requests {
            let version = self.versions.best(request)?;
            wire::encode(request, version, self.next_correlation_id, &self.client_id, &mut frames)?;
            ids.push(self.next_correlation_id);
            versions.push(version);
            // The id wraps round to 1, since 0 marks a connection's first request.
            self.next_correlation_id = self.next_correlation_id.checked_add(1).unwrap_or(1);
        }
        let mut replies = Vec::new();
        #[cfg(feature = "tracing")]
        let broker = self.endpoint.address.clone();
        #[cfg(feature = "tracing")]
        let began = Instant::now();
        let mut decode = |frame: Bytes| {
            let index = replies.len();
            event!(
                DEBUG, %broker, version = versions[index], bytes = frame.len(),
                took = ?began.elapsed(), "{:?}", R::KEY
            );
            let (reply, throttle_ms) = wire::decode(&requests[index], versions[index], frame)?;
            replies.push(reply);
            Ok(throttle_ms)
        };
        self.exchange(&frames, &ids, &mut decode, options).await?;
        Ok(replies)
    }

    /// Writes `frames`, and reads one reply for each correlation id in `ids`. `decode` gets each
    /// reply, and returns its throttle time in milliseconds.
    ///
    /// The future is boxed, so that all kinds of request share one copy of its code.
    fn exchange<'a>(
        &'a mut self,
        frames: &'a [u8],
        ids: &'a [i32],
        decode: &'a mut (dyn FnMut(Bytes) -> Result<i32> + Send),
        mut options: CallOptions<'a>,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if let Some(until) = self.throttled_until.take() {
                sleep_until(until).await;
            }
            options.monitor.count(Counter::Requests, ids.len() as u64);
            let began = Instant::now();

            // A broker reads no further request until it has written its reply to the one before.
            // Writing every request before reading any reply could therefore deadlock.
            let (mut reader, mut writer) = tokio::io::split(&mut self.stream);
            let write = async {
                writer.write_all(frames).await.and(writer.flush().await).map_err(io_error)
            };
            let read = async {
                for &id in ids {
                    let frame = read_frame(
                        &mut reader,
                        &mut self.low_water_mark,
                        id,
                        self.max_reply_size,
                        options,
                    )
                    .await?;
                    self.min_round_trip = self.min_round_trip.min(began.elapsed());
                    if let Some(throttle) = check_throttle(decode(frame)?, options.monitor)? {
                        self.throttled_until = Some(Instant::now() + throttle);
                        // The broker reads the next request only after the throttle.
                        options.read_timeout += throttle;
                    }
                }
                Ok(())
            };
            // A write that succeeds disables its branch, and the reads go on.
            tokio::select! {
                biased;
                Err(error) = write => Err(error),
                outcome = read => outcome,
            }
        })
    }
}

/// Reads one reply, checks that its correlation id is `id`, and returns the bytes after the id.
async fn read_frame(
    reader: &mut (impl AsyncRead + Unpin),
    mark: &mut LowWaterMark,
    id: i32,
    max_size: usize,
    options: CallOptions<'_>,
) -> Result<Bytes> {
    let mut size = [0; 4];
    let mut echoed = [0; 4];
    read_exact(reader, mark, &mut size, options).await?;
    let max_plausible = if id == 0 { MAX_FIRST_REPLY_BYTES } else { i32::MAX as usize };
    // The size includes the 4 bytes of the correlation id.
    let body =
        (u32::from_be_bytes(size) as usize).checked_sub(4).filter(|&body| body <= max_plausible);
    let body = body.ok_or_else(|| bad_frame_error(size, id))?;
    read_exact(reader, mark, &mut echoed, options).await?;
    if i32::from_be_bytes(echoed) != id {
        return Err(bad_frame_error(size, id));
    }
    if body > max_size {
        let message =
            format!("a reply of {body} bytes is larger than the maximum reply size, {max_size}");
        return Err(Error::past_limit(Limit::MaxReplySize, message));
    }
    let mut buffer = options.buffers.take(body);
    read_exact(reader, mark, buffer.as_mut(), options).await?;
    Ok(buffer.freeze())
}

/// Fills the buffer. The time-out applies to each read, so a slow but steady reply does not fail.
async fn read_exact(
    reader: &mut (impl AsyncRead + Unpin),
    mark: &mut LowWaterMark,
    mut unfilled: &mut [u8],
    options: CallOptions<'_>,
) -> Result<()> {
    let timed_out = |_| Error::new(ErrorKind::Timeout, "it does not answer");
    let mut is_slow = false;
    while !unfilled.is_empty() {
        mark.expect(if is_slow { 0 } else { unfilled.len() });
        // The time-out is for a broker that sends nothing, which a raised mark would hide.
        let may_hide_bytes = mark.is_raised() && !is_slow;
        let limit = if may_hide_bytes { SLOW_REPLY } else { options.read_timeout };
        let read = match timeout(limit, reader.read(unfilled)).await {
            Err(_) if may_hide_bytes => {
                is_slow = true;
                continue;
            }
            read => read.map_err(timed_out)?.map_err(io_error)?,
        };
        if read == 0 {
            return Err(Error::new(ErrorKind::Io, "it closed the connection"));
        }
        options.monitor.count(Counter::BytesRead, read as u64);
        unfilled = &mut unfilled[read..];
    }
    mark.expect(0);
    Ok(())
}

/// Adds a reply's throttle time to the monitor's counts, and returns that time, or `None` if there
/// is no throttle. Fails if it is longer than [`MAX_THROTTLE`].
fn check_throttle(milliseconds: i32, monitor: &Monitor) -> Result<Option<Duration>> {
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

fn io_error(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("the connection failed: {cause}")).caused_by(cause)
}

/// The error for a reply with an impossible size or the wrong correlation id. On a connection's
/// first request, whose id is 0, the first bytes may show which other protocol the peer speaks.
fn bad_frame_error(first_bytes: [u8; 4], id: i32) -> Error {
    let (kind, message) = match (id, &first_bytes) {
        // The start of a TLS alert record or handshake record.
        (0, [0x15 | 0x16, 0x03, ..]) => (ErrorKind::Tls, "this listener seems to want TLS"),
        (0, b"HTTP") => (ErrorKind::Protocol, "this is not a Kafka broker: it answers in HTTP"),
        (0, _) => (ErrorKind::Protocol, "this does not seem to be a Kafka broker"),
        _ => (ErrorKind::Protocol, "its reply does not belong to the request"),
    };
    Error::new(kind, message)
}
