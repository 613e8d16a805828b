use std::time::Duration;

use axum::{Router, response::IntoResponse};
use understudy_sim::{Clock, Effect, Fault, Listener, TestCa};

fn start(clock: &Clock) -> Listener {
    Listener::start(Router::new().fallback(async || "ok"), clock.clone(), |status| (status, "own").into_response())
        .unwrap()
}

fn client() -> reqwest::ClientBuilder {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none())
}

async fn get(client: reqwest::ClientBuilder, url: String) -> String {
    match client.build().unwrap().get(url).send().await {
        Ok(response) => format!("{} {}", response.status().as_u16(), response.text().await.unwrap()),
        Err(error) => format!("{error:?}"),
    }
}

#[tokio::test]
async fn each_effect_hits_its_route_for_its_count() {
    let listener = start(&Clock::frozen());
    for (effect, expected) in [
        (Effect::status(410), "410 own"),
        (Effect::Status { status: 200, body: Some("{}".into()), retry_after: None }, "200 {}"),
        (Effect::Malformed, "200 <html>"),
        (Effect::Redirect("/b".into()), "307 "),
        (Effect::Reset, "ConnectionReset"),
        (Effect::Refuse, "IncompleteMessage"),
    ] {
        listener.inject(Fault::new(effect).on("/a").times(1));
        assert_eq!(get(client(), listener.url() + "/b").await, "200 ok");
        let answer = get(client(), listener.url() + "/a").await;
        assert!(answer.contains(expected), "{answer}");
        assert_eq!(get(client(), listener.url() + "/a").await, "200 ok");
    }
    assert_eq!(listener.journal().entries().iter().filter(|entry| entry.fault.is_some()).count(), 6);
}

#[tokio::test]
async fn a_closed_port_opens_when_virtual_time_is_up() {
    let clock = Clock::frozen();
    let listener = start(&clock);
    listener.inject(Fault::new(Effect::Refuse).lasting(Duration::from_secs(70)));
    clock.advance(Duration::from_secs(69));
    assert!(get(client(), listener.url()).await.contains("ConnectionRefused"));
    clock.advance(Duration::from_secs(1));
    assert_eq!(get(client(), listener.url()).await, "200 ok");
}

#[tokio::test]
async fn a_held_request_is_answered_when_the_fault_is_lifted() {
    let listener = start(&Clock::frozen());
    listener.inject(Fault::new(Effect::Hang));
    let held = tokio::spawn(get(client(), listener.url()));
    assert!(get(client().timeout(Duration::from_millis(100)), listener.url()).await.contains("TimedOut"));
    assert!(!held.is_finished());
    listener.lift(None);
    assert_eq!(held.await.unwrap(), "200 ok");
}

#[tokio::test]
async fn tls_switches_while_serving() {
    let (listener, ca) = (start(&Clock::frozen()), TestCa::generate());
    let plain = listener.url();
    let trusting = || client().tls_certs_only([reqwest::Certificate::from_pem(ca.pem().as_bytes()).unwrap()]);
    listener.set_tls(Some(ca.tls(&[])));
    assert_eq!(get(trusting(), listener.url()).await, "200 ok");
    assert!(get(client(), listener.url()).await.contains("UnknownIssuer"));
    assert!(get(client(), plain).await.starts_with("400 Client sent an HTTP request"));

    listener.set_tls(Some(ca.mutual_tls(&[])));
    assert!(get(trusting(), listener.url()).await.contains("CertificateRequired"));
    assert!(listener.journal().entries().iter().any(|entry| entry.note.iter().any(|it| it.contains("handshake"))));
    let leaf = ca.issue(&[]);
    let identity = reqwest::Identity::from_pem((leaf.certificate_pem + &leaf.key_pem).as_bytes()).unwrap();
    assert_eq!(get(trusting().identity(identity), listener.url()).await, "200 ok");
}

#[tokio::test]
async fn a_stand_in_passes_faults_and_journal() {
    let listener = start(&Clock::frozen());
    listener.inject(Fault::new(Effect::Refuse));
    let stand_in = listener.stand_in(Router::new().fallback(async || "other"), TestCa::generate().tls(&[]));
    assert_eq!(get(client(), listener.url()).await, "200 other");
    drop(stand_in);
    assert!(get(client(), listener.url()).await.contains("ConnectionRefused"));
    assert_eq!(listener.journal().total(), 0);
}

#[tokio::test]
async fn the_journal_counts_every_request_and_keeps_the_latest() {
    let listener = start(&Clock::frozen());
    let client = client().build().unwrap();
    for index in 0..4100 {
        client.get(format!("{}/{index}", listener.url())).send().await.unwrap();
    }
    let entries = listener.journal().entries();
    assert_eq!((listener.journal().total(), entries.len(), entries[0].path.as_str()), (4100, 4096, "/4"));
}

#[tokio::test]
async fn a_request_that_is_not_http_gets_the_fakes_own_error() {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let listener = start(&Clock::frozen());
    let (mut stream, mut answers) = (tokio::net::TcpStream::connect(listener.address()).await.unwrap(), String::new());
    stream.write_all(b"GET /a HTTP/1.1\r\n\r\nGET /a?resource=<APP> b HTTP/1.1\r\n\r\n").await.unwrap();
    stream.read_to_string(&mut answers).await.unwrap();
    assert!(answers.starts_with("HTTP/1.1 200") && answers.ends_with("\r\n\r\nown"), "{answers}");
    assert_eq!(answers.matches("HTTP/1.1 400").count(), 1);
}
