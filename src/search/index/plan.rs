//! Which indexes a build is to have, and how each decodes.

use super::field::IndexField;
use crate::blocking::Topic;
use crate::decode::{Decoder, FieldIndexer, Setting, Side};
use crate::index::{Indexer, Listed};
use crate::query::Query;
use crate::search::decoding::{Decoding, DecodingOptions, Inputs, Recipe, Schemas};
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::probe::Probe;
use crate::search::settings::{Encodings, Settings};

/// Chooses the indexes to build for each topic, so that a [`Request`](crate::search::Request) with
/// the same settings and options uses them.
#[derive(Debug)]
pub struct IndexPlanner<'a> {
    settings: &'a Settings,
    options: &'a DecodingOptions,
    fields: &'a [IndexField],
    sample_range: Query,
}

/// One topic's indexes, to give to [`Topic::index`].
#[derive(Debug)]
pub struct IndexPlan(Vec<Entry>);

#[derive(Debug)]
struct Entry {
    indexer: Indexer,
    /// For an index on a decoded field, which tells what its build has met.
    field: Option<FieldIndexer>,
}

impl<'a> IndexPlanner<'a> {
    /// Plans indexes on these fields. With none, it plans those that a topic has already, each with
    /// the decoding that it remembers, or else one on the key. Nothing is read from the source.
    ///
    /// # Errors
    ///
    /// If the options give no decoder for one of the fields.
    pub fn new(
        settings: &'a Settings,
        options: &'a DecodingOptions,
        fields: &'a [IndexField],
    ) -> Result<Self> {
        for field in fields {
            Entry::new(field, Inputs::new(options, settings), None, Decoder::clone)?;
        }
        Ok(Self { settings, options, fields, sample_range: Query::backward() })
    }

    /// See [`RequestBuilder::sample_range`](crate::search::RequestBuilder::sample_range).
    #[must_use]
    pub fn sample_range(self, range: Query) -> Self {
        Self { sample_range: range, ..self }
    }

    /// Plans one topic's indexes. `existing` is what [`Index::list`](crate::index::Index::list) gives,
    /// and `warn` is told of each that is replaced, left alone or not made as it was.
    ///
    /// # Errors
    ///
    /// If a decoder cannot be made.
    pub fn plan(
        &self,
        topic: &Topic,
        existing: &[Listed],
        mut warn: impl FnMut(Error),
    ) -> Result<IndexPlan> {
        let name = topic.name();
        let cluster_id = topic.cluster_id();
        let probe =
            Probe { settings: self.settings, topics: name, range: self.sample_range.clone() };
        let mut entries = Vec::new();
        for field in self.fields {
            entries.push(self.entry(field, &probe)?);
        }
        for listed in existing {
            if listed.topic() != name || listed.cluster_id() != cluster_id.as_deref() {
                continue;
            }
            if self.fields.is_empty() {
                entries.extend(self.remembered(listed, &probe, &mut warn)?);
            }
            if entries.iter().any(|entry| entry.replaces(listed)) {
                let title = title(listed);
                warn(Error::new(format!("{title} decoded differently, and is built again")));
            }
        }
        if entries.is_empty() {
            entries.push(self.entry(&IndexField::Key, &probe)?);
        }
        entries.sort_by(|a, b| a.indexer.name().cmp(b.indexer.name()));
        entries.dedup_by(|a, b| a.indexer.name() == b.indexer.name());
        Ok(IndexPlan(entries))
    }

