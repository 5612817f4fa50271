//! The requests that ask leaders and transaction coordinators about open transactions.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::{
    ApiKey, DescribeProducersRequest, DescribeProducersResponse, DescribeTransactionsRequest,
    DescribeTransactionsResponse, ListTransactionsRequest, ListTransactionsResponse,
    TransactionalId,
};

use super::codes::ErrorCode;
use super::convert::{group_by_topic, in_request_order, str_bytes, topic_name};
use super::request::{PartitionTarget, Request};
use super::validator::ReplyValidator;
use crate::engine::TransactionStart;

/// Asks a leader for the active producers of these partitions. A partition may be listed only once,
/// and the partitions of a topic must be adjacent.
pub(crate) struct DescribeProducers<'a>(pub(crate) Vec<&'a PartitionTarget>);

impl Request for DescribeProducers<'_> {
    type Message = DescribeProducersRequest;
    type Response = DescribeProducersResponse;
    /// Each partition's open transactions, in the order of the request.
    type Reply = Vec<Result<Vec<TransactionStart>, ErrorCode>>;

    const KEY: ApiKey = ApiKey::DescribeProducers;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        let topic = |target: &PartitionTarget, parts: &[&PartitionTarget]| {
            TopicRequest::default()
                .with_name(topic_name(&target.topic))
                .with_partition_indexes(parts.iter().map(|part| part.partition).collect())
        };
        DescribeProducersRequest::default().with_topics(group_by_topic(&self.0, |it| it, topic))
    }

    fn validate(validator: &mut ReplyValidator<'_>, _: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.structs(|topic| {
            topic.string()?;
            topic.structs(|partition| {
                partition.fixed(6)?;
                partition.string()?;
                partition.structs(|producer| producer.fixed(36))
            })
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let answers = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|partition| {
                let all = partition.active_producers.iter().map(|producer| TransactionStart {
                    first_offset: producer.current_txn_start_offset,
                    producer_id: producer.producer_id.0,
                });
                // A producer with no open transaction has the start offset -1.
                let open = all.filter(|it| it.first_offset >= 0).collect();
                (
                    (topic.name.as_str(), partition.partition_index),
                    ErrorCode(partition.error_code).ok().map(|()| open),
                )
            })
        });
        in_request_order(self.0.iter().map(|it| (&*it.topic, it.partition)), answers, || {
            Err(ErrorCode::MISSING_FROM_REPLY)
        })
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

/// Asks for the transactional ids of the producers with these producer ids. An empty list asks for
/// those of all producers.
pub(crate) struct ListTransactions<'a>(pub(crate) &'a [i64]);

impl Request for ListTransactions<'_> {
    type Message = ListTransactionsRequest;
    type Response = ListTransactionsResponse;
    type Reply = Result<Vec<String>, ErrorCode>;

    const KEY: ApiKey = ApiKey::ListTransactions;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        let producers = self.0.iter().map(|&id| id.into()).collect();
        ListTransactionsRequest::default().with_producer_id_filters(producers)
    }

    fn validate(validator: &mut ReplyValidator<'_>, _: i16) -> Option<()> {
        validator.fixed(6)?;
        validator.array(ReplyValidator::string)?;
        validator.structs(|transaction| {
            transaction.string()?;
            transaction.fixed(8)?;
            transaction.string()
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        ErrorCode(response.error_code).ok()?;
        Ok(response.transaction_states.iter().map(|it| it.transactional_id.to_string()).collect())
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

/// Asks a coordinator for the state of these transactional ids.
pub(crate) struct DescribeTransactions<'a>(pub(crate) &'a [String]);

/// A producer's latest transaction.
pub(crate) struct TransactionDescription {
    /// The transactional id.
    pub(crate) id: String,
    pub(crate) producer_id: i64,
    pub(crate) start_ms: Option<i64>,
    pub(crate) timeout: Option<Duration>,
    /// The transaction's partitions, as (topic, partition), that have no commit or abort marker
    /// yet.
    pub(crate) partitions: BTreeSet<(Arc<str>, i32)>,
}

impl Request for DescribeTransactions<'_> {
    type Message = DescribeTransactionsRequest;
    type Response = DescribeTransactionsResponse;
    type Reply = Vec<Result<TransactionDescription, ErrorCode>>;

    const KEY: ApiKey = ApiKey::DescribeTransactions;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        let ids = self.0.iter().map(|id| TransactionalId(str_bytes(id))).collect();
        DescribeTransactionsRequest::default().with_transactional_ids(ids)
    }

    fn validate(validator: &mut ReplyValidator<'_>, _: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.structs(|transaction| {
            transaction.fixed(2)?;
            transaction.strings(2)?;
            transaction.fixed(22)?;
            transaction.structs(|topic| {
                topic.string()?;
                topic.int32_array()
            })
        })?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let transactions = response.transaction_states.iter().map(|state| {
            let partitions = state.topics.iter().flat_map(|topic| {
                let name = Arc::<str>::from(topic.topic.as_str());
                topic.partitions.iter().map(move |&partition| (name.clone(), partition))
            });
            ErrorCode(state.error_code).ok().map(|()| TransactionDescription {
                id: state.transactional_id.to_string(),
                producer_id: state.producer_id.0,
                start_ms: Some(state.transaction_start_time_ms).filter(|&time| time >= 0),
                timeout: state.transaction_timeout_ms.try_into().ok().map(Duration::from_millis),
                partitions: partitions.collect(),
            })
        });
        transactions.collect()
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}
