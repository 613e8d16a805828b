//! Carries a program's connections to the fakes, and nowhere else.

use std::{io, net::SocketAddr};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

const LONGEST_HEAD: u64 = 64 << 10;
const REFUSED: &[u8] = b"HTTP/1.1 403 Only the fakes can be reached through this proxy\r\nContent-Length: 0\r\n\r\n";

/// Connects everything that arrives at `listener` to `fake`.
pub(super) async fn forward(listener: TcpListener, fake: SocketAddr) {
    accept(listener, |client| splice(client, &[], fake)).await;
}

/// An HTTP proxy. Plain requests go to the fake IMDS, which refuses other hosts; a tunnel leads only to the fake HCP.
pub(super) async fn proxy(listener: TcpListener, imds: SocketAddr, hcp: SocketAddr) {
    accept(listener, |client| async move {
        let (mut client, mut line) = (BufReader::new(client).take(LONGEST_HEAD), String::new());
        client.read_line(&mut line).await?;
        let Some(target) = line.strip_prefix("CONNECT ") else {
            return splice(client.into_inner(), line.as_bytes(), imds).await;
        };
        let leads_to_hcp = target.split(' ').next() == Some(&hcp.to_string());
        while client.read_line(&mut line).await? > "\r\n".len() {}
        let mut client = client.into_inner();
        if !leads_to_hcp {
            return client.write_all(REFUSED).await;
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        splice(client, &[], hcp).await
    })
    .await;
}

/// Its connections end when the returned future is dropped.
async fn accept<F: Future<Output = io::Result<()>> + Send + 'static>(
    listener: TcpListener,
    serve: impl Fn(TcpStream) -> F,
) {
    let mut connections = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        while connections.try_join_next().is_some() {}
        let _ = client.set_nodelay(true);
        connections.spawn(serve(client));
    }
}

async fn splice(
    mut client: impl AsyncRead + AsyncWrite + Unpin,
    already_read: &[u8],
    fake: SocketAddr,
) -> io::Result<()> {
    let mut fake = TcpStream::connect(fake).await?;
    fake.set_nodelay(true)?;
    fake.write_all(already_read).await?;
    tokio::io::copy_bidirectional(&mut client, &mut fake).await.map(drop)
}
