//! Profiles, config files and environment variables, and which hosts may get a login.

mod brokers;
mod builder;
mod cluster_id;
mod profile;
mod resolved;
mod routes;

pub use builder::SettingsBuilder;
pub(super) use cluster_id::ClusterId;
pub use profile::ClusterProfile;
pub(super) use profile::{Encodings, path_variable};
pub use resolved::Settings;
