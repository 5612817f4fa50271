//! Where a decoder's schemas come from, as an index remembers it.

use std::path::{self, Path};

use clap::ValueEnum;
use kseek::Properties;
use xxhash_rust::xxh3::xxh3_64;

use super::Files;
use crate::decode::schema::{Schema, Source};
use crate::decode::{Recipe, Side};
use crate::flags::DecodingFlags;
use crate::text;

const URL: &str = "schema.registry.url";

fn strategy(side: Side) -> String {
    format!("{}.subject.name.strategy", side.name())
}

impl Schema {
    pub(in crate::decode) fn describe(
        &self,
        DecodingFlags { schemas, .. }: &DecodingFlags,
        config: &Properties,
        Recipe { flags, digest }: &mut Recipe,
    ) -> Result<(), String> {
        let Files { prefix, avro, proto, message } = schemas.files(self.side);
        let file = |prefix, flag, path: &Path| {
            let path = path::absolute(path).unwrap_or_else(|_| path.into());
            format!("{prefix}{flag}={}", path.display())
        };
        let contents = match &self.source {
            Source::Registry(_) => {
                flags.extend(schemas.registry.urls(config)?.map(|urls| format!("-X{URL}={urls}")));
                let strategy = strategy(self.side);
                let class = config.get(&strategy).filter(|class| !class.is_empty());
                flags.extend(class.map(|class| format!("-X{strategy}={class}")));
                return Ok(());
            }
            Source::Avro(..) => {
                flags.extend(avro.iter().map(|path| file(prefix, "avro-schema", path)));
                let texts = avro.iter().map(|path| text::read(path));
                texts.collect::<Result<String, _>>()?.into_bytes()
            }
            Source::Protobuf(schema, _) => {
                flags.extend(proto.map(|path| file(prefix, "proto", path)));
                flags.extend(message.map(|name| format!("{prefix}message={name}")));
                flags.extend(schemas.proto_path.iter().map(|path| file("--", "proto-path", path)));
                schema.descriptors()
            }
        };
        let framing = schemas.framing.and_then(|framing| framing.to_possible_value());
        flags.extend(framing.map(|framing| format!("--framing={}", framing.get_name())));
        *digest = Some(xxh3_64(&contents));
        Ok(())
    }

    /// Gives remembered settings a run's own means of logging in to their registry, unless those
    /// are meant for another.
    pub(in crate::decode) fn lend_login(
        (own_flags, own_config): (&DecodingFlags, &Properties),
        (flags, config): (&mut DecodingFlags, &mut Properties),
    ) -> Result<(), String> {
        let (own, Some(remembered)) = (&own_flags.schemas.registry, config.get(URL)) else {
            return Ok(());
        };
        if own.urls(own_config)?.is_some_and(|urls| urls != remembered) {
            return Ok(());
        }
        // As a flag, the URL would choose a format. As it was typed, it may hold the password.
        let (login, typed_url) = own.split_off_url(own_config);
        let mut merged = own_config.clone();
        merged.set(URL, typed_url.as_deref().unwrap_or(remembered));
        for strategy in [Side::Key, Side::Value].map(strategy) {
            merged.set(&strategy, config.get(&strategy).unwrap_or_default());
        }
        (flags.schemas.registry, *config) = (login, merged);
        Ok(())
    }
}
