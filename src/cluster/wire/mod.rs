//! Kafka's requests and replies. This is the only module that uses the crate `kafka-protocol`.
//!
//! Each kind of request is a type that implements [`Request`]. That trait converts the request to
//! the crate's message, validates the bytes of the response, and converts it to kseek's own reply.

mod codes;
mod commits;
mod configs;
mod convert;
mod epochs;
mod fetch;
#[cfg(fuzzing)]
pub(crate) mod fuzzing;
mod groups;
mod handshake;
mod metadata;
mod offsets;
mod request;
#[cfg(feature = "transactions")]
mod transactions;
mod validator;

pub(crate) use codes::ErrorCode;
pub(crate) use commits::{CommittedOffset, GroupCommits, OffsetFetch};
pub(crate) use configs::DescribeCleanupPolicies;
pub(crate) use epochs::{EpochEndReply, OffsetForLeaderEpoch};
pub(crate) use fetch::{Fetch, FetchPart, FetchReply, FetchReplyPart, ReplicaChoice};
pub(crate) use groups::{
    AssignedMember, DescribeClassicGroups, DescribeConsumerGroups, ListGroups, ListedGroup,
    Membership, TopicAssignment,
};
pub(crate) use handshake::{ApiVersions, SaslAuthenticate, SaslHandshake, SupportedVersions};
pub(crate) use metadata::{Metadata, MetadataReply, PartitionLeader, TopicInfo, TopicReply};
pub(crate) use offsets::{
    EARLIEST, EARLIEST_LOCAL, LATEST, ListOffsets, MAX_TIMESTAMP, OffsetReply,
};
pub(crate) use request::{PartitionTarget, Request, decode, encode};
#[cfg(feature = "transactions")]
pub(crate) use transactions::{
    DescribeProducers, DescribeTransactions, ListTransactions, TransactionDescription,
};
