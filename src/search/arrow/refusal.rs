//! Why a record cannot become a row.

use crate::record::RecordView;
use crate::search::error::{Error, ErrorKind};
use crate::search::escape;

pub(super) enum Refusal {
    /// A value does not fit its column. `problem` continues a sentence that begins with `path`.
    Misfit {
        path: String,
        problem: String,
    },
    TooLarge,
    /// The decoder has failed, and not only for this record's contents.
    Decoder(Error),
}

pub(super) type RowResult<T = ()> = Result<T, Box<Refusal>>;

impl Refusal {
    #[cold]
    pub(super) fn misfit(path: impl Into<String>, problem: impl Into<String>) -> Box<Self> {
        Self::Misfit { path: path.into(), problem: problem.into() }.into()
    }

    /// Adds the column's name to the front of the path.
    #[cold]
    pub(super) fn in_column(mut self: Box<Self>, name: &str) -> Box<Self> {
        if let Self::Misfit { path, .. } = &mut *self {
            path.insert_str(0, name);
        }
        self
    }

    #[cold]
    pub(super) fn explain(self, record: &RecordView<'_>) -> Error {
        let error = match self {
            Self::Misfit { path, problem } => {
                let path = escape::quoted(path.as_bytes());
                Error::new(format!("the record does not fit the description: {path} {problem}"))
                    .with_kind(ErrorKind::NotAsDescribed)
            }
            Self::TooLarge => Error::new("as a row, the record takes more than the memory limit"),
            Self::Decoder(error) => error,
        };
        error.at(record)
    }
}
