//! Binds offsets to the logs that they were taken from.

use std::collections::BTreeMap;

use serde_json::Value;
use uuid::Uuid;

use crate::blocking::Topic;
use crate::error::{Error, ErrorKind, Result};

/// The ids of those of some topics that have one, by name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct TopicIds(BTreeMap<String, [u8; 16]>);

impl TopicIds {
    /// Call this before finding offsets, so that a topic which is made again meanwhile fails the
    /// check.
    pub(super) fn of(topics: &[Topic]) -> Result<Self> {
        let mut ids = BTreeMap::new();
        for topic in topics {
            ids.extend(topic.layout()?.id.map(|id| (topic.name().into(), id)));
        }
        Ok(Self(ids))
    }

    pub(super) fn only<'a>(&self, names: impl Iterator<Item = &'a str>) -> Self {
        Self(names.filter_map(|name| Some((name.into(), *self.0.get(name)?))).collect())
    }

    /// Fails unless each id is still that of the topic of its name.
    pub(super) fn check(&self, topics: &[Topic]) -> Result<()> {
        for (name, id) in &self.0 {
            let topic = topics.iter().find(|topic| topic.name() == name);
            if topic.map(Topic::layout).transpose()?.and_then(|layout| layout.id) != Some(*id) {
                let message = "the topic has been deleted or made again since its ends were fixed, \
                               or this is another cluster";
                return Err(Error::new(ErrorKind::LogChanged, message).at_topic(name));
            }
        }
        Ok(())
    }

    pub(super) fn to_json(&self) -> Value {
        self.0.iter().map(|(topic, &id)| (topic, Uuid::from_bytes(id).to_string())).collect()
    }

    pub(super) fn from_json(json: &Value) -> Option<Self> {
        let id = |(topic, id): (&String, &Value)| {
            Some((topic.clone(), Uuid::try_parse(id.as_str()?).ok()?.into_bytes()))
        };
        json.as_object()?.iter().map(id).collect::<Option<_>>().map(Self)
    }
}
