//! A command that runs until it is stopped, such as `index --follow`.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// The longest wait for a condition, however busy the machine is.
const WAIT_LIMIT: Duration = Duration::from_secs(120);

/// Dropping it kills the process.
pub(crate) struct Service {
    child: Child,
    output: TempDir,
}

impl Service {
    pub(crate) fn start(command: &mut Command) -> Self {
        let output = TempDir::new().unwrap();
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(output.path().join(name)).unwrap());
        Self { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), output }
    }

    /// What it has written to stdout so far.
    pub(crate) fn rows(&self) -> String {
        fs::read_to_string(self.output.path().join("stdout")).unwrap()
    }

    /// What it has written to stderr so far.
    pub(crate) fn notes(&self) -> String {
        fs::read_to_string(self.output.path().join("stderr")).unwrap()
    }

    /// Polls `condition` until it holds. Panics if the process exits first.
    #[track_caller]
    pub(crate) fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let began = Instant::now();
        while !condition(self) {
            let is_running = self.child.try_wait().unwrap().is_none();
            let is_in_time = began.elapsed() < WAIT_LIMIT;
            assert!(is_running && is_in_time, "never: {what}\n{}{}", self.rows(), self.notes());
            thread::sleep(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub(crate) fn wait_for_note(&mut self, text: &str) {
        self.wait_until(text, |service| service.notes().contains(text));
    }

    /// Sends the signal, and asserts that the process exits with the code for it.
    #[track_caller]
    pub(crate) fn stop(&mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        let code = self.child.wait().unwrap().code();
        assert_eq!(code, Some(128 + signal.as_raw()), "{}", self.notes());
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
