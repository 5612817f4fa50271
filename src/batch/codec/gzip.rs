//! gzip members (RFC 1952) around one reused inflater.
//!
//! flate2's own gzip reader allocates a new inflater for each input.

use flate2::{Decompress, FlushDecompress, Status};

use super::{Codec, DecodeError, Output};
use crate::checksum;

const MALFORMED: DecodeError = DecodeError::BadCompression(Codec::Gzip);

const HEADER_CRC: u8 = 1 << 1;
const EXTRA: u8 = 1 << 2;
const NAME: u8 = 1 << 3;
const COMMENT: u8 = 1 << 4;

pub(super) struct Context(Decompress);

impl Default for Context {
    fn default() -> Self {
        Self(Decompress::new(false))
    }
}

impl Context {
    pub(super) fn decompress(
        &mut self,
        mut input: &[u8],
        output: &mut Output,
    ) -> Result<(), DecodeError> {
        while !input.is_empty() {
            input = after_header(input).ok_or(MALFORMED)?;
            let start = output.filled().len();
            self.inflate(&mut input, output)?;

            let member = &output.filled()[start..];
            let trailer = [checksum::ieee(member), member.len() as u32];
            let trailer = trailer.map(u32::to_le_bytes);
            input = input.strip_prefix(trailer.as_flattened()).ok_or(MALFORMED)?;
        }
        Ok(())
    }

    fn inflate(&mut self, input: &mut &[u8], output: &mut Output) -> Result<(), DecodeError> {
        let inflater = &mut self.0;
        inflater.reset(false);
        loop {
            let (read, written) = (inflater.total_in(), inflater.total_out());
            let status = inflater.decompress(input, output.room(), FlushDecompress::Finish);
            *input = &input[(inflater.total_in() - read) as usize..];
            output.advance((inflater.total_out() - written) as usize);
            match status {
                Ok(Status::StreamEnd) => return Ok(()),
                Ok(_) if output.room().is_empty() => output.grow()?,
                _ => return Err(MALFORMED),
            }
        }
    }
}

fn after_header(member: &[u8]) -> Option<&[u8]> {
    let (&[0x1f, 0x8b, 8, flags, ..], mut rest) = member.split_first_chunk::<10>()? else {
        return None;
    };
    if flags & EXTRA != 0 {
        let (size, extra) = rest.split_first_chunk()?;
        rest = extra.get(u16::from_le_bytes(*size).into()..)?;
    }
    for text in [NAME, COMMENT] {
        if flags & text != 0 {
            rest = &rest[memchr::memchr(0, rest)? + 1..];
        }
    }
    if flags & HEADER_CRC != 0 { rest.get(2..) } else { Some(rest) }
}
