//! Which indexes a build is to have, and how each decodes.

use kseek::decode::{Decoder, FieldIndexer, Side};
use kseek::index::{Indexer, Listed};

use crate::failure::Result;
use crate::flags::Indexable;
use crate::report::Report;
use crate::request::decoding::{Decoding, Given};
use crate::request::recipe::Recipe;

pub(super) struct Planned {
    pub(super) indexer: Indexer,
    /// For an index on a decoded field, which tells what its build has met.
    pub(super) field: Option<FieldIndexer>,
}

impl Planned {
    /// Resolves its decoder as a search with these flags would.
    pub(super) fn new(field: &Indexable, given: Given<'_>) -> Result<Self> {
        Self::adapted(field, given, Decoder::clone)
    }

    fn adapted(
        field: &Indexable,
        given: Given<'_>,
        adapt: impl Fn(&Decoder) -> Decoder,
    ) -> Result<Self> {
        let (indexer, field) = match field {
            Indexable::Key => {
                let decoding = Decoding::resolve(given)?;
                (adapt(decoding.decoder(Side::Key)).key_indexer(), None)
            }
            Indexable::Header(name) => (Indexer::header(name), None),
            &Indexable::Within(side, ref pointer) => {
                let decoding = Decoding::resolve(given)?;
                if let Some(fault) = &decoding.choice(side).registry_fault {
                    return Err(fault.clone().into());
                }
                let field = FieldIndexer::new(&adapt(decoding.decoder(side)), pointer);
                (field.indexer().clone(), Some(field))
            }
        };
        Ok(Self { indexer, field })
    }

    /// An index that is there, as it was asked for. One that cannot be made again gets a note.
    pub(super) fn remembered(
        listed: &Listed,
        own: Given<'_>,
        report: &Report,
    ) -> Result<Option<Self>> {
        let (topic, name, settings) = (listed.topic(), listed.name(), listed.settings());
        let planned = match (name.parse(), settings.map(Recipe::from_settings)) {
            (Ok(field), Some(Some(recipe))) => Self::restored(listed, &field, &recipe, own, report),
            (Ok(field @ (Indexable::Key | Indexable::Header(_))), _)
                if settings.is_none_or(str::is_empty) =>
            {
                Self::new(&field, own)
            }
            (Ok(field), None) => {
                report.note(&format!(
                    "the index of {topic} on {name} is too damaged to say how it decoded, so this \
                     run's flags decide"
                ));
                Self::new(&field, own)
            }
            (Err(_), _) | (_, Some(None)) => {
                report.note(&format!(
                    "the index of {topic} on {name} is another program's, and is left as it is"
                ));
                return Ok(None);
            }
        };
        planned.map(Some).map_err(|failure| {
            failure
                .within(format!("cannot update the index of {topic} on {name}"))
                .hint(format!("give --on {name} with its decoding flags again, or with --drop"))
        })
    }

    fn restored(
        listed: &Listed,
        field: &Indexable,
        recipe: &Recipe,
        own: Given<'_>,
        report: &Report,
    ) -> Result<Self> {
        let (topic, name) = (listed.topic(), listed.name());
        if let Some(urls) = recipe.other_registry(own)? {
            report.note(&format!(
                "the index of {topic} on {name} remembers the schema registry {urls}, and asks that \
                 one; give --on {name} to build it with this run's"
            ));
        }
        let (flags, properties) = recipe.restore(own)?;
        let profile = &own.profile.without_formats();
        let given = Given { flags: &flags, properties: &properties, profile, ..own };
        Self::adapted(field, given, |decoder| recipe.explain_login(decoder.clone(), name))
    }

    /// Whether this takes the place of an index that decodes differently.
    pub(super) fn replaces(&self, listed: &Listed) -> bool {
        listed.name() == self.indexer.name()
            && listed.settings().is_some_and(|it| it != self.indexer.settings())
    }
}
