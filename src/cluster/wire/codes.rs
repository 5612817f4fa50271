//! Kafka's error codes: which can be retried, and the error that kseek reports for each.

use std::fmt;

use kafka_protocol::ResponseError;

use crate::error::{Error, ErrorKind};

/// The `error_code` field of a response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ErrorCode(pub(crate) i16);

impl ErrorCode {
    pub(crate) const NONE: Self = Self(0);
    pub(crate) const OFFSET_OUT_OF_RANGE: Self = Self(1);
    pub(crate) const UNKNOWN_TOPIC: Self = Self(3);
    pub(crate) const LEADER_NOT_AVAILABLE: Self = Self(5);
    const COORDINATOR_LOADING: Self = Self(14);
    pub(crate) const COORDINATOR_NOT_AVAILABLE: Self = Self(15);
    const NOT_COORDINATOR: Self = Self(16);
    pub(crate) const INVALID_TOPIC: Self = Self(17);
    pub(crate) const TOPIC_AUTHORIZATION_FAILED: Self = Self(29);
    pub(crate) const GROUP_AUTHORIZATION_FAILED: Self = Self(30);
    /// The topic's message format has no timestamps.
    pub(crate) const UNSUPPORTED_FOR_FORMAT: Self = Self(43);
    pub(crate) const GROUP_NOT_FOUND: Self = Self(69);
    pub(crate) const TRANSACTIONAL_ID_NOT_FOUND: Self = Self(105);
    /// Used for a partition or a group that a reply leaves out. It is Kafka's UNKNOWN_SERVER_ERROR.
    pub(crate) const MISSING_FROM_REPLY: Self = Self(-1);

    pub(crate) fn ok(self) -> Result<(), Self> {
        if self == Self::NONE { Ok(()) } else { Err(self) }
    }

    /// Whether a broker that gives this code for a group name is that name's coordinator. The group
    /// itself need not exist.
    pub(crate) fn is_from_coordinator(self) -> bool {
        matches!(self, Self::NONE | Self::GROUP_NOT_FOUND)
    }

    /// Whether a broker that gives this code for a group name is not, or not yet, its coordinator.
    /// For an authorization failure, both this and `is_from_coordinator` are false.
    pub(crate) fn denies_being_coordinator(self) -> bool {
        matches!(
            self,
            Self::COORDINATOR_LOADING | Self::COORDINATOR_NOT_AVAILABLE | Self::NOT_COORDINATOR
        )
    }

    /// Whether asking again, after fresh metadata, may get another answer.
    pub(crate) fn is_retriable(self) -> bool {
        // Kafka calls a corrupt message retriable for the sake of producers. A reader would get
        // the same bytes again.
        match ResponseError::try_from_code(self.0) {
            None | Some(ResponseError::CorruptMessage) => false,
            Some(ResponseError::UnknownServerError | ResponseError::BrokerNotAvailable) => true,
            Some(error) => error.is_retriable(),
        }
    }

    pub(crate) fn error(self) -> Error {
        let (kind, meaning) = match ResponseError::try_from_code(self.0) {
            Some(ResponseError::TopicAuthorizationFailed) => (
                ErrorKind::Authorization,
                "not authorised: this user needs the Read ACL on the topic",
            ),
            Some(ResponseError::GroupAuthorizationFailed) => (
                ErrorKind::Authorization,
                "not authorised: this user needs the Describe ACL on the group",
            ),
            Some(ResponseError::TransactionalIdAuthorizationFailed) => (
                ErrorKind::Authorization,
                "not authorised: this user needs the Describe ACL on the transactional id",
            ),
            Some(ResponseError::ClusterAuthorizationFailed) => {
                (ErrorKind::Authorization, "not authorised")
            }
            Some(ResponseError::CorruptMessage) => {
                (ErrorKind::Corrupt, "the broker found its log corrupt")
            }
            Some(ResponseError::UnsupportedVersion | ResponseError::UnsupportedCompressionType) => {
                (ErrorKind::Unsupported, "the broker cannot serve this request")
            }
            _ => (ErrorKind::Broker, "the broker answered with an error"),
        };
        Error::new(kind, format!("{meaning} ({self})"))
    }
}

impl fmt::Display for ErrorCode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match ResponseError::try_from_code(self.0) {
            None | Some(ResponseError::Unknown(_)) => write!(f, "code {}", self.0),
            Some(error) => write!(f, "{error:?}, code {}", self.0),
        }
    }
}
