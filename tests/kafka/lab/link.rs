//! A slow network between kseek and one broker.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// Gives an address that leads to the broker. All replies through it share the rate.
pub(crate) fn slow_link(broker: String, bytes_per_second: u32) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let byte_time = Arc::new(Mutex::new(Duration::from_secs(1) / bytes_per_second));
    thread::spawn(move || {
        for near in listener.incoming() {
            let (near, far) = (near.unwrap(), TcpStream::connect(&broker).unwrap());
            let (requests, to_broker) = (near.try_clone().unwrap(), far.try_clone().unwrap());
            thread::spawn(move || copy(requests, to_broker, |_| ()));
            let byte_time = Arc::clone(&byte_time);
            // The lock is held during the pause, which makes connections take turns.
            let pause = move |bytes| thread::sleep(*byte_time.lock().unwrap() * bytes);
            thread::spawn(move || copy(far, near, pause));
        }
    });
    address
}

fn copy(mut from: TcpStream, mut to: TcpStream, pause: impl Fn(u32)) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        pause(length as u32);
        to.write_all(&buffer[..length])?;
    }
    to.shutdown(Shutdown::Both)
}
