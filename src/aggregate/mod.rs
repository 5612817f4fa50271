//! Answers about a whole topic, each in the time of a scan or two.

mod profile;

pub use profile::{CodecUse, Figures, LargeRecord, LateRecord, Profile, Profiled};
