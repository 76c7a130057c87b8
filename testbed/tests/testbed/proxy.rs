//! The proxy that stands in for a Service.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use podsmith_testbed::{Proxy, free_port};

/// Sends its tag to each client, then echoes.
fn backend(tag: u8) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || (&client).write_all(&[tag]).and_then(|()| io::copy(&mut &client, &mut &client)));
        }
    });
    Ok(port)
}

fn next_byte(mut connection: &TcpStream) -> Option<u8> {
    let mut byte = [0];
    connection.read_exact(&mut byte).ok().map(|()| byte[0])
}

#[test]
fn connections_take_turns_skip_dead_backends_and_can_be_cut() {
    let (a, b) = (backend(b'a').unwrap(), backend(b'b').unwrap());
    let proxy = Proxy::start(&[a, free_port(), b]);
    let connect = || TcpStream::connect(("127.0.0.1", proxy.port())).unwrap();

    let connections = [connect(), connect(), connect()];
    assert_eq!(connections.each_ref().map(next_byte), b"aba".map(Some));
    assert_eq!([a, b].map(|port| proxy.connections_to(port)), [2, 1]);

    proxy.set_backends(&[b]);
    (&connections[0]).write_all(b"x").unwrap();
    assert_eq!(next_byte(&connections[0]), Some(b'x'));

    proxy.cut();
    assert_eq!(connections.each_ref().map(next_byte), [None; 3]);
    assert_eq!([next_byte(&connect()), next_byte(&connect())], [Some(b'b'); 2]);
}
