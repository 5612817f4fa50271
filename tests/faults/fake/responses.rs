//! The correct replies of a fake broker to ApiVersions, Metadata, ListOffsets, Fetch,
//! DescribeConfigs and DescribeProducers.

use std::collections::HashSet;

use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult,
};
use kafka_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use kafka_protocol::messages::fetch_request::FetchPartition;
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::list_offsets_request::ListOffsetsPartition;
use kafka_protocol::messages::list_offsets_response::{
    ListOffsetsPartitionResponse, ListOffsetsTopicResponse,
};
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{
    ApiKey, ApiVersionsResponse, DescribeConfigsRequest, DescribeConfigsResponse,
    DescribeProducersRequest, DescribeProducersResponse, FetchRequest, FetchResponse,
    ListOffsetsRequest, ListOffsetsResponse, MetadataRequest, MetadataResponse, TopicName,
};

use super::{ClusterState, Log, PRODUCER, TOPIC};

const OFFSET_OUT_OF_RANGE: i16 = 1;
const UNKNOWN_TOPIC: i16 = 3;
const NOT_LEADER: i16 = 6;
const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
const FENCED_LEADER_EPOCH: i16 = 74;
const UNKNOWN_TOPIC_ID: i16 = 100;

// The special values that ListOffsets can give in place of a timestamp.
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;

impl ClusterState {
    pub(super) fn api_versions(&self) -> ApiVersionsResponse {
        let mut supported = vec![
            (ApiKey::Fetch, self.release.fetch),
            (ApiKey::ListOffsets, self.release.list_offsets),
            (ApiKey::Metadata, self.release.metadata),
            (ApiKey::ApiVersions, (0, 1)),
            (ApiKey::SaslHandshake, (0, 1)),
            (ApiKey::SaslAuthenticate, (0, 1)),
            (ApiKey::DescribeConfigs, (1, 4)),
            (ApiKey::DescribeGroups, (0, 1)),
            (ApiKey::ConsumerGroupDescribe, (0, 1)),
            (ApiKey::ListGroups, (0, 5)),
            (ApiKey::OffsetFetch, (3, 3)),
        ];
        if self.describes_producers {
            supported.push((ApiKey::DescribeProducers, (0, 0)));
        }
        let apis = supported.into_iter().map(|(key, (min, max))| {
            ApiVersion::default()
                .with_api_key(key as i16)
                .with_min_version(min)
                .with_max_version(max)
        });
        ApiVersionsResponse::default().with_api_keys(apis.collect())
    }

    pub(super) fn metadata(&mut self, request: &MetadataRequest, version: i16) -> MetadataResponse {
        self.require(!request.allow_auto_topic_creation, "a request may create a topic");
        let brokers = self.advertised.iter().zip(0..).map(|(address, id)| {
            MetadataResponseBroker::default()
                .with_node_id(id.into())
                .with_host(address.ip().to_string().into())
                .with_port(address.port().into())
        });
        let partition = |(log, index): (&Log, i32)| {
            MetadataResponsePartition::default()
                .with_partition_index(index)
                .with_leader_id(log.leader.into())
                .with_leader_epoch(if version >= 7 { log.epoch } else { -1 })
                .with_replica_nodes(vec![log.leader.into()])
        };
        let topic = |name: Option<TopicName>| {
            let is_named =
                |&(known, _): &(&str, u128)| name.as_ref().is_some_and(|it| it.as_str() == known);
            let id = self.topics().find(is_named).map(|(_, id)| id);
            let is_offsets = name.as_ref().is_some_and(|it| it.as_str() == "__consumer_offsets");
            let topic = MetadataResponseTopic::default().with_name(name);
            if is_offsets && !self.coordinators.is_empty() {
                let log = Log::default();
                let all = 0..self.coordinators.len() as i32;
                return topic.with_partitions(all.map(|index| partition((&log, index))).collect());
            }
            let Some(id) = id else { return topic.with_error_code(UNKNOWN_TOPIC) };
            topic
                .with_topic_id(format!("{id:032x}").parse().unwrap())
                .with_partitions(self.logs.iter().zip(0..).map(partition).collect())
        };
        let topics = match &request.topics {
            Some(topics) => topics.iter().map(|it| topic(it.name.clone())).collect(),
            None => {
                let names = [TOPIC.to_owned()].into_iter().chain(self.other_topics.clone());
                names.map(|name| topic(Some(TopicName(name.into())))).collect()
            }
        };
        MetadataResponse::default()
            .with_cluster_id(Some(self.cluster_id.into()))
            .with_brokers(brokers.collect())
            .with_topics(topics)
    }

