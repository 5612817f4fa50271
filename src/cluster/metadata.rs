//! Finding topics and their leaders.

use std::sync::Arc;

use super::connection::Terms;
use super::handshake::missing_sasl;
use super::pool::Pool;
use super::retry::RetryError;
use super::wire::{Code, Metadata, TopicInfo};
use crate::error::{Error, ErrorKind, Result};
use crate::mutex::lock;

pub(super) const OFFSETS_TOPIC: &str = "__consumer_offsets";

/// The named topics in that order, or all that the user may see.
pub(super) async fn describe_once(
    pool: &Arc<Pool>,
    names: Option<&[Arc<str>]>,
    terms: Terms<'_>,
) -> Result<Vec<Arc<TopicInfo>>, RetryError> {
    let topics = survey(pool, names, terms).await?;
    let Some(names) = names else {
        return Ok(topics.into_iter().map(|(_, topic)| topic).collect());
    };
    names.iter().map(|name| find(&topics, name)).collect()
}

/// One topic of a [`survey`].
pub(super) fn find(
    topics: &[(Code, Arc<TopicInfo>)],
    name: &Arc<str>,
) -> Result<Arc<TopicInfo>, RetryError> {
    let found = match topics.binary_search_by_key(&name, |(_, topic)| &topic.name) {
        Ok(at) => usable(topics[at].0, &topics[at].1),
        Err(_) => Err(RetryError::Retriable(Error::new(
            ErrorKind::Protocol,
            "the broker's reply leaves the topic out",
        ))),
    };
    found.map_err(|setback| setback.map(|error| error.at_topic(name)))
}

/// What one broker says of the named topics or of all, by name. This also finds the brokers.
pub(super) async fn survey(
    pool: &Arc<Pool>,
    names: Option<&[Arc<str>]>,
    terms: Terms<'_>,
) -> Result<Vec<(Code, Arc<TopicInfo>)>, RetryError> {
    let mut lease = pool.lease_any(terms).await?;
    let address = lease.connection.endpoint.address.clone();
    let is_internal = |name: &Arc<str>| matches!(&**name, OFFSETS_TOPIC | "__transaction_state");
    let unspoken = names.filter(|names| {
        lease.connection.versions.makes_internal_topics() && names.iter().any(is_internal)
    });
    let request = Metadata(names.filter(|_| unspoken.is_none()));
    let mut reply = match lease.connection.call(request, terms).await {
        Ok(reply) => reply,
        Err(mut error) => {
            pool.forget(&address);
            if error.kind() == ErrorKind::Io && lock(&pool.brokers).is_empty() {
                error = missing_sasl(&pool.config, &address, terms).await.unwrap_or(error);
            }
            return Err(error.at_broker(&address).into());
        }
    };
    if reply.brokers.is_empty() {
        // A broker that has just started knows no topic either.
        let error = Error::new(ErrorKind::Broker, "it knows of no brokers yet");
        return Err(RetryError::Retriable(error.at_broker(address)));
    }
    pool.give_back(lease);
    *lock(&pool.brokers) = reply.brokers;

    if let Some(names) = unspoken {
        reply.topics.retain(|(_, topic)| names.contains(&topic.name));
        for name in names {
            if reply.topics.iter().all(|(_, topic)| topic.name != *name) {
                reply.topics.push((
                    Code::UNKNOWN_TOPIC,
                    TopicInfo { name: name.clone(), ..TopicInfo::default() },
                ));
            }
        }
    }
    reply.topics.sort_by(|a, b| a.1.name.cmp(&b.1.name));
    Ok(reply.topics.into_iter().map(|(code, topic)| (code, Arc::new(topic))).collect())
}

fn usable(code: Code, topic: &Arc<TopicInfo>) -> Result<Arc<TopicInfo>, RetryError> {
    let unknown = |message| RetryError::Fatal(Error::new(ErrorKind::UnknownTopic, message));
    match code {
        Code::NONE if topic.leaders.is_empty() => Err(Code::LEADER_NOT_AVAILABLE.into()),
        Code::NONE => Ok(topic.clone()),
        Code::UNKNOWN_TOPIC => Err(unknown("there is no such topic")),
        Code::INVALID_TOPIC => {
            Err(unknown("there is no such topic: Kafka does not allow this name"))
        }
        code => Err(code.into()),
    }
}
