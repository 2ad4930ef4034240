//! A TCP proxy whose connections can go silent, as behind a firewall that has forgotten them, and that can spoil single
//! requests.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use crate::requests::{Fault, Protocol, find};

/// Longer than other requests take to overtake.
const DELAY: Duration = Duration::from_secs(2);

/// Forwards a loopback port until the process ends. Clones are one proxy.
#[derive(Clone)]
pub struct Proxy {
    /// Where it listens, on 127.0.0.1.
    pub port: u16,
    protocol: Option<Protocol>,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    generation: AtomicU32,
    round_trips: AtomicU32,
    /// Each is for the next request that holds its text.
    faults: Mutex<Vec<(String, Fault)>>,
}

impl Proxy {
    /// Starts forwarding to a port of 127.0.0.1.
    pub fn start(target: u16) -> Self {
        Self::listen(None, target)
    }

    /// As [`start`](Self::start), for a proxy that can [`spoil`](Self::spoil) requests.
    pub fn speaking(protocol: Protocol, target: u16) -> Self {
        Self::listen(Some(protocol), target)
    }

    /// How often a server has begun to answer its client.
    pub fn round_trips(&self) -> u32 {
        self.state.round_trips.load(Ordering::SeqCst)
    }

    /// The connections that are open now stay open, and never carry anything again. New ones work.
    pub fn silence(&self) {
        self.state.generation.fetch_add(1, Ordering::SeqCst);
    }

    /// Spoils the next request that holds this text.
    pub fn spoil(&self, text: &str, fault: Fault) {
        self.state
            .faults
            .lock()
            .unwrap()
            .push((text.to_owned(), fault));
    }

    /// Whether no fault waits for a request with this text.
    pub fn has_spoilt(&self, text: &str) -> bool {
        !self
            .state
            .faults
            .lock()
            .unwrap()
            .iter()
            .any(|(wanted, _)| wanted == text)
    }

    fn listen(protocol: Option<Protocol>, target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            protocol,
            state: Arc::default(),
        };
        let serving = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else {
                    continue;
                };
                let born = serving.state.generation.load(Ordering::SeqCst);
                let is_asked = Arc::new(AtomicBool::new(false));
                let asking = (
                    client.try_clone().unwrap(),
                    server.try_clone().unwrap(),
                    true,
                );
                for (from, to, is_client) in [asking, (server, client, false)] {
                    let _ = to.set_nodelay(true);
                    let (proxy, is_asked) = (serving.clone(), Arc::clone(&is_asked));
                    let leg = Leg {
                        proxy,
                        to: Arc::new(to.into()),
                        is_client,
                        is_asked,
                        born,
                    };
                    thread::spawn(move || leg.forward(from));
                }
            }
        });
        proxy
    }
}

/// One direction of one connection.
struct Leg {
    proxy: Proxy,
    to: Arc<Mutex<TcpStream>>,
    is_client: bool,
    is_asked: Arc<AtomicBool>,
    born: u32,
}

impl Leg {
    fn forward(&self, mut from: TcpStream) {
        let (mut buffer, mut waiting) = ([0; 16 * 1024], Vec::new());
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if self.is_asked.swap(self.is_client, Ordering::SeqCst) && !self.is_client {
                self.proxy.state.round_trips.fetch_add(1, Ordering::SeqCst);
            }
            waiting.extend(&buffer[..length]);
            let passed = self.pass(&mut waiting);
            if self.is_open() && self.to.lock().unwrap().write_all(&passed).is_err() {
                break;
            }
        }
        if self.is_open() {
            let _ = self.to.lock().unwrap().shutdown(Shutdown::Both);
        }
    }

    /// Takes the whole requests or answers, and gives what is to be sent on now.
    fn pass(&self, waiting: &mut Vec<u8>) -> Vec<u8> {
        let protocol = self
            .proxy
            .protocol
            .filter(|protocol| self.is_client || *protocol == Protocol::Kafka);
        let Some(protocol) = protocol else {
            return std::mem::take(waiting);
        };
        let mut passed = Vec::new();
        while let Some(length) = protocol.first_request(waiting) {
            let mut message: Vec<_> = waiting.drain(..length).collect();
            match self.take_fault(&message) {
                Some(Fault::Drop) => continue,
                Some(Fault::Delay) => {
                    let to = Arc::clone(&self.to);
                    thread::spawn(move || {
                        thread::sleep(DELAY);
                        let _ = to.lock().unwrap().write_all(&message);
                    });
                    continue;
                }
                Some(Fault::Refuse) => protocol.misaddress(&mut message),
                None if !self.is_client && protocol.restate(&mut message) => thread::sleep(DELAY),
                None => {}
            }
            passed.extend(message);
        }
        passed
    }

    fn take_fault(&self, request: &[u8]) -> Option<Fault> {
        let mut faults = self.proxy.state.faults.lock().unwrap();
        let is_meant =
            |(text, _): &(String, _)| self.is_client && find(request, text.as_bytes()).is_some();
        let index = faults.iter().position(is_meant)?;
        Some(faults.remove(index).1)
    }

    fn is_open(&self) -> bool {
        self.proxy.state.generation.load(Ordering::SeqCst) == self.born
    }
}
