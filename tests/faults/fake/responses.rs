//! The correct replies of a fake broker to ApiVersions, Metadata, ListOffsets and Fetch.

use std::collections::HashSet;

use kafka_protocol::messages::api_versions_response::ApiVersion;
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
    ApiKey, ApiVersionsResponse, FetchRequest, FetchResponse, ListOffsetsRequest,
    ListOffsetsResponse, MetadataRequest, MetadataResponse, TopicName,
};

use super::{ClusterState, Log, TOPIC};

const OFFSET_OUT_OF_RANGE: i16 = 1;
const UNKNOWN_TOPIC: i16 = 3;
const NOT_LEADER: i16 = 6;
const FENCED_LEADER_EPOCH: i16 = 74;
const UNKNOWN_TOPIC_ID: i16 = 100;

// The special values that ListOffsets can give in place of a timestamp.
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const EARLIEST_LOCAL: i64 = -4;

impl ClusterState {
    pub(super) fn api_versions(&self) -> ApiVersionsResponse {
        let supported = [
            (ApiKey::Fetch, self.release.fetch),
            (ApiKey::ListOffsets, self.release.list_offsets),
            (ApiKey::Metadata, self.release.metadata),
            (ApiKey::ApiVersions, (0, 1)),
            (ApiKey::SaslHandshake, (0, 1)),
            (ApiKey::SaslAuthenticate, (0, 1)),
            (ApiKey::DescribeGroups, (0, 1)),
            (ApiKey::ConsumerGroupDescribe, (0, 1)),
            (ApiKey::ListGroups, (0, 5)),
            (ApiKey::OffsetFetch, (3, 3)),
        ];
        let apis = supported.map(|(key, (min, max))| {
            ApiVersion::default()
                .with_api_key(key as i16)
                .with_min_version(min)
                .with_max_version(max)
        });
        ApiVersionsResponse::default().with_api_keys(apis.into())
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
            let is_own_topic = name.as_ref().is_some_and(|it| it.as_str() == TOPIC);
            let id = if is_own_topic { self.topic_id } else { None };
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
            None => vec![topic(Some(TopicName(TOPIC.into())))],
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
                    LATEST => log.end,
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
            let mut parts = Vec::new();
            for requested in &topic.partitions {
                self.require(
                    requested_partitions.insert(requested.partition),
                    "a partition is asked for twice",
                );
                let log = match topic.topic_id.as_u128() {
                    id if id != 0 && Some(id) != self.topic_id => Err(UNKNOWN_TOPIC_ID),
                    _ => self.log(node, requested.partition, requested.current_leader_epoch),
                };
                let bytes_left = (request.max_bytes as usize).saturating_sub(served);
                let part = log.and_then(|log| read(log, requested, bytes_left, served == 0));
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

    /// Records a violation, which fails the test, unless `condition` is true.
    pub(super) fn require(&mut self, condition: bool, violation: &str) {
        if !condition {
            self.violations.push(violation.to_owned());
        }
    }

    /// The partition's log, or the error code that broker `node` gives to a request with this
    /// epoch.
    fn log(&self, node: i32, partition: i32, epoch: i32) -> Result<&Log, i16> {
        match self.topic_id.and(self.logs.get(partition as usize)) {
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
        .with_last_stable_offset(log.end)
        .with_log_start_offset(log.start)
        .with_records(Some(records.into())))
}
