//! Reading a record by one schema, with or without a frame.

use super::frame::{self, Frame, Framing, SchemaId, Subject};
use crate::decode::error::{Reason, Result, Setting};
use crate::decode::memory::Meter;
use crate::decode::visit::{Skip, Visitor};

/// One schema, in either language.
pub(super) trait Schema {
    fn read(
        &self,
        bytes: &[u8],
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason>;

    fn read_framed(
        &self,
        frame: &Frame<'_>,
        meter: &Meter<'_>,
        visitor: &mut impl Visitor,
    ) -> Result<(), Reason>;
}

/// Reads by a local schema a record that may or may not be framed.
///
/// A bare Avro datum can begin like a frame, so the first byte proves nothing. Both readings are
/// tried, each must use every byte, and a record that fits both is not guessed at.
pub(super) fn read_either(
    schema: &impl Schema,
    Subject { framing, stored, meter, .. }: Subject<'_, '_>,
    frame: Result<Frame<'_>, Reason>,
    visitor: &mut impl Visitor,
) -> Result<Option<SchemaId>, Reason> {
    let frame = match (framing, frame) {
        (Some(Framing::Delimited), _) => {
            let body =
                frame::delimited(stored).ok_or("it is not one message with its length in front")?;
            return schema.read(body, meter, visitor).map(|()| None);
        }
        (Some(Framing::Bare), _) | (None, Err(_)) => {
            return schema.read(stored, meter, visitor).map(|()| None);
        }
        (_, frame) => frame?,
    };
    if framing.is_some() || frame.is_in_header {
        return schema.read_framed(&frame, meter, visitor).map(|()| Some(frame.id));
    }
    match schema.read(stored, meter, &mut Skip) {
        Err(bare) => {
            schema.read_framed(&frame, meter, visitor).map(|()| Some(frame.id)).map_err(|why| {
                let framed = why.within(format_args!("after schema id {}", frame.id));
                framed.then("; with no schema id: ").then(bare)
            })
        }
        Ok(()) if schema.read_framed(&frame, meter, &mut Skip).is_ok() => Err(Reason::from(
            "it fits the schema both with and without a schema id in front; say which with ",
        )
        .then(Setting::Framing)),
        Ok(()) => schema.read(stored, meter, visitor).map(|()| None),
    }
}
