//! Decodes the records of Kafka's internal topics `__consumer_offsets` and `__transaction_state`.
//!
//! A key starts with its record's type, but a value starts with only a version, so the key is
//! needed to decode the value. The topic's name is not used, so a copy under another name decodes
//! too.

// | Module | Purpose |
// |---|---|
// | `layout` | types that describe a message's layout |
// | `types` | the layout of each record type |
// | `reader` | decodes bytes by a layout |

mod layout;
mod reader;
#[cfg(test)]
mod tests;
mod types;

use self::layout::RecordType;
use self::types::TYPES;
use super::error::Reason;
use super::field::Side;
use super::visit::{Composite, Leaf, MAX_RECORD_BYTES, Skip, Visitor, too_large};

/// The name of this encoding, as `--json` shows it.
pub(super) const NAME: &str = "internal";

/// Decodes `stored`, which is a record's key or value as `side` says, into the visitor. `key` is
/// the key of the same record.
pub(super) fn visit(
    side: Side,
    key: Option<&[u8]>,
    stored: &[u8],
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    if stored.len() > MAX_RECORD_BYTES {
        return Err(too_large());
    }
    if side == Side::Key {
        return visit_key(stored, visitor);
    }
    let key = key.ok_or("there is no key to say what type of record it is")?;
    let (record_type, _) = identify(key).map_err(|why| Reason::from("its key is ").then(why))?;
    visit_value(record_type, stored, visitor).map_err(|why| why.within(record_type.name))
}

fn visit_key(stored: &[u8], visitor: &mut impl Visitor) -> Result<(), Reason> {
    let (record_type, body) = identify(stored)?;
    visitor.begin(Composite::Object);
    visitor.leaf_member("type", Leaf::String(record_type.name));
    reader::key_members(record_type.key, body, visitor)?;
    visitor.end(Composite::Object);
    Ok(())
}

/// Decodes a value by its type's usual layout, or by the alternative layout if only that one fits.
fn visit_value(
    RecordType { value, alternative, .. }: &RecordType,
    stored: &[u8],
    visitor: &mut impl Visitor,
) -> Result<(), Reason> {
    let fits = |message| reader::value(message, stored, &mut Skip).is_ok();
    let alternative = alternative.as_ref().filter(|&it| !fits(value) && fits(it));
    reader::value(alternative.unwrap_or(value), stored, visitor)
}

/// Finds a key's record type, and returns it with the bytes of the key's fields. Both topics have a
/// type 0, but no key fits both layouts.
fn identify(key: &[u8]) -> Result<(&'static RecordType, &[u8]), Reason> {
    let Some((&id, body)) = key.split_first_chunk() else {
        return Err("not an internal key: it is too short to have a type".into());
    };
    let id = i16::from_be_bytes(id);
    let mut last_error = None;
    for record_type in TYPES.iter().filter(|it| it.id == id) {
        match reader::key_members(record_type.key, body, &mut Skip) {
            Ok(()) => return Ok((record_type, body)),
            Err(why) => last_error = Some(why),
        }
    }
    Err(match last_error {
        Some(why) => why.within(format_args!("not an internal key of type {id}")),
        None => format!("not an internal key that kseek knows: its type is {id}").into(),
    })
}
