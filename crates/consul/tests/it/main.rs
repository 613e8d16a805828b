use semver::Version;
use understudy_binding::Refusal;
use understudy_consul::{Answer, Consul, Slot, Token};

#[test]
fn the_texts_of_later_releases_have_the_same_kinds() {
    for (text, kind) in [
        (r#"ACL not found: auth method "x" not found"#, Refusal::UnknownMethod),
        (r#"invalid bind name: "a.b""#, Refusal::InvalidBindName),
        ("Supplied token does not exist", Refusal::TokenNotFound),
        ("Permission denied: token with AccessorID 'a' lacks permission 'service:write'", Refusal::PermissionDenied),
    ] {
        assert!(Answer::new(403, text).is(kind), "{text}");
        assert!(!Answer::new(200, text).is(kind), "{text}");
    }
}

#[test]
fn slots_are_spelt_for_the_release() {
    let names = |minor| [Slot::InitialManagement, Slot::Recovery].map(|slot| slot.name(&Version::new(1, minor, 0)));
    assert_eq!(names(10), ["master", "agent_master"]);
    assert_eq!(names(11), ["initial_management", "agent_recovery"]);
}

#[test]
fn a_name_cannot_leave_its_endpoint_and_a_token_is_never_shown() {
    let request =
        Consul::new("http://127.0.0.1:1").with_token(&Token::new("hush")).put("kv").named("../agent/leave?x#y");
    assert_eq!(request.path, "/v1/kv/..%2Fagent%2Fleave%3Fx%23y");
    assert!(!format!("{request:?}").contains("hush"));
}
