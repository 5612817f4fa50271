//! Kafka's requests and replies. This is the only module that knows `kafka-protocol`.

mod codes;
mod commits;
mod epochs;
mod fetch;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod groups;
mod handshake;
mod metadata;
mod offsets;
mod shape;
#[cfg(feature = "transactions")]
mod transactions;

use std::hash::Hash;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::{BufMut, Bytes};
pub(crate) use codes::Code;
pub(crate) use commits::{Commits, FetchCommits};
pub(crate) use epochs::EpochEnds;
pub(crate) use fetch::{Fetch, FetchPart, FetchedPart};
use foldhash::HashMap;
pub(crate) use groups::{
    DescribeClassicGroups, DescribeConsumerGroups, ListGroups, ListedGroup, Membership,
};
pub(crate) use handshake::{ApiVersions, SaslAuthenticate, SaslHandshake, Versions};
use kafka_protocol::messages::{ApiKey, GroupId, RequestHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
pub(crate) use metadata::{Leader, Metadata, TopicInfo};
pub(crate) use offsets::{EARLIEST, EARLIEST_LOCAL, LATEST, ListOffsets, MAX_TIMESTAMP};
use shape::Shape;
#[cfg(feature = "transactions")]
pub(crate) use transactions::{
    DescribeProducers, DescribeTransactions, ListTransactions, Transaction,
};

use crate::error::{Error, ErrorKind, Result};
use crate::query::Isolation;

/// One kind of request, in kseek's own terms.
pub(crate) trait Request: Sync {
    type Message: Encodable + HeaderVersion;
    type Response: Decodable + HeaderVersion;
    type Reply: Send;

    const KEY: ApiKey;

    /// The versions that this request can be made in, the best last.
    fn versions(&self) -> &[RangeInclusive<i16>];

    fn message(&self, version: i16) -> Self::Message;

    /// Steps over a reply of this version exactly as its decoder will.
    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()>;

    fn reply(&self, response: Self::Response, version: i16) -> Self::Reply;

    /// For how long the broker will not read from the connection.
    fn throttle_ms(_response: &Self::Response) -> i32 {
        0
    }
}

/// A partition, and what its leader checks a request against.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) topic: Arc<str>,
    pub(crate) topic_id: Option<[u8; 16]>,
    pub(crate) partition: i32,
    /// -1 if it is not known.
    pub(crate) leader_epoch: i32,
}

/// Appends the request to `frames`, with its size in front.
pub(crate) fn encode<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    client_id: &str,
    frames: &mut Vec<u8>,
) -> Result<()> {
    let header = RequestHeader::default()
        .with_request_api_key(R::KEY as i16)
        .with_request_api_version(version)
        .with_correlation_id(correlation_id)
        .with_client_id(Some(text(client_id)));
    let start = frames.len();
    frames.put_i32(0);
    header
        .encode(frames, R::Message::header_version(version))
        .and_then(|()| request.message(version).encode(frames, version))
        .map_err(|cause| {
            Error::new(ErrorKind::Config, format!("cannot make a {:?} request: {cause}", R::KEY))
        })?;
    let size = (frames.len() - start - 4) as i32;
    frames[start..start + 4].copy_from_slice(&size.to_be_bytes());
    Ok(())
}

/// Decodes what follows the correlation id. Gives the reply, and the throttle in milliseconds.
pub(crate) fn decode<R: Request>(
    request: &R,
    version: i16,
    frame: Bytes,
) -> Result<(R::Reply, i32)> {
    let malformed =
        || Error::new(ErrorKind::Protocol, format!("its {:?} reply is malformed", R::KEY));
    let mut shape = Shape::new(&frame, R::Response::header_version(version) > 0);
    shape.tags().ok_or_else(malformed)?;
    let mut body = frame.slice_ref(shape.rest());
    R::shape(&mut shape, version).ok_or_else(malformed)?;

    let response = R::Response::decode(&mut body, version).map_err(|_| malformed())?;
    debug_assert_eq!(body.len(), shape.rest().len(), "the shape has left the decoder's path");
    let throttle_ms = R::throttle_ms(&response);
    Ok((request.reply(response, version), throttle_ms))
}

/// Gathers parts by topic. A topic is listed again wherever another came between, since a broker
/// serves a fetch in the order that it was asked.
fn by_topic<P, T>(
    parts: &[P],
    target: impl Fn(&P) -> &Target,
    topic: impl Fn(&Target, &[P]) -> T,
) -> Vec<T> {
    let runs = parts.chunk_by(|a, b| target(a).topic == target(b).topic);
    runs.map(|run| topic(target(&run[0]), run)).collect()
}

/// The answers in the order of the questions, since a broker need not keep to that.
fn in_order<K: Hash + Eq, T>(
    questions: impl Iterator<Item = K>,
    answers: impl Iterator<Item = (K, T)>,
    left_out: impl Fn() -> T,
) -> Vec<T> {
    let mut answers: HashMap<_, _> = answers.collect();
    questions.map(|question| answers.remove(&question).unwrap_or_else(&left_out)).collect()
}

fn group_id(name: &str) -> GroupId {
    GroupId(text(name))
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.to_owned())
}

fn topic_name(name: &str) -> TopicName {
    TopicName(text(name))
}

fn isolation_level(isolation: Isolation) -> i8 {
    (isolation == Isolation::ReadCommitted).into()
}
