//! The ways in which a user stops a run: a signal, and closing the pipe.

pub(crate) use platform::{StopSignals, exit_on_closed_pipe, exit_on_ctrl_c, is_pipe_closed};

#[cfg(unix)]
mod platform {
    use std::io::{self, IsTerminal};
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::{Relaxed, Release};
    use std::sync::{Arc, LazyLock, OnceLock};
    use std::time::{Duration, Instant};
    use std::{fs, process, thread};

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    use signal_hook::iterator::Signals;

    use crate::report::progress;

    /// A shell's exit code for a process that a signal ended is this plus the signal's number.
    const SIGNALLED: i32 = 128;

    /// Signals within this time count as one. `timeout`, for example, sends its signal twice.
    const REPEAT_DELAY: Duration = Duration::from_secs(1);

    /// Whether Ctrl-C exits at once, as it does unless [`StopSignals`] catches it.
    static EXITS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));

    /// Makes Ctrl-C exit with 130, even in a container's first process, where the signal has no
    /// default action. If no handler can be installed, the default action remains.
    pub(crate) fn exit_on_ctrl_c() {
        // A signal handler may not erase the progress line, so a thread does that. The handler is
        // installed here and not on that thread, which may not run until after the signal has come.
        if io::stderr().is_terminal()
            && let Ok(mut signals) = Signals::new([SIGINT])
            && let Ok(_thread) = thread::Builder::new().spawn(move || {
                if signals.forever().any(|_| EXITS_AT_ONCE.load(Relaxed)) {
                    exit_for(SIGINT);
                }
            })
        {
            return;
        }
        // Without that thread, the signal handler itself exits.
        let (code, condition) = (SIGNALLED + SIGINT, EXITS_AT_ONCE.clone());
        let _ = signal_hook::flag::register_conditional_shutdown(SIGINT, code, condition);
    }

    /// Lets a run end in its own time after Ctrl-C or SIGTERM. The run may be stuck in a write, so a
    /// later signal still exits at once.
    pub(crate) struct StopSignals {
        first: Arc<OnceLock<i32>>,
        /// This is set just after `first`.
        pub(crate) flag: Arc<AtomicBool>,
    }

    impl StopSignals {
        pub(crate) fn catch() -> Self {
            Self::catch_also(None)
        }

        /// For a run that has an unfinished file to remove. SIGHUP stops it too, and a write past
        /// the limit on a file's size fails in place of killing it.
        pub(crate) fn catch_for_file() -> Self {
            let _ = signal_hook::flag::register(SIGXFSZ, Arc::default());
            // A handler would undo `nohup`.
            Self::catch_also((is_ignored(SIGHUP) == Some(false)).then_some(SIGHUP))
        }

        fn catch_also(other: Option<i32>) -> Self {
            let caught = Self { first: Arc::default(), flag: Arc::default() };
            let (first, flag) = (caught.first.clone(), caught.flag.clone());
            if let Ok(mut signals) = Signals::new([SIGINT, SIGTERM].into_iter().chain(other))
                && let Ok(_thread) = thread::Builder::new().spawn(move || {
                    let mut first_time = None;
                    for signal in signals.forever() {
                        let _ = first.set(signal);
                        flag.store(true, Release);
                        if first_time.get_or_insert_with(Instant::now).elapsed() >= REPEAT_DELAY {
                            exit_for(signal);
                        }
                    }
                })
            {
                EXITS_AT_ONCE.store(false, Relaxed);
            }
            caught
        }

        /// The number of the first signal, if one has come.
        pub(crate) fn received(&self) -> Option<u8> {
            self.first.get().map(|&signal| signal as u8)
        }
    }

    /// Returns `None` on a system that does not tell, as Linux does.
    fn is_ignored(signal: i32) -> Option<bool> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
        Some(u128::from_str_radix(mask.trim(), 16).ok()? & (1 << (signal - 1)) != 0)
    }

    fn exit_for(signal: i32) -> ! {
        progress::clear_if_unlocked();
        process::exit(SIGNALLED + signal);
    }

    /// Exits as soon as stdout's reader leaves.
    ///
    /// The next write would tell, but a search for something rare, or an idle topic, may not
    /// write again for hours.
    pub(crate) fn exit_on_closed_pipe() {
        let _ = thread::Builder::new().spawn(|| {
            if wait_for_closed_pipe(None) {
                let _paused = progress::pause();
                process::exit(0);
            }
        });
    }

    /// Whether stdout's reader has left.
    pub(crate) fn is_pipe_closed() -> bool {
        wait_for_closed_pipe(Some(&Timespec::default()))
    }

    fn wait_for_closed_pipe(limit: Option<&Timespec>) -> bool {
        let stdout = io::stdout();
        // `poll` reports errors and hang-ups even if no event is requested.
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        let _ = rustix::io::retry_on_intr(|| poll(&mut watched, limit));
        watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
    }
}

#[cfg(not(unix))]
mod platform {
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;

    pub(crate) fn exit_on_ctrl_c() {}

    pub(crate) struct StopSignals {
        pub(crate) flag: Arc<AtomicBool>,
    }

    impl StopSignals {
        pub(crate) fn catch() -> Self {
            Self { flag: Arc::default() }
        }

        pub(crate) fn catch_for_file() -> Self {
            Self::catch()
        }

        pub(crate) fn received(&self) -> Option<u8> {
            None
        }
    }

    pub(crate) fn exit_on_closed_pipe() {}

    pub(crate) fn is_pipe_closed() -> bool {
        false
    }
}
