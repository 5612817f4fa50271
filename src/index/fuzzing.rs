//! The fuzz target for index files.

use xxhash_rust::xxh3::xxh3_64;

use super::header::FileHeader;
use super::index_file::{ENTRIES_PER_BLOCK, IndexFile, block_checksum, body_bytes, hash_of_entry};
use crate::error::Result;

/// Reads any bytes as an index file, and then again with their checksums corrected, so that a
/// fuzzer gets past the checksums. A search for a hash must end. If the file's entries are sorted,
/// it must also agree with a plain binary search of all the entries.
pub fn fuzz(input: &[u8]) {
    let temporary = tempfile::NamedTempFile::new().unwrap();
    for bytes in [input, &with_correct_checksums(input)] {
        std::fs::write(&temporary, bytes).unwrap();
        let Ok(Some(mut file)) = IndexFile::open(temporary.path()) else { continue };
        let all: Result<Vec<_>> =
            (0..file.header.entry_count).map(|at| file.entry_at(at)).collect();
        assert_eq!(all.is_ok(), file.verify().is_ok());
        // This tries a sample of the file's hashes, a neighbour of each, and the two extremes.
        let hashes = all.iter().flatten().step_by(37).map(|&entry| hash_of_entry(entry));
        for hash in hashes.flat_map(|hash| [hash, hash ^ 1]).chain([0, u32::MAX]) {
            let Ok(found) = file.find(hash, 0) else { continue };
            for position in found.clone() {
                // This may fail, but must not panic.
                let _ = file.offset_at(position);
            }
            if let Ok(all) = &all
                && all.is_sorted()
            {
                let start = all.partition_point(|&entry| hash_of_entry(entry) < hash);
                let end = all.partition_point(|&entry| hash_of_entry(entry) <= hash);
                assert_eq!(found, start as u64..end as u64);
            }
        }
    }
}

/// A copy of `input` in which the header's and the blocks' checksums are right, as far as they can
/// be located.
fn with_correct_checksums(input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    if let Some(size) = input.first_chunk().and_then(|&preamble| FileHeader::size(preamble).ok())
        && let Some((header, body)) = bytes.split_at_mut_checked(size)
        && let Some((fields, checksum)) = header.split_last_chunk_mut()
    {
        *checksum = xxh3_64(fields).to_be_bytes();
        let salt = FileHeader::decode(header).map_or(0, |header| header.salt);
        for (block, number) in body.chunks_mut(body_bytes(ENTRIES_PER_BLOCK) as usize).zip(0..) {
            let Some((entries, checksum)) = block.split_last_chunk_mut() else { break };
            *checksum = block_checksum(entries, salt, number);
        }
    }
    bytes
}
