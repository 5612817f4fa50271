//! Finding brokers, topics and partition leaders with the Metadata request.

use std::sync::Arc;

use super::config::ConnectionConfig;
use super::connection::CallOptions;
use super::handshake::detect_missing_sasl;
use super::pool::ConnectionPool;
use super::retry::RetryError;
use super::wire::{ErrorCode, Metadata, MetadataReply, TopicInfo, TopicReply};
use crate::engine::TopicLayout;
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;

pub(super) const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// Makes one attempt to describe the named topics in that order, or if `names` is `None`, all the
/// topics that the user may see.
pub(super) async fn describe_topics(
    pool: &Arc<ConnectionPool>,
    names: Option<&[Arc<str>]>,
    options: CallOptions<'_>,
) -> Result<Vec<Arc<TopicInfo>>, RetryError> {
    let topics = fetch_metadata(pool, names, options).await?.topics;
    match names {
        Some(names) => names.iter().map(|name| find_topic(&topics, name)).collect(),
        None => Ok(topics.into_iter().map(|topic| topic.info).collect()),
    }
}

/// Finds a topic among the sorted topics of [`fetch_metadata`], and fails if the topic is missing,
/// has an error code or has no partitions yet.
pub(super) fn find_topic(
    topics: &[TopicReply],
    name: &Arc<str>,
) -> Result<Arc<TopicInfo>, RetryError> {
    let result = match topics.binary_search_by_key(&name, |topic| &topic.info.name) {
        Ok(index) => check_topic(&topics[index]),
        Err(_) => Err(RetryError::Retriable(Error::new(
            ErrorKind::Protocol,
            "the broker's reply leaves the topic out",
        ))),
    };
    result.map_err(|failure| failure.map(|error| error.at_topic(name)))
}

/// Asks any one broker about the named topics, or about all, and sorts the topics by name.
///
/// This also updates the pool's list of brokers.
pub(super) async fn fetch_metadata(
    pool: &Arc<ConnectionPool>,
    names: Option<&[Arc<str>]>,
    options: CallOptions<'_>,
) -> Result<MetadataReply, RetryError> {
    let mut pooled = pool.acquire_any(options).await?;
    let address = pooled.connection.endpoint.address.clone();
    // An old broker creates an internal topic that a request names. So such a broker is asked for
    // all topics, and its reply is filtered here.
    let is_internal = |name: &Arc<str>| matches!(&**name, OFFSETS_TOPIC | "__transaction_state");
    let must_list_all = pooled.connection.versions.auto_creates_internal_topics()
        && names.is_some_and(|names| names.iter().any(is_internal));
    let request = Metadata(if must_list_all { None } else { names });
    let mut reply = match pooled.connection.call(request, options).await {
        Ok(reply) => reply,
        Err(mut error) => {
            pool.close_idle(&address);
            // The list of brokers is empty until a Metadata request succeeds. If none has, the
            // listener may want a SASL login.
            if error.kind() == ErrorKind::Io && lock(&pool.brokers).is_empty() {
                error = detect_missing_sasl(&pool.config, &address, options).await.unwrap_or(error);
            }
            return Err(error.at_broker(&address).into());
        }
    };
    if reply.brokers.is_empty() {
        // The broker has just started, so it knows no topics either and must not be believed.
        let error = Error::new(ErrorKind::Broker, "it knows of no brokers yet");
        return Err(RetryError::Retriable(error.at_broker(address)));
    }
    pool.release(pooled);
    lock(&pool.brokers).clone_from(&reply.brokers);

    if must_list_all && let Some(names) = names {
        keep_named_topics(&mut reply.topics, names);
    }
    reply.topics.sort_by(|a, b| a.info.name.cmp(&b.info.name));
    Ok(reply)
}

/// Turns a list of all topics into the reply that a request for `names` would have had.
fn keep_named_topics(topics: &mut Vec<TopicReply>, names: &[Arc<str>]) {
    topics.retain(|topic| names.contains(&topic.info.name));
    for name in names {
        if topics.iter().all(|topic| topic.info.name != *name) {
            let info = Arc::new(TopicInfo { name: name.clone(), ..TopicInfo::default() });
            topics.push(TopicReply { code: ErrorCode::UNKNOWN_TOPIC, info });
        }
    }
}

/// The topic's metadata, or an error if the topic has an error code or no partitions yet.
fn check_topic(topic: &TopicReply) -> Result<Arc<TopicInfo>, RetryError> {
    let unknown = |message| RetryError::Fatal(Error::new(ErrorKind::UnknownTopic, message));
    match topic.code {
        ErrorCode::NONE if topic.info.leaders.is_empty() => {
            Err(ErrorCode::LEADER_NOT_AVAILABLE.into())
        }
        ErrorCode::NONE => Ok(topic.info.clone()),
        ErrorCode::UNKNOWN_TOPIC => Err(unknown("there is no such topic")),
        ErrorCode::INVALID_TOPIC => {
            Err(unknown("there is no such topic: Kafka does not allow this name"))
        }
        code => Err(code.into()),
    }
}

impl TopicInfo {
    /// What the engine needs to know about the topic to scan it.
    pub(super) fn layout(&self, config: &ConnectionConfig) -> TopicLayout {
        let is_redpanda = self.cluster_id.as_ref().is_some_and(|id| id.starts_with("redpanda."));
        TopicLayout {
            id: self.id,
            cluster_id: self.cluster_id.clone(),
            // Before late 2025, Redpanda's search by timestamp assumed that each segment has
            // greater timestamps than the one before, so it could name an offset that is too high.
            has_exact_time_lookup: config.trusts_time_lookup || !is_redpanda,
            ..TopicLayout::new(self.name.clone(), (0..self.leaders.len() as i32).collect())
        }
    }
}
