//! Reads the PROXY protocol's header, by which a TCP load balancer names the real client.

use std::io;
use std::net::SocketAddr;

use ppp::{HeaderResult, v1, v2};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

/// Shorter than any header, and enough to tell the versions apart.
const START_BYTES: usize = 8;
const V1_MAX_BYTES: usize = 107;
const V2_FIXED_BYTES: usize = 16;

/// Takes the header and not a byte more. `None` is the balancer's own health check.
pub async fn read(socket: &mut TcpStream) -> io::Result<Option<SocketAddr>> {
    let mut header = vec![0; START_BYTES];
    socket.read_exact(&mut header).await?;
    if header.starts_with(b"PROXY ") {
        while !header.ends_with(b"\n") && header.len() < V1_MAX_BYTES {
            let mut ahead = [0; V1_MAX_BYTES];
            let arrived = socket.peek(&mut ahead).await?;
            let length = memchr::memchr(b'\n', &ahead[..arrived]).map_or(arrived.max(1), |end| end + 1);
            read_more(socket, &mut header, length).await?;
        }
    } else if v2::PROTOCOL_PREFIX.starts_with(&header) {
        read_more(socket, &mut header, V2_FIXED_BYTES - START_BYTES).await?;
        let length = u16::from_be_bytes([header[14], header[15]]);
        read_more(socket, &mut header, length.into()).await?;
    }
    Ok(match HeaderResult::parse(&header) {
        HeaderResult::V1(Ok(header)) => match header.addresses {
            v1::Addresses::Tcp4(pair) => Some((pair.source_address, pair.source_port).into()),
            v1::Addresses::Tcp6(pair) => Some((pair.source_address, pair.source_port).into()),
            v1::Addresses::Unknown => None,
        },
        HeaderResult::V2(Ok(header)) => match (header.command, header.addresses) {
            (v2::Command::Proxy, v2::Addresses::IPv4(pair)) => Some((pair.source_address, pair.source_port).into()),
            (v2::Command::Proxy, v2::Addresses::IPv6(pair)) => Some((pair.source_address, pair.source_port).into()),
            _ => None,
        },
        _ => return Err(io::ErrorKind::InvalidData.into()),
    })
}

async fn read_more(socket: &mut TcpStream, header: &mut Vec<u8>, length: usize) -> io::Result<()> {
    let start = header.len();
    header.resize(start + length, 0);
    socket.read_exact(&mut header[start..]).await.map(drop)
}
