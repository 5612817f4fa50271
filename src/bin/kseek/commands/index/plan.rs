//! Which indexes a build is to have, and how each decodes.

use std::sync::Arc;

use kseek::Properties;
use kseek::index::{Indexer, Listed};

use crate::decode::{Decoders, NeedsFields, Recipe};
use crate::failure::{Failure, Result};
use crate::flags::DecodingFlags;
use crate::index::{FieldIndexer, Findings, Indexable};
use crate::report::Report;

pub(super) struct Planned {
    pub(super) indexer: Indexer,
    /// Those of an index on a decoded field.
    pub(super) findings: Option<Arc<Findings>>,
    settings: String,
}

impl Planned {
    /// Resolves its decoder as a search with these flags would.
    pub(super) fn new(
        field: &Indexable,
        flags: &DecodingFlags,
        config: &Properties,
    ) -> Result<Self, String> {
        let plain = |indexer| Self { indexer, findings: None, settings: String::new() };
        let (pointer, key) = match field {
            Indexable::Key => return Ok(plain(Indexer::key())),
            Indexable::Header(name) => return Ok(plain(Indexer::header(name))),
            Indexable::KeyField(pointer) => (pointer, true),
            Indexable::ValueField(pointer) => (pointer, false),
        };
        let decoders = Decoders::resolve(flags, config, NeedsFields { key, value: !key })?;
        let decoder = if key { decoders.key } else { decoders.value };
        let recipe = decoder.recipe(flags, config)?;
        let FieldIndexer { indexer, findings } = FieldIndexer::new(pointer, &decoder, &recipe);
        Ok(Self { indexer, findings: Some(findings), settings: recipe.to_settings() })
    }

    /// An index that is there, as it was asked for. One that cannot be made again gets a note.
    pub(super) fn remembered(
        listed: &Listed,
        flags: &DecodingFlags,
        config: &Properties,
        report: &Report,
    ) -> Result<Option<Self>> {
        let (topic, name) = (listed.topic(), listed.name());
        let planned = match (name.parse(), listed.settings().map(Recipe::from_settings)) {
            (Ok(field @ (Indexable::Key | Indexable::Header(_))), _) => {
                Self::new(&field, flags, config)
            }
            (Ok(field), Some(Some(recipe))) => recipe
                .restore(flags, config)
                .and_then(|(flags, config)| Self::new(&field, &flags, &config)),
            (Ok(field), None) => {
                report.note(&format!(
                    "the index of {topic} on {name} is too damaged to say how it decoded, so this \
                     run's flags decide"
                ));
                Self::new(&field, flags, config)
            }
            (Err(_), _) | (_, Some(None)) => {
                report.note(&format!(
                    "the index of {topic} on {name} is another program's, and is left as it is"
                ));
                return Ok(None);
            }
        };
        planned.map(Some).map_err(|why| {
            Failure::new(format!("cannot update the index of {topic} on {name}: {why}"))
                .hint(format!("give --on {name} with its decoding flags again, or with --drop"))
        })
    }

    /// Whether this takes the place of an index that decodes differently.
    pub(super) fn replaces(&self, listed: &Listed) -> bool {
        listed.name() == self.indexer.name()
            && listed.settings().is_some_and(|it| it != self.settings)
    }
}
