//! The label that goes in front of a record: whether it is a match or a neighbour (`-C`,
//! `--around`), or how it differs (`diff`).

use super::row::Dialect;
use super::table::{BREAK, Column, ColumnKind};

/// The kind of label that the records of an answer have.
#[derive(Clone, Copy, Default)]
pub(crate) enum Labels {
    #[default]
    None,
    Context,
    Diff,
}

#[derive(Clone, Copy)]
pub(crate) enum Label {
    /// `is_centre` is true for a match and false for its neighbours. `starts_stretch` is true if
    /// the record does not directly follow the one printed before it.
    Context { is_centre: bool, starts_stretch: bool },
    /// `is_in_first` is true for a record of topic A. `difference` is `only`, `extra` or `pending`.
    Diff { is_in_first: bool, difference: &'static str },
}

impl Labels {
    /// The columns that the labels add. `is_table` says that stdout is a terminal. Matches are
    /// marked only there, so that a pipe gets the usual columns.
    pub(super) fn columns(self, is_table: bool) -> &'static [Column] {
        match self {
            Self::Context if is_table => &[Column(" ", ColumnKind::Mark)],
            Self::Diff => {
                &[Column("SIDE", ColumnKind::Mark), Column("DIFFERENCE", ColumnKind::Word)]
            }
            Self::None | Self::Context => &[],
        }
    }
}

impl Label {
    /// Writes the label as the first cells of a row. `is_first` says that no row has been written
    /// yet.
    pub(super) fn write_cells(
        self,
        out: &mut Vec<u8>,
        dialect: Dialect,
        is_table: bool,
        is_first: bool,
    ) {
        let cells: &[_] = match self {
            Self::Context { .. } if !is_table => return,
            Self::Context { is_centre, starts_stretch } => {
                if starts_stretch && !is_first {
                    out.extend([BREAK, "\n"].concat().as_bytes());
                }
                &[if is_centre { ">" } else { "" }]
            }
            Self::Diff { is_in_first, difference } => &[side(is_in_first), difference],
        };
        let mut row = dialect.row(out);
        for cell in cells {
            row.text(cell);
        }
        // This writes the separator before the record's own first cell.
        row.cell();
    }

    /// Writes the label at the start of a block's title. `is_first` says that no block has been
    /// written yet.
    pub(super) fn write_title(self, out: &mut Vec<u8>, is_first: bool) {
        let parts = match self {
            Self::Context { is_centre, starts_stretch } => &[
                if starts_stretch && !is_first { "--\n\n" } else { "" },
                if is_centre { "> " } else { "" },
            ][..],
            Self::Diff { is_in_first, difference } => &[side(is_in_first), " ", difference, "  "],
        };
        out.extend(parts.concat().as_bytes());
    }

    /// The label as JSON members to put first in the record's object, each followed by a comma.
    pub(super) fn members(self) -> String {
        match self {
            Self::Context { is_centre, .. } => format!(r#""context":{},"#, !is_centre),
            Self::Diff { is_in_first, difference } => {
                let side = side(is_in_first);
                format!(r#""side":"{side}","difference":"{difference}","#)
            }
        }
    }
}

fn side(is_in_first: bool) -> &'static str {
    if is_in_first { "A" } else { "B" }
}
