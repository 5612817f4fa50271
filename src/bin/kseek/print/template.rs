//! `--format`: raw bytes, laid out with kcat's tokens.

use std::str::FromStr;

use kseek::Headers;

use super::escape;
use super::writer::Shown;
use crate::decode::Decoded;

const TOKENS: &str = "\
    the tokens are %t topic, %p partition, %o offset, %T timestamp, %k key, %s value, \
    %K and %S their lengths, %R the value's length in 4 bytes, %h headers, and %%";
const ESCAPES: &str = r"the escapes are \n, \r, \t, \\ and \xNN";

#[derive(Clone, Debug)]
pub(crate) struct Template(Vec<Piece>);

#[derive(Clone, Copy, Debug)]
enum Piece {
    /// Most literal text is one byte between two tokens, which is quicker to push than to copy.
    Byte(u8),
    Topic,
    Partition,
    Offset,
    Timestamp,
    Key,
    Value,
    KeyLength,
    ValueLength,
    BinaryValueLength,
    Headers,
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut bytes = text.bytes();
        while let Some(byte) = bytes.next() {
            let rest = &text.as_bytes()[text.len() - bytes.len() - 1..];
            let unknown = |what, known| {
                let sequence: String = String::from_utf8_lossy(rest).chars().take(2).collect();
                format!("unknown {what} {sequence}; {known}")
            };
            pieces.push(match byte {
                b'%' => bytes.next().and_then(token).ok_or_else(|| unknown("token", TOKENS))?,
                b'\\' => {
                    Piece::Byte(unescape(&mut bytes).ok_or_else(|| unknown("escape", ESCAPES))?)
                }
                _ => Piece::Byte(byte),
            });
        }
        Ok(Self(pieces))
    }
}

fn token(letter: u8) -> Option<Piece> {
    Some(match letter {
        b'%' => Piece::Byte(b'%'),
        b't' => Piece::Topic,
        b'p' => Piece::Partition,
        b'o' => Piece::Offset,
        b'T' => Piece::Timestamp,
        b'k' => Piece::Key,
        b's' => Piece::Value,
        b'K' => Piece::KeyLength,
        b'S' => Piece::ValueLength,
        b'R' => Piece::BinaryValueLength,
        b'h' => Piece::Headers,
        _ => return None,
    })
}

fn unescape(bytes: &mut impl Iterator<Item = u8>) -> Option<u8> {
    match bytes.next()? {
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'\\' => Some(b'\\'),
        b'x' => hex::decode([bytes.next()?, bytes.next()?]).ok()?.pop(),
        _ => None,
    }
}

impl Template {
    /// Lengths are those of what `%k` and `%s` print, so that they can frame it.
    pub(super) fn write(&self, out: &mut Vec<u8>, Shown { record, key, value }: &Shown<'_>) {
        let [key, value] =
            [key, value].map(|part| part.as_ref().map(|Decoded { bytes, .. }| *bytes));
        let length = |part: Option<&[u8]>| part.map_or(-1, |bytes| bytes.len() as i32);
        for piece in &self.0 {
            match *piece {
                Piece::Byte(byte) => out.push(byte),
                Piece::Topic => out.extend(record.topic().as_bytes()),
                Piece::Partition => escape::number(out, record.partition()),
                Piece::Offset => escape::number(out, record.offset()),
                Piece::Timestamp => escape::number(out, record.timestamp().unwrap_or(-1)),
                Piece::Key => out.extend(key.unwrap_or_default()),
                Piece::Value => out.extend(value.unwrap_or_default()),
                Piece::KeyLength => escape::number(out, length(key)),
                Piece::ValueLength => escape::number(out, length(value)),
                Piece::BinaryValueLength => out.extend(length(value).to_be_bytes()),
                Piece::Headers => headers(out, record.headers(), b"NULL", Vec::extend_from_slice),
            }
        }
    }
}

/// `a=1,b=2`
pub(super) fn headers(
    out: &mut Vec<u8>,
    headers: Headers<'_>,
    null: &[u8],
    write: impl Fn(&mut Vec<u8>, &[u8]),
) {
    for (index, header) in headers.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write(out, header.key());
        out.push(b'=');
        match header.value() {
            Some(value) => write(out, value),
            None => out.extend(null),
        }
    }
}
