//! The Metadata request, which lists brokers, topics' partitions and their leaders.
//!
//! `validate` steps over a response's fields in wire order, to check their lengths before they are
//! decoded. `fixed(n)` steps over `n` bytes of fixed-size fields.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{ApiKey, MetadataRequest, MetadataResponse};

use super::codes::ErrorCode;
use super::convert::topic_name;
use super::request::Request;
use super::validator::ReplyValidator;
use crate::cluster::address::Address;

/// Asks about the named topics, or with `None`, about all topics.
pub(crate) struct Metadata<'a>(pub(crate) Option<&'a [Arc<str>]>);

pub(crate) struct MetadataReply {
    pub(crate) brokers: Vec<Address>,
    pub(crate) topics: Vec<TopicReply>,
}

/// One topic's part of the reply.
pub(crate) struct TopicReply {
    pub(crate) code: ErrorCode,
    pub(crate) info: Arc<TopicInfo>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct TopicInfo {
    pub(crate) name: Arc<str>,
    /// The topic id, which changes when the topic is created again. Brokers before 2.8 have none.
    pub(crate) id: Option<[u8; 16]>,
    pub(crate) cluster_id: Option<Arc<str>>,
    pub(crate) is_internal: bool,
    /// Each partition's leader, or `None` if it has none, indexed by partition. The list is empty
    /// if the reply did not number the partitions consecutively from 0.
    pub(crate) leaders: Vec<Option<PartitionLeader>>,
    /// The address of each of the cluster's brokers, by id.
    pub(crate) brokers: Arc<BTreeMap<i32, Address>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct PartitionLeader {
    pub(crate) id: i32,
    pub(crate) address: Address,
    /// The leader epoch, or -1 if the broker gives none that can be trusted.
    pub(crate) epoch: i32,
}

impl Request for Metadata<'_> {
    type Message = MetadataRequest;
    type Response = MetadataResponse;
    type Reply = MetadataReply;

    const KEY: ApiKey = ApiKey::Metadata;

    /// Before version 4, asking about a topic could create it.
    fn versions(&self) -> &[RangeInclusive<i16>] {
        &[4..=12]
    }

    fn message(&self, _: i16) -> Self::Message {
        let topic =
            |name: &Arc<str>| MetadataRequestTopic::default().with_name(Some(topic_name(name)));
        MetadataRequest::default()
            .with_topics(self.0.map(|names| names.iter().map(topic).collect()))
            .with_allow_auto_topic_creation(false)
    }

    fn validate(validator: &mut ReplyValidator<'_>, version: i16) -> Option<()> {
        validator.fixed(4)?;
        validator.structs(|broker| {
            broker.fixed(4)?;
            broker.string()?;
            broker.fixed(4)?;
            broker.string()
        })?;
        validator.string()?;
        validator.fixed(4)?;
        validator.structs(|topic| {
            topic.fixed(2)?;
            topic.string()?;
            topic.fixed_if(version >= 10, 16)?;
            topic.fixed(1)?;
            topic.structs(|partition| {
                partition.fixed(10)?;
                partition.fixed_if(version >= 7, 4)?;
                // The replicas, the in-sync replicas and the offline replicas.
                partition.int32_array()?;
                partition.int32_array()?;
                if version >= 5 {
                    partition.int32_array()?;
                }
                Some(())
            })?;
            topic.fixed_if(version >= 8, 4)
        })?;
        validator.fixed_if((8..=10).contains(&version), 4)?;
        validator.tagged_fields()
    }

    fn reply(&self, response: Self::Response, version: i16) -> MetadataReply {
        let brokers = response.brokers.iter().filter_map(|broker| {
            Some((broker.node_id.0, Address::new(&broker.host, broker.port.try_into().ok()?)))
        });
        let brokers = Arc::new(BTreeMap::from_iter(brokers));
        let cluster_id = response.cluster_id.map(|id| Arc::from(id.as_str()));
        let topics = response.topics.into_iter().map(|topic| {
            let code = ErrorCode(topic.error_code);
            TopicReply {
                code,
                info: Arc::new(topic_info(topic, cluster_id.clone(), &brokers, version)),
            }
        });
        MetadataReply { topics: topics.collect(), brokers: brokers.values().cloned().collect() }
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

fn topic_info(
    mut topic: MetadataResponseTopic,
    cluster_id: Option<Arc<str>>,
    brokers: &Arc<BTreeMap<i32, Address>>,
    version: i16,
) -> TopicInfo {
    topic.partitions.sort_by_key(|partition| partition.partition_index);
    let leaders = topic.partitions.iter().zip(0..).map(|(partition, number)| {
        let id = partition.leader_id.0;
        // Before version 9, a broker could give a stale epoch during a reassignment.
        let epoch = if version >= 9 { partition.leader_epoch } else { -1 };
        let leader =
            brokers.get(&id).map(|address| PartitionLeader { id, address: address.clone(), epoch });
        (partition.partition_index == number).then_some(leader)
    });
    TopicInfo {
        name: topic.name.as_ref().map_or("", |name| name.as_str()).into(),
        id: (!topic.topic_id.is_nil()).then(|| topic.topic_id.into_bytes()),
        cluster_id,
        is_internal: topic.is_internal,
        leaders: leaders.collect::<Option<_>>().unwrap_or_default(),
        brokers: brokers.clone(),
    }
}
