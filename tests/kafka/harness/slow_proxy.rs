//! A TCP proxy that simulates a slow network between kseek and one broker.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Starts a proxy to `broker` and returns the proxy's address. The replies on all of its
/// connections together are limited to `bytes_per_second`.
pub(crate) fn start_slow_proxy(broker: String, bytes_per_second: u32) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let byte_time = Arc::new(Mutex::new(Duration::from_secs(1) / bytes_per_second));
    thread::spawn(move || {
        for client in listener.incoming() {
            let client = client.unwrap();
            let upstream = TcpStream::connect(&broker).unwrap();
            let requests = client.try_clone().unwrap();
            let to_broker = upstream.try_clone().unwrap();
            thread::spawn(move || copy(requests, to_broker, |_| ()));
            let byte_time = Arc::clone(&byte_time);
            // The lock is held during the pause, which makes connections take turns.
            let pause = move |bytes| thread::sleep(*byte_time.lock().unwrap() * bytes);
            thread::spawn(move || copy(upstream, client, pause));
        }
    });
    address
}

/// Forwards bytes until `from` closes, and calls `pause` with the size of each piece first.
fn copy(mut from: TcpStream, mut to: TcpStream, pause: impl Fn(u32)) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        pause(length as u32);
        to.write_all(&buffer[..length])?;
    }
    to.shutdown(Shutdown::Both)
}
