use std::time::Duration;

use serde_json::{Value, json};
use understudy_azure::{App, Assignment, TokenVersion};

use crate::{TOKEN, claims, get, jwt, vm};

const HOUR: Duration = Duration::from_secs(3600);

#[tokio::test]
async fn the_answer_holds_strings_and_a_day_backdated_by_five_minutes() {
    let (azure, _) = vm();
    let (_, answer) = get(&azure, TOKEN).await;
    assert!(answer.as_object().unwrap().values().all(Value::is_string));
    let number = |name: &str| answer[name].as_str().unwrap().parse::<i64>().unwrap();
    assert_eq!((number("expires_in"), number("expires_on") - number("not_before")), (86400, 86700));
    assert_eq!((&answer["resource"], &answer["token_type"]), (&json!("api://app"), &json!("Bearer")));
    let claims = claims(&azure, TOKEN).await;
    assert_eq!((&claims["exp"], &claims["iat"]), (&json!(number("expires_on")), &json!(number("not_before"))));
}

#[tokio::test]
async fn the_app_decides_the_token_version() {
    let (azure, _) = vm();
    azure.configure(|settings| settings.token_cache = false);
    let (web, app, tenant) = (&azure.identities()[0], azure.new_app("app"), azure.tenant_id());
    let header = async || jsonwebtoken::decode_header(jwt(&azure, TOKEN).await).unwrap();

    let v1 = claims(&azure, TOKEN).await;
    assert_eq!(v1["iss"], format!("https://sts.windows.net/{tenant}/"));
    assert_eq!([&v1["aud"], &v1["ver"], &v1["appid"], &v1["tid"]], ["api://app", "1.0", &web.client_id, &tenant]);
    assert_eq!([&v1["sub"], &v1["oid"]], [&web.object_id; 2]);
    assert_eq!(v1["idp"], v1["iss"]);
    assert_eq!(header().await.x5t, header().await.kid);

    azure.register(App { token_version: TokenVersion::V2, ..app.clone() });
    let v2 = claims(&azure, TOKEN).await;
    assert_eq!(v2["iss"], format!("https://login.microsoftonline.com/{tenant}/v2.0"));
    assert_eq!([&v2["aud"], &v2["ver"], &v2["azp"]], [&app.app_id, "2.0", &web.client_id]);
    assert!(v2["appid"].is_null() && v2["idp"].is_null() && header().await.x5t.is_none());
}

#[tokio::test]
async fn only_microsofts_resources_get_the_resource_id_claim() {
    let (azure, _) = vm();
    let own = claims(&azure, TOKEN).await;
    assert!(own["xms_mirid"].is_null() && own["idtyp"].is_null() && own["roles"].is_null());
    let arm = claims(&azure, &TOKEN.replace("api://app", "https%3A%2F%2Fmanagement.azure.com%2F")).await;
    assert_eq!([&arm["aud"], &arm["idtyp"]], ["https://management.azure.com/", "app"]);
    let end = "/resourcegroups/understudy/providers/Microsoft.ManagedIdentity/userAssignedIdentities/web";
    assert!(arm["xms_mirid"].as_str().unwrap().ends_with(end));
}

#[tokio::test]
async fn a_selector_or_the_system_identity_settles_who_answers() {
    let (azure, _) = vm();
    let [other, system] = [("other", Assignment::User), ("vm", Assignment::System)].map(|(name, assignment)| {
        azure.attach(azure.new_identity(name, assignment));
        azure.new_identity(name, assignment)
    });
    assert_eq!(claims(&azure, TOKEN).await["sub"], system.object_id);
    let mut resource_id = String::new();
    azure.configure(|settings| resource_id = other.resource_id(&settings.vm));
    for (name, id) in [
        ("client_id", &other.client_id),
        ("object_id", &other.object_id),
        ("msi_res_id", &resource_id),
        ("mi_res_id", &resource_id),
    ] {
        let path = format!("{TOKEN}&{name}={}&bypass_cache=true", id.to_uppercase());
        assert_eq!(claims(&azure, &path).await["sub"], other.object_id, "{name}");
    }
}

#[tokio::test]
async fn a_token_is_cached_for_a_day_and_hides_new_roles() {
    let (azure, clock) = vm();
    assert_eq!(jwt(&azure, TOKEN).await, jwt(&azure, TOKEN).await);
    let first = claims(&azure, TOKEN).await;
    assert_ne!(claims(&azure, &format!("{TOKEN}/")).await["uti"], first["uti"]);
    azure.register(App { assignments: [("web".into(), vec!["Read".into()])].into(), ..azure.new_app("app") });

    clock.advance(HOUR * 23);
    let aged = claims(&azure, TOKEN).await;
    assert_eq!((&aged["uti"], &aged["roles"]), (&first["uti"], &Value::Null));
    assert!(aged["exp"].as_i64().unwrap() < first["exp"].as_i64().unwrap() - 22 * 3600);
    assert_eq!(get(&azure, TOKEN).await.1["expires_in"], "3600");

    clock.advance(HOUR - Duration::from_secs(300));
    assert_eq!(claims(&azure, TOKEN).await["roles"], json!(["Read"]));
}

#[tokio::test]
async fn the_cache_outlives_the_app_but_not_the_identity() {
    let (azure, _) = vm();
    jwt(&azure, TOKEN).await;
    azure.unregister("app").unwrap();
    assert_eq!(get(&azure, TOKEN).await.0, 200);
    azure.detach("web").unwrap();
    assert_eq!(get(&azure, TOKEN).await.1["error_description"], "Identity not found");
}

#[tokio::test]
async fn the_journal_names_the_identity_and_holds_no_token() {
    let (azure, _) = vm();
    jwt(&azure, TOKEN).await;
    let entries = azure.listener().journal().entries();
    assert_eq!(entries[0].note.as_deref(), Some("new token of identity web for api://app"));
    assert!(!format!("{entries:?}").contains("eyJ"));
}
