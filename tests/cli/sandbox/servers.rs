//! Servers of the tests' own, on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};

/// Answers every request with "hello", and remembers its head. It serves as an upstream proxy too.
pub struct Server {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    pub fn start() -> Self {
        Self::serving(|_| "hello\n".into())
    }

    /// `reply` is given the request's first line.
    pub fn serving(reply: fn(&str) -> String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let mut lines =
                    BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok);
                let mut read_head = || {
                    lines
                        .by_ref()
                        .take_while(|line| !line.is_empty())
                        .collect::<Vec<_>>()
                        .join("\n")
                };
                let head = read_head();
                requests.lock().unwrap().push(head.clone());
                if head.starts_with("CONNECT") {
                    let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                    read_head();
                }
                let body = reply(head.lines().next().unwrap_or_default());
                let _ = write!(
                    client,
                    "HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}
