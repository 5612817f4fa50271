//! A pseudo-terminal.

use std::fs::File;
use std::io::Read;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, Winsize};

pub(crate) struct Terminal {
    screen: File,
    seen: Vec<u8>,
}

impl Terminal {
    /// Makes a new terminal the command's stdout and stderr. Reading from the terminal ends once
    /// the `Command` has been dropped and its process has exited.
    pub(crate) fn attach(command: &mut Command, columns: u16) -> Self {
        let screen = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        fcntl_setfd(&screen, FdFlags::CLOEXEC).unwrap();
        pty::grantpt(&screen).and_then(|()| pty::unlockpt(&screen)).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let device =
            rustix::fs::open(pty::ptsname(&screen, []).unwrap(), flags, Mode::empty()).unwrap();
        termios::tcsetwinsize(
            &device,
            Winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 },
        )
        .unwrap();
        command.stdout(device.try_clone().unwrap()).stderr(device);
        Self { screen: screen.into(), seen: Vec::new() }
    }

    /// Everything written so far, once it includes `text`.
    pub(crate) fn read_until(&mut self, text: &str) -> String {
        while !self.text().contains(text) {
            assert!(self.read_more(), "no {text:?} in {:?}", self.text());
        }
        self.text()
    }

    pub(crate) fn read_to_end(mut self) -> String {
        while self.read_more() {}
        self.text()
    }

    /// Returns false at the end, which Linux reports as an error.
    fn read_more(&mut self) -> bool {
        let mut buffer = [0; 4096];
        let length = self.screen.read(&mut buffer).unwrap_or(0);
        self.seen.extend(&buffer[..length]);
        length > 0
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.seen).replace("\r\n", "\n")
    }
}
