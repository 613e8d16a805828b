mod entra;
mod errors;
mod tokens;

use serde_json::Value;
use understudy_azure::{Assignment, Azure};
use understudy_sim::{Clock, Seed};

const TOKEN: &str = "/metadata/identity/oauth2/token?api-version=2018-02-01&resource=api://app";

/// A VM with the user-assigned identity `web`, and the app `api://app`.
fn vm() -> (Azure, Clock) {
    let clock = Clock::frozen();
    let azure = Azure::start(Seed::new(7), clock.clone()).unwrap();
    azure.attach(azure.new_identity("web", Assignment::User));
    azure.register(azure.new_app("app"));
    (azure, clock)
}

fn http() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([])
}

fn request(azure: &Azure, path: &str) -> reqwest::RequestBuilder {
    http().build().unwrap().get(azure.url() + path)
}

async fn send(request: reqwest::RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    assert_eq!(response.headers()["content-type"].to_str().unwrap().split(';').next(), Some("application/json"));
    (response.status().as_u16(), response.json().await.unwrap())
}

async fn get(azure: &Azure, path: &str) -> (u16, Value) {
    send(request(azure, path).header("Metadata", "True")).await
}

async fn jwt(azure: &Azure, path: &str) -> String {
    let (status, answer) = get(azure, path).await;
    assert_eq!(status, 200, "{answer}");
    answer["access_token"].as_str().unwrap().to_owned()
}

async fn claims(azure: &Azure, path: &str) -> Value {
    jsonwebtoken::dangerous::insecure_decode_claims(jwt(azure, path).await).unwrap()
}
