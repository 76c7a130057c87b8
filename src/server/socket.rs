//! Opens a listening socket. `[::]` stands for every IPv6 and IPv4 address, so that no cluster needs a setting.

use std::io::Result;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 1024;

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    bind(address, TcpSocket::new_v6)?.listen(BACKLOG)
}

fn bind(mut address: SocketAddr, new_v6: fn() -> Result<TcpSocket>) -> Result<TcpSocket> {
    let socket = match address.is_ipv6().then(new_v6) {
        None => TcpSocket::new_v4()?,
        Some(Ok(socket)) => {
            // The default depends on the sysctl net.ipv6.bindv6only.
            SockRef::from(&socket).set_only_v6(false)?;
            socket
        }
        // A kernel that was booted with ipv6.disable=1 has no IPv6 sockets.
        Some(Err(_)) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            address.set_ip(Ipv4Addr::UNSPECIFIED.into());
            TcpSocket::new_v4()?
        }
        Some(Err(error)) => return Err(error),
    };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

/// These sockets never listen, so nothing is exposed beyond loopback.
#[cfg(test)]
mod tests {
    use rustix::io::Errno;

    use super::*;

    const EVERY_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V6(Ipv6Addr::UNSPECIFIED), 0);

    #[test]
    fn every_address_includes_both_families() {
        let socket = bind(EVERY_ADDRESS, TcpSocket::new_v6).expect("a socket");
        assert_eq!(socket.local_addr().expect("an address").ip(), Ipv6Addr::UNSPECIFIED);
        assert!(!SockRef::from(&socket).only_v6().expect("an option"));
    }

    #[test]
    fn without_ipv6_every_address_means_ipv4_and_a_named_one_fails() {
        let unsupported = || Err(Errno::AFNOSUPPORT.into());
        let socket = bind(EVERY_ADDRESS, unsupported).expect("a socket");
        assert_eq!(socket.local_addr().expect("an address").ip(), Ipv4Addr::UNSPECIFIED);
        assert!(bind((Ipv6Addr::LOCALHOST, 0).into(), unsupported).is_err());
    }
}
