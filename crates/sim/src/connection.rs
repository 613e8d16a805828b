//! One accepted connection: its handshake, and the faults and journal around each request.

use std::{
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    http::{Method, Request, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::{Effect, Entry, ServedKeys, Tls, listener::Shared, unparsed::OnlyOurAnswers};

const TLS_HANDSHAKE_RECORD: u8 = 0x16;
/// What Go's HTTP server, and so every HashiCorp program, tells a client that forgot TLS.
const PLAIN_TO_TLS: &[u8] = b"HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n";

/// How a listener greets new connections.
#[derive(Clone)]
pub(crate) struct Reception {
    pub router: Router,
    pub tls: Option<Tls>,
    pub standing_in: bool,
}

struct Connection {
    reception: Reception,
    shared: Arc<Shared>,
    /// A second handle on the socket, since hyper owns the first.
    socket: std::os::fd::OwnedFd,
}

pub(crate) async fn serve(stream: TcpStream, reception: Reception, shared: Arc<Shared>, dropped: CancellationToken) {
    let Ok(socket) = rustix::io::fcntl_dupfd_cloexec(&stream, 0) else { return };
    let connection = Connection { reception, shared, socket };
    tokio::select! {
        biased;
        () = dropped.cancelled() => {}
        _ = connection.greet(stream) => {}
    }
}

impl Connection {
    async fn greet(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let Some(tls) = &self.reception.tls else { return self.speak_http(stream).await };
        let mut first = [0];
        if stream.peek(&mut first).await? == 0 {
            return Ok(());
        }
        if first[0] == TLS_HANDSHAKE_RECORD {
            return match TlsAcceptor::from(tls.0.clone()).accept(stream).into_fallible().await {
                Ok(stream) => self.speak_http(stream).await,
                Err((error, stream)) => {
                    self.note_refusal(None, &format!("the TLS handshake failed: {error}"));
                    close_gently(stream).await
                }
            };
        }
        if self.reception.standing_in {
            return self.speak_http(stream).await;
        }
        self.note_refusal(Some(400), "plain HTTP on a TLS port");
        stream.write_all(PLAIN_TO_TLS).await?;
        close_gently(stream).await
    }

    async fn speak_http(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let is_answered = AtomicBool::new(false);
        let service =
            service_fn(async |request| self.answer(request).await.inspect(|_| is_answered.store(true, Relaxed)));
        let guarded = TokioIo::new(OnlyOurAnswers { stream: &mut stream, is_answered: &is_answered });
        let served = http1::Builder::new().title_case_headers(true).serve_connection(guarded, service).await;
        match served {
            Ok(()) => stream.shutdown().await,
            Err(error) if error.is_parse() => {
                self.note_refusal(Some(400), &format!("the request is not valid HTTP: {error}"));
                let (head, body) = (self.shared.error)(StatusCode::BAD_REQUEST).into_parts();
                let body = axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default();
                let kind = head.headers.get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
                let head = format!("Content-Type: {}\r\nContent-Length: {}", kind.unwrap_or("text/plain"), body.len());
                let head = format!("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n{head}\r\n\r\n");
                stream.write_all(&[head.as_bytes(), &body].concat()).await?;
                close_gently(stream).await
            }
            Err(error) => Err(io::Error::other(error)),
        }
    }

    /// Records a client that never got as far as a request.
    fn note_refusal(&self, status: Option<u16>, reason: &str) {
        let entry = Entry::new(Method::CONNECT, &Uri::default());
        self.shared.journal.record(Entry { status, note: Some(reason.to_owned()), ..entry });
    }

    async fn answer(&self, request: Request<Incoming>) -> io::Result<Response> {
        let route = async |request| self.reception.router.clone().oneshot(request).await.into_response();
        if self.reception.standing_in {
            return Ok(route(request).await);
        }
        let Shared { clock, journal, state, .. } = &*self.shared;
        let hit = state.lock().faults.hit(request.uri().path(), clock);
        let fault = hit.as_ref().map(|active| active.fault.effect.name());
        let mut entry = Entry { fault, ..Entry::new(request.method().clone(), request.uri()) };
        let Some(active) = hit else {
            let mut response = route(request).await;
            entry.answer_with(&mut response);
            journal.record(entry);
            return Ok(response);
        };
        // Recorded at once: the client may give up before a held request is answered.
        let canned = self.canned(&active.fault.effect);
        entry.status = canned.as_ref().map(|response| response.status().as_u16());
        if let Effect::Status { status: 200, body: Some(body), .. } = &active.fault.effect {
            entry.keys = Some(ServedKeys { jwks: body.clone().into(), max_age: None });
        }
        let position = journal.record(entry);
        if let Some(response) = canned {
            return Ok(response);
        }
        match active.fault.effect {
            Effect::Hang => active.lifted.cancelled().await,
            Effect::Delay(delay) => tokio::time::sleep(delay).await,
            Effect::Reset => {
                rustix::net::sockopt::set_socket_linger(&self.socket, Some(Duration::ZERO))?;
                return Err(io::ErrorKind::ConnectionReset.into());
            }
            _ => return Err(io::ErrorKind::ConnectionRefused.into()),
        }
        let mut response = route(request).await;
        journal.complete(position, &mut response);
        Ok(response)
    }

    /// The answer of a fault that has one of its own.
    fn canned(&self, effect: &Effect) -> Option<Response> {
        let json = [(header::CONTENT_TYPE, "application/json")];
        Some(match effect {
            Effect::Refuse | Effect::Hang | Effect::Reset | Effect::Delay(_) => return None,
            Effect::Malformed => (json, "<html>not JSON</html>").into_response(),
            Effect::Empty => (json, "").into_response(),
            Effect::Redirect(to) => (StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, to)]).into_response(),
            Effect::Status { status, body, retry_after } => {
                let status = StatusCode::from_u16(*status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
                let mut response = match body {
                    Some(body) => (status, json, body.clone()).into_response(),
                    None => (self.shared.error)(status),
                };
                response.headers_mut().extend(retry_after.map(|wait| (header::RETRY_AFTER, wait.as_secs().into())));
                response
            }
        })
    }
}

/// Closing with unread data sends a reset, which can overtake the alert or answer that explains the refusal.
async fn close_gently(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
    stream.shutdown().await?;
    let _ = tokio::time::timeout(Duration::from_secs(2), tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    Ok(())
}
