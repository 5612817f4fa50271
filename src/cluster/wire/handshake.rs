//! The requests that open a connection: ApiVersions, SaslHandshake and SaslAuthenticate.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, ApiVersionsResponse, SaslAuthenticateRequest,
    SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use super::codes::ErrorCode;
use super::convert::str_bytes;
use super::request::Request;
use super::validator::ReplyValidator;
use crate::error::{Error, ErrorKind, Result};

/// The range of versions that a broker supports for each API key.
#[derive(Debug)]
pub(crate) struct SupportedVersions(Vec<(i16, RangeInclusive<i16>)>);

impl SupportedVersions {
    /// The versions to assume before the broker has been asked: only version 0 of ApiVersions.
    pub(crate) fn unknown() -> Self {
        Self(vec![(ApiKey::ApiVersions as i16, 0..=0)])
    }

    /// Whether the broker's cluster runs on ZooKeeper. Only such a broker accepts LeaderAndIsr.
    pub(crate) fn uses_zookeeper(&self) -> bool {
        const LEADER_AND_ISR: i16 = 4;
        self.0.iter().any(|&(api, _)| api == LEADER_AND_ISR)
    }

    /// Whether the broker creates an internal topic as soon as a Metadata request names it, as
    /// brokers before Kafka 2.8 do.
    pub(crate) fn auto_creates_internal_topics(&self) -> bool {
        // Kafka 2.8 is the first with version 11 of Metadata.
        self.0.iter().any(|(api, versions)| *api == ApiKey::Metadata as i16 && *versions.end() < 11)
    }

    /// The highest version of `request` that both sides support. It is an error if there is none.
    pub(crate) fn best<R: Request>(&self, request: &R) -> Result<i16> {
        let theirs =
            self.0.iter().find(|(api, _)| *api == R::KEY as i16).map(|(_, versions)| versions);
        let mut ours = request.versions().iter().cloned().flatten().rev();
        if let Some(best) =
            ours.find(|version| theirs.is_some_and(|theirs| theirs.contains(version)))
        {
            return Ok(best);
        }
        let offer = match theirs {
            Some(theirs) => format!("versions {} to {}", theirs.start(), theirs.end()),
            None => "none; is it a controller's listener?".to_owned(),
        };
        let message = format!(
            "it supports no version of {:?} that kseek can use here: it offers {offer}",
            R::KEY
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

pub(crate) struct ApiVersions;

impl Request for ApiVersions {
    type Message = ApiVersionsRequest;
    type Response = ApiVersionsResponse;
    type Reply = (ErrorCode, SupportedVersions);

    const KEY: ApiKey = ApiKey::ApiVersions;

    /// Every broker supports version 0, so no second try is needed. kseek uses no later field.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        ApiVersionsRequest::default()
    }

    fn validate(validator: &mut ReplyValidator<'_>, _: i16) -> Option<()> {
        validator.fixed(2)?;
        validator.array(|api| api.fixed(6))
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let apis =
            response.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version));
        (ErrorCode(response.error_code), SupportedVersions(apis.collect()))
    }
}

/// Chooses a SASL mechanism by name. The reply lists the mechanisms that the listener offers.
pub(crate) struct SaslHandshake<'a>(pub(crate) &'a str);

impl Request for SaslHandshake<'_> {
    type Message = SaslHandshakeRequest;
    type Response = SaslHandshakeResponse;
    type Reply = (ErrorCode, Vec<String>);

    const KEY: ApiKey = ApiKey::SaslHandshake;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[1..=1]
    }

    fn message(&self, _: i16) -> Self::Message {
        SaslHandshakeRequest::default().with_mechanism(str_bytes(self.0))
    }

    fn validate(validator: &mut ReplyValidator<'_>, _: i16) -> Option<()> {
        validator.fixed(2)?;
        validator.array(ReplyValidator::string)
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        (
            ErrorCode(response.error_code),
            response.mechanisms.iter().map(ToString::to_string).collect(),
        )
    }
}

/// One step of a SASL exchange.
pub(crate) struct SaslAuthenticate<'a>(pub(crate) &'a [u8]);

pub(crate) struct SaslAuthenticateReply {
    pub(crate) code: ErrorCode,
    /// The broker's error message.
    pub(crate) message: Option<String>,
    /// The broker's next message in the mechanism's exchange.
    pub(crate) bytes: Bytes,
    /// `None` if the session does not expire.
    pub(crate) session_lifetime: Option<Duration>,
}

impl Request for SaslAuthenticate<'_> {
    type Message = SaslAuthenticateRequest;
    type Response = SaslAuthenticateResponse;
    type Reply = SaslAuthenticateReply;

    const KEY: ApiKey = ApiKey::SaslAuthenticate;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=1]
    }

    fn message(&self, _: i16) -> Self::Message {
        SaslAuthenticateRequest::default().with_auth_bytes(Bytes::copy_from_slice(self.0))
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        validator.fixed(2)?;
        validator.string()?;
        validator.bytes()?;
        validator.fixed_if(version >= 1, 8)
    }

    fn reply(&self, response: Self::Response, _: i16) -> SaslAuthenticateReply {
        let lifetime_ms = u64::try_from(response.session_lifetime_ms).ok().filter(|&ms| ms > 0);
        SaslAuthenticateReply {
            code: ErrorCode(response.error_code),
            message: response.error_message.map(|message| message.to_string()),
            bytes: response.auth_bytes,
            session_lifetime: lifetime_ms.map(Duration::from_millis),
        }
    }
}