    fn inputs(&self) -> Inputs<'a> {
        Inputs::new(self.options, self.settings)
    }

    fn entry(&self, field: &IndexField, probe: &Probe<'_>) -> Result<Entry> {
        Entry::new(field, self.inputs(), Some(probe), Decoder::clone)
    }

    /// An index that exists, as it was asked for. One that another program made gives `None`.
    fn remembered(
        &self,
        listed: &Listed,
        probe: &Probe<'_>,
        warn: &mut impl FnMut(Error),
    ) -> Result<Option<Entry>> {
        let (title, settings) = (title(listed), listed.settings());
        let entry = match (listed.name().parse(), settings.map(Recipe::from_settings)) {
            (Ok(field), Some(Some(recipe))) => self.restored(listed, &field, &recipe, probe, warn),
            (Ok(field @ (IndexField::Key | IndexField::Header(_))), _)
                if settings.is_none_or(str::is_empty) =>
            {
                self.entry(&field, probe)
            }
            (Ok(field), None) => {
                let message = format!("{title} is too damaged to say how it decoded");
                warn(Error::new(message).with_kind(ErrorKind::IndexDamaged));
                self.entry(&field, probe)
            }
            (Err(_), _) | (_, Some(None)) => {
                warn(Error::new(format!("{title} is another program's, and is left as it is")));
                return Ok(None);
            }
        };
        entry.map(Some).map_err(|error| {
            let kind = ErrorKind::IndexNotRestored(listed.name().into());
            error.within(format!("cannot update {title}")).with_kind(kind)
        })
    }

    /// Of the current options and settings, only the route and the login to the registry count.
    fn restored(
        &self,
        listed: &Listed,
        field: &IndexField,
        recipe: &Recipe,
        probe: &Probe<'_>,
        warn: &mut impl FnMut(Error),
    ) -> Result<Entry> {
        let current = Schemas::new(self.inputs());
        if let Some(urls) = recipe.registry()
            && current.names_other_registry(urls)?
        {
            let message = format!(
                "{} remembers the schema registry {urls}, and asks that one",
                title(listed)
            );
            warn(
                Error::new(message)
                    .with_kind(ErrorKind::IndexHasOtherRegistry(listed.name().into())),
            );
        }
        let (mut options, mut properties) = recipe.parse(self.options)?;
        current.lend_login(&mut options, &mut properties)?;
        let inputs = Inputs {
            options: &options,
            properties: &properties,
            encodings: Encodings::default(),
            ..self.inputs()
        };
        Entry::new(field, inputs, Some(probe), |decoder| match recipe.registry() {
            Some(urls) => self.explain_login(decoder.clone(), urls, listed.name()),
            None => decoder.clone(),
        })
    }

    /// Has a restored decoder's errors say how to log in to the remembered registry. The usual
    /// advice is not enough, since a login in the options is for the registry that they name.
    fn explain_login(&self, decoder: Decoder, urls: &str, index: &str) -> Decoder {
        let usual = self.options.setting_names(decoder.side());
        let registry = usual(Setting::Registry).unwrap_or_else(|| "the registry".into());
        let field = usual(Setting::IndexField).unwrap_or_else(|| "the field".into());
        let advice = format!(
            "{registry} {urls} with its login, since the index on {index} remembers that registry; \
             or give {field} {index} to build the index with another"
        );
        decoder.name_settings(move |setting| match setting {
            Setting::Credentials => Some(advice.clone()),
            _ => usual(setting),
        })
    }
}

impl IndexPlan {
    /// What to build with, by name.
    pub fn indexers(&self) -> Vec<Indexer> {
        self.0.iter().map(|entry| entry.indexer.clone()).collect()
    }

    /// Those on decoded fields, which tell afterwards what the build has met.
    pub fn fields(&self) -> impl Iterator<Item = &FieldIndexer> {
        self.0.iter().filter_map(|entry| entry.field.as_ref())
    }
}

impl Entry {
    fn new(
        field: &IndexField,
        inputs: Inputs<'_>,
        probe: Option<&Probe<'_>>,
        adapt: impl Fn(&Decoder) -> Decoder,
    ) -> Result<Self> {
        match field {
            IndexField::Key => {
                let decoding = Decoding::resolve(inputs, probe)?;
                Ok(Self { indexer: adapt(decoding.decoder(Side::Key)).key_indexer(), field: None })
            }
            IndexField::Header(name) => Ok(Self { indexer: Indexer::header(name), field: None }),
            IndexField::Within(side, pointer) => {
                let decoding = Decoding::resolve(inputs, probe)?;
                if let Some(fault) = &decoding.choice(*side).registry_fault {
                    return Err(fault.clone().into());
                }
                let field = FieldIndexer::new(&adapt(decoding.decoder(*side)), pointer);
                Ok(Self { indexer: field.indexer().clone(), field: Some(field) })
            }
        }
    }

    /// Whether this takes the place of an index that decodes differently.
    fn replaces(&self, listed: &Listed) -> bool {
        listed.name() == self.indexer.name()
            && listed.settings().is_some_and(|it| it != self.indexer.settings())
    }
}

fn title(listed: &Listed) -> String {
    format!("the index of {} on {}", listed.topic(), listed.name())
}
