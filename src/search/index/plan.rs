//! Decides which indexes to build or update for a topic, and with which decoders.
//!
//! An index stores the decoding options that it was built with. An update that names no field uses
//! those, so that the user does not have to repeat them.
//!
//! An `Index` is the folder of all indexes, a `Listed` describes one index that exists there, and
//! an `Indexer` extracts what one index holds from records. A `Probe` reads a few records if a
//! decoder needs a schema id.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::field::IndexField;
use super::location::IndexLocation;
use super::shared_decoders::{SharedDecoders, uses_registry};
use crate::blocking::{Fold, Topic};
use crate::decode::{Decoder, FieldIndexer, Setting, Side};
use crate::index::{Index, Indexed, Indexer, Listed};
use crate::query::Query;
use crate::search::decoding::{
    DecoderInputs, Decoding, DecodingOptions, SchemaDecoders, StoredOptions,
};
use crate::search::error::{Error, ErrorKind, Result};
use crate::search::probe::Probe;
use crate::search::settings::{Encodings, Settings};

/// Chooses the indexes to build for each topic, so that a [`Search`](crate::search::Search) with
/// the same settings and options uses them.
#[derive(Debug)]
pub struct IndexPlanner<'a> {
    pub(super) settings: &'a Settings,
    options: &'a DecodingOptions,
    fields: &'a [IndexField],
    pub(super) index: Index,
    /// The indexes that were in the folder when the planner was made.
    pub(super) existing: Vec<Listed>,
    pub(super) query: Query,
    pub(super) decoders: SharedDecoders,
}

/// The indexes to [build](Self::build) for one topic.
#[derive(Debug)]
pub struct IndexPlan {
    pub(super) topic: Topic,
    index: Index,
    query: Query,
    /// Sorted by name.
    indexes: Vec<PlannedIndex>,
    /// Whether the topic had no record from which to take a schema id. Once it has one, a search
    /// decodes differently and needs other indexes.
    pub(super) is_provisional: bool,
    /// Whether the topic's records were searched for the schema id of a schema file.
    pub(super) has_sampled_schema_id: bool,
    /// The [generation](SharedDecoders::generation) of its decoders that ask a registry, if any do.
    pub(super) registry_generation: Option<u64>,
}

#[derive(Debug)]
struct PlannedIndex {
    indexer: Indexer,
    /// Set for an index on a JSON pointer. After the build it tells whether any record had the
    /// field.
    field: Option<FieldIndexer>,
    /// Set for an index of words.
    has_met_undecodable: Option<Arc<AtomicBool>>,
}

impl<'a> IndexPlanner<'a> {
    /// Plans indexes on `fields`. With no fields, the plan is to update the indexes that a topic
    /// already has, or if it has none to index the key. Nothing is read from the source yet.
    ///
    /// # Errors
    ///
    /// If the options give no decoder for one of the fields, or the folder cannot be read.
    pub fn new(
        settings: &'a Settings,
        options: &'a DecodingOptions,
        fields: &'a [IndexField],
        location: &IndexLocation,
    ) -> Result<Self> {
        // The results are dropped. This only checks the options, before anything connects.
        for field in fields {
            let inputs = DecoderInputs::new(options, settings);
            PlannedIndex::new(field, inputs, None, &SharedDecoders::default(), Decoder::clone)?;
        }
        let index = location.open()?;
        let existing = index.list()?;
        Ok(Self {
            settings,
            options,
            fields,
            index,
            existing,
            query: Query::forward(),
            decoders: SharedDecoders::default(),
        })
    }

    /// Takes the partitions to index and the tuning from this query, which must go forward.
    #[must_use]
    pub fn query(self, query: Query) -> Self {
        Self { query, ..self }
    }

