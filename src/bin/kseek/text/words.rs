//! Formats quantities and lists for messages.

/// A list shows at most this many items.
const LISTED: usize = 5;

/// A number with the singular or the plural of its noun.
pub(crate) fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

pub(crate) fn size(bytes: u64) -> String {
    let units = [(1_000_000_000_000, "TB"), (1_000_000_000, "GB"), (1_000_000, "MB"), (1000, "kB")];
    match units.iter().find(|(unit, _)| bytes >= *unit) {
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / *unit as f64),
        None => format!("{bytes} B"),
    }
}

/// The two largest units, as in `3h 20m`.
pub(crate) fn duration(seconds: u64) -> String {
    match seconds {
        ..60 => format!("{seconds}s"),
        60..3600 => format!("{}m {}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h {}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d {}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

/// Like [`duration`], from milliseconds. An age is negative if the producer's clock is ahead.
pub(crate) fn signed_duration(milliseconds: i64) -> String {
    let seconds = milliseconds / 1000;
    format!("{}{}", if seconds < 0 { "-" } else { "" }, duration(seconds.unsigned_abs()))
}

/// A hint with the names that are most like the one that was typed, if any is.
pub(crate) fn did_you_mean<'a>(
    typed: &str,
    names: impl Iterator<Item = &'a str>,
) -> Option<String> {
    const MIN_SIMILARITY: f64 = 0.6;
    let typed = typed.to_lowercase();
    let similarity = |name: &str| {
        let name = name.to_lowercase();
        // A name that contains the typed text always qualifies.
        let floor = if name.contains(&typed) { MIN_SIMILARITY } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&typed, &name).max(floor)
    };
    let mut near: Vec<_> = names.map(|name| (similarity(name), name)).collect();
    near.retain(|&(similarity, _)| similarity >= MIN_SIMILARITY);
    near.sort_by(|a, b| b.0.total_cmp(&a.0));
    Some(match &near[..] {
        [] => return None,
        [(_, name)] => format!("did you mean {name}?"),
        _ => format!("did you mean one of {}?", list_as(near, |(_, name)| name.into())),
    })
}

/// The first item and how many more there are, or `None` if there is no item.
pub(crate) fn first_and_more(items: &[impl std::fmt::Display]) -> Option<String> {
    Some(match items.split_first()? {
        (only, []) => only.to_string(),
        (first, rest) => format!("{first}; and {} more", rest.len()),
    })
}

/// The first few items, and how many more there are.
pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    list_as(items, |item| item)
}

/// As [`list`], with no text made for the items that are only counted.
pub(crate) fn list_as<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    let mut items = items.into_iter();
    let listed = items.by_ref().take(LISTED).map(show).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// Formats ascending partition numbers as `-p` takes them: `0,2,5-7`.
pub(crate) fn ranges(numbers: &[i32]) -> String {
    let range = |run: &[i32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| a + 1 == *b).map(range).collect::<Vec<_>>().join(",")
}
