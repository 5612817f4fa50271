//! What to look for.

mod builder;
mod cancel_flag;
mod canonical;
mod check;
mod derive;
mod direction;
mod filter;
mod fixed_ends;
mod index;
mod inspect;
mod key_names;
mod partitioner;
mod position;

pub(crate) use builder::QueryRole;
pub use builder::{Isolation, Query};
pub(crate) use cancel_flag::CancelFlag;
pub(crate) use canonical::{CanonicalForm, Canonicalizer, WriteCanonical};
pub(crate) use direction::Direction;
pub use filter::{Filter, Verdict};
pub(crate) use fixed_ends::{FixedEnds, KeptTable};
pub(crate) use index::{IndexName, IndexRoot, IndexTerm};
pub(crate) use key_names::{KeyNamer, KeyNames};
pub use partitioner::Partitioner;
pub use position::Position;
