//! The source of randomness for the model, which a fuzzer can steer.

/// Random choices. They are read from a fuzzer's bytes while those last, and then drawn from a
/// seeded generator.
pub(super) struct Choices<'a> {
    fuzz_bytes: &'a [u8],
    state: u64,
}

impl<'a> Choices<'a> {
    pub(super) fn new(fuzz_bytes: &'a [u8], seed: u64) -> Self {
        Self { fuzz_bytes, state: seed }
    }

    /// A number in `0..bound`.
    pub(super) fn below(&mut self, bound: usize) -> usize {
        if let Some(&choice) = self.fuzz_bytes.split_off_first() {
            return if bound <= 256 {
                usize::from(choice) % bound
            } else {
                usize::from(choice) * bound / 256
            };
        }
        // A linear congruential generator, whose high bits are scaled to the bound.
        self.state =
            self.state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        ((u128::from(self.state) * bound as u128) >> 64) as usize
    }

    /// Returns true with a probability of 1 in `times`.
    pub(super) fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == times - 1
    }

    /// A number in `0..bound`, as an `i64`.
    pub(super) fn int(&mut self, bound: i64) -> i64 {
        self.below(bound as usize) as i64
    }

    pub(super) fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }
}
