//! A TCP proxy whose connections can go silent, as behind a firewall that has forgotten them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

/// Forwards a loopback port until the process ends.
pub struct Proxy {
    /// Where it listens, on 127.0.0.1.
    pub port: u16,
    generation: Arc<AtomicU32>,
}

impl Proxy {
    /// Starts forwarding to a port of 127.0.0.1.
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            generation: Arc::default(),
        };
        let generation = Arc::clone(&proxy.generation);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else {
                    continue;
                };
                let born = generation.load(Ordering::SeqCst);
                for (from, to) in [
                    (client.try_clone().unwrap(), server.try_clone().unwrap()),
                    (server, client),
                ] {
                    let generation = Arc::clone(&generation);
                    thread::spawn(move || {
                        forward(from, to, || generation.load(Ordering::SeqCst) == born)
                    });
                }
            }
        });
        proxy
    }

    /// The connections that are open now stay open, and never carry anything again. New ones work.
    pub fn silence(&self) {
        self.generation.fetch_add(1, Ordering::SeqCst);
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_open: impl Fn() -> bool) {
    let _ = to.set_nodelay(true);
    let mut buffer = [0; 16 * 1024];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        if is_open() && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    if is_open() {
        let _ = to.shutdown(Shutdown::Both);
    }
}
