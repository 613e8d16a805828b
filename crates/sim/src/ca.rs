use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer},
    server::WebPkiClientVerifier,
};

const SOUND: &str = "fixed parameters make a valid certificate";

/// A certificate authority for one run. Programs are told to trust it, so its key is random and never leaves memory.
#[derive(Clone)]
pub struct TestCa(Arc<CertifiedIssuer<'static, KeyPair>>);

/// A leaf for `127.0.0.1` and `localhost`, good for servers and clients.
pub struct Certificate {
    pub certificate_pem: String,
    pub key_pem: String,
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
}

/// A listener's TLS settings.
#[derive(Clone)]
pub struct Tls(pub(crate) Arc<ServerConfig>);

impl TestCa {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Understudy test CA");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        Self(Arc::new(CertifiedIssuer::self_signed(params, KeyPair::generate().expect(SOUND)).expect(SOUND)))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A leaf that also covers the ASCII host names in `names`.
    pub fn issue(&self, names: &[&str]) -> Certificate {
        let names: Vec<_> = ["127.0.0.1", "localhost"].iter().chain(names).map(|name| name.to_string()).collect();
        let mut params = CertificateParams::new(names).expect("host names are ASCII");
        params.distinguished_name.push(DnType::CommonName, "Understudy fake");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        // Python 3.13 refuses a leaf without it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().expect(SOUND);
        let certificate = params.signed_by(&key, &self.0).expect(SOUND);
        Certificate {
            certificate_pem: certificate.pem(),
            key_pem: key.serialize_pem(),
            chain: vec![certificate.der().clone()],
            key: PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        }
    }

    pub fn tls(&self, names: &[&str]) -> Tls {
        self.server_config(names, None)
    }

    /// TLS that demands a client certificate from this CA.
    pub fn mutual_tls(&self, names: &[&str]) -> Tls {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).expect(SOUND);
        self.server_config(names, Some(roots))
    }

    fn server_config(&self, names: &[&str], client_roots: Option<RootCertStore>) -> Tls {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = match client_roots {
            Some(roots) => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build(),
            None => Ok(WebPkiClientVerifier::no_client_auth()),
        };
        let leaf = self.issue(names);
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("aws-lc supports the default versions")
            .with_client_cert_verifier(verifier.expect(SOUND))
            .with_single_cert(leaf.chain, leaf.key)
            .expect(SOUND);
        Tls(Arc::new(config))
    }
}
