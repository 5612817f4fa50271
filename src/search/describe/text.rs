//! A description as a page for people: a table of formats, one of fields, and one of headers.

use std::cmp::Reverse;
use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::description::{Description, SideDescription, StoredForm};
use super::field::FieldTypes;
use super::tally::{Example, Tally, printable};
use crate::decode::Side;
use crate::decode::tape::Kind;

/// A wider cell does not widen its column.
const MAX_COLUMN_WIDTH: usize = 48;

/// The place of an example is shown if it stands for less than this share, since that is a record
/// that one wants to look at.
const RARE_SHARE: f64 = 0.05;

/// A name, a type or format, a count, a share and an example.
type Row = [String; 5];

impl fmt::Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.records == 1 { "" } else { "s" };
        writeln!(f, "{} record{plural}", grouped(self.records))?;
        let (mut formats, mut fields, mut headers) = (Vec::new(), Vec::new(), Vec::new());
        for side in [Side::Key, Side::Value] {
            add_formats(&mut formats, side, self.side(side), self.records);
            add_field(&mut fields, &format!(".{side}"), &self.side(side).types, self.records);
        }
        for (form, tally) in &self.headers.entries {
            headers.push(row(&form.name, form.format, tally, self.records, false));
        }
        if self.headers.others > 0 {
            headers.push(count_row("(others)", "", self.headers.others, self.records));
        }
        write_table(f, ["PART", "FORMAT"], formats)?;
        write_table(f, ["FIELD", "TYPE"], fields)?;
        write_table(f, ["HEADER", "FORMAT"], headers)
    }
}

fn add_formats(rows: &mut Vec<Row>, side: Side, described: &SideDescription, records: u64) {
    let name = side.to_string();
    let mut entries = Vec::from_iter(&described.formats.entries);
    entries.sort_by_key(|(_, tally)| Reverse(tally.count));
    for (form, tally) in entries {
        rows.push(row(&name, &format_name(form, described), tally, records, true));
    }
    let null = if side == Side::Key { "null" } else { "tombstone" };
    for (format, count) in [("(others)", described.formats.others), (null, described.nulls)] {
        if count > 0 {
            rows.push(count_row(&name, format, count, records));
        }
    }
}

/// Such as `avro, schema 7 (orders-value version 2)`.
fn format_name(form: &StoredForm, described: &SideDescription) -> String {
    let Some(id) = form.schema_id else { return form.format.into() };
    let Some(schema) = described.schemas.get(&id) else {
        return format!("{}, schema {id}", form.format);
    };
    let format = if form.format == "registry" { &schema.language } else { form.format };
    let versions = schema.versions.iter().map(|(subject, it)| format!("{subject} version {it}"));
    match Vec::from_iter(versions).join(", ") {
        versions if versions.is_empty() => format!("{format}, schema {id}"),
        versions => format!("{format}, schema {id} ({versions})"),
    }
}

/// Adds the rows of a field and of all that are inside it. Its shares are of `total`.
fn add_field(rows: &mut Vec<Row>, path: &str, field: &FieldTypes, total: u64) {
    let mut objects = 0_u64;
    for (index, (kind, tally)) in field.kinds.iter().enumerate() {
        let name = match kind {
            Kind::Decimal => {
                format!(
                    "decimal({},{})",
                    field.whole_digits.saturating_add(field.scale),
                    field.scale
                )
            }
            Kind::Object if field.has_repeated_names => "object with repeated names".into(),
            Kind::Object if field.map_values.is_some() => "object used as a map".into(),
            _ => kind.name().into(),
        };
        rows.push(row(path, &name, tally, total, index > 0 && *kind != Kind::Null));
        objects = objects.saturating_add(if kind.is_object() { tally.count } else { 0 });
    }
    for (name, member) in &field.members {
        add_field(rows, &member_path(path, name), member, objects);
    }
    for (suffix, items) in [(".*", &field.map_values), ("[]", &field.elements)] {
        if let Some(items) = items {
            add_field(rows, &format!("{path}{suffix}"), items, items.count());
        }
    }
}

/// The path as jq writes it, which filters and `--fields` take too.
fn member_path(parent: &str, name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word {
        format!("{parent}.{name}")
    } else {
        format!("{parent}[{}]", serde_json::json!(name))
    }
}

fn row(name: &str, form: &str, tally: &Tally, total: u64, may_be_odd: bool) -> Row {
    let Example { topic, partition, offset, text, .. } = &*tally.example;
    let mut row = count_row(name, form, tally.count, total);
    row[4] = text.clone();
    if may_be_odd && tally.count > 0 && (tally.count as f64) < RARE_SHARE * total as f64 {
        row[4] = format!("{text} (in {topic}-{partition} at offset {offset})").trim_start().into();
    }
    row
}

fn count_row(name: &str, form: &str, count: u64, total: u64) -> Row {
    // Rounding must not make "a few" look like none, or "nearly all" like all.
    let share = match 100.0 * count as f64 / total as f64 {
        _ if count == 0 => "0%".into(),
        _ if count == total => "100%".into(),
        ..0.1 => "<0.1%".into(),
        99.9..100.0 => ">99.9%".into(),
        percent => format!("{percent:.1}%"),
    };
    [name.into(), form.into(), grouped(count), share, String::new()]
}

/// Writes nothing if there are no rows. A name is left out where the row above has the same one.
fn write_table(f: &mut fmt::Formatter<'_>, titles: [&str; 2], rows: Vec<Row>) -> fmt::Result {
    if rows.is_empty() {
        return Ok(());
    }
    let titles = [titles[0], titles[1], "COUNT", "SHARE", "EXAMPLE"].map(String::from);
    let escaped = |row: Row| row.map(|cell| printable(cell.as_bytes()));
    let rows = Vec::from_iter([titles].into_iter().chain(rows).map(escaped));
    let widths = [0, 1, 2, 3].map(|column| {
        let widths = rows.iter().map(|row| row[column].width());
        widths.filter(|&width| width <= MAX_COLUMN_WIDTH).max().unwrap_or(0)
    });
    let padded = |cell: &str, width: usize| {
        cell.to_owned() + &" ".repeat(width.saturating_sub(cell.width()))
    };
    writeln!(f)?;
    for (index, [name, form, count, share, example]) in rows.iter().enumerate() {
        let is_repeat = index > 1 && rows[index - 1][0] == *name;
        let name = padded(if is_repeat { "" } else { name }, widths[0]);
        let form = padded(form, widths[1]);
        let line =
            format!("{name}  {form}  {count:>0$}  {share:>1$}  {example}", widths[2], widths[3]);
        writeln!(f, "{}", line.trim_end())?;
    }
    Ok(())
}

/// A number with a comma between each three digits.
fn grouped(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
