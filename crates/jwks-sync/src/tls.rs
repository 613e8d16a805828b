//! Certificates from files, for the clients and for the relay.

use std::{fs, path::Path, sync::Arc, time::Duration};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use reqwest::{Certificate, ClientBuilder, Identity};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::ParsedCertificate,
};
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_rustls::TlsAcceptor;

use crate::{Error, file::read_text};

const MOST_CONNECTIONS: usize = 512;
/// For a handshake, and for each request's head.
const CLIENT_PATIENCE: Duration = Duration::from_secs(10);

/// A certificate file and its key file.
pub(crate) type Pair<'a> = (&'a Path, &'a Path);

fn bad(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Setup(format!("{}: {cause}", path.display()))
}

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    read_text(path).map_err(|error| bad(path, error))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect();
    let is_whole = |chain: &Vec<_>| !chain.is_empty() && chain.iter().all(|it| ParsedCertificate::try_from(it).is_ok());
    chain
        .ok()
        .filter(is_whole)
        .ok_or_else(|| bad(path, "no whole certificate in it; give a PEM file with BEGIN CERTIFICATE"))
}

/// Also the check of a client's pair: it fails when the key does not belong to the certificate.
pub(crate) fn server_config((certificate, key): Pair<'_>) -> Result<ServerConfig, Error> {
    let chain = certificates(certificate)?;
    let private = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
        .map_err(|_| bad(key, "no private key in it; give an unencrypted PEM file with BEGIN PRIVATE KEY"))?;
    ServerConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private))
        .map_err(|error| bad(key, format!("not the key of {}: {error}", certificate.display())))
}

/// Trusts the authorities in these files or folders, or with none the system's.
pub(crate) fn client(
    mut builder: ClientBuilder,
    cas: &[&Path],
    pair: Option<Pair<'_>>,
) -> Result<ClientBuilder, Error> {
    let mut roots = Vec::new();
    for ca in cas {
        let listed = fs::read_dir(ca)
            .map(|entries| entries.flatten().map(|entry| entry.path()).filter(|it| it.is_file()).collect());
        for file in listed.unwrap_or_else(|_| vec![ca.to_path_buf()]) {
            for der in certificates(&file)? {
                roots.push(Certificate::from_der(&der).map_err(|error| bad(&file, error))?);
            }
        }
    }
    if !cas.is_empty() {
        builder = builder.tls_certs_only(roots);
    }
    let Some((certificate, key)) = pair else { return Ok(builder) };
    server_config((certificate, key))?;
    let identity = Identity::from_pem(format!("{}\n{}", read(certificate)?, read(key)?).as_bytes());
    Ok(builder.identity(identity.map_err(|error| bad(key, error))?))
}

/// `config` is read for each connection, so a renewed certificate takes effect without a restart.
pub(crate) async fn serve(listener: TcpListener, router: Router, config: Arc<parking_lot::Mutex<Arc<ServerConfig>>>) {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let handshake = tokio::time::timeout(CLIENT_PATIENCE, TlsAcceptor::from(config.lock().clone()).accept(stream));
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(async move {
            let _place = place;
            let Ok(Ok(stream)) = handshake.await else { return };
            let mut server = http1::Builder::new();
            server.timer(TokioTimer::new()).header_read_timeout(CLIENT_PATIENCE);
            // A client that hangs up is not the relay's failure.
            let _ = server.serve_connection(TokioIo::new(stream), service).await;
        });
    }
}
