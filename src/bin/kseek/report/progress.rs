//! The progress line that a slow scan shows on a terminal.
//!
//! A thread redraws the line. All other output first erases it through this module, and the line
//! comes back only once there has been no output for a moment. While a pager has the terminal,
//! the line is neither drawn nor erased.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{env, fs};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use kseek::search::escape;
use kseek::{Monitor, Record};

use crate::text::words;

/// The line appears once nothing has been printed for this long.
const DELAY: Duration = Duration::from_millis(500);
const TICK: Duration = Duration::from_millis(100);

/// A program that reads our stdout may print to the same terminal, as jq does, so the line is
/// erased for writes to a pipe too. After this many bytes, the reader is assumed to print
/// elsewhere.
const WATCHED_PIPE_BYTES: usize = 8 << 20;

const TEMPLATE: &str = "[{bar:16}] {percent:>3}%  {wide_msg}";
/// The length of the bar in indicatif's units, to which the fraction done is scaled.
const STEPS: u64 = 1000;

static SCREEN: Mutex<Screen> =
    Mutex::new(Screen { line: None, last_output: None, watched_bytes: 0 });

/// The state of the terminal, which the progress line shares with all other output.
pub(crate) struct Screen {
    line: Option<ProgressBar>,
    /// When the line was last erased for other output.
    last_output: Option<Instant>,
    /// How many more bytes of stdout are assumed to reach the terminal.
    watched_bytes: usize,
}

/// Keeps the line up to date, and erases it when dropped.
pub(crate) struct Progress {
    stop: mpsc::Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Progress {
    /// Returns `None` if stderr cannot show a progress line.
    pub(super) fn start(monitors: Vec<Monitor>, advice: Option<&'static str>) -> Option<Self> {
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
                // The line is drawn only if the scan has moved, so a stalled scan writes nothing.
                let stats = Some(Vec::from_iter(monitors.iter().map(Monitor::stats)));
                if shown != stats && draw(&monitors, started.elapsed(), advice) {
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
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
        drop(pause());
    }
}

/// Erases the line, and keeps it from being drawn while the guard lives.
pub(crate) fn pause() -> MutexGuard<'static, Screen> {
    let mut screen = lock();
    screen.clear();
    screen
}

/// Erases the line if the next `bytes` of stdout may reach the terminal. Returns a guard only if
/// stdout is the terminal itself.
pub(crate) fn pause_for_stdout(bytes: usize) -> Option<MutexGuard<'static, Screen>> {
    let mut screen = lock();
    screen.watched_bytes = screen.watched_bytes.saturating_sub(bytes);
    if screen.watched_bytes > 0 {
        screen.clear();
    }
    // Only a terminal has this many watched bytes. A write to a pipe can block for a long time, so
    // it gets no guard, and the line is shown meanwhile.
    (screen.watched_bytes > WATCHED_PIPE_BYTES).then_some(screen)
}

/// Erases the line, unless a blocked write holds the lock. This is for exiting at once.
pub(crate) fn clear_if_unlocked() {
    if let Ok(mut screen) = SCREEN.try_lock() {
        screen.clear();
    }
}

fn lock() -> MutexGuard<'static, Screen> {
    SCREEN.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Screen {
    fn clear(&mut self) {
        self.last_output = Some(Instant::now());
        if let Some(line) = self.line.take() {
            if is_terminal_taken() {
                // The line has been overwritten, and erasing it would erase the pager's prompt.
                line.set_draw_target(ProgressDrawTarget::hidden());
            }
            line.finish_and_clear();
        }
    }
}

/// Whether another program, such as `less` or `fzf`, is using the terminal. To get each key as it is
/// pressed, such a program turns the terminal's canonical mode off.
#[cfg(unix)]
fn is_terminal_taken() -> bool {
    use rustix::termios::{LocalModes, tcgetattr};

    tcgetattr(io::stderr()).is_ok_and(|modes| !modes.local_modes.contains(LocalModes::ICANON))
}

#[cfg(not(unix))]
fn is_terminal_taken() -> bool {
    false
}

/// Returns false if the line was not drawn, because there was output too recently or a pager has
/// the terminal.
fn draw(monitors: &[Monitor], elapsed: Duration, advice: Option<&str>) -> bool {
    let mut screen = lock();
    if screen.last_output.is_some_and(|moment| moment.elapsed() < DELAY) || is_terminal_taken() {
        return false;
    }
    let line = screen.line.get_or_insert_with(|| {
        let style = ProgressStyle::with_template(TEMPLATE).expect("it is well formed");
        ProgressBar::new(STEPS).with_style(style.progress_chars("#-"))
    });
    let fraction = monitors.iter().map(Monitor::progress).sum::<f64>() / monitors.len() as f64;
    let line = line.clone().with_position((fraction * STEPS as f64) as u64);
    line.set_message(describe(monitors, fraction, elapsed.as_secs_f64(), advice));
    true
}

fn describe(monitors: &[Monitor], fraction: f64, seconds: f64, advice: Option<&str>) -> String {
    let stats = || monitors.iter().map(Monitor::stats);
    let bytes: u64 = stats().map(|stats| stats.bytes_read()).sum();
    let mut text = format!("{}/s", words::size((bytes as f64 / seconds) as u64));
    if fraction > 0.0 {
        let left = (seconds * (1.0 - fraction) / fraction).ceil() as u64;
        let total = words::size((bytes as f64 / fraction) as u64);
        text = format!("of about {total}  {text}  {} left", words::duration(left));
    }
    if stats().any(|stats| !stats.throttled().is_zero()) {
        text += "  throttled";
    }
    text.extend(advice.map(|advice| format!("  {advice}")));
    text.extend(monitors.iter().find_map(Monitor::best).as_ref().map(best_so_far));
    text
}

/// Describes a look-up's best record so far for its next key. A better one may still come.
fn best_so_far(record: &Record) -> String {
    let value = record.value().map_or("(tombstone)".into(), escape::quoted);
    format!("  best so far: {}@{} {value}", record.partition(), record.offset())
}
