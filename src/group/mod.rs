//! Consumer groups as plain data, and the query that selects them. `cluster/groups` fetches them.

mod consumer_group;
mod member;
mod position;
mod query;

pub use consumer_group::Group;
pub use member::Member;
pub use position::{CommitState, GroupPosition};
pub use query::GroupQuery;
