//! Which partitions a topic has, and who leads them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::{ApiKey, MetadataRequest, MetadataResponse};

use super::{Code, Request, Shape, topic_name};
use crate::cluster::address::Address;

/// Asks about these topics, or about all.
pub(crate) struct Metadata<'a>(pub(crate) Option<&'a [Arc<str>]>);

pub(crate) struct Described {
    pub(crate) brokers: Vec<Address>,
    pub(crate) topics: Vec<(Code, TopicInfo)>,
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct TopicInfo {
    pub(crate) name: Arc<str>,
    /// Changes when the topic is made again. Brokers before 2.8 have none.
    pub(crate) id: Option<[u8; 16]>,
    pub(crate) cluster_id: Option<Arc<str>>,
    pub(crate) is_internal: bool,
    /// By partition. Empty if the reply did not number them from 0 with no gap.
    pub(crate) leaders: Vec<Option<Leader>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Leader {
    pub(crate) id: i32,
    pub(crate) address: Address,
    pub(crate) epoch: i32,
}

impl Request for Metadata<'_> {
    type Message = MetadataRequest;
    type Response = MetadataResponse;
    type Reply = Described;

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

    fn shape(shape: &mut Shape<'_>, version: i16) -> Option<()> {
        shape.fixed(4)?;
        shape.array(|broker| {
            broker.fixed(4)?;
            broker.string()?;
            broker.fixed(4)?;
            broker.string()?;
            broker.tags()
        })?;
        shape.string()?;
        shape.fixed(4)?;
        shape.array(|topic| {
            topic.fixed(2)?;
            topic.string()?;
            topic.fixed_if(version >= 10, 16)?;
            topic.fixed(1)?;
            topic.array(|partition| {
                partition.fixed(10)?;
                partition.fixed_if(version >= 7, 4)?;
                (0..if version >= 5 { 3 } else { 2 }).try_for_each(|_| partition.ints())?;
                partition.tags()
            })?;
            topic.fixed_if(version >= 8, 4)?;
            topic.tags()
        })?;
        shape.fixed_if((8..=10).contains(&version), 4)?;
        shape.tags()
    }

    fn reply(&self, response: Self::Response, version: i16) -> Described {
        let brokers = response.brokers.iter().filter_map(|broker| {
            Some((broker.node_id.0, Address::new(&broker.host, broker.port.try_into().ok()?)))
        });
        let brokers: BTreeMap<_, _> = brokers.collect();
        let cluster_id = response.cluster_id.map(|id| Arc::from(id.as_str()));
        let topics = response.topics.into_iter().map(|topic| {
            (Code(topic.error_code), info(topic, cluster_id.clone(), &brokers, version))
        });
        Described { topics: topics.collect(), brokers: brokers.into_values().collect() }
    }

    fn throttle_ms(response: &Self::Response) -> i32 {
        response.throttle_time_ms
    }
}

fn info(
    mut topic: MetadataResponseTopic,
    cluster_id: Option<Arc<str>>,
    brokers: &BTreeMap<i32, Address>,
    version: i16,
) -> TopicInfo {
    topic.partitions.sort_by_key(|partition| partition.partition_index);
    let leaders = topic.partitions.iter().zip(0..).map(|(partition, number)| {
        // Before version 9, a broker could give a stale epoch during a reassignment.
        let (id, epoch) =
            (partition.leader_id.0, if version >= 9 { partition.leader_epoch } else { -1 });
        let leader = brokers.get(&id).map(|address| Leader { id, address: address.clone(), epoch });
        (partition.partition_index == number).then_some(leader)
    });
    TopicInfo {
        name: topic.name.as_ref().map_or("", |name| name.as_str()).into(),
        id: (!topic.topic_id.is_nil()).then(|| topic.topic_id.into_bytes()),
        cluster_id,
        is_internal: topic.is_internal,
        leaders: leaders.collect::<Option<_>>().unwrap_or_default(),
    }
}
