//! One change at a time to a set that is correct.

use std::{fs, path::Path};

use crate::program::{Ended, Sandbox, repository};

/// Checks a copy of the bakery's set after `change` has had its way with it.
fn check_after(change: impl FnOnce(&Path)) -> Ended {
    let sandbox = Sandbox::new();
    let original = repository().join("crates/import/tests/sets/01-bakery-shell");
    for file in walkdir::WalkDir::new(&original).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let name = Path::new("set").join(file.path().strip_prefix(&original).unwrap());
        sandbox.write(name.to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    change(&sandbox.home.path().join("set"));
    sandbox.run(&["check", "set", "--nomad", "1.10", "--save", "set/saved.yaml"])
}

fn replacing(file: &str, old: &str, new: &str) -> Ended {
    check_after(|set| {
        let text = fs::read_to_string(set.join(file)).unwrap();
        assert!(text.contains(old), "{text}");
        fs::write(set.join(file), text.replace(old, new)).unwrap();
    })
}

#[test]
fn a_client_that_cannot_list_services_never_deregisters_them() {
    let own_names = "service \"nomad\" { policy = \"write\" }\nservice \"nomad-client\"";
    replacing("consul/nomad-client.hcl", "service_prefix \"\"", own_names)
        .assert(1, &["deregistration-denied", "pantry"]);
}

#[test]
fn a_path_for_a_ca_and_a_wrong_path_for_the_keys_are_refused() {
    let with_ca = "\"JWKSCACert\": \"/etc/ca.pem\", \"BoundAudiences\"";
    replacing("consul/method.json", "\"BoundAudiences\"", with_ca).assert(1, &["could not parse CA PEM"]);
    replacing("consul/method.json", "/.well-known/jwks.json", "/jwks").assert(1, &["serves no keys at `/jwks`"]);
}

#[test]
fn mtls_is_reported_even_when_the_url_is_unknown() {
    let ended = check_after(|set| {
        let script = fs::read_to_string(set.join("consul/apply.sh")).unwrap();
        let config = fs::read_to_string(set.join("consul/method.json")).unwrap();
        let config = config.replace("http://nomad.bakery.example:4646/.well-known/jwks.json", "'\"$KEYS\"'");
        fs::write(set.join("consul/apply.sh"), script.replace("@method.json", &format!("'{config}'"))).unwrap();
        fs::remove_file(set.join("consul/method.json")).unwrap();
        fs::write(set.join("nomad/tls.hcl"), "tls {\n  http = true\n  verify_https_client = true\n}\n").unwrap();
    });
    ended.assert(0, &["warning[jwks-mtls]"]);
}

#[test]
fn a_flag_that_consul_does_not_have_is_not_passed_over() {
    replacing("consul/apply.sh", "-policy-name recipes-read", "-policy recipes-read")
        .assert(2, &["has no flag -policy"]);
}

#[test]
fn unrelated_files_that_cannot_be_read_cause_no_noise() {
    let ended = check_after(|set| {
        fs::write(set.join("site.conf.j2"), "server {\n  listen 80;\n}\n").unwrap();
        fs::write(set.join(".eslintrc.json"), "{ // lint\n \"rules\": {} }").unwrap();
        fs::write(set.join("greet.sh"), b"echo caf\xe9\n").unwrap();
        fs::write(set.join("build.sh"), "\u{feff}#!/bin/sh\r\nmake\r\n").unwrap();
        fs::write(set.join("openapi.yaml"), "a: b\n".repeat(600_000)).unwrap();
    });
    ended.assert(0, &["0 errors, 0 warnings"]);
}

#[test]
fn a_linked_folder_is_read_once() {
    let ended = check_after(|set| {
        fs::rename(set.join("jobs"), set.join("../elsewhere")).unwrap();
        for (link, target) in [("jobs", "../elsewhere"), ("again", "consul"), ("loop", "."), ("dangling", "absent")] {
            std::os::unix::fs::symlink(target, set.join(link)).unwrap();
        }
    });
    ended.assert(0, &["4 workloads: 0 errors, 0 warnings"]);
}

#[test]
fn a_terraform_override_is_named_as_unread() {
    let ended = check_after(|set| {
        for file in ["main.tf", "override.tf"] {
            fs::write(set.join(file), "resource \"consul_acl_role\" \"extra\" { name = \"extra\" }\n").unwrap();
        }
    });
    ended.assert(2, &["override.tf", "not merged"]);
}

#[test]
fn saving_never_replaces_a_users_file() {
    check_after(|set| fs::write(set.join("saved.yaml"), "mine: true").unwrap()).assert(2, &["is no saved rehearsal"]);
}

#[test]
fn a_rehearsal_that_run_would_refuse_is_not_saved_in_silence() {
    let ended = check_after(|set| {
        fs::write(set.join("long.txt"), format!("# {}", "x".repeat(450_000))).unwrap();
        let script = "for n in 0 1 2 3 4 5 6 7 8 9; do consul acl policy create -name p$n -rules @long.txt; done";
        fs::write(set.join("long.sh"), script).unwrap();
    });
    ended.assert(2, &["`run` would refuse set/saved.yaml", "limit of 4 MiB"]);
}

#[test]
fn a_bind_name_with_one_dollar_in_terraform_is_told_to_have_two() {
    let ended = check_after(|set| {
        fs::write(
            set.join("consul/apply.sh"),
            "consul acl auth-method create -name nomad-workloads -type jwt -config @method.json",
        )
        .unwrap();
        let rule = r#"resource "consul_acl_binding_rule" "services" {
            auth_method = "nomad-workloads"
            bind_type = "service"
            bind_name = "${value.nomad_service}"
        }"#;
        fs::write(set.join("main.tf"), rule).unwrap();
    });
    ended.assert(2, &["main.tf:1", "write `$${value.nomad_service}`", "0 errors, 0 warnings"]);
}

#[test]
fn a_task_without_an_identity_gets_one_error_for_all_its_reads() {
    let job = r#"job "bare" {
        task "t" {
            template { data = "{{ key `a` }} {{ ls `b` }} {{ service `c` }}" }
        }
    }"#;
    let ended = check_after(|set| fs::write(set.join("jobs/bare.nomad"), job.replace('`', "\\\"")).unwrap());
    ended.assert(1, &["error[read-denied]", "key `a`", "the keys under `b", "service `c`", "1 error,"]);
}

#[test]
fn a_rule_of_a_later_bind_type_is_held_against_its_methods_mappings() {
    replacing(
        "consul/apply.sh",
        "role -bind-name='tasks-${value.nomad_namespace}'",
        "policy -bind-name '${value.typo}'",
    )
    .assert(1, &["error[object-refused]: Consul refuses the rule that binds policy `${value.typo}`"]);
}
