//! Lets a thread that is not Python's main thread see Ctrl-C.
//!
//! DuckDB reads an Arrow stream on its own threads. On Ctrl-C its main thread waits for them, so a
//! stream that has no batch to give must notice the signal by itself. Python shows a signal only to
//! its main thread. So while such a read waits, a handler stands in front of the installed one.
//!
//! `signal-hook` would need no `unsafe`, but it installs its handler once and for all, and Jupyter
//! replaces the handler for every cell.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use libc::{SIGINT, sigaction};

static SIGNALS: AtomicUsize = AtomicUsize::new(0);
static WATCHES: Mutex<usize> = Mutex::new(0);
static PREVIOUS: PreviousAction = PreviousAction(UnsafeCell::new(MaybeUninit::zeroed()));

struct PreviousAction(UnsafeCell<MaybeUninit<sigaction>>);

// SAFETY: It is written only under the lock of `WATCHES`, and only the kernel reads or writes it.
unsafe impl Sync for PreviousAction {}

/// Watches for SIGINT until it is dropped.
pub(crate) struct SigintWatch {
    signals_before: usize,
}

impl SigintWatch {
    pub(crate) fn start() -> Self {
        let signals_before = SIGNALS.load(Ordering::Relaxed);
        let mut watches = WATCHES.lock().unwrap_or_else(PoisonError::into_inner);
        *watches += 1;
        if !is_installed() {
            // SAFETY: All zeros are a valid `sigaction`, and the handler is async-signal-safe. The
            // previous action is stored before the handler can run and read it.
            unsafe {
                let mut action = MaybeUninit::<sigaction>::zeroed().assume_init();
                action.sa_sigaction = handler_address();
                sigaction(SIGINT, ptr::null(), PREVIOUS.0.get().cast());
                sigaction(SIGINT, &action, ptr::null_mut());
            }
        }
        Self { signals_before }
    }

    pub(crate) fn has_fired(&self) -> bool {
        SIGNALS.load(Ordering::Relaxed) != self.signals_before
    }
}

impl Drop for SigintWatch {
    fn drop(&mut self) {
        let mut watches = WATCHES.lock().unwrap_or_else(PoisonError::into_inner);
        *watches -= 1;
        if *watches == 0 && is_installed() {
            restore();
        }
    }
}

/// Counts the signal, and has it delivered again to the previous handler.
extern "C" fn handler(_: c_int) {
    restore();
    // SAFETY: `raise` is async-signal-safe. SIGINT is blocked until this handler returns.
    unsafe { libc::raise(SIGINT) };
    SIGNALS.fetch_add(1, Ordering::Relaxed);
}

fn handler_address() -> usize {
    handler as extern "C" fn(c_int) as usize
}

fn restore() {
    // SAFETY: `sigaction` is async-signal-safe, and this is called only after `start` has stored
    // the previous action.
    unsafe { sigaction(SIGINT, PREVIOUS.0.get().cast(), ptr::null_mut()) };
}

fn is_installed() -> bool {
    let mut current = MaybeUninit::<sigaction>::zeroed();
    // SAFETY: All zeros are a valid `sigaction`, and a null action only reads the current one.
    unsafe {
        sigaction(SIGINT, ptr::null(), current.as_mut_ptr());
        current.assume_init().sa_sigaction == handler_address()
    }
}
