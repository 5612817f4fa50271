//! Records as people read them: laid out as blocks, with changes and matches marked.
//!
//! Nothing here writes a colour. Each piece of text has a [`Role`], and the front end chooses how
//! to show it. The text has no control character but the tab, so it cannot drive a terminal.
//!
//! ```
//! use kseek::search::display::BlockLayout;
//! use kseek::search::{Search, Settings};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings::builder().log_dir("testdata/demo").load()?;
//! let search = Search::builder(&settings, "orders").open()?;
//! for record in search.get(["order_10086"])? {
//!     let time = |time_ms: i64| time_ms.to_string();
//!     let block = BlockLayout::new().lay_out(&record?.view(), search.decoding(), time)?;
//!     assert!(block.to_string().contains("\n    \"status\": \"shipped\",\n"));
//! }
//! # Ok(())
//! # }
//! ```

// | Module | Purpose |
// |---|---|
// | `block` | holds lines of text with roles |
// | `layout`, `content` | make a record's block, and the lines of one key, value or header |
// | `changes` | compares two versions' blocks |
// | `highlighter`, `excerpt` | find a pattern's matches, and the part of a long text around one |

mod block;
mod changes;
mod content;
mod excerpt;
mod highlighter;
mod layout;

pub use self::block::{Block, Change, Line, Role, Span};
pub use self::excerpt::excerpt;
pub use self::highlighter::{Highlighter, Part};
pub use self::layout::BlockLayout;
