//! Where indexes are kept, which indexes `kseek index` builds for a topic, and building them.

mod build;
mod event;
mod field;
mod location;
mod plan;
mod shared_decoders;

pub use event::{IndexEvent, IndexedTopic};
pub use field::IndexField;
pub use location::IndexLocation;
pub use plan::{IndexPlan, IndexPlanner};
