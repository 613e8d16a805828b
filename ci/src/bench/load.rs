//! A load generator for loopback. It is kept lean, because it shares the cores with what it measures.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

/// One kept-alive connection to `http://127.0.0.1:<port>/<prefix>`.
pub struct Connection {
    stream: BufReader<TcpStream>,
    prefix: String,
    body: Vec<u8>,
}

pub struct Request {
    pub method: &'static str,
    pub path: String,
    /// Whole lines, each ending in CRLF.
    pub headers: &'static str,
    pub body: &'static str,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        Self { method: "GET", path: path.into(), headers: "", body: "" }
    }
}

impl Connection {
    pub fn open(url: &str) -> Result<Self> {
        let rest = url.strip_prefix("http://127.0.0.1:").context("load goes to loopback only")?;
        let (port, prefix) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let stream = TcpStream::connect(("127.0.0.1", port.parse()?))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(Duration::from_secs(30)))?;
        Ok(Self { stream: BufReader::new(stream), prefix: prefix.to_owned(), body: Vec::new() })
    }

    /// The body of a 200.
    pub fn ask(&mut self, request: &Request) -> Result<&[u8]> {
        self.send(request)?;
        self.receive()
    }

    fn send(&mut self, Request { method, path, headers, body }: &Request) -> Result<()> {
        let head = format!("Host: localhost\r\n{headers}Content-Length: {}\r\n", body.len());
        Ok(self
            .stream
            .get_mut()
            .write_all(format!("{method} {}{path} HTTP/1.1\r\n{head}\r\n{body}", self.prefix).as_bytes())?)
    }

    fn receive(&mut self) -> Result<&[u8]> {
        let (mut line, mut length) = (String::new(), 0);
        self.stream.read_line(&mut line)?;
        ensure!(line.starts_with("HTTP/1.1 200"), "the server answered {line:?}");
        while line.len() > 2 {
            line.clear();
            self.stream.read_line(&mut line)?;
            length = line.strip_prefix("Content-Length:").map_or(Ok(length), |value| value.trim().parse())?;
        }
        self.body.resize(length, 0);
        self.stream.read_exact(&mut self.body)?;
        Ok(&self.body)
    }
}

/// Sends `count` requests, one at a time on each of 16 connections. Returns requests a second.
pub fn rate(url: &str, count: usize, request: impl Fn(usize) -> Request) -> Result<f64> {
    const CONNECTIONS: usize = 16;
    let mut connections = (0..CONNECTIONS).map(|_| Connection::open(url)).collect::<Result<Vec<_>>>()?;
    let started = Instant::now();
    for number in 0..count + CONNECTIONS {
        let connection = &mut connections[number % CONNECTIONS];
        if number >= CONNECTIONS {
            connection.receive()?;
        }
        if number < count {
            connection.send(&request(number))?;
        }
    }
    Ok(count as f64 / started.elapsed().as_secs_f64())
}
