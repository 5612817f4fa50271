//! Telling the kernel not to report a socket as readable until much of a large reply has arrived.
//!
//! Otherwise each packet wakes the thread that watches the sockets, which then wakes a worker. In a
//! scan of uncompressed batches, that is a quarter of the CPU time.

use tokio::net::TcpStream;

use crate::limits::{KIB, MIB};

/// A higher mark would gain little, and would keep the reader from overlapping with the sender.
const MAX_BYTES: usize = MIB;

/// A lower mark would save fewer wake-ups than it takes system calls.
const MIN_BYTES: usize = 128 * KIB;

/// TLS may have taken this much of the missing bytes from the socket, as part of a record.
const TLS_RECORD_BYTES: usize = 32 * KIB;

/// A socket's `SO_RCVLOWAT`. It must be kept beside the socket, and dropped with it.
pub(super) struct LowWaterMark {
    socket: platform::Socket,
    bytes: usize,
}

impl LowWaterMark {
    pub(super) fn new(socket: &TcpStream) -> Self {
        Self { socket: platform::Socket::new(socket), bytes: 1 }
    }

    /// Sets the mark for a reader that lacks `missing` bytes. With 0, any byte makes the socket
    /// readable.
    pub(super) fn expect(&mut self, missing: usize) {
        let bytes = match missing.saturating_sub(TLS_RECORD_BYTES).min(MAX_BYTES) {
            // Powers of two make the mark change seldom.
            certain @ MIN_BYTES.. => 1 << certain.ilog2(),
            _ => 1,
        };
        if bytes != self.bytes && self.socket.set_low_water_mark(bytes) {
            self.bytes = bytes;
        }
    }

    /// Whether bytes may have arrived although the socket has not been reported as readable.
    pub(super) fn is_raised(&self) -> bool {
        self.bytes > 1
    }
}

#[cfg(target_os = "linux")]
mod platform {
    use std::os::fd::{AsRawFd, RawFd};
    use std::sync::LazyLock;

    use libc::{SO_RCVLOWAT, SOL_SOCKET, c_int, socklen_t};

    /// Since 4.18, Linux makes the receive buffer large enough for the mark, and reports the socket
    /// as readable when the mark is lowered. Before that, a reader could wait for ever.
    static IS_SUPPORTED: LazyLock<bool> = LazyLock::new(|| {
        let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let mut numbers = release.split('.').map_while(|number| number.parse::<u32>().ok());
        (numbers.next(), numbers.next()) >= (Some(4), Some(18))
    });

    pub(super) struct Socket(RawFd);

    impl Socket {
        pub(super) fn new(socket: &impl AsRawFd) -> Self {
            Self(socket.as_raw_fd())
        }

        /// Returns whether the mark was set.
        #[expect(unsafe_code, reason = "neither Tokio nor socket2 has this option")]
        pub(super) fn set_low_water_mark(&self, bytes: usize) -> bool {
            let value = bytes as c_int;
            let size = size_of_val(&value) as socklen_t;
            // SAFETY: The kernel only reads `size` bytes at the pointer, which are those of `value`.
            // The descriptor is open, since the connection that owns it also owns `self`.
            *IS_SUPPORTED
                && unsafe {
                    libc::setsockopt(
                        self.0,
                        SOL_SOCKET,
                        SO_RCVLOWAT,
                        (&raw const value).cast(),
                        size,
                    )
                } == 0
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    pub(super) struct Socket;

    impl Socket {
        pub(super) fn new(_: &tokio::net::TcpStream) -> Self {
            Self
        }

        pub(super) fn set_low_water_mark(&self, _: usize) -> bool {
            false
        }
    }
}
