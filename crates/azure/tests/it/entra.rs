use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::prelude::*;
use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use serde_json::Value;
use understudy_azure::TokenVersion;

use crate::{TOKEN, get, jwt, request, send, vm};

const DISCOVERY: &str = ".well-known/openid-configuration";

#[tokio::test]
async fn discovery_leads_to_the_key_that_verifies_a_token() {
    let (azure, _) = vm();
    let (_, document) = get(&azure, &format!("/{}//{DISCOVERY}", azure.tenant_id())).await;
    let keys_path = document["jwks_uri"].as_str().unwrap().strip_prefix(&azure.url()).unwrap();
    let keys: JwkSet = serde_json::from_value(get(&azure, keys_path).await.1).unwrap();
    let jwt = jwt(&azure, TOKEN).await;
    let key = keys.find(&jsonwebtoken::decode_header(&jwt).unwrap().kid.unwrap()).unwrap();
    let mut validation = Validation::new(Algorithm::RS256);
    validation.set_audience(&["api://app"]);
    validation.set_issuer(&[document["issuer"].as_str().unwrap()]);
    jsonwebtoken::decode::<Value>(&jwt, &DecodingKey::from_jwk(key).unwrap(), &validation).unwrap();
    assert!(jsonwebtoken::decode::<Value>(&jwt, &DecodingKey::from_jwk(&keys.keys[0]).unwrap(), &validation).is_err());
}

#[tokio::test]
async fn under_its_public_name_discovery_points_to_the_shared_host() {
    let (azure, _) = vm();
    let tenant = azure.tenant_id();
    let public = async |path: String| send(request(&azure, &path).header("Host", "sts.windows.net")).await.1;
    let v1 = public(format!("/{tenant}/{DISCOVERY}")).await;
    assert_eq!(v1["jwks_uri"], "https://login.microsoftonline.com/common/discovery/keys");
    let v2 = public(format!("/{tenant}/v2.0/{DISCOVERY}")).await;
    assert_eq!(v2["jwks_uri"], format!("https://login.microsoftonline.com/{tenant}/discovery/v2.0/keys"));
    assert_eq!(v2["issuer"], azure.issuer(TokenVersion::V2));
    assert_eq!(public(format!("/common/{DISCOVERY}")).await["issuer"], "https://sts.windows.net/{tenantid}/");
    assert_eq!(public(format!("/elsewhere/{DISCOVERY}")).await["error"], "invalid_tenant");
}

#[tokio::test]
async fn keys_carry_a_certificate_and_no_algorithm_and_follow_from_the_seed() {
    let (azure, _) = vm();
    let (_, keys) = get(&azure, "/common/discovery/keys").await;
    let key = &keys["keys"][0];
    let certificate = BASE64_STANDARD.decode(key["x5c"][0].as_str().unwrap()).unwrap();
    let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, &certificate));
    assert_eq!([&key["kid"], &key["x5t"]], [&thumbprint; 2]);
    assert!(key["alg"].is_null() && key["issuer"].is_null());
    assert!(get(&azure, "/common/discovery/v2.0/keys").await.1["keys"][0]["issuer"].is_string());
    assert_eq!(get(&vm().0, "/common/discovery/keys").await.1, keys);
}
