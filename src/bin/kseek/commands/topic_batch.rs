//! Asks one question of many topics at once, and still prints the topics before one that fails.

use std::slice;

use kseek::blocking::Topic;

use crate::failure::Result;

/// Calls `ask` once with all the topics, and gives the answer to `print`.
///
/// If `ask` fails, the topics are asked and printed one at a time, up to the first that fails. So
/// the rows before an error are the start of the whole answer, and `--max-bytes` applies to each
/// topic.
pub(super) fn ask_and_print<T>(
    topics: &[Topic],
    ask: impl Fn(&[Topic]) -> kseek::Result<T>,
    mut print: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let error = match ask(topics) {
        Ok(answer) => return print(answer),
        Err(error) => error,
    };
    // A cluster that does not answer has used up the time-out already.
    if topics.len() == 1 || (error.is_retriable() && error.topic().is_none()) {
        return Err(error.into());
    }
    for topic in topics {
        if error.topic() == Some(topic.name()) {
            return Err(error.into());
        }
        print(ask(slice::from_ref(topic))?)?;
    }
    Ok(())
}
