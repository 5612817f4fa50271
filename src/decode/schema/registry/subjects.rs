//! Chooses the subject to send with a request for a schema id.
//!
//! A Confluent registry can have several *contexts*, each with its own ids, and the subject tells
//! it which context is meant. By default a topic's subject is `TOPIC-key` or `TOPIC-value`. Where
//! clusters share a registry, an *association* in the registry gives each cluster's topic its own
//! subject.
//!
//! A *side* is the keys or the values of a topic.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::Value;

use super::cache::FetchCache;
use super::document::escape;
use super::http::{HttpReply, RegistryHttp};
use crate::cluster::Properties;
use crate::decode::error::{Error, ErrorKind, Result};
use crate::decode::field::Side;

const CLUSTER_ID: &str = "subject.name.strategy.kafka.cluster.id";
/// Takes the place of the cluster's id in a request, if the id is not known.
const ANY_CLUSTER: &str = "-";

/// Finds the subject for a topic's keys or values.
pub(super) struct SubjectResolver {
    /// The strategy for keys, and the strategy for values.
    strategies: [NameStrategy; 2],
    /// The cluster's id, if a property gives it. This overrides `cluster_id`.
    configured_id: Option<String>,
    /// The id that was given to `Registry::set_cluster_id`.
    pub(super) cluster_id: OnceLock<String>,
    /// The registry's answers about associations, by topic and side.
    associations: FetchCache<Side, Association>,
}

/// What kseek needs to know of a subject name strategy, which is the setting by which Confluent's
/// clients choose a subject.
#[derive(Clone, Copy)]
struct NameStrategy {
    /// Whether the registry is first asked for the topic's association.
    asks_for_association: bool,
    /// Whether the subject, when no association gives it, is `TOPIC-key` or `TOPIC-value`.
    /// Otherwise it is named after the record's type, which is unknown until the schema has been
    /// fetched, so no subject is sent.
    names_after_topic: bool,
}

/// The registry's answer to which subject is associated with a topic.
enum Association {
    Subject(String),
    None,
    /// The client is not permitted to read associations (HTTP 403).
    Forbidden,
}

/// The subject, if any, to send with a request for a schema id.
#[derive(Default)]
pub(super) struct SubjectHint {
    pub(super) subject: Option<String>,
    /// Whether the subject may be wrong, because the topic's association could not be read.
    pub(super) is_guess: bool,
}

impl SubjectResolver {
    /// Reads the strategies from the properties. `has_context` says whether the registry's URL
    /// names a context, in which case the subject makes no difference.
    pub(super) fn new(properties: &Properties, has_context: bool) -> Result<Self, String> {
        let get = |key: &str| properties.get(key).filter(|value| !value.is_empty());
        let class = |key: &str| get(key).and_then(|class| class.rsplit('.').next());
        if !has_context
            && class("context.name.strategy").is_some_and(|it| it != "NullContextNameStrategy")
        {
            return Err("kseek cannot run the Java class in context.name.strategy; end the \
                        registry's URL with /contexts/.NAME"
                .into());
        }
        let kind = |key| get(key).map(str::to_ascii_uppercase);
        let associated = NameStrategy {
            asks_for_association: !has_context,
            names_after_topic: kind("subject.name.strategy.fallback.type")
                .is_none_or(|fallback| !fallback.ends_with("RECORD")),
        };
        let fixed =
            |names_after_topic| NameStrategy { asks_for_association: false, names_after_topic };
        let strategy = |side: Side| {
            let key = format!("{side}.subject.name.strategy");
            match class(&key).or(kind("subject.name.strategy.type").as_deref()) {
                None | Some("AssociatedNameStrategy" | "ASSOCIATED") => Ok(associated),
                Some("TopicNameStrategy" | "TOPIC") => Ok(fixed(true)),
                Some("RECORD" | "TOPIC_RECORD") => Ok(fixed(false)),
                // An unknown Java class does no harm if the URL already names the context.
                Some(class) if has_context || class.ends_with("RecordNameStrategy") => {
                    Ok(fixed(false))
                }
                Some(_) => Err(format!(
                    "kseek cannot honour this {key}; unset it if the registry has no contexts, or \
                     end the registry's URL with /contexts/.NAME"
                )),
            }
        };
        Ok(Self {
            strategies: [strategy(Side::Key)?, strategy(Side::Value)?],
            configured_id: get(CLUSTER_ID).map(String::from),
            cluster_id: OnceLock::new(),
            associations: FetchCache::new(),
        })
    }

    /// Whether the subject for this side, and so the meaning of an id, can differ between topics.
    #[inline]
    pub(super) fn depends_on_topic(&self, side: Side) -> bool {
        let NameStrategy { asks_for_association, names_after_topic } =
            self.strategies[side as usize];
        asks_for_association || names_after_topic
    }

    /// Returns the settings that choose a subject, as text to compare. `cluster_id` is left out,
    /// since this text is compared for index files, which are tied to their cluster's id in any
    /// case.
    pub(super) fn identity(&self, side: Side) -> String {
        let NameStrategy { asks_for_association, names_after_topic } =
            self.strategies[side as usize];
        let cluster = self.configured_id.as_deref().unwrap_or_default();
        format!("{names_after_topic} {asks_for_association} {cluster}")
    }

    /// Returns the subject for a topic's keys or values. This may send a request.
    pub(super) fn find(&self, http: &RegistryHttp, topic: &str, side: Side) -> Result<SubjectHint> {
        let NameStrategy { asks_for_association, names_after_topic } =
            self.strategies[side as usize];
        let subject = names_after_topic.then(|| format!("{topic}-{side}"));
        if !asks_for_association {
            return Ok(SubjectHint { subject, is_guess: false });
        }
        Ok(match self.associations.get(topic, side, || self.ask(http, topic, side))? {
            Association::Subject(own) => {
                SubjectHint { subject: Some(own.clone()), is_guess: false }
            }
            Association::None => SubjectHint { subject, is_guess: false },
            Association::Forbidden => SubjectHint { subject, is_guess: true },
        })
    }

    /// Requests a topic's association. Fails if the registry has several for that topic name.
    fn ask(&self, http: &RegistryHttp, topic: &str, side: Side) -> Result<Association> {
        let cluster = self.configured_id.as_ref().or(self.cluster_id.get());
        let path = format!(
            "associations/resources/{}/{}?resourceType=topic&associationType={side}",
            escape(cluster.map_or(ANY_CLUSTER, String::as_str)),
            escape(topic)
        );
        // Most registries have no such path, and say so with many different statuses. So every
        // reply is accepted, except a refused login or a temporary failure.
        let reply = http
            .ask(&path, |reply| (reply.status != 401 && !reply.is_busy()).then(|| reply.clone()))?;
        if reply.status == 403 {
            return Ok(Association::Forbidden);
        }
        let mut subjects = associated_subjects(&reply, side);
        if subjects.len() > 1 {
            let reason = format!(
                "the schema registry has {} subjects for the {side}s of topics named {topic}; say \
                 which cluster this is with {CLUSTER_ID}",
                subjects.len()
            );
            return Err(Error::new(ErrorKind::Registry, reason));
        }
        Ok(subjects.pop_first().map_or(Association::None, Association::Subject))
    }
}

/// The subjects that a reply lists for this side. A reply that is not a list has none.
fn associated_subjects(reply: &HttpReply, side: Side) -> BTreeSet<String> {
    let list: Vec<Value> = serde_json::from_slice(&reply.body).unwrap_or_default();
    let own = list.iter().filter(|it| it["associationType"] == side.to_string());
    own.filter_map(|it| it["subject"].as_str().map(String::from)).collect()
}
