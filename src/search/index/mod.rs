//! Where indexes are kept, and which indexes `kseek index` builds for a topic.

mod field;
mod location;
mod plan;

pub use field::IndexField;
pub use location::IndexLocation;
pub use plan::{IndexPlan, IndexPlanner};
