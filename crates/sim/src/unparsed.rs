//! hyper answers a request that it cannot parse by itself, with an empty body. A fake has to give its own kind of error.

use std::{
    io,
    pin::Pin,
    sync::atomic::{AtomicBool, Ordering},
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

/// A stream that drops the head of any answer that no handler was asked for.
pub(crate) struct OnlyOurAnswers<'a, S> {
    pub stream: &'a mut S,
    /// Set when a handler has answered, and cleared when that answer starts to go out.
    pub is_answered: &'a AtomicBool,
}

impl<S: AsyncRead + Unpin> AsyncRead for OnlyOurAnswers<'_, S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_read(context, into)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for OnlyOurAnswers<'_, S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if !self.is_answered.load(Ordering::Relaxed) && bytes.starts_with(b"HTTP/1.1 4") {
            return Poll::Ready(Ok(bytes.len()));
        }
        let written = std::task::ready!(Pin::new(&mut *self.stream).poll_write(context, bytes));
        self.is_answered.store(false, Ordering::Relaxed);
        Poll::Ready(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *self.stream).poll_flush(context)
    }

    /// The connection closes the stream itself, after its own last word.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
