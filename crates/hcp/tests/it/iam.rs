use std::time::Duration;

use secrecy::ExposeSecret;
use serde_json::{Value, json};
use understudy_hcp::{ClientError, Method, Role};

use crate::{ANYONE, WHO_AM_I, World, fails};

impl World {
    /// `path` follows the project's resource name, whose slashes are escaped as generated clients do.
    async fn iam(&self, method: Method, path: &str, body: Value) -> Result<Value, ClientError> {
        let [.., (_, project)] = self.hcp.variables();
        self.client.call(method, &format!("/2019-12-10/iam%2Fproject%2F{project}/{path}"), Some(&body)).await
    }
}

const PROVIDERS: &str = "service-principal/runtime/workload-identity-providers";

fn creation(name: &str) -> Value {
    let oidc = json!({"issuer_uri": "https://issuer.example/", "allowed_audiences": null});
    json!({"name": name, "provider": {"conditional_access": ANYONE, "oidc_config": oidc}})
}

#[tokio::test]
async fn a_principal_is_created_keyed_used_and_deleted() {
    let world = World::new().await;
    let create = async || world.iam(Method::POST, "service-principals", json!({"name": "deploy"})).await;
    assert_eq!(create().await.unwrap()["service_principal"]["resource_name"], world.hcp.principal_name("deploy"));
    fails(create().await, r#"[409] {"code":6"#);
    let on = async |method, path: &str| world.iam(method, &format!("service-principal/deploy{path}"), json!({})).await;
    let key = on(Method::POST, "/keys").await.unwrap();
    assert_eq!(on(Method::GET, "").await.unwrap()["keys"], json!([key["key"]]));

    let mut deploy = world.client.clone();
    let [id, secret] = [&key["key"]["client_id"], &key["client_secret"]].map(|text| text.as_str().unwrap().to_owned());
    deploy.env = [("HCP_CLIENT_ID".into(), id.clone()), ("HCP_CLIENT_SECRET".into(), secret)].into();
    assert_eq!(deploy.get(WHO_AM_I).await.unwrap()["principal"]["service"]["name"], "deploy");

    fails(on(Method::DELETE, "").await, r#"[400] {"code":9"#);
    on(Method::DELETE, &format!("/key/{id}")).await.unwrap();
    on(Method::DELETE, "").await.unwrap();
    fails(on(Method::GET, "").await, "[404]");
    create().await.unwrap();
    fails(deploy.get(WHO_AM_I).await, "that was deleted");
}

#[tokio::test]
async fn providers_are_created_paged_updated_and_deleted() {
    let world = World::new().await;
    let created = world.iam(Method::POST, PROVIDERS, creation("other")).await.unwrap();
    let echoed = json!({"issuer_uri": "https://issuer.example/", "allowed_audiences": []});
    assert_eq!(created["provider"]["oidc_config"], echoed);
    let list = async |query| world.iam(Method::GET, &format!("{PROVIDERS}?pagination.{query}"), json!({})).await;
    let first = list("page_size=1".to_owned()).await.unwrap();
    let next = format!("next_page_token={}", first["pagination"]["next_page_token"].as_str().unwrap());
    assert_eq!(list(next).await.unwrap()["providers"], json!([created["provider"]]));
    fails(list("page_size=many".into()).await, "[400]");

    let other = "service-principal/runtime/workload-identity-provider/other";
    let masked =
        world.iam(Method::PATCH, &format!("{other}?update_mask=description"), json!({"description": "d"})).await;
    assert_eq!(masked.unwrap()["provider"]["oidc_config"], echoed);
    let replaced = world.iam(Method::PATCH, other, creation("")["provider"].clone()).await.unwrap();
    assert_eq!(replaced, created);

    world.iam(Method::DELETE, &other.replace("other", "azure"), json!({})).await.unwrap();
    assert_eq!(list("page_size=0".into()).await.unwrap()["providers"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn an_invalid_provider_is_refused_at_creation() {
    let world = World::new().await;
    for (pointer, value, expected) in [
        ("/name", json!("ab"), "3 to 36 characters"),
        ("/name", json!("-abc"), "name must match"),
        ("/provider/conditional_access", json!(""), "5 to 511"),
        ("/provider/conditional_access", json!("jwt_claims.sub = 1"), "conditional_access: at byte"),
        ("/provider/oidc_config", Value::Null, "exactly one of"),
        ("/provider/oidc_config/issuer_uri", json!("http://issuer.example"), "https URL"),
        ("/provider/oidc_config/allowed_audiences", json!(vec!["a"; 17]), "at most 16"),
    ] {
        let mut body = creation("other");
        *body.pointer_mut(pointer).unwrap() = value;
        fails(world.iam(Method::POST, PROVIDERS, body).await, expected);
    }
}

#[tokio::test]
async fn reading_takes_a_role_and_managing_takes_admin() {
    let world = World::new().await;
    world.hcp.create_channel("demo", "latest");
    let [_, _, (_, organization), (_, project)] = world.hcp.variables();
    let channel =
        format!("/packer/2023-01-01/organizations/{organization}/projects/{project}/buckets/demo/channels/latest");
    fails(world.client.get(&format!("/2019-12-10/iam/organization/{organization}/service-principals")).await, "[403]");
    world.hcp.save_principal("runtime", Some(Role::Contributor)).unwrap();
    assert_eq!(world.client.get(&channel).await.unwrap()["channel"]["version"]["status"], "VERSION_ACTIVE");
    fails(world.client.get(&format!("{channel}x")).await, "[404]");
    fails(world.iam(Method::POST, PROVIDERS, creation("other")).await, "this call needs Admin");
    world.hcp.save_principal("runtime", None).unwrap();
    fails(world.client.get(&channel).await, r#"[403] {"code":7"#);
    world.client.get(WHO_AM_I).await.unwrap();
}

#[tokio::test]
async fn a_key_in_the_form_buys_a_token_for_an_hour() {
    let world = World::new().await;
    let key = world.hcp.create_key("runtime").unwrap();
    let form = [
        ("grant_type", "client_credentials"),
        ("audience", "https://api.hashicorp.cloud"),
        ("client_id", &key.client_id),
        ("client_secret", key.client_secret.expose_secret()),
    ];
    let post = async |form| world.http().post(world.hcp.url() + "/oauth/token").form(form).send().await.unwrap();
    assert_eq!(post(&form[1..]).await.json::<Value>().await.unwrap()["error"], "unsupported_grant_type");
    let answer: Value = post(&form[..]).await.json().await.unwrap();
    assert_eq!((&answer["expires_in"], &answer["token_type"]), (&json!(3600), &json!("bearer")));
    for expected in [200, 401] {
        let call = world.http().get(world.hcp.url() + WHO_AM_I).bearer_auth(answer["access_token"].as_str().unwrap());
        assert_eq!(call.send().await.unwrap().status(), expected);
        world.clock.advance(Duration::from_secs(3600));
    }
}