    pub(super) fn list_offsets(
        &self,
        node: i32,
        request: &ListOffsetsRequest,
    ) -> ListOffsetsResponse {
        let partition = |requested: &ListOffsetsPartition| {
            let index = requested.partition_index;
            let reply = ListOffsetsPartitionResponse::default().with_partition_index(index);
            match self.log(node, index, requested.current_leader_epoch) {
                Err(code) => reply.with_error_code(code),
                Ok(log) => reply.with_offset(match requested.timestamp {
                    LATEST if request.isolation_level == 1 => log.stable_end(),
                    LATEST => log.end,
                    MAX_TIMESTAMP => log.records().max().map_or(-1, |it| it.1),
                    EARLIEST => log.start,
                    EARLIEST_LOCAL => log.local_start.max(log.start),
                    time => log.records().find(|it| it.0 >= time).map_or(-1, |it| it.1),
                }),
            }
        };
        let topics = request.topics.iter().map(|topic| {
            ListOffsetsTopicResponse::default()
                .with_name(topic.name.clone())
                .with_partitions(topic.partitions.iter().map(partition).collect())
        });
        ListOffsetsResponse::default().with_topics(topics.collect())
    }

    pub(super) fn fetch(&mut self, node: i32, request: &FetchRequest) -> FetchResponse {
        self.require(request.replica_id.0 == -1, "a request poses as a replica's");
        self.require(request.session_epoch == -1, "a request opens a fetch session");
        let mut served = 0;
        let mut requested_partitions = HashSet::new();
        let mut topics = Vec::new();
        for topic in &request.topics {
            // Depending on its version, a request names a topic by its id or by its name.
            let id = topic.topic_id.as_u128();
            let name = match self.topics().find(|&(_, known)| known == id) {
                Some((name, _)) => name.to_owned(),
                None => topic.topic.to_string(),
            };
            let mut parts = Vec::new();
            for requested in &topic.partitions {
                self.require(
                    requested_partitions.insert((name.clone(), requested.partition)),
                    "a partition is asked for twice",
                );
                let follower = self.followers.get(&requested.partition);
                let follower = follower.filter(|_| !request.rack_id.is_empty());
                let log = if name.is_empty() {
                    Err(UNKNOWN_TOPIC_ID)
                } else if self.unreadable_topics.contains(&name) {
                    Err(TOPIC_AUTHORIZATION_FAILED)
                } else if let Some(copy) = follower.filter(|copy| copy.leader == node) {
                    Ok(copy)
                } else {
                    self.log(node, requested.partition, requested.current_leader_epoch)
                };
                let bytes_left = (request.max_bytes as usize).saturating_sub(served);
                let part = log.and_then(|log| match follower {
                    Some(copy) if copy.leader != node => Ok(PartitionData::default()
                        .with_high_watermark(log.end)
                        .with_preferred_read_replica(copy.leader.into())),
                    _ => read(log, requested, bytes_left, served == 0),
                });
                let part = part.unwrap_or_else(|code| {
                    PartitionData::default().with_error_code(code).with_high_watermark(-1)
                });
                served += part.records.as_ref().map_or(0, |bytes| bytes.len());
                parts.push(part.with_partition_index(requested.partition));
            }
            let reply = FetchableTopicResponse::default().with_topic(topic.topic.clone());
            topics.push(reply.with_topic_id(topic.topic_id).with_partitions(parts));
        }
        self.record_bytes_served += served;
        FetchResponse::default().with_responses(topics)
    }

