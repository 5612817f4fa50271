//! The trait that every kind of request implements, and the encoding and decoding of its frames.

use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};

use super::validator::ReplyValidator;
use crate::error::{Error, ErrorKind, Result};

/// One kind of Kafka request, with its conversions to and from `kafka-protocol`'s types.
pub(crate) trait Request: Sync {
    /// `kafka-protocol`'s type for the request.
    type Message: Encodable + HeaderVersion;
    /// `kafka-protocol`'s type for the response.
    type Response: Decodable + HeaderVersion;
    /// The parts of the response that kseek uses, in kseek's own types.
    type Reply: Send;

    const KEY: ApiKey;

    /// The versions in which this request can be sent, with the preferred version last.
    fn versions(&self) -> &[RangeInclusive<i16>];

    fn message(&self, version: i16) -> Self::Message;

    /// Steps over every field of a response of this version, exactly as `kafka-protocol` will
    /// decode it. Returns `None` if the response is malformed.
    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()>;

    fn reply(&self, response: Self::Response, version: i16) -> Self::Reply;

    /// The response's throttle time, in milliseconds, during which the broker will not read from
    /// the connection.
    fn throttle_ms(_response: &Self::Response) -> i32 {
        0
    }
}

/// A partition as a request names it, with the topic id and leader epoch that its leader checks.
#[derive(Clone, Debug)]
pub(crate) struct PartitionTarget {
    pub(crate) topic: Arc<str>,
    pub(crate) topic_id: Option<[u8; 16]>,
    pub(crate) partition: i32,
    /// The leader's id from the latest metadata. It is not sent.
    pub(crate) leader: Option<i32>,
    /// The leader epoch from the latest metadata, or -1 if that has none.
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
        .with_client_id(Some(StrBytes::from_string(client_id.to_owned())));
    let start = frames.len();
    // The size is filled in once the request has been encoded.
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

/// Decodes the bytes of a response that follow its correlation id. Returns the reply, and the
/// throttle time in milliseconds.
pub(crate) fn decode<R: Request>(
    request: &R,
    version: i16,
    frame: Bytes,
) -> Result<(R::Reply, i32)> {
    let malformed =
        || Error::new(ErrorKind::Protocol, format!("its {:?} reply is malformed", R::KEY));
    let mut validator = ReplyValidator::new(&frame, R::Response::header_version(version) > 0);
    // All that is left of the response's header is its tagged fields.
    validator.tagged_fields().ok_or_else(malformed)?;
    let mut body = frame.slice_ref(validator.rest());
    R::validate(&mut validator, version).ok_or_else(malformed)?;

    let response = R::Response::decode(&mut body, version).map_err(|_| malformed())?;
    debug_assert_eq!(body.len(), validator.rest().len(), "the validator and the decoder disagree");
    let throttle_ms = R::throttle_ms(&response);
    Ok((request.reply(response, version), throttle_ms))
}
