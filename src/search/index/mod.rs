//! Where indexes are kept, which indexes `kseek index` builds for a topic, building them, and
//! keeping them current.

mod behind;
mod build;
mod event;
mod field;
mod follow;
mod location;
mod plan;
mod shared_decoders;

pub use event::{IndexEvent, IndexedTopic};
pub use field::IndexField;
pub use follow::{FollowEvent, FollowSubject};
pub use location::IndexLocation;
pub use plan::{IndexPlan, IndexPlanner};
