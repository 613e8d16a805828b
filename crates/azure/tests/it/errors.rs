use std::time::Duration;

use serde_json::Value;
use understudy_azure::{App, Assignment, ListedError};
use understudy_sim::{Effect, Fault};

use crate::{TOKEN, get, http, request, send, vm};

#[track_caller]
fn check((status, body): (u16, Value), expected: &str) {
    let found = format!("{status} {} {}", body["error"].as_str().unwrap(), body["error_description"].as_str().unwrap());
    assert!(found.starts_with(expected), "{found}");
}

#[tokio::test]
async fn a_malformed_request_gets_the_error_that_imds_gives() {
    let (azure, _) = vm();
    let bare = "/metadata/identity/oauth2/token";
    check(send(request(&azure, bare)).await, "400 invalid_request Required metadata header not specified");
    check(send(request(&azure, TOKEN).header("Metadata", "no")).await, "400 invalid_request Required metadata");
    let forwarded = request(&azure, TOKEN).header("metadata", "true").header("X-Forwarded-For", "10.0.0.1");
    check(send(forwarded).await, "400 invalid_request Requests with the header X-Forwarded-For");
    check(send(http().build().unwrap().post(azure.url() + TOKEN)).await, "405 invalid_request");
    for (path, expected) in [
        (bare.to_owned(), "400 invalid_request Required query variable 'api-version' is missing"),
        (format!("{bare}?api-version=2019-08-01"), "400 invalid_request Required query variable 'resource' is missing"),
        (TOKEN.replace("2018-02-01", "2017-12-01"), "400 invalid_request Query variable 'api-version' must"),
        (TOKEN.replace("2018-02-01", "%ff"), "400 invalid_request Query variable 'api-version' must"),
        (format!("{TOKEN}&resource=b"), "400 invalid_request Query variable 'resource' is specified more"),
        (format!("{TOKEN}&client_id=a&object_id=b"), "400 invalid_request Only one of"),
        (format!("{TOKEN}&client_id=a"), "400 invalid_request Identity not found"),
        (format!("{TOKEN}x"), "400 invalid_resource AADSTS500011: The resource principal named api://appx was not"),
        (TOKEN.to_owned() + &"x".repeat(9000), "400 invalid_request The request URI is longer"),
        ("/oauth2/token".into(), "401 unknown_source Unknown Source /oauth2/token"),
        ("/metadata/nothing".into(), "404 not_found"),
        ("/".into(), "404 not_found"),
    ] {
        check(get(&azure, &path).await, expected);
    }
}

#[tokio::test]
async fn the_manuals_codes_are_a_switch() {
    let (azure, _) = vm();
    azure.configure(|settings| settings.documented_errors = true);
    check(send(request(&azure, TOKEN)).await, "400 bad_request_102");
    check(get(&azure, &format!("{TOKEN}x")).await, "400 invalid_resource AADSTS50001: ");
}

#[tokio::test]
async fn an_unassigned_or_ambiguous_identity_is_refused() {
    let (azure, _) = vm();
    azure.register(App { assignment_required: true, ..azure.new_app("app") });
    check(get(&azure, TOKEN).await, "400 invalid_grant AADSTS501051:");
    azure.attach(azure.new_identity("other", Assignment::User));
    check(get(&azure, TOKEN).await, "400 invalid_request Multiple user assigned identities exist");
}

#[tokio::test]
async fn faults_answer_in_the_shape_of_imds() {
    let (azure, _) = vm();
    for (effect, expected) in [
        (Effect::status(404), "404 not_found"),
        (Effect::status(410), "410 gone"),
        (Effect::status(429), "429 too_many_requests Temporarily throttled, too many requests"),
        (Effect::status(500), "500 unknown Failed to retrieve token from the Active directory"),
        (ListedError::UnauthorizedClient.effect(), "400 unauthorized_client"),
        (ListedError::AccessDenied.effect(), "400 access_denied"),
        (ListedError::UnsupportedResponseType.effect(), "400 unsupported_response_type"),
        (ListedError::InvalidScope.effect(), "400 invalid_scope"),
    ] {
        azure.listener().inject(Fault::new(effect).times(1));
        check(get(&azure, TOKEN).await, expected);
    }
}

#[tokio::test]
async fn rate_limits_count_tokens_and_the_rest_apart() {
    let (azure, clock) = vm();
    azure.configure(|settings| settings.rate_limits = true);
    for (path, limit) in [(TOKEN, 20), ("/metadata/versions", 5)] {
        for _ in 0..limit {
            assert_eq!(get(&azure, path).await.0, 200);
        }
        check(get(&azure, path).await, "429");
    }
    clock.advance(Duration::from_secs(1));
    assert_eq!(get(&azure, TOKEN).await.0, 200);
}

/// Written by hand, so that no client library could take these addresses for a destination.
#[tokio::test]
async fn as_a_proxy_it_answers_for_imds_and_forwards_nothing() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    let ((azure, _), (other, _)) = (vm(), vm());
    for (origin, status) in [("http://169.254.169.254".into(), 200), (azure.url(), 200), (other.url(), 403)] {
        let mut stream = tokio::net::TcpStream::connect(azure.listener().address()).await.unwrap();
        let request = format!("GET {origin}{TOKEN} HTTP/1.1\r\nMetadata: true\r\nConnection: close\r\n\r\n");
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains("Server: IMDS/"), "{answer}");
    }
    assert_eq!(other.listener().journal().total(), 0);
}

#[tokio::test]
async fn instance_paths_walk_the_document() {
    let (azure, _) = vm();
    let at = |path: &str| format!("/metadata/instance{path}?api-version=2021-02-01");
    assert_eq!(get(&azure, &at("")).await.1["compute"]["location"], "westeurope");
    let leaf = request(&azure, &(at("/compute/name") + "&format=text")).header("Metadata", "true");
    assert_eq!(leaf.send().await.unwrap().text().await.unwrap(), "understudy");
    assert_eq!(get(&azure, &at("/compute/name")).await.0, 400);
    assert_eq!(get(&azure, &at("/compute/nothing")).await.0, 404);
    assert_eq!(get(&azure, "/metadata/instance").await.1["newest-versions"][0], "2025-04-07");
}
