use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use understudy_hcp::{CredentialFile, Source};

use crate::{World, fails};

const PROVIDER: &str = "iam/project/dcffbc8c-0873-4acc-bf96-4c79a4c3fd1a/service-principal/my-app-runtime/\
                        workload-identity-provider/azure-example";

#[test]
fn an_azure_file_has_the_bytes_and_mode_that_the_cli_gives_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("credentials.json");
    let file = CredentialFile::workload(PROVIDER, Source::azure("d821efa3-8cd7-4977-bdf7-bd6e44b1dc46", None)).unwrap();
    file.write(&path).unwrap();
    assert_eq!(std::fs::read_to_string(&path).unwrap(), include_str!("../data/credentials-azure.json"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    fails(file.write(&path.with_extension("txt")), "must end in .json");
    fails(CredentialFile::workload("azure-example", Source::env("T", None)), "is not a provider's resource name");
}

#[test]
fn other_sources_keep_the_clis_order_and_escapes() {
    for (source, expected) in [
        (Source::azure("api://a", Some("c")), r#"\u0026resource=api://a\u0026client_id=c","#),
        (Source::url("http://a/<", [].into(), None), r#""url":{"url":"http://a/\u003c"}"#),
        (Source::file("t", Some("/a")), r#""file":{"path":"t","format_type":"json","subject_cred_pointer":"/a"}"#),
        (Source::env("T", None), r#""env":{"var":"T"}"#),
    ] {
        let json: String = CredentialFile::workload(PROVIDER, source).unwrap().to_json().split_whitespace().collect();
        assert!(json.contains(expected), "{json}");
    }
}

#[tokio::test]
async fn a_bad_file_gets_the_sdks_words_and_sends_nothing() {
    let world = World::new().await;
    let with =
        |source: &str| format!(r#"{{"scheme":"workload","workload":{{"provider_resource_name":"p",{source}}}}}"#);
    for (text, expected) in [
        ("{\n,".into(), "failed to unmarshal credential file: key must be a string at line 2"),
        ("\u{feff}{}".into(), "byte-order mark"),
        ("{}".into(), r#"scheme must be one of: "service_principal_creds", "workload""#),
        (json!({"Scheme": "workload"}).to_string(), r#"workload config must be set when scheme is "workload""#),
        (json!({"scheme": "workload", "workload": {}, "oauth": {}}).to_string(), "only one of oauth or workload"),
        (json!({"scheme": "service_principal_creds", "oauth": {}}).to_string(), "oauth: both client_id and"),
        (with(r#""environment_variable":{"var":"T"}"#), "workload: a credential source must be configured"),
        (with(r#""env":{"var":"T"},"file":{"path":"t"}"#), "workload: only one credential source may be"),
        (with(r#""env":{"var":"T","format_type":"text"}"#), r#"format type must either be "value" or "json""#),
        (with(r#""env":{"var":"T","format_type":"json"}"#), "subject credential pointer must be set"),
        (with(r#""url":{}"#), "workload: non-empty URL is required"),
        (with(r#""token":"eyJ""#), "has the wrong type"),
        (with(r#""aws":{"imds_v2":true}"#), "the aws source is not simulated"),
    ] {
        std::fs::write(world.client.credential_path(), text).unwrap();
        fails(world.client.access_token().await, expected);
    }
    assert_eq!(world.hcp.listener().journal().total(), 0);
}
