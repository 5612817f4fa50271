//! The class `Source`: a connected cluster, or open log directories.

use std::sync::Arc;

use kseek::RateLimit;
use kseek::search::{Settings, SettingsBuilder, TopicSource, input};
use pyo3::prelude::*;

use crate::argument::Argument;
use crate::call::Call;
use crate::error::{Failure, Result};
use crate::keys;
use crate::process_local::ProcessLocal;
use crate::request::Request;

#[pyclass(frozen, module = "kseek._kseek")]
pub(crate) struct Source(pub(crate) ProcessLocal<Arc<OpenSource>>);

pub(crate) struct OpenSource {
    pub(crate) settings: Settings,
    pub(crate) source: TopicSource,
}

#[pymethods]
impl Source {
    #[new]
    fn new(py: Python<'_>, arguments: Vec<Argument>) -> PyResult<Self> {
        let builder = arguments.iter().try_fold(Settings::builder(), apply)?;
        Call::default().run(py, || {
            let settings = builder.load().map_err(Failure::in_arguments)?;
            let source = settings.open().map_err(Failure::in_arguments)?;
            Ok(Self(ProcessLocal::new(Arc::new(OpenSource { settings, source }))))
        })
    }

    fn topics(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        let open = self.0.get()?.clone();
        Call::default().run(py, move || {
            Ok(open.source.list_topics()?.iter().map(|topic| topic.name().into()).collect())
        })
    }

    /// The notation of keys in a search with these arguments. It issues none of that search's warnings.
    fn key_notation(
        &self,
        py: Python<'_>,
        topics: String,
        arguments: Vec<Argument>,
    ) -> PyResult<&'static str> {
        let open = self.0.get()?.clone();
        Call::default().run(py, move || {
            let request = Request::open(&open, &topics, &arguments, &Call::default())?;
            Ok(keys::notation(request.search.decoding()))
        })
    }
}

fn apply(settings: SettingsBuilder, argument: &Argument) -> Result<SettingsBuilder> {
    Ok(match &*argument.name {
        "brokers" => argument
            .text()?
            .split(',')
            .map(str::trim)
            .fold(settings, |it, address| it.broker(address)),
        "cluster" => settings.profile(argument.text()?),
        "config" => match &argument.key {
            Some(key) => settings.property(key, argument.text()?),
            None => settings.config(argument.text()?),
        },
        "log_dir" => settings.log_dir(argument.text()?),
        "map_broker" => {
            let (from, to) = argument.pair()?;
            settings.map_broker(from, to)
        }
        "via_bootstrap" if argument.is_true()? => settings.via_bootstrap(),
        "trust_time_lookup" if argument.is_true()? => settings.trust_time_lookup(),
        "via_bootstrap" | "trust_time_lookup" => settings,
        "socks5" => settings.socks5(argument.text()?),
        "timeout" => match argument.parse_with(input::duration)? {
            timeout if timeout.is_zero() => {
                Err(argument.invalid("expected a duration above zero"))?
            }
            timeout => settings.timeout(timeout),
        },
        "max_rate" => settings.max_rate(RateLimit::new(argument.parse_with(input::rate)?)),
        "max_reply_size" => settings.max_reply_size(argument.parse_with(input::size)?),
        _ => return Err(argument.unknown()),
    })
}
