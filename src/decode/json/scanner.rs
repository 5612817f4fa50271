//! Validates a JSON document, and splits an object or an array into its items without building a
//! tree.

use fearless_simd::Level;

use super::parser::{Ignore, Listener, Name, parse, value_start};
use super::tokens::NotJson;

pub(super) fn validate(document: &[u8]) -> Result<(), NotJson> {
    parse(Level::new(), document, Ignore).map(drop)
}

/// Calls `take` with the name and the JSON text of each member of an object. Returns whether the
/// document is an object. `take` may have been called before an error is found.
pub(in crate::decode) fn members<'a>(
    document: &'a [u8],
    mut take: impl FnMut(Name<'a>, &'a [u8]),
) -> Result<bool, NotJson> {
    items(document, &mut |name, start, end| {
        if let Some(name) = name {
            take(name, &document[start..end]);
        }
    })?;
    Ok(document.get(value_start(document)) == Some(&b'{'))
}

/// Calls `take` with the JSON text of each element of an array, until `take` returns `None`.
/// Returns `None` then, or if the array is malformed.
pub(in crate::decode) fn elements<'a>(
    array: &'a str,
    mut take: impl FnMut(&'a str) -> Option<()>,
) -> Option<()> {
    let mut taken = Some(());
    let parsed = items(array.as_bytes(), &mut |_, start, end| {
        taken = taken.and_then(|()| take(&array[start..end]));
    });
    parsed.ok().and(taken)
}

/// Receives an item's name if it is a member, and the start and end of its value. This is not a type
/// parameter, since each type would be one more copy of the parser for each set of instructions.
type TakeItem<'a, 't> = dyn FnMut(Option<Name<'a>>, usize, usize) + 't;

fn items<'a>(document: &'a [u8], take: &mut TakeItem<'a, '_>) -> Result<(), NotJson> {
    parse(Level::new(), document, OutermostItems { take, name: None, start: 0 }).map(drop)
}

struct OutermostItems<'a, 't> {
    take: &'t mut TakeItem<'a, 't>,
    name: Option<Name<'a>>,
    start: usize,
}

impl<'a> Listener<'a> for OutermostItems<'a, '_> {
    #[inline(always)]
    fn member(&mut self, depth: usize, name: Name<'a>, at: usize) {
        if depth == 1 {
            self.name = Some(name);
            self.start = at;
        }
    }

    #[inline(always)]
    fn element(&mut self, depth: usize, _: bool, at: usize) {
        if depth == 1 {
            self.start = at;
        }
    }

    #[inline(always)]
    fn end(&mut self, depth: usize, at: usize) {
        if depth == 1 {
            (self.take)(self.name, self.start, at);
        }
    }
}

/// Validates a document, and calls `take` with each number that has an exponent. `take` may have
/// been called before an error is found.
#[cfg(feature = "words")]
pub(in crate::decode) fn numbers_with_exponents(
    document: &[u8],
    take: &mut dyn FnMut(&[u8]),
) -> Result<(), NotJson> {
    struct Numbers<'a, 't> {
        document: &'a [u8],
        take: &'t mut dyn FnMut(&[u8]),
        /// Where the last value began.
        start: usize,
    }

    impl Listener<'_> for Numbers<'_, '_> {
        #[inline(always)]
        fn member(&mut self, _: usize, _: Name<'_>, at: usize) {
            self.start = at;
        }

        #[inline(always)]
        fn element(&mut self, _: usize, _: bool, at: usize) {
            self.start = at;
        }

        #[inline(always)]
        fn end(&mut self, _: usize, at: usize) {
            // Only a number ends in a digit, and only its `e` or `E` comes after `9` in ASCII.
            if let value @ [.., b'0'..=b'9'] = &self.document[self.start..at]
                && value.iter().any(|&byte| byte > b'9')
            {
                (self.take)(value);
            }
        }
    }

    parse(Level::new(), document, Numbers { document, take, start: value_start(document) })
        .map(drop)
}
