//! Open transactions, as leaders and coordinators know them.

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

use super::{Code, Request, Shape, Target, by_topic, in_order, text, topic_name};
use crate::engine::TransactionStart;

/// Each partition is in it once, and each topic's partitions are together.
pub(crate) struct DescribeProducers<'a>(pub(crate) Vec<&'a Target>);

impl Request for DescribeProducers<'_> {
    type Message = DescribeProducersRequest;
    type Response = DescribeProducersResponse;
    /// For each partition in order, its open transactions.
    type Reply = Vec<Result<Vec<TransactionStart>, Code>>;

    const KEY: ApiKey = ApiKey::DescribeProducers;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        let topic = |target: &Target, parts: &[&Target]| {
            TopicRequest::default()
                .with_name(topic_name(&target.topic))
                .with_partition_indexes(parts.iter().map(|part| part.partition).collect())
        };
        DescribeProducersRequest::default().with_topics(by_topic(&self.0, |it| it, topic))
    }

    fn shape(shape: &mut Shape<'_>, _: i16) -> Option<()> {
        shape.fixed(4)?;
        shape.array(|topic| {
            topic.string()?;
            topic.array(|partition| {
                partition.fixed(6)?;
                partition.string()?;
                partition.array(|producer| producer.fixed(36).and_then(|()| producer.tags()))?;
                partition.tags()
            })?;
            topic.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let answers = response.topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|partition| {
                let all = partition.active_producers.iter().map(|it| TransactionStart {
                    first_offset: it.current_txn_start_offset,
                    producer_id: it.producer_id.0,
                });
                let open = all.filter(|it| it.first_offset >= 0).collect();
                (
                    (topic.name.as_str(), partition.partition_index),
                    Code(partition.error_code).ok().map(|()| open),
                )
            })
        });
        in_order(self.0.iter().map(|it| (&*it.topic, it.partition)), answers, || {
            Err(Code::LEFT_OUT)
        })
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

/// Asks for the transactional ids of these producers.
pub(crate) struct ListTransactions<'a>(pub(crate) &'a [i64]);

impl Request for ListTransactions<'_> {
    type Message = ListTransactionsRequest;
    type Response = ListTransactionsResponse;
    type Reply = Result<Vec<String>, Code>;

    const KEY: ApiKey = ApiKey::ListTransactions;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        let producers = self.0.iter().map(|&id| id.into()).collect();
        ListTransactionsRequest::default().with_producer_id_filters(producers)
    }

    fn shape(shape: &mut Shape<'_>, _: i16) -> Option<()> {
        shape.fixed(6)?;
        shape.array(Shape::string)?;
        shape.array(|transaction| {
            transaction.string()?;
            transaction.fixed(8)?;
            transaction.string()?;
            transaction.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        Code(response.error_code).ok()?;
        Ok(response.transaction_states.iter().map(|it| it.transactional_id.to_string()).collect())
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

pub(crate) struct DescribeTransactions<'a>(pub(crate) &'a [String]);

/// A producer's latest transaction.
pub(crate) struct Transaction {
    pub(crate) id: String,
    pub(crate) producer_id: i64,
    pub(crate) start_ms: Option<i64>,
    pub(crate) timeout: Option<Duration>,
    /// Those that have not had its marker.
    pub(crate) partitions: BTreeSet<(Arc<str>, i32)>,
}

impl Request for DescribeTransactions<'_> {
    type Message = DescribeTransactionsRequest;
    type Response = DescribeTransactionsResponse;
    type Reply = Vec<Result<Transaction, Code>>;

    const KEY: ApiKey = ApiKey::DescribeTransactions;

    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[0..=0]
    }

    fn message(&self, _: i16) -> Self::Message {
        let ids = self.0.iter().map(|id| TransactionalId(text(id))).collect();
        DescribeTransactionsRequest::default().with_transactional_ids(ids)
    }

    fn shape(shape: &mut Shape<'_>, _: i16) -> Option<()> {
        shape.fixed(4)?;
        shape.array(|transaction| {
            transaction.fixed(2)?;
            transaction.strings(2)?;
            transaction.fixed(22)?;
            transaction.array(|topic| {
                topic.string()?;
                topic.ints()?;
                topic.tags()
            })?;
            transaction.tags()
        })?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, _: i16) -> Self::Reply {
        let transactions = response.transaction_states.iter().map(|it| {
            let partitions = it.topics.iter().flat_map(|topic| {
                let name = Arc::<str>::from(topic.topic.as_str());
                topic.partitions.iter().map(move |&partition| (name.clone(), partition))
            });
            Code(it.error_code).ok().map(|()| Transaction {
                id: it.transactional_id.to_string(),
                producer_id: it.producer_id.0,
                start_ms: Some(it.transaction_start_time_ms).filter(|&time| time >= 0),
                timeout: it.transaction_timeout_ms.try_into().ok().map(Duration::from_millis),
                partitions: partitions.collect(),
            })
        });
        transactions.collect()
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}
