//! What a command says of a record, in front of the record itself.

use super::row::Dialect;
use super::table::{BREAK, Column, ColumnKind};

/// The kind of label that all the records of an answer have.
#[derive(Clone, Copy, Default)]
pub(crate) enum Labels {
    #[default]
    None,
    Context,
    Diff,
}

#[derive(Clone, Copy)]
pub(crate) enum Label {
    Context { is_centre: bool, starts_stretch: bool },
    Diff { is_in_first: bool, difference: &'static str },
}

impl Labels {
    /// A centre is marked only on a terminal, so that a pipe has the usual columns.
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
    /// Starts a row.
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
        cells.iter().for_each(|cell| row.text(cell));
        row.cell();
    }

    /// The members to put first in an object, each with its comma.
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