    /// Plans one topic's indexes. `warn` is called for each existing index that is replaced, left
    /// alone, or cannot be rebuilt exactly as it was.
    ///
    /// # Errors
    ///
    /// If a decoder cannot be made.
    pub fn plan(&self, topic: &Topic, mut warn: impl FnMut(Error)) -> Result<IndexPlan> {
        let name = topic.name();
        let cluster_id = topic.cluster_id();
        let whole_topic = Query::backward().max_batch_size(self.query.max_batch_size);
        let probe = Probe::new(self.settings, None, name, &whole_topic);
        let mut indexes = Vec::new();
        for field in self.fields {
            indexes.push(self.plan_field(field, &probe)?);
        }
        for listed in &self.existing {
            if listed.topic() != name || listed.cluster_id() != cluster_id.as_deref() {
                continue;
            }
            if self.fields.is_empty() {
                indexes.extend(self.plan_existing(listed, &probe, &mut warn)?);
            }
            if indexes.iter().any(|planned| planned.replaces(listed)) {
                let title = describe(listed);
                warn(Error::new(format!(
                    "{title} was built with other decoding options, and is built again"
                )));
            }
        }
        if indexes.is_empty() {
            indexes.push(self.plan_field(&IndexField::Key, &probe)?);
        }
        indexes.sort_by(|a, b| a.indexer.name().cmp(b.indexer.name()));
        indexes.dedup_by(|a, b| a.indexer.name() == b.indexer.name());
        let has_registry = indexes.iter().any(|it| uses_registry(it.indexer.settings()));
        Ok(IndexPlan {
            topic: topic.clone(),
            index: self.index.clone(),
            query: self.query.clone(),
            indexes,
            is_provisional: probe.has_missed_schema_id(),
            has_sampled_schema_id: probe.has_sampled_schema_id(),
            registry_generation: has_registry.then(|| self.decoders.generation()),
        })
    }

    fn inputs(&self) -> DecoderInputs<'a> {
        DecoderInputs::new(self.options, self.settings)
    }

    fn plan_field(&self, field: &IndexField, probe: &Probe<'_>) -> Result<PlannedIndex> {
        PlannedIndex::new(field, self.inputs(), Some(probe), &self.decoders, Decoder::clone)
    }

    /// Plans the update of an existing index. Returns `None` if another program made that index.
    fn plan_existing(
        &self,
        listed: &Listed,
        probe: &Probe<'_>,
        warn: &mut impl FnMut(Error),
    ) -> Result<Option<PlannedIndex>> {
        let title = describe(listed);
        let settings = listed.settings();
        // `settings` is `None` if the index is too damaged to read them. The inner `None` means
        // that they are not in the form of `StoredOptions`.
        let planned = match (listed.name().parse(), settings.map(StoredOptions::from_settings)) {
            (Ok(field), Some(Some(stored_options))) => {
                self.restore(listed, &field, &stored_options, probe, warn)
            }
            // An index on the key or a header may have needed no decoding options.
            (Ok(field @ (IndexField::Key | IndexField::Header(_))), _)
                if settings.is_none_or(str::is_empty) =>
            {
                self.plan_field(&field, probe)
            }
            (Ok(field), None) => {
                let message =
                    format!("{title} is so damaged that its decoding options cannot be read");
                warn(Error::new(message).with_kind(ErrorKind::IndexDamaged));
                self.plan_field(&field, probe)
            }
            (Err(_), _) | (_, Some(None)) => {
                warn(Error::new(format!(
                    "{title} was made by another program, and is left as it is"
                )));
                return Ok(None);
            }
        };
        planned.map(Some).map_err(|error| {
            let kind = ErrorKind::IndexNotRestored(listed.name().into());
            error.within(format!("cannot update {title}")).with_kind(kind)
        })
    }

    /// Makes an index's decoder again from its stored options. Of the current options and settings,
    /// only the proxy and the login for the registry are used.
    fn restore(
        &self,
        listed: &Listed,
        field: &IndexField,
        stored_options: &StoredOptions,
        probe: &Probe<'_>,
        warn: &mut impl FnMut(Error),
    ) -> Result<PlannedIndex> {
        let current = SchemaDecoders::new(self.inputs());
        if let Some(urls) = stored_options.registry()
            && current.names_other_registry(urls)?
        {
            let message = format!(
                "{} remembers the schema registry {urls}, and asks that registry",
                describe(listed)
            );
            warn(
                Error::new(message)
                    .with_kind(ErrorKind::IndexHasOtherRegistry(listed.name().into())),
            );
        }
        let (mut options, mut properties) = stored_options.parse(self.options)?;
        current.apply_registry_login(&mut options, &mut properties)?;
        let inputs = DecoderInputs {
            options: &options,
            properties: &properties,
            encodings: Encodings::default(),
            ..self.inputs()
        };
        PlannedIndex::new(
            field,
            inputs,
            Some(probe),
            &self.decoders,
            |decoder| match stored_options.registry() {
                Some(urls) => self.explain_login(decoder.clone(), urls, listed.name()),
                None => decoder.clone(),
            },
        )
    }

    /// Makes a restored decoder's errors say how to log in to the index's registry. The usual
    /// advice is to give a login, which is not enough here: the login is sent only if that registry
    /// is named too.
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
    /// Builds the indexes or brings them up to date. Each item reports one partition.
    pub fn build(&self) -> Fold<Indexed> {
        self.topic.index(&self.index, &self.indexers(), self.query.clone())
    }

    /// The names of the indexes, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.indexes.iter().map(|planned| planned.indexer.name())
    }

    /// The indexers of JSON pointers. After the build they tell whether any record had the field.
    pub fn fields(&self) -> impl Iterator<Item = &FieldIndexer> {
        self.indexes.iter().filter_map(|planned| planned.field.as_ref())
    }

    /// The names of the indexes, of words or on a field, whose builds have met a record that does
    /// not decode. Every search that uses such an index reads that record.
    pub fn names_with_undecodable(&self) -> impl Iterator<Item = &str> {
        let with_undecodable = self.indexes.iter().filter(|planned| {
            planned.field.as_ref().is_some_and(FieldIndexer::has_met_undecodable)
                || planned.has_met_undecodable.as_ref().is_some_and(|flag| flag.load(Relaxed))
        });
        with_undecodable.map(|planned| planned.indexer.name())
    }

    pub(super) fn indexers(&self) -> Vec<Indexer> {
        self.indexes.iter().map(|planned| planned.indexer.clone()).collect()
    }
}

