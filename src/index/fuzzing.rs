//! The fuzz target for index files.

use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use super::blocks::{self, ROWS_PER_PAGE, TimeSpan};
use super::entries::{ENTRIES_PER_PAGE, hash_of, location_of};
use super::header::{FileHeader, Layout};
use super::index_file::IndexFile;
use super::merge::{Inputs, merge, merged_header};
use super::open_files::OpenFiles;
use super::pages::{Page, checksum};
use super::paths;
use crate::error::Result;

/// Reads any bytes as an index file, and then again with their checksums corrected, so that a
/// fuzzer gets past the checksums. Searches and a merge must end, with no panic.
pub fn fuzz(input: &[u8]) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("input");
    for bytes in [input, &with_correct_checksums(input, &path)] {
        std::fs::write(&path, bytes).unwrap();
        let Ok(Some(mut file)) = IndexFile::open(&path) else { continue };
        search_hashes(&mut file);
        search_times(&mut file);
        if !file.header.offsets.is_empty() {
            std::fs::rename(&path, paths::file_path(directory.path(), &file.header)).unwrap();
            let files = &[file.header];
            let header =
                merged_header(files, files[0].offsets.start.midpoint(files[0].offsets.end));
            let inputs = Inputs { directory: directory.path(), files };
            // This may fail, but must not panic.
            let _ = merge(header, inputs, None, 1000, &OpenFiles::default());
        }
    }
}

/// If the file's entries are sorted, a search must agree with a plain binary search of them all.
fn search_hashes(file: &mut IndexFile) {
    let all: Result<Vec<_>> = (0..file.header.entry_count).map(|at| file.entry_at(at)).collect();
    // This tries a sample of the file's hashes, a neighbour of each, and the two extremes.
    let hashes = all.iter().flatten().step_by(37).map(|&entry| hash_of(entry));
    for hash in hashes.flat_map(|hash| [hash, hash ^ 1]).chain([0, u32::MAX]) {
        let Ok(found) = file.find(hash, 0) else { continue };
        for position in found.clone() {
            if let Ok(offsets) =
                file.entry_at(position).and_then(|it| file.offsets_at(location_of(it)))
            {
                assert!(file.header.offsets.contains(&offsets.start));
            }
        }
        if let Ok(all) = &all
            && all.is_sorted()
        {
            let start = all.partition_point(|&entry| hash_of(entry) < hash);
            let end = all.partition_point(|&entry| hash_of(entry) <= hash);
            assert_eq!(found, start as u64..end as u64);
        }
    }
}

fn search_times(file: &mut IndexFile) {
    let all = file.all_blocks().unwrap_or_default();
    for (_, block) in blocks::with_offsets(file.header.offsets.start, &all).step_by(37) {
        let _ = file.offsets_with_times(block.times);
    }
    let _ = file.offsets_with_times(TimeSpan::UNKNOWN);
}

/// A copy of `input` in which the header's and the pages' checksums are right, as far as they can be
/// located. This overwrites the file at `path`.
fn with_correct_checksums(input: &[u8], path: &Path) -> Vec<u8> {
    let mut bytes = input.to_vec();
    let size = input.first_chunk().and_then(|&preamble| FileHeader::size(preamble).ok());
    let Some(header) = size.and_then(|size| bytes.get_mut(..size)) else { return bytes };
    let header_bytes = header.len();
    if let Some((fields, sum)) = header.split_last_chunk_mut() {
        *sum = xxh3_64(fields).to_be_bytes();
    }
    std::fs::write(path, &bytes).unwrap();
    let Ok(Some(file)) = IndexFile::open(path) else { return bytes };
    let block_pages = match file.header.layout {
        Layout::Plain => 0,
        Layout::Packed { block_count, .. } => u64::from(block_count).div_ceil(ROWS_PER_PAGE as u64),
    };
    let pages = (0..file.header.entry_count.div_ceil(ENTRIES_PER_PAGE))
        .map(Page::Entries)
        .chain((0..block_pages).map(Page::Blocks))
        .chain((0..block_pages.div_ceil(ROWS_PER_PAGE as u64)).map(Page::Summaries));
    for (number, range) in pages.filter_map(|page| file.pages.locate(page).ok()) {
        let page = &mut bytes[header_bytes..][range.start as usize..range.end as usize];
        if let Some((contents, sum)) = page.split_last_chunk_mut() {
            *sum = checksum(contents, file.header.salt, number);
        }
    }
    bytes
}
