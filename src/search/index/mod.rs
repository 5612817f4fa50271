//! Where indexes are kept, and which of them a build makes.

mod field;
mod location;
mod plan;

pub use field::IndexField;
pub use location::IndexLocation;
pub use plan::{IndexPlan, IndexPlanner};