impl PlannedIndex {
    /// `adapt` can change the decoder before the indexer is made from it.
    fn new(
        field: &IndexField,
        inputs: DecoderInputs<'_>,
        probe: Option<&Probe<'_>>,
        shared: &SharedDecoders,
        adapt: impl Fn(&Decoder) -> Decoder,
    ) -> Result<Self> {
        match field {
            IndexField::Words => {
                let decoding = Decoding::resolve(inputs, probe)?;
                if let Some(error) = &decoding.value.registry_error {
                    return Err(error.clone().into());
                }
                let own = decoding.decoders();
                let indexer = own.word_indexer();
                let [key, value] =
                    [Side::Key, Side::Value].map(|it| adapt(&shared.share(own.side(it), &indexer)));
                let flag = Arc::<AtomicBool>::default();
                let indexer = own.clone().with(key).with(value).word_indexer_with(flag.clone());
                Ok(Self { has_met_undecodable: Some(flag), ..Self::of(indexer) })
            }
            IndexField::Key => {
                let decoding = Decoding::resolve(inputs, probe)?;
                let own = decoding.decoder(Side::Key);
                let decoder = shared.share(own, &own.key_indexer());
                Ok(Self::of(adapt(&decoder).key_indexer()))
            }
            IndexField::Header(name) => Ok(Self::of(Indexer::header(name))),
            IndexField::Within(side, pointer) => {
                let decoding = Decoding::resolve(inputs, probe)?;
                if let Some(error) = &decoding.side_encoding(*side).registry_error {
                    return Err(error.clone().into());
                }
                let own = decoding.decoder(*side);
                let decoder = shared.share(own, FieldIndexer::new(own, pointer).indexer());
                let field = FieldIndexer::new(&adapt(&decoder), pointer);
                let indexer = field.indexer().clone();
                Ok(Self { field: Some(field), ..Self::of(indexer) })
            }
        }
    }

    fn of(indexer: Indexer) -> Self {
        Self { indexer, field: None, has_met_undecodable: None }
    }

    /// Whether this index replaces `listed`, because it is on the same field and decodes
    /// differently.
    fn replaces(&self, listed: &Listed) -> bool {
        listed.name() == self.indexer.name()
            && listed.settings().is_some_and(|it| it != self.indexer.settings())
    }
}

fn describe(listed: &Listed) -> String {
    format!("the index of {} on {}", listed.topic(), listed.name())
}
