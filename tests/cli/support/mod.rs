//! Runs shell command lines against the built binary.

#[path = "../../support/encode.rs"]
mod encode;
pub(crate) mod log;
mod pty;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

use self::log::TestPartition;
pub(crate) use self::pty::Terminal;

pub(crate) const KSEEK: &str = env!("CARGO_BIN_EXE_kseek");
pub(crate) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// A scratch folder that is also `HOME`, and a shell in which `kseek` reads one log directory.
pub(crate) struct Shell {
    home: TempDir,
    /// The `--log-dir` that is added to every `kseek` command.
    log_dir: Option<&'static str>,
}

pub(crate) struct CommandOutput {
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    pub(crate) code: i32,
}

impl Shell {
    /// A shell that adds no `--log-dir`, so that command lines name their own source.
    pub(crate) fn bare() -> Self {
        let home = TempDir::new().unwrap();
        std::os::unix::fs::symlink(Path::new(ROOT).join("testdata"), home.path().join("testdata"))
            .unwrap();
        Self { home, log_dir: None }
    }

    pub(crate) fn demo() -> Self {
        Self::on("testdata/demo")
    }

    pub(crate) fn on(log_dir: &'static str) -> Self {
        Self { log_dir: Some(log_dir), ..Self::bare() }
    }

    /// Reads these partitions, each named as its folder is: `topic-0`.
    pub(crate) fn with<'a>(partitions: impl IntoIterator<Item = (&'a str, TestPartition)>) -> Self {
        let shell = Self::on("log");
        for (name, partition) in partitions {
            shell.write(&format!("log/{name}/00000000000000000000.log"), partition.bytes);
        }
        shell
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    /// A program in an environment that holds nothing of the developer's but `PATH`.
    pub(crate) fn program(&self, program: &str) -> Command {
        let path = format!(
            "{}:{}",
            Path::new(KSEEK).parent().unwrap().display(),
            env::var("PATH").unwrap()
        );
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs([("PATH", &*path), ("TZ", "UTC"), ("TERM", "xterm")])
            .env("HOME", self.home.path());
        command.current_dir(self.home.path()).stdin(Stdio::null());
        command
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let alias = self
            .log_dir
            .map(|dir| format!("kseek() {{ command kseek --log-dir {dir} \"$@\"; }}\n"));
        let mut command = self.program("bash");
        command.args(["--norc", "-c", &(alias.unwrap_or_default() + line)]);
        command
    }

    pub(crate) fn run(&self, line: &str) -> CommandOutput {
        let output = self.command(line).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        CommandOutput { stdout, stderr, code: output.status.code().unwrap() }
    }

    /// The output of a command line that must succeed.
    #[track_caller]
    pub(crate) fn stdout(&self, line: &str) -> String {
        let run = self.run(line);
        assert_eq!(run.code, 0, "{line}: {}", run.stderr);
        run.stdout
    }

    /// Each line of `script`, then its stdout, its stderr after `! `, and an exit code other than 0.
    pub(crate) fn transcript(&self, script: &str) -> String {
        let mut text = String::new();
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let CommandOutput { stdout, stderr, code } = self.run(line);
            write!(text, "$ {line}\n{stdout}").unwrap();
            for line in stderr.lines() {
                writeln!(text, "! {line}").unwrap();
            }
            if code != 0 {
                writeln!(text, "[exit {code}]").unwrap();
            }
            text.push('\n');
        }
        text.replace(self.home.path().to_str().unwrap(), "~")
    }

    /// What a command line writes to a terminal this wide.
    pub(crate) fn on_terminal(&self, columns: u16, line: &str) -> String {
        let mut command = self.command(line);
        let terminal = Terminal::attach(&mut command, columns);
        let mut child = command.spawn().unwrap();
        drop(command);
        let text = terminal.read_to_end();
        child.wait().unwrap();
        text
    }
}
