//! Finds the Avro datum in a key or value that is decoded with a schema that the user gave, and not
//! one from a registry.
//!
//! The datum may be *bare*, with nothing around it. Or it may follow a registry's schema id or AWS
//! Glue's header, be in Avro's single-object encoding, or be in a container file. Single objects
//! and container files begin with marker bytes, but so can a bare datum. So a marker counts only if
//! this schema's fingerprint follows it, or if the bytes do not decode as a bare datum.

use flate2::read::ZlibDecoder;

use super::AvroSchema;
use super::container::{self, append_bounded};
use crate::decode::error::Reason;
use crate::decode::memory::{MemoryTracker, TrackedBuffer};
use crate::decode::schema::binary_schema::{BinarySchema, read_bare_or_framed};
use crate::decode::schema::framing::{
    DecodeInput, FramedPayload, Framing, GLUE, GLUE_PLAIN, GLUE_ZLIB, SchemaId,
};
use crate::decode::visit::{Skip, Visitor};

/// The marker of the single-object encoding. The schema's fingerprint and the datum follow it.
const SINGLE_OBJECT: &[u8] = &[0xc3, 0x01];

impl AvroSchema {
    /// Decodes a key or value into `visitor`, and returns the schema id that it carries, if any.
    #[inline]
    pub(in crate::decode::schema) fn visit(
        &self,
        input @ DecodeInput { framing, stored, tracker, .. }: DecodeInput<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>, Reason> {
        let is_not_bare = || self.read(stored, tracker, &mut Skip).is_err();
        let single_object = stored.strip_prefix(SINGLE_OBJECT).and_then(<[u8]>::split_first_chunk);
        // `framing` is `None` unless the user said how the datum is wrapped.
        let payload = match (framing, single_object) {
            (None, Some((&fingerprint, datum)))
                if Some(fingerprint) == self.0.types.fingerprint() =>
            {
                return self.read(datum, tracker, visitor).map(|()| None);
            }
            (None, Some((fingerprint, _))) if is_not_bare() => {
                let fingerprint = hex::encode(fingerprint);
                let reason =
                    format!("it is a single object of another schema, fingerprint {fingerprint}");
                return Err(reason.into());
            }
            (None, _) if stored.starts_with(container::MAGIC) && is_not_bare() => {
                let read = container::read(stored, tracker, visitor);
                return read.map(|()| None).map_err(|why| why.within("an Avro container file"));
            }
            (None, _) => FramedPayload::of(input).or_else(|_| parse_glue_header(stored, tracker)),
            (Some(Framing::Glue), _) => parse_glue_header(stored, tracker),
            (Some(_), _) => FramedPayload::of(input).map_err(Reason::from),
        };
        read_bare_or_framed(self, input, payload, visitor)
    }
}

/// Parses AWS Glue's header, and decompresses the body if the header says that it is compressed.
fn parse_glue_header<'a>(
    stored: &'a [u8],
    tracker: &MemoryTracker<'_>,
) -> Result<FramedPayload<'a>, Reason> {
    const NO_HEADER: &str = "it does not begin with AWS Glue's header";
    let [GLUE, compression, rest @ ..] = stored else { return Err(NO_HEADER.into()) };
    let (id, body) = rest.split_first_chunk().ok_or(NO_HEADER)?;
    let body = match *compression {
        GLUE_PLAIN => body.into(),
        GLUE_ZLIB => {
            let mut plain = Vec::new();
            append_bounded(ZlibDecoder::new(body), &mut TrackedBuffer::new(&mut plain, tracker))
                .map(|()| plain.into())?
        }
        _ => return Err(NO_HEADER.into()),
    };
    Ok(FramedPayload::from_prefix(Framing::Glue, SchemaId::Guid(*id), body))
}
