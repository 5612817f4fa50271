//! A k-way merge: one sorted sequence out of several.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem;

use crate::error::Result;

/// Merges iterators of key-value pairs, each sorted by key, into one. An input may give an error,
/// as a file may, and the error is passed on.
///
/// It holds one item of each input. Equal keys come in the order of their inputs.
pub(crate) struct SortedMerge<I, K, V> {
    inputs: Vec<I>,
    heads: BinaryHeap<InputHead<K, V>>,
}

/// The next item of one input. The least key compares as the greatest, to be on top of the heap.
struct InputHead<K, V> {
    key: K,
    value: V,
    /// The input's index.
    input: usize,
}

impl<I: Iterator<Item = Result<(K, V)>>, K: Ord, V> SortedMerge<I, K, V> {
    /// Reads the first item of each input.
    pub(crate) fn new(inputs: impl IntoIterator<Item = I>) -> Result<Self> {
        let mut inputs = Vec::from_iter(inputs);
        let mut heads = BinaryHeap::with_capacity(inputs.len());
        for (input, items) in inputs.iter_mut().enumerate() {
            if let Some((key, value)) = items.next().transpose()? {
                heads.push(InputHead { key, value, input });
            }
        }
        Ok(Self { inputs, heads })
    }

    /// The key of the item that comes next.
    pub(crate) fn peek_key(&self) -> Option<&K> {
        self.heads.peek().map(|head| &head.key)
    }
}

impl<I: Iterator<Item = Result<(K, V)>>, K: Ord, V> Iterator for SortedMerge<I, K, V> {
    type Item = Result<(K, V)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut top = self.heads.peek_mut()?;
        let input = top.input;
        // Replacing the top restores the heap once, where a pop and a push would do so twice.
        let least = match self.inputs[input].next() {
            Some(Ok((key, value))) => mem::replace(&mut *top, InputHead { key, value, input }),
            Some(Err(error)) => return Some(Err(error)),
            None => PeekMut::pop(top),
        };
        Some(Ok((least.key, least.value)))
    }
}

impl<K: Ord, V> Ord for InputHead<K, V> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        other.key.cmp(&self.key).then(other.input.cmp(&self.input))
    }
}

impl<K: Ord, V> PartialOrd for InputHead<K, V> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<K: Ord, V> PartialEq for InputHead<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<K: Ord, V> Eq for InputHead<K, V> {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{Error, ErrorKind};

    #[test]
    fn keys_ascend_and_equal_keys_keep_the_order_of_their_inputs() {
        let inputs = [vec![(1, 'a'), (4, 'b')], vec![], vec![(0, 'c'), (1, 'd'), (5, 'e')]];
        let merge = SortedMerge::new(inputs.map(|items| items.into_iter().map(Ok))).unwrap();
        assert_eq!(merge.peek_key(), Some(&0));
        let values: String = merge.map(|item| item.unwrap().1).collect();
        assert_eq!(values, "cadbe");
    }

    #[test]
    fn an_inputs_error_is_passed_on() {
        let failure = || Err(Error::new(ErrorKind::Io, "unreadable"));
        for failing in [vec![failure()], vec![Ok((2, ())), failure()]] {
            let merge = SortedMerge::new([vec![Ok((1, ()))].into_iter(), failing.into_iter()]);
            let items = merge.and_then(Iterator::collect::<Result<Vec<_>>>);
            assert_eq!(items.unwrap_err().kind(), ErrorKind::Io);
        }
    }
}
