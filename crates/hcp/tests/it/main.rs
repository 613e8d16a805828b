mod client;
mod exchange;
mod files;
mod iam;

use serde_json::Value;
use tempfile::TempDir;
use understudy_azure::{Assignment, Azure, PUBLIC_ORIGINS, TokenVersion};
use understudy_hcp::{Client, ClientError, CredentialFile, Hcp, Provider, Role, Source};
use understudy_sim::{Clock, Seed, TestCa};

const WHO_AM_I: &str = "/iam/2019-12-10/caller-identity";
const ANYONE: &str = "jwt_claims.sub is not empty";

/// A VM whose credential file signs it in as the Admin `runtime`.
struct World {
    azure: Azure,
    hcp: Hcp,
    clock: Clock,
    client: Client,
    provider: String,
    home: TempDir,
}

impl World {
    async fn new() -> Self {
        let (seed, clock, home) = (Seed::new(7), Clock::frozen(), TempDir::new().unwrap());
        let azure = Azure::start(seed, clock.clone()).unwrap();
        azure.attach(azure.new_identity("web", Assignment::User));
        azure.register(azure.new_app("app"));
        azure.ready().await;
        let hcp = Hcp::start(seed, clock.clone(), &TestCa::generate()).unwrap();
        hcp.resolve(&PUBLIC_ORIGINS, &azure.url());
        hcp.save_principal("runtime", Some(Role::Admin)).unwrap();
        let trust = Provider::oidc(&azure.issuer(TokenVersion::V1), &["api://app"], ANYONE);
        let provider = hcp.save_provider("runtime", "azure", trust).unwrap();
        let world = Self { client: hcp.client(home.path()), azure, hcp, clock, provider, home };
        world.write(&world.provider, Source::azure("api://app", None));
        world
    }

    fn write(&self, provider: &str, source: Source) {
        CredentialFile::workload(provider, source).unwrap().write(&self.client.credential_path()).unwrap();
    }

    /// Calls the API with an empty cache.
    async fn afresh(&self, provider: &str, source: Source) -> Result<Value, ClientError> {
        self.write(provider, source);
        let _ = std::fs::remove_file(self.client.cache_path());
        self.client.get(WHO_AM_I).await
    }

    fn sign_ins(&self) -> usize {
        self.hcp.listener().journal().entries().iter().filter(|entry| entry.path.ends_with("token")).count()
    }

    fn http(&self) -> reqwest::Client {
        let ca = reqwest::Certificate::from_pem(self.hcp.ca().pem().as_bytes()).unwrap();
        reqwest::Client::builder().no_proxy().tls_certs_only([ca]).build().unwrap()
    }

    async fn jwt(&self) -> String {
        let answer = self.http().get(self.azure.token_url("api://app")).header("Metadata", "true").send().await;
        answer.unwrap().json::<Value>().await.unwrap()["access_token"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
fn fails<T>(result: Result<T, impl ToString>, expected: &str) {
    let error = result.err().unwrap_or_else(|| panic!("succeeded instead of: {expected}")).to_string();
    assert!(error.contains(expected) && !error.contains("eyJ"), "{error}");
}
