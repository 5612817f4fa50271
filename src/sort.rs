//! A stable sort for lists that are short, or mostly in order already.
//!
//! The standard one costs about 8 KB of code for each type and comparison. These share one copy.

use std::cmp::Ordering;
use std::mem::replace;

pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    if items.is_sorted_by(|a, b| compare(a, b).is_le()) {
        return;
    }
    let mut sources = sorted_places(items.len(), &|a, b| compare(&items[a], &items[b]));
    for start in 0..items.len() {
        // Follows one cycle of the permutation, and marks its places as their own sources.
        let mut at = start;
        loop {
            let source = replace(&mut sources[at], at);
            if source == start {
                break;
            }
            items.swap(at, source);
            at = source;
        }
    }
}

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

#[inline(never)]
fn sorted_places(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut places: Vec<_> = (0..count).collect();
    places.sort_by(|&a, &b| compare(a, b));
    places
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_sort() {
        let mut random = fastrand::Rng::with_seed(0);
        for count in 0..200 {
            let mut items: Vec<_> = (0..count).map(|place| (random.u8(..20), place)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|item| item.0);
            super::sort_by_key(&mut items, |item| item.0);
            assert_eq!(items, expected);
        }
    }
}