    pub(super) fn describe_configs(
        &self,
        request: &DescribeConfigsRequest,
    ) -> DescribeConfigsResponse {
        let results = request.resources.iter().map(|resource| {
            let result =
                DescribeConfigsResult::default().with_resource_name(resource.resource_name.clone());
            let Some(policy) = self.cleanup_policy else {
                return result.with_error_code(TOPIC_AUTHORIZATION_FAILED);
            };
            let config =
                DescribeConfigsResourceResult::default().with_name("cleanup.policy".into());
            result.with_configs(vec![config.with_value(Some(policy.into()))])
        });
        DescribeConfigsResponse::default().with_results(results.collect())
    }

    pub(super) fn describe_producers(
        &self,
        node: i32,
        request: &DescribeProducersRequest,
    ) -> DescribeProducersResponse {
        let producer = |first_offset| {
            ProducerState::default()
                .with_producer_id(PRODUCER.into())
                .with_current_txn_start_offset(first_offset)
        };
        let partition = |&index: &i32| {
            let reply = PartitionResponse::default().with_partition_index(index);
            match self.log(node, index, -1) {
                Err(code) => reply.with_error_code(code),
                Ok(log) => {
                    reply.with_active_producers(Vec::from_iter(log.open_transaction.map(producer)))
                }
            }
        };
        let topics = request.topics.iter().map(|topic| {
            TopicResponse::default()
                .with_name(topic.name.clone())
                .with_partitions(topic.partition_indexes.iter().map(partition).collect())
        });
        DescribeProducersResponse::default().with_topics(topics.collect())
    }

    /// Records a violation, which fails the test, unless `condition` is true.
    pub(super) fn require(&mut self, condition: bool, violation: &str) {
        if !condition {
            self.violations.push(violation.to_owned());
        }
    }

    /// The partition's log, or the error code that broker `node` gives to a request with this
    /// epoch.
    fn log(&self, node: i32, partition: i32, epoch: i32) -> Result<&Log, i16> {
        match self.topics().next().and(self.logs.get(partition as usize)) {
            None => Err(UNKNOWN_TOPIC),
            Some(log) if (0..log.epoch).contains(&epoch) => Err(FENCED_LEADER_EPOCH),
            Some(log) if log.leader != node => Err(NOT_LEADER),
            Some(log) => Ok(log),
        }
    }
}

/// One partition's part of a Fetch reply, cut off at the size limit. As in Kafka, only the first
/// partition that has records gets a batch that is larger than the limit.
fn read(
    log: &Log,
    requested: &FetchPartition,
    bytes_left: usize,
    is_first: bool,
) -> Result<PartitionData, i16> {
    if !(log.start..=log.end).contains(&requested.fetch_offset) {
        return Err(OFFSET_OUT_OF_RANGE);
    }
    let from = log.batches.partition_point(|batch| batch.last_offset < requested.fetch_offset);
    let first_size = log.batches.get(from).map_or(0, |batch| batch.bytes.len());
    let size = match bytes_left.min(requested.partition_max_bytes as usize) {
        size if size >= first_size => size,
        _ if is_first => first_size,
        _ => 0,
    };
    let mut records = Vec::new();
    for batch in &log.batches[from..] {
        records.extend_from_slice(&batch.bytes[..batch.bytes.len().min(size - records.len())]);
    }
    Ok(PartitionData::default()
        .with_high_watermark(log.end)
        .with_last_stable_offset(log.stable_end())
        .with_log_start_offset(log.start)
        .with_records(Some(records.into())))
}
