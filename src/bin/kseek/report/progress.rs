//! A line on the terminal that says how far a slow scan has come.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, fs};

use kseek::{Monitor, Record};
use terminal_size::terminal_size_of;
use unicode_width::UnicodeWidthStr;

use crate::text::{escape, words};

/// The line appears once the screen has been still for this long.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// The other end of a pipe may be printing too, as jq does, but nobody watches more than this.
const WATCHED_PIPE_BYTES: usize = 8 << 20;

const ERASE: &str = "\r\x1b[K";

static SCREEN: Mutex<Screen> =
    Mutex::new(Screen { drawn: false, disturbed: None, watched_bytes: 0 });

/// What the line shares with everything else that is printed.
pub(crate) struct Screen {
    drawn: bool,
    disturbed: Option<Instant>,
    /// How much more of stdout may end up on the screen.
    watched_bytes: usize,
}

/// Keeps the line up to date, and takes it away when dropped.
pub(crate) struct Progress {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Progress {
    pub(super) fn start(monitor: Monitor) -> Option<Self> {
        if !io::stderr().is_terminal() || env::var_os("TERM").is_some_and(|term| term == "dumb") {
            return None;
        }
        pause().watched_bytes = match fs::metadata("/dev/stdout") {
            _ if io::stdout().is_terminal() => usize::MAX,
            Ok(stdout) if stdout.is_file() => 0,
            _ => WATCHED_PIPE_BYTES,
        };
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            let started = Instant::now();
            let mut shown = None;
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                // A scan that waits for a pager does not move, and must not draw over it.
                let stats = Some(monitor.stats());
                if shown != stats && draw(&describe(&monitor, started.elapsed())) {
                    shown = stats;
                }
            }
        });
        Some(Self { stop, thread: Some(thread.ok()?) })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let _ = self.thread.take().map(JoinHandle::join);
        drop(pause());
    }
}

/// Takes the line away, and keeps it away for as long as the result lives.
pub(crate) fn pause() -> MutexGuard<'static, Screen> {
    let mut screen = lock();
    screen.clear();
    screen
}

/// Takes the line away if `bytes` more of stdout could run into it.
pub(crate) fn make_way(bytes: usize) -> Option<MutexGuard<'static, Screen>> {
    let mut screen = lock();
    screen.watched_bytes = screen.watched_bytes.saturating_sub(bytes);
    if screen.watched_bytes > 0 {
        screen.clear();
    }
    // A write to a pipe can block for long, and the line is welcome meanwhile.
    (screen.watched_bytes > WATCHED_PIPE_BYTES).then_some(screen)
}

/// Blanks the cursor's line, whatever is on it.
pub(crate) fn erase_line() {
    let _ = io::stderr().write_all(ERASE.as_bytes());
}

fn lock() -> MutexGuard<'static, Screen> {
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Screen {
    fn clear(&mut self) {
        self.disturbed = Some(Instant::now());
        if std::mem::take(&mut self.drawn) {
            erase_line();
        }
    }
}

fn draw(line: &str) -> bool {
    let mut screen = lock();
    if screen.disturbed.is_some_and(|moment| moment.elapsed() < DELAY) {
        return false;
    }
    screen.drawn = true;
    io::stderr().write_all(format!("{ERASE}{line}").as_bytes()).is_ok()
}

fn describe(monitor: &Monitor, elapsed: Duration) -> String {
    let (share, stats, seconds) =
        (monitor.progress().clamp(0.0, 1.0), monitor.stats(), elapsed.as_secs_f64());
    let width = terminal_size_of(io::stderr()).map_or(80, |(width, _)| usize::from(width.0));
    let (cells, rate) =
        ((width / 8).min(20), words::size((stats.bytes_read() as f64 / seconds) as u64));
    let bar = "#".repeat((share * cells as f64) as usize);

    let mut line = format!("[{bar:-<cells$}] {:3.0}%  {rate}/s", (share * 100.0).floor());
    if share > 0.0 {
        line +=
            &format!("  {} left", words::duration((seconds * (1.0 - share) / share).ceil() as u64));
    }
    if !stats.throttled().is_zero() {
        line += "  throttled";
    }
    line.extend(monitor.best().as_ref().map(best_so_far));
    // A line that wraps could not be erased, and Ctrl-C echoes two characters after it.
    while line.width() + 3 > width && line.pop().is_some() {}
    line
}

fn best_so_far(record: &Record) -> String {
    let value = record.value().map_or("(tombstone)".into(), escape::quoted);
    format!("  best so far: {}@{} {value}", record.partition(), record.offset())
}
