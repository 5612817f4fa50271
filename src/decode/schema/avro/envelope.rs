//! What may be wrapped round a datum that is read by a local schema.

use flate2::read::ZlibDecoder;

use super::AvroSchema;
use super::container::{self, inflate};
use crate::decode::error::Reason;
use crate::decode::memory::{Meter, Output};
use crate::decode::schema::frame::{
    Frame, Framing, GLUE, GLUE_PLAIN, GLUE_ZLIB, SchemaId, Subject,
};
use crate::decode::schema::reading::{Schema, read_either};
use crate::decode::visit::{Skip, Visitor};

const SINGLE_OBJECT: &[u8] = &[0xc3, 0x01];

impl AvroSchema {
    #[inline]
    pub(in crate::decode::schema) fn visit(
        &self,
        subject @ Subject { framing, stored, meter, .. }: Subject<'_, '_>,
        visitor: &mut impl Visitor,
    ) -> Result<Option<SchemaId>, Reason> {
        let is_not_bare = || self.read(stored, meter, &mut Skip).is_err();
        let single = stored.strip_prefix(SINGLE_OBJECT).and_then(<[u8]>::split_first_chunk);
        let frame = match (framing, single) {
            (None, Some((&writers, datum))) if Some(writers) == self.0.types.fingerprint() => {
                return self.read(datum, meter, visitor).map(|()| None);
            }
            (None, Some((writers, _))) if is_not_bare() => {
                let writers = hex::encode(writers);
                let reason =
                    format!("it is a single object of another schema, fingerprint {writers}");
                return Err(reason.into());
            }
            (None, _) if stored.starts_with(container::MAGIC) && is_not_bare() => {
                let read = container::read(stored, meter, visitor);
                return read.map(|()| None).map_err(|why| why.within("an Avro container file"));
            }
            (None, _) => Frame::of(subject).or_else(|_| glue(stored, meter)),
            (Some(Framing::Glue), _) => glue(stored, meter),
            (Some(_), _) => Frame::of(subject),
        };
        read_either(self, subject, frame, visitor)
    }
}

fn glue<'a>(stored: &'a [u8], meter: &Meter<'_>) -> Result<Frame<'a>, Reason> {
    const NO_HEADER: &str = "it does not begin with AWS Glue's header";
    let [GLUE, compression, rest @ ..] = stored else { return Err(NO_HEADER.into()) };
    let (id, body) = rest.split_first_chunk().ok_or(NO_HEADER)?;
    let body = match *compression {
        GLUE_PLAIN => body.into(),
        GLUE_ZLIB => {
            let mut plain = Vec::new();
            inflate(ZlibDecoder::new(body), &mut Output::new(&mut plain, meter))
                .map(|()| plain.into())?
        }
        _ => return Err(NO_HEADER.into()),
    };
    Ok(Frame::in_front(Framing::Glue, SchemaId::Guid(*id), body))
}
