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
    /// The writer of the temporary files.
    pub(super) writer: ChainWriter,
    /// Their directory, which is deleted when this is dropped.
    directory: TempDir,
}

impl Mend {
    /// Returns `None` if the index already holds for the replica that has these bounds.
    pub(super) fn begin(index: &ChainWriter, bounds: Bounds) -> Result<Option<Self>> {
        let unproven = index.chain.unproven_offsets(bounds);
        let Some(offsets) = unproven.reduce(|first, last| first.start..last.end) else {
            return Ok(None);
        };
        let directory = paths::create_draft_directory(&index.directory)
            .map_err(unwritable(&index.directory))?;
        let writer = index.new_chain(directory.path().into(), offsets.start);
        Ok(Some(Self { offsets, writer, directory }))
    }

    /// Adds the new entries to the index. All of the offsets must have been read from `replica`.
    pub(super) fn finish(mut self, index: &mut ChainWriter, replica: ReplicaId) -> Result<()> {
        self.writer.flush()?;
        let new_files = &self.writer.chain.files;
        for at in 0..index.chain.files.len() {
            let mut header = index.chain.files[at].clone();
            let Some(gaps) = &mut header.gaps else { continue };
            if gaps.replicas.contains(&replica) || gaps.offsets.end <= self.offsets.start {
                continue;
            }
            gaps.add_replica(replica);
            let first = new_files.partition_point(|it| it.offsets.end <= gaps.offsets.start);
            let end = new_files.partition_point(|it| it.offsets.start < gaps.offsets.end);
            let files = &new_files[first..end];
            if let Some(header) = with_lower_base(header, files) {
                let further = Inputs { directory: self.directory.path(), files };
                index.replace(at..at + 1, header, Some(further))?;
            }
        }
        Ok(())
    }
}

/// Lowers the header's base offset as far as the records of `new_files` need. Returns `None` if the
/// file's offsets would then not fit in 32 bits.
fn with_lower_base(header: FileHeader, new_files: &[FileHeader]) -> Option<FileHeader> {
    let lowest = new_files.first().map_or(i64::MAX, |file| file.base_offset);
    let base_offset = lowest.clamp(header.offsets.start, header.base_offset);
    let fits = header.is_by_block || u32::try_from(header.offsets.end - base_offset).is_ok();
    fits.then_some(FileHeader { base_offset, ..header })
}
