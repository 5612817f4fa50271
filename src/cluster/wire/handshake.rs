//! The requests that open a connection.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiKey, ApiVersionsRequest, ApiVersionsResponse, SaslAuthenticateRequest,
    SaslAuthenticateResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};

use super::{Code, Request, Shape, text};
use crate::error::{Error, ErrorKind, Result};

/// The versions of each request that a broker speaks.
#[derive(Debug)]
pub(crate) struct Versions(Vec<(i16, RangeInclusive<i16>)>);

impl Versions {
    /// What is known before the broker has been asked.
    pub(crate) fn unknown() -> Self {
        Self(vec![(ApiKey::ApiVersions as i16, 0..=0)])
    }

    /// Only such a broker takes LeaderAndIsr requests.
    pub(crate) fn is_under_zookeeper(&self) -> bool {
        const LEADER_AND_ISR: i16 = 4;
        self.0.iter().any(|&(api, _)| api == LEADER_AND_ISR)
    }

    /// Before Kafka 2.8, a broker makes one of its own topics if that is so much as named.
    pub(crate) fn makes_internal_topics(&self) -> bool {
        self.0.iter().any(|(api, versions)| *api == ApiKey::Metadata as i16 && *versions.end() < 11)
    }

    pub(crate) fn best<R: Request>(&self, request: &R) -> Result<i16> {
        let theirs =
            self.0.iter().find(|(api, _)| *api == R::KEY as i16).map(|(_, versions)| versions);
        let mut ours = request.versions().iter().cloned().flatten().rev();
        ours.find(|version| theirs.is_some_and(|theirs| theirs.contains(version))).ok_or_else(
            || {
                let offer = match theirs {
                    Some(theirs) => format!("versions {} to {}", theirs.start(), theirs.end()),
                    None => "none; is it a controller's listener?".to_owned(),
                };
                let message = format!(
                    "it has no version of {:?} that serves this: it offers {offer}",
                    R::KEY
                );
                Error::new(ErrorKind::Unsupported, message)
            },
        )
    }
}

pub(crate) struct ApiVersions;

impl Request for ApiVersions {
    type Message = ApiVersionsRequest;
    type Response = ApiVersionsResponse;
    type Reply = (Code, Versions);

    const KEY: ApiKey = ApiKey::ApiVersions;

    /// Every broker speaks version 0, so there is never a second try. Later ones add nothing here.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        ApiVersionsRequest::default()
    }

    fn shape(shape: &mut Shape<'_>, _: i16) -> Option<()> {
        shape.fixed(2)?;
        shape.array(|api| api.fixed(6))
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let apis =
            response.api_keys.iter().map(|api| (api.api_key, api.min_version..=api.max_version));
        (Code(response.error_code), Versions(apis.collect()))
    }
}

/// Names a SASL mechanism. The reply lists those that the listener has.
pub(crate) struct SaslHandshake<'a>(pub(crate) &'a str);

impl Request for SaslHandshake<'_> {
    type Message = SaslHandshakeRequest;
    type Response = SaslHandshakeResponse;
    type Reply = (Code, Vec<String>);

    const KEY: ApiKey = ApiKey::SaslHandshake;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[1..=1]
    }

    fn message(&self, _: i16) -> Self::Message {
        SaslHandshakeRequest::default().with_mechanism(text(self.0))
    }

    fn shape(shape: &mut Shape<'_>, _: i16) -> Option<()> {
        shape.fixed(2)?;
        shape.array(Shape::string)
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        (Code(response.error_code), response.mechanisms.iter().map(ToString::to_string).collect())
    }
}

/// One step of a SASL exchange.
pub(crate) struct SaslAuthenticate<'a>(pub(crate) &'a [u8]);

pub(crate) struct Challenge {
    pub(crate) code: Code,
    pub(crate) message: Option<String>,
    pub(crate) bytes: Bytes,
    pub(crate) session_lifetime: Option<Duration>,
}

impl Request for SaslAuthenticate<'_> {
    type Message = SaslAuthenticateRequest;
    type Response = SaslAuthenticateResponse;
    type Reply = Challenge;

    const KEY: ApiKey = ApiKey::SaslAuthenticate;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=1]
    }

    fn message(&self, _: i16) -> Self::Message {
        SaslAuthenticateRequest::default().with_auth_bytes(Bytes::copy_from_slice(self.0))
    }

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        shape.fixed(2)?;
        shape.string()?;
        shape.bytes()?;
        shape.fixed_if(version >= 1, 8)
    }

    fn reply(&self, response: Self::Response, _: i16) -> Challenge {
        let lifetime_ms = u64::try_from(response.session_lifetime_ms).ok().filter(|&ms| ms > 0);
        Challenge {
            code: Code(response.error_code),
            message: response.error_message.map(|message| message.to_string()),
            bytes: response.auth_bytes,
            session_lifetime: lifetime_ms.map(Duration::from_millis),
        }
    }
}
