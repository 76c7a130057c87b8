//! Makes the kubelet's registration calls valid HTTP/2.
//!
//! The kubelet sends the socket's path as `:authority` (kubernetes/kubernetes#109081), and the h2 crate resets such a
//! stream before any handler sees it. Other drivers avoid that with the node-driver-registrar image. Replacing the
//! header keeps the node plugin to one container and one image.

use std::io::{self, ErrorKind};

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

const PREFACE_LENGTH: usize = 24;
const HEADERS: u8 = 0x1;
const END_STREAM: u8 = 0x1;
const END_HEADERS: u8 = 0x4;

/// Copies what a client sends until it closes the connection, with `localhost` as each request's authority.
pub async fn relay(mut client: impl AsyncRead + Unpin, mut server: impl AsyncWrite + Unpin) -> io::Result<()> {
    let mut preface = [0; PREFACE_LENGTH];
    client.read_exact(&mut preface).await?;
    server.write_all(&preface).await?;
    let (mut decoder, mut encoder) = (loona_hpack::Decoder::new(), loona_hpack::Encoder::new());
    // A frame starts with three bytes of length, its type, its flags and four bytes of stream id.
    let mut head = [0; 9];
    while client.read_exact(&mut head).await.is_ok() {
        let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
        client.read_exact(&mut payload).await?;
        if head[3] == HEADERS {
            // gRPC's clients send neither padding nor priority, and these headers fit one frame.
            if head[4] & !END_STREAM != END_HEADERS {
                return Err(io::Error::new(ErrorKind::Unsupported, "a header frame has unexpected flags"));
            }
            let headers = decoder.decode(&payload).map_err(io::Error::other)?;
            payload = encoder.encode(headers.iter().map(|(name, value)| match &name[..] {
                b":authority" => (&name[..], &b"localhost"[..]),
                _ => (&name[..], &value[..]),
            }));
            head[..3].copy_from_slice(&(payload.len() as u32).to_be_bytes()[1..]);
        }
        server.write_all(&[&head[..], &payload].concat()).await?;
    }
    server.shutdown().await
}
