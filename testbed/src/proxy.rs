//! A TCP proxy whose connections can go silent, as behind a firewall that has forgotten them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread;

/// Forwards a loopback port until the process ends.
pub struct Proxy {
    /// Where it listens, on 127.0.0.1.
    pub port: u16,
    generation: Arc<AtomicU32>,
    round_trips: Arc<AtomicU32>,
}

impl Proxy {
    /// Starts forwarding to a port of 127.0.0.1.
    pub fn start(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            generation: Arc::default(),
            round_trips: Arc::default(),
        };
        let generation = Arc::clone(&proxy.generation);
        let round_trips = Arc::clone(&proxy.round_trips);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else {
                    continue;
                };
                let born = generation.load(Ordering::SeqCst);
                let is_asked = Arc::new(AtomicBool::new(false));
                for (from, to, is_client) in [
                    (
                        client.try_clone().unwrap(),
                        server.try_clone().unwrap(),
                        true,
                    ),
                    (server, client, false),
                ] {
                    let generation = Arc::clone(&generation);
                    let (is_asked, round_trips) = (Arc::clone(&is_asked), Arc::clone(&round_trips));
                    thread::spawn(move || {
                        let count = || {
                            if is_asked.swap(is_client, Ordering::SeqCst) && !is_client {
                                round_trips.fetch_add(1, Ordering::SeqCst);
                            }
                        };
                        forward(
                            from,
                            to,
                            || generation.load(Ordering::SeqCst) == born,
                            count,
                        )
                    });
                }
            }
        });
        proxy
    }

    /// How often a server has begun to answer its client.
    pub fn round_trips(&self) -> u32 {
        self.round_trips.load(Ordering::SeqCst)
    }

    /// The connections that are open now stay open, and never carry anything again. New ones work.
    pub fn silence(&self) {
        self.generation.fetch_add(1, Ordering::SeqCst);
    }
}

fn forward(mut from: TcpStream, mut to: TcpStream, is_open: impl Fn() -> bool, on_data: impl Fn()) {
    let _ = to.set_nodelay(true);
    let mut buffer = [0; 16 * 1024];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        on_data();
        if is_open() && to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    if is_open() {
        let _ = to.shutdown(Shutdown::Both);
    }
}
