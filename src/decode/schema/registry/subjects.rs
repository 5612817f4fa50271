//! The subject under which a topic's schema ids are sought.
//!
//! Ids count per context, and it is the subject that says which context is meant. Where clusters
//! share a registry, an association gives each cluster's topic a subject of its own.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use serde_json::Value;

use super::cache::Cache;
use super::document::escape;
use super::http::{Http, Reply};
use crate::cluster::Properties;
use crate::decode::error::{Error, ErrorKind, Result};
use crate::decode::field::Side;

const CLUSTER_ID: &str = "subject.name.strategy.kafka.cluster.id";
const ANY_CLUSTER: &str = "-";

pub(super) struct Subjects {
    /// For keys, and for values.
    strategies: [Strategy; 2],
    /// The cluster's id, if a property gives it.
    configured_id: Option<String>,
    pub(super) cluster_id: OnceLock<String>,
    /// By topic.
    associations: Cache<Side, Association>,
}

#[derive(Clone, Copy)]
struct Strategy {
    asks_for_association: bool,
    /// Otherwise subjects are named after records, whose names are not known before their schemas.
    names_after_topic: bool,
}

enum Association {
    Subject(String),
    None,
    Forbidden,
}

/// Where to seek an id.
#[derive(Default)]
pub(super) struct Place {
    pub(super) subject: Option<String>,
    /// Whether an association that may not be read could name another subject.
    pub(super) is_guess: bool,
}

impl Subjects {
    /// `has_context` is whether the registry's URL names one, which leaves nothing to choose.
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
        let associated = Strategy {
            asks_for_association: !has_context,
            names_after_topic: kind("subject.name.strategy.fallback.type")
                .is_none_or(|fallback| !fallback.ends_with("RECORD")),
        };
        let fixed = |names_after_topic| Strategy { asks_for_association: false, names_after_topic };
        let strategy = |side: Side| {
            let key = format!("{side}.subject.name.strategy");
            match class(&key).or(kind("subject.name.strategy.type").as_deref()) {
                None | Some("AssociatedNameStrategy" | "ASSOCIATED") => Ok(associated),
                Some("TopicNameStrategy" | "TOPIC") => Ok(fixed(true)),
                Some("RECORD" | "TOPIC_RECORD") => Ok(fixed(false)),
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
            associations: Cache::new(),
        })
    }

    #[inline]
    pub(super) fn depend_on_topic(&self, side: Side) -> bool {
        let Strategy { asks_for_association, names_after_topic } = self.strategies[side as usize];
        asks_for_association || names_after_topic
    }

    /// The settings that choose a subject. An index is bound to its cluster's id in any case.
    pub(super) fn identity(&self, side: Side) -> String {
        let Strategy { asks_for_association, names_after_topic } = self.strategies[side as usize];
        let cluster = self.configured_id.as_deref().unwrap_or_default();
        format!("{names_after_topic} {asks_for_association} {cluster}")
    }

    pub(super) fn find(&self, http: &Http, topic: &str, side: Side) -> Result<Place> {
        let Strategy { asks_for_association, names_after_topic } = self.strategies[side as usize];
        let subject = names_after_topic.then(|| format!("{topic}-{side}"));
        if !asks_for_association {
            return Ok(Place { subject, is_guess: false });
        }
        Ok(match self.associations.get(topic, side, || self.ask(http, topic, side))? {
            Association::Subject(own) => Place { subject: Some(own.clone()), is_guess: false },
            Association::None => Place { subject, is_guess: false },
            Association::Forbidden => Place { subject, is_guess: true },
        })
    }

    fn ask(&self, http: &Http, topic: &str, side: Side) -> Result<Association> {
        let cluster = self.configured_id.as_ref().or(self.cluster_id.get());
        let path = format!(
            "associations/resources/{}/{}?resourceType=topic&associationType={side}",
            escape(cluster.map_or(ANY_CLUSTER, String::as_str)),
            escape(topic)
        );
        // Most registries have no such path, and say so in many ways.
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

fn associated_subjects(reply: &Reply, side: Side) -> BTreeSet<String> {
    let list: Vec<Value> = serde_json::from_slice(&reply.body).unwrap_or_default();
    let own = list.iter().filter(|it| it["associationType"] == side.to_string());
    own.filter_map(|it| it["subject"].as_str().map(String::from)).collect()
}
