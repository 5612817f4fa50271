//! Makes an index hold for the replica that is being read, after a change of leader.
//!
//! That replica may have records in the index's *gaps*: the offsets that had no record on the
//! replicas that were read before. A *mend* indexes the range of those gaps once more, into temporary
//! files, and then adds their entries to the index's own. So the index goes on holding for the other
//! replicas too.

use std::ops::Range;

use tempfile::TempDir;

use super::chain_writer::ChainWriter;
use super::errors::unwritable;
use super::gaps::ReplicaId;
use super::header::FileHeader;
use super::merge::Inputs;
use super::paths;
use crate::bounds::Bounds;
use crate::error::Result;

pub(super) struct Mend {
    /// The offsets to read again.
    pub(super) offsets: Range<i64>,
    /// The bounds of the replica that is being read.
    bounds: Bounds,
    /// The writer of the temporary files.
    pub(super) writer: ChainWriter,
    /// Their directory, which is deleted when this is dropped.
    directory: TempDir,
}

impl Mend {
    /// Returns `None` if the index already holds for the replica that has these bounds.
    pub(super) fn begin(index: &ChainWriter, bounds: Bounds) -> Result<Option<Self>> {
        let unproven = index.chain.files.iter().filter_map(|file| mendable_gaps(file, bounds));
        let Some(offsets) = unproven.reduce(|first, last| first.start..last.end) else {
            return Ok(None);
        };
        let directory = paths::create_draft_directory(&index.directory)
            .map_err(unwritable(&index.directory))?;
        let writer = index.for_mend(directory.path().into(), offsets.start);
        Ok(Some(Self { offsets, bounds, writer, directory }))
    }

    /// Adds the new entries to the index. All of the offsets must have been read from one replica.
    pub(super) fn finish(mut self, index: &mut ChainWriter) -> Result<()> {
        self.writer.flush()?;
        let new_files = &self.writer.chain.files;
        for at in 0..index.chain.files.len() {
            let mut header = index.chain.files[at].clone();
            let Some(offsets) = mendable_gaps(&header, self.bounds) else { continue };
            header.gaps.iter_mut().for_each(|gaps| gaps.add_replica(ReplicaId::of(self.bounds)));
            let first = new_files.partition_point(|it| it.offsets.end <= offsets.start);
            let end = new_files.partition_point(|it| it.offsets.start < offsets.end);
            let files = &new_files[first..end];
            if let Some(header) = with_lower_base(header, files) {
                let further = Inputs { directory: self.directory.path(), files };
                index.replace(at..at + 1, header, Some(further))?;
            }
        }
        Ok(())
    }
}

/// The offsets to read in order to make a file hold for the replica that has these bounds. Returns
/// `None` if it holds already, or if it cannot be made to.
fn mendable_gaps(file: &FileHeader, bounds: Bounds) -> Option<Range<i64>> {
    let gaps = file.gaps.clone().filter(|it| !it.replicas.contains(&ReplicaId::of(bounds)))?;
    // A log directory may be given the older segments that it lacks.
    let may_gain_records = bounds.true_start < bounds.start && gaps.offsets.start < bounds.start;
    Some(gaps.starting_at(bounds.start).filter(|_| !may_gain_records)?.offsets)
}

/// Lowers the header's base offset as far as the records of `new_files` need. Returns `None` if the
/// file's offsets would then not fit in 32 bits.
fn with_lower_base(header: FileHeader, new_files: &[FileHeader]) -> Option<FileHeader> {
    let lowest = new_files.first().map_or(i64::MAX, |file| file.base_offset);
    let base_offset = lowest.clamp(header.offsets.start, header.base_offset);
    let fits = header.is_by_block || u32::try_from(header.offsets.end - base_offset).is_ok();
    fits.then_some(FileHeader { base_offset, ..header })
}
