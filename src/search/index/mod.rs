//! Where indexes are kept, and which of them a build makes.

mod field;
mod folder;
mod plan;

pub use field::IndexField;
pub use folder::IndexFolder;
pub use plan::{IndexPlan, IndexPlanner};
