//! Marks what changed between two versions of a key, by comparing their blocks line by line.

use similar::{Algorithm, DiffOp, DiffTag};

use super::block::{Block, Change, Line, Role};

/// Finding the fewest changes can take quadratic time. If two blocks have more lines than this from
/// their first difference to their last, all those lines count as changed.
const MAX_COMPARED_LINES: usize = 20_000;

impl Block {
    /// This block with the lines that `earlier` lacks marked as [added](Change::Added), and with the
    /// lines that only `earlier` has put in as [removed](Change::Removed). A line under the title says
    /// which record that was.
    #[must_use]
    pub fn changes_since(&self, earlier: &Self) -> Self {
        let [old, new] = [earlier, self].map(|block| Vec::from_iter(block.lines().skip(1)));
        let [old_texts, new_texts] =
            [&old, &new].map(|lines| Vec::from_iter(lines.iter().copied().map(compared_text)));

        let mut marked = Self::new(self.place);
        marked.errors.clone_from(&self.errors);
        marked.copy_line(self.lines().next().expect("a block has a title"), None);
        let verdict = if old_texts == new_texts { "same as" } else { "changes since" };
        let remark = match earlier.place {
            (partition, offset) if partition == self.place.0 => format!("offset {offset}"),
            (partition, offset) => format!("partition {partition} offset {offset}"),
        };
        marked.start_line(0);
        marked.push(&format!("({verdict} {remark})"), Role::Label);
        for step in steps(&old_texts, &new_texts) {
            let (tag, old_range, new_range) = step.as_tag_tuple();
            let is_changed = tag != DiffTag::Equal;
            for &line in old[old_range].iter().filter(|_| is_changed) {
                marked.copy_line(line, Some(Change::Removed));
            }
            for &line in &new[new_range] {
                marked.copy_line(line, is_changed.then_some(Change::Added));
            }
        }
        marked
    }
}

/// The steps that turn the old lines into the new.
fn steps(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let is_same = |(old, new): &(&&str, &&str)| old == new;
    let start = old.iter().zip(new).take_while(is_same).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(is_same).count();
    let [old_len, new_len] = [old, new].map(|lines| lines.len() - start - end);
    if old_len + new_len <= MAX_COMPARED_LINES {
        return similar::capture_diff_slices(Algorithm::Myers, old, new);
    }
    vec![
        DiffOp::Equal { old_index: 0, new_index: 0, len: start },
        DiffOp::Replace { old_index: start, old_len, new_index: start, new_len },
        DiffOp::Equal { old_index: start + old_len, new_index: start + new_len, len: end },
    ]
}

/// A line's text without JSON's final comma, which comes and goes with the item that follows.
fn compared_text(line: Line<'_>) -> &str {
    let is_json = line.spans().next_back().is_some_and(|span| span.role() == Role::Punctuation);
    line.text().strip_suffix(',').filter(|_| is_json).unwrap_or(line.text())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_difference_is_one_step_between_what_is_common() {
        let lines = |line, count| [vec!["start"], vec![line; count], vec!["end"; 2]].concat();
        let steps = steps(&lines("a", 100_000), &lines("b", 50_000));
        assert_eq!(
            Vec::from_iter(steps.iter().map(DiffOp::as_tag_tuple)),
            [
                (DiffTag::Equal, 0..1, 0..1),
                (DiffTag::Replace, 1..100_001, 1..50_001),
                (DiffTag::Equal, 100_001..100_003, 50_001..50_003),
            ]
        );
    }
}
