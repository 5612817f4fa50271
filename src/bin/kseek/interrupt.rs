//! The two ways in which a user stops a run: Ctrl-C, and closing the pipe.

pub(crate) use platform::{exit_on_closed_pipe, exit_on_ctrl_c};

#[cfg(unix)]
mod platform {
    use std::io::{self, IsTerminal};
    use std::sync::Arc;
    use std::sync::atomic::AtomicBool;
    use std::{process, thread};

    use rustix::event::{PollFd, PollFlags, poll};
    use signal_hook::consts::SIGINT;
    use signal_hook::iterator::Signals;

    use crate::report::progress;

    /// The shell's exit code for a process that SIGINT ended: 128 plus the signal's number.
    const INTERRUPTED: i32 = 130;

    /// Makes Ctrl-C exit with 130, even in a container's first process, where the signal has no
    /// default action. If no handler can be installed, the default action remains.
    pub(crate) fn exit_on_ctrl_c() {
        // A signal handler may not erase the progress line, so a thread does that. The handler is
        // installed here and not on that thread, which may not run until after the signal has come.
        if io::stderr().is_terminal()
            && let Ok(mut signals) = Signals::new([SIGINT])
            && let Ok(_thread) = thread::Builder::new().spawn(move || {
                if signals.forever().next().is_some() {
                    progress::clear_if_unlocked();
                    process::exit(INTERRUPTED);
                }
            })
        {
            return;
        }
        // Without that thread, the signal handler itself exits.
        let always = Arc::new(AtomicBool::new(true));
        let _ = signal_hook::flag::register_conditional_shutdown(SIGINT, INTERRUPTED, always);
    }

    /// Exits as soon as stdout's reader leaves.
    ///
    /// The next write would tell, but a search for something rare, or an idle topic, may not
    /// write again for hours.
    pub(crate) fn exit_on_closed_pipe() {
        let _ = thread::Builder::new().spawn(|| {
            let stdout = io::stdout();
            // `poll` reports errors and hang-ups even if no event is requested.
            let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
            let _ = rustix::io::retry_on_intr(|| poll(&mut watched, None));
            if watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP) {
                let _paused = progress::pause();
                process::exit(0);
            }
        });
    }
}

#[cfg(not(unix))]
mod platform {
    pub(crate) fn exit_on_ctrl_c() {}

    pub(crate) fn exit_on_closed_pipe() {}
}
