//! Decompresses gzip (RFC 1952): one or more members, each a header, deflated data and a trailer.
//!
//! The headers and trailers are parsed here so that one inflater can be reused. flate2's own gzip
//! reader allocates a new inflater for each input.

use flate2::{Decompress, FlushDecompress, Status};

use super::output::OutputBuffer;
use crate::batch::{Codec, DecodeError};
use crate::checksum;

pub(super) const IS_ENABLED: bool = true;

const MALFORMED: DecodeError = DecodeError::BadCompression(Codec::Gzip);

// The flags in a member's header that announce optional fields.
const HEADER_CRC: u8 = 1 << 1;
const EXTRA: u8 = 1 << 2;
const NAME: u8 = 1 << 3;
const COMMENT: u8 = 1 << 4;

pub(super) struct CodecState(Decompress);

impl Default for CodecState {
    fn default() -> Self {
        Self(Decompress::new(false))
    }
}

impl CodecState {
    pub(super) fn decompress(
        &mut self,
        mut input: &[u8],
        output: &mut OutputBuffer,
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

    /// Appends one deflate stream to `output`, and advances `input` past that stream.
    fn inflate(&mut self, input: &mut &[u8], output: &mut OutputBuffer) -> Result<(), DecodeError> {
        let inflater = &mut self.0;
        inflater.reset(false);
        loop {
            let read = inflater.total_in();
            let written = inflater.total_out();
            let status = inflater.decompress(input, output.spare(), FlushDecompress::Finish);
            *input = &input[(inflater.total_in() - read) as usize..];
            output.advance((inflater.total_out() - written) as usize);
            match status {
                Ok(Status::StreamEnd) => return Ok(()),
                Ok(_) if output.spare().is_empty() => output.grow()?,
                _ => return Err(MALFORMED),
            }
        }
    }
}

/// Returns the bytes that follow a member's header, or `None` if the header is malformed.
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
