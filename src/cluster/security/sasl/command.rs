//! Runs a command that prints credentials. The command line and its output may both be secret, so
//! errors show neither.

use std::io::{self, Read};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use super::{login_error, on_login_thread};
use crate::cluster::security::read_bounded;
use crate::error::Result;

/// How often a child that has closed its output is checked for having exited.
const EXIT_POLL: Duration = Duration::from_millis(1);

/// Runs `line` in the shell, and returns its standard output. `what` names the command in errors.
/// Standard error is inherited, for the command's prompts and messages. Dropping the future kills
/// the shell.
pub(super) async fn output(what: &'static str, line: &str) -> Result<Vec<u8>> {
    let failed = move |cause: &dyn std::fmt::Display| {
        login_error(format!("the {what} command failed: {cause}"))
    };
    let (shell, flag) = if cfg!(windows) { ("cmd", "/C") } else { ("sh", "-c") };
    let child =
        Command::new(shell).args([flag, line]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| failed(&error).caused_by(error))?;
    let stdout = child.stdout.take().expect("stdout is piped");
    match finish(child, stdout).await.map_err(|error| failed(&error).caused_by(error))? {
        (status, output) if status.success() => Ok(output),
        (status, _) => Err(failed(&status)),
    }
}

/// Reads one of a child's pipes to its end, and waits for the child to exit. Dropping the future
/// kills the child.
pub(super) async fn finish(
    child: Child,
    pipe: impl Read + Send + 'static,
) -> io::Result<(ExitStatus, Vec<u8>)> {
    let mut child = KillOnDrop(child);
    let output =
        on_login_thread(move || Ok(read_bounded(pipe))).await.map_err(io::Error::other)??;
    loop {
        match child.0.try_wait()? {
            Some(status) => return Ok((status, output)),
            None => tokio::time::sleep(EXIT_POLL).await,
        }
    }
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        if self.0.kill().is_ok() {
            _ = self.0.wait();
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn failures_show_neither_the_command_nor_its_output() {
        assert_eq!(output("token", "printf a; printf b").await.unwrap(), b"ab");
        let error = async |line| output("token", line).await.unwrap_err().to_string();
        assert_eq!(error("echo secret; exit 3").await, "the token command failed: exit status: 3");
        assert_eq!(
            error("exec yes 2>/dev/null").await,
            "the token command failed: it is larger than 16 MiB"
        );
    }
}
