//! `--order-by`: the latest record by the application's own clock.
//!
//! Whether clocks compare as numbers depends on all the candidates at once, which a comparison of
//! two records cannot know. So the choice is made here, not by the query.

use std::cmp::Reverse;

use kseek::Record;
use kseek::decode::{Decoders, ErrorKind, Node, Number, Side};

use crate::failure::{Failure, Result};
use crate::flags::values::OrderField;
use crate::text::escape;

/// Chooses among one key's candidates, which are in the usual order. The first wins a tie.
pub(crate) fn latest<'a>(
    candidates: &'a [Record],
    field: &OrderField,
    decoders: &Decoders,
) -> Result<&'a Record> {
    if let [only] = candidates {
        return Ok(only);
    }
    let clocks = candidates
        .iter()
        .map(|record| clock(record, field, decoders)?.ok_or_else(|| lacks(record, field)));
    let clocks = clocks.collect::<Result<Vec<_>>>()?;
    let numbers: Option<Vec<_>> =
        clocks.iter().map(|clock| Number::parse(str::from_utf8(clock).ok()?)).collect();
    Ok(&candidates
        [numbers.map_or_else(|| first_greatest(&clocks), |numbers| first_greatest(&numbers))])
}

fn first_greatest(items: &[impl Ord]) -> usize {
    (0..items.len()).min_by_key(|&index| Reverse(&items[index])).unwrap_or_default()
}

fn clock(record: &Record, field: &OrderField, decoders: &Decoders) -> Result<Option<Vec<u8>>> {
    let mut scratch = Vec::new();
    Ok(match field {
        // Of repeated headers the last counts, as in Kafka's own `lastHeader`.
        OrderField::Header(name) => {
            let header = record.headers().filter(|header| header.key() == name.as_bytes()).last();
            let format = decoders.header_format(name.as_bytes());
            header
                .and_then(|it| it.value())
                .map(|it| format.decode(it, &mut scratch).bytes().into())
        }
        OrderField::Value(pointer) => {
            match decoders.side(Side::Value).find(&record.view(), pointer, &mut scratch) {
                Err(error) if error.kind() != ErrorKind::Undecodable => return Err(error.into()),
                Err(_) | Ok(None | Some(Node::Null)) => None,
                Ok(Some(node)) => node.text().map(Vec::from),
            }
        }
    })
}

fn lacks(record: &Record, field: &OrderField) -> Failure {
    let field = match field {
        OrderField::Header(name) => format!("header {name}"),
        OrderField::Value(pointer) => format!("field {pointer}"),
    };
    Failure::new(format!(
        "cannot order the versions of {}: the {} in topic {}, partition {}, offset {} \
         has no {field}",
        escape::quoted(record.key().unwrap_or_default()),
        if record.is_tombstone() { "tombstone" } else { "record" },
        record.topic(),
        record.partition(),
        record.offset(),
    ))
    .hint("--per-partition, in place of --order-by, shows every candidate")
}
