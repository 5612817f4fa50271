//! The entries of an index file, and how a page of them is packed into bits.
//!
//! An *entry* says that a term with some hash occurs at some *location*. It is a `u64`: the hash in
//! the upper 32 bits, and the location in the lower. So in a sorted list, one term's entries lie
//! together, in the order of their offsets. A location is a record's offset less the file's base
//! offset, or in an index by block, the number of a block.
//!
//! `docs/formats.md` gives the layout of a page.

pub(super) const ENTRIES_PER_PAGE: u64 = 511;

/// The first entry, and the three widths.
const PREFIX_BYTES: usize = 8 + 3;

/// A packed entry takes at most a flag, a hash and a location.
pub(super) const MAX_PAGE_BYTES: usize =
    PREFIX_BYTES + (ENTRIES_PER_PAGE as usize * 65).div_ceil(8);

#[inline]
pub(super) fn entry(hash: u32, location: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(location)
}

#[inline]
pub(super) fn hash_of(entry: u64) -> u32 {
    (entry >> 32) as u32
}

#[inline]
pub(super) fn location_of(entry: u64) -> u32 {
    entry as u32
}

/// Appends a page of these ascending entries, of which there must be at least one.
///
/// After the first, an entry with a new hash is stored as the rise of the hash and its location. An
/// entry with the same hash is stored as the rise of the location. Each of these three kinds of
/// number has the fewest bits that fit all of its kind in the page.
pub(super) fn pack(entries: &[u64], out: &mut Vec<u8>) {
    let steps = || entries.array_windows().map(|&[before, next]| Step::between(before, next));
    let mut all_bits = [0; 3];
    for Step { hash_rise, location } in steps() {
        all_bits[0] |= hash_rise;
        all_bits[if hash_rise == 0 { 2 } else { 1 }] |= location;
    }
    let widths = all_bits.map(|bits| u32::BITS - bits.leading_zeros());
    out.extend(entries[0].to_be_bytes());
    out.extend(widths.map(|width| width as u8));

    let mut writer = BitWriter { out, pending: 0, pending_bits: 0 };
    for Step { hash_rise, location } in steps() {
        let is_new_hash = hash_rise != 0;
        let (hash_width, location_width) = widths_of_step(widths, is_new_hash);
        writer.put(is_new_hash.into(), 1);
        writer.put(hash_rise, hash_width);
        writer.put(location, location_width);
    }
    writer.finish();
}

/// Appends the `count` entries of a page. Returns `None` if the page is malformed.
pub(super) fn unpack(page: &[u8], count: usize, entries: &mut Vec<u64>) -> Option<()> {
    let (first, rest) = page.split_first_chunk()?;
    let (widths, bytes) = rest.split_first_chunk()?;
    let widths = Some(widths.map(u32::from)).filter(|it| it.iter().all(|&it| it <= u32::BITS))?;
    let mut reader = BitReader { bytes, position: 0 };
    let mut last = u64::from_be_bytes(*first);
    entries.push(last);
    entries.extend((1..count).map(|_| {
        let is_new_hash = reader.take(1) == 1;
        let (hash_width, location_width) = widths_of_step(widths, is_new_hash);
        let hash = hash_of(last).wrapping_add(reader.take(hash_width));
        let base = if is_new_hash { 0 } else { location_of(last) };
        last = entry(hash, base.wrapping_add(reader.take(location_width)));
        last
    }));
    (reader.position.div_ceil(8) == bytes.len()).then_some(())
}

/// How an entry differs from the one before it.
struct Step {
    hash_rise: u32,
    /// If the hash is the same, this is the rise of the location.
    location: u32,
}

impl Step {
    #[inline]
    fn between(before: u64, next: u64) -> Self {
        let hash_rise = hash_of(next).wrapping_sub(hash_of(before));
        let base = if hash_rise == 0 { location_of(before) } else { 0 };
        Self { hash_rise, location: location_of(next).wrapping_sub(base) }
    }
}

/// The widths of a step's two numbers.
#[inline]
fn widths_of_step([hash_rise, location, location_rise]: [u32; 3], is_new_hash: bool) -> (u32, u32) {
    if is_new_hash { (hash_rise, location) } else { (0, location_rise) }
}

/// Writes numbers of up to 32 bits, with the least significant bit first.
struct BitWriter<'a> {
    out: &'a mut Vec<u8>,
    pending: u64,
    /// Fewer than 32 between calls.
    pending_bits: u32,
}

impl BitWriter<'_> {
    #[inline]
    fn put(&mut self, number: u32, width: u32) {
        self.pending |= u64::from(number) << self.pending_bits;
        self.pending_bits += width;
        if self.pending_bits >= u32::BITS {
            self.out.extend((self.pending as u32).to_le_bytes());
            self.pending >>= u32::BITS;
            self.pending_bits -= u32::BITS;
        }
    }

    fn finish(self) {
        self.out.extend(&self.pending.to_le_bytes()[..self.pending_bits.div_ceil(8) as usize]);
    }
}

/// Reads what a [`BitWriter`] wrote. Past the end of the bytes, it reads zeros.
struct BitReader<'a> {
    bytes: &'a [u8],
    /// In bits.
    position: usize,
}

impl BitReader<'_> {
    #[inline]
    fn take(&mut self, width: u32) -> u32 {
        let rest = self.bytes.get(self.position / 8..).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(&word) => u64::from_le_bytes(word),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let number = word >> (self.position % 8) & ((1 << width) - 1);
        self.position += width as usize;
        number as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn packed(entries: &[u64]) -> Vec<u8> {
        let mut page = Vec::new();
        pack(entries, &mut page);
        page
    }

    #[test]
    fn a_page_gives_back_its_entries_and_no_other_size_is_accepted() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..300 {
            let [hash_shift, location_shift] = [(); 2].map(|()| random.u32(..32));
            let mut entries =
                Vec::from_iter((0..random.u64(1..=ENTRIES_PER_PAGE)).map(|_| {
                    entry(random.u32(..) >> hash_shift, random.u32(..) >> location_shift)
                }));
            entries.sort_unstable();
            let page = packed(&entries);
            assert!(page.len() <= MAX_PAGE_BYTES);
            let mut unpacked = Vec::new();
            unpack(&page, entries.len(), &mut unpacked).unwrap();
            assert_eq!(unpacked, entries);
            assert_eq!(unpack(&[&page[..], &[0]].concat(), entries.len(), &mut unpacked), None);
        }
    }

    #[test]
    fn a_term_that_is_in_every_block_takes_two_bits_for_each() {
        let entries = Vec::from_iter((0..=400).map(|block| entry(77, block)));
        assert_eq!(packed(&entries).len(), PREFIX_BYTES + 100);
    }
}
