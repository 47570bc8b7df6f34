use std::io::{self, Read};
use std::net::{Shutdown, TcpStream};

/// Copies both ways until both have ended. The client's side is read from `request`.
pub fn relay(mut request: impl Read + Send, mut client: &TcpStream, mut server: &TcpStream) {
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let _ = io::copy(&mut request, &mut server);
            let _ = server.shutdown(Shutdown::Write);
        });
        let ended = io::copy(&mut server, &mut client);
        let _ = client.shutdown(if ended.is_ok() { Shutdown::Write } else { Shutdown::Both });
    });
}
