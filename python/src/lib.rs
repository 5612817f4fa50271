//! `kseek._kseek`, the native part of the Python package. It only passes arguments to
//! `kseek::search`, and results back. `kseek/_kseek.pyi` has its Python signatures.

mod argument;
mod call;
mod decoding;
mod error;
mod keys;
mod process_local;
mod records;
mod request;
mod search;
#[cfg_attr(not(unix), path = "no_sigint.rs")]
mod sigint;
mod source;
mod stream;

#[pyo3::pymodule]
mod _kseek {
    use kseek::search::ClusterProfile;
    use kseek::search::input::TimeResolver;
    use pyo3::prelude::*;

    use crate::argument::Argument;
    #[pymodule_export]
    use crate::{
        keys::canonical_key, records::Records, search::Search, search::load_description,
        source::Source,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn profile_names() -> Vec<String> {
        ClusterProfile::names()
    }

    /// Returns epoch milliseconds.
    #[pyfunction]
    fn resolve_time(time: Argument, utc: bool) -> PyResult<i64> {
        let resolver = if utc { TimeResolver::utc() } else { TimeResolver::local() };
        Ok(time.parse_with(|text| resolver.resolve(text.parse()?))?)
    }
}
