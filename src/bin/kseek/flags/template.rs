//! Parses the value of `--format`, a template with kcat's tokens such as `%k %s\n`.

use std::str::FromStr;

const TOKENS: &str = "\
    the tokens are %t topic, %p partition, %o offset, %T timestamp, %k key, %s value, \
    %K and %S their lengths, %R the value's length in 4 bytes, %h headers, and %%";
const ESCAPES: &str = r"the escapes are \n, \r, \t, \\ and \xNN";

#[derive(Clone, Debug)]
pub(crate) struct Template(pub(crate) Vec<Piece>);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Piece {
    /// One byte of literal text. Most such text is a single byte between two tokens, and pushing a
    /// byte is faster than copying a slice.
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
        if pieces.iter().all(|piece| matches!(piece, Piece::Byte(_))) {
            let json =
                if text.eq_ignore_ascii_case("json") { "for JSON, use --json; " } else { "" };
            return Err(format!(
                "the template has no token, so it shows nothing of a record; {json}{TOKENS}"
            ));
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
