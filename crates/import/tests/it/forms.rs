//! Single forms: files in, and a line that must come out.

use understudy_import::Input;

use crate::{folder, read, summary};

#[track_caller]
fn check(files: &[(&str, &str)], expected: &str) {
    let found = summary(&read(files));
    assert!(found.contains(expected), "expected {expected:?} in:\n{found}");
    assert_eq!(found.contains("unread:"), expected.contains("unread:"), "{found}");
}

#[track_caller]
fn terraform(expression: &str, expected: &str) {
    let text = format!(
        "locals {{\n  m = {{ a = 1, b = 2 }}\n}}\nresource \"consul_acl_role\" \"r\" {{\n  name = {expression}\n}}"
    );
    check(&[("a.tf", &text)], expected);
}

#[track_caller]
fn script(lines: &str, expected: &str) {
    check(
        &[("a.sh", &format!("role() {{ consul acl role create -name \"$1\"; }}\n{lines}\n")), ("name", "filed\n")],
        expected,
    );
}

#[test]
fn terraform_expressions() {
    terraform(r#"join("-", [for k, v in local.m : "${k}${v * 2}" if v > 1])"#, "role b4 ");
    terraform(r#"try(local.m.c, lookup(local.m, "d", "other"))"#, "role other ");
    terraform(r#"replace(trimsuffix("a_b.hcl", ".hcl"), "/_+/", "-")"#, "role a-b ");
    terraform(r#"join("", flatten(setproduct(keys(local.m), range(2))))"#, "role a0a1b0b1 ");
    terraform(r#"contains(values(local.m), 2) && !can(local.m.z) ? upper("yes") : "no""#, "role YES ");
    terraform(r#"element(sort(distinct(concat(["z", "y"], split(",", "y,x")))), 4)"#, "role y ");
    terraform(r#"coalesce("", yamldecode("a: [web]").a[0])"#, "role web ");
    terraform(r#"format("%[2]s-%[1]s", ["a", "b"]...)"#, "role b-a ");
    terraform(r#"false && data.x.y.z ? "a" : "b""#, "role b ");
}

#[test]
fn what_only_an_apply_knows_is_named() {
    terraform("data.vault_kv.names.role", "a.tf:4 unread: this role depends on data.vault_kv.names.role,");
    terraform(r#"try(var.open, "x")"#, "unread: this role depends on var.open,");
    terraform(r#"md5("a")"#, "unread: this role depends on the function md5,");
    terraform("\"r\"\n  count = var.n", "unread: the number of `consul_acl_role.r` depends on var.n,");
    check(&[("a.tf", "module \"acl\" {\n  source = \"acme/acl/consul\"\n}")], "unread: module `acl` is not fetched");
}

#[test]
fn a_named_variable_file_fills_only_what_has_no_value() {
    let main = "variable \"a\" {}\nvariable \"b\" {\n default = \"own\"\n}\nresource \"consul_acl_role\" \"r\" {\n name = \"${var.a}-${var.b}\"\n}";
    let prod = ("prod.tfvars", "a = \"prod\"\nb = \"prod\"");
    check(&[("a.tf", main), prod], "role prod-own ");
    check(&[("a.tf", main), prod, ("test.tfvars", "a = \"test\"")], "unread: this role depends on the choice between");
    let (folder, variables) = (folder(&[("a.tf", main)]), [("a".to_owned(), "given".to_owned())].into());
    let input = Input { path: Some(folder.path().into()), variables, listing: None };
    let found = understudy_import::read_input(&input).unwrap();
    assert_eq!(found.acl().roles[0].name, "given-own");
}

#[test]
fn shell_words_and_control_flow() {
    script("role \"$(cat name)\"", "role filed ");
    script("role `cat name`-$(<name)", "role filed-filed ");
    script("p=a/b.c.hcl; p=${p##*/}; role ${p%%.*}${NONE:+x}", "role b ");
    script("for n in x{1,2}; do [ $n = x1 ] && continue; role $n-only; done", "a.sh:1 role x2-only ");
    script("declare -A m=([k]=v)\nfor k in \"${!m[@]}\"; do role \"$k-${m[$k]}\"; done", "role k-v ");
    script("e=prod\ncase $e in\n dev|test) role no ;;\n pr*) role yes ;;\nesac", "role yes ");
    script("read -r -d '' n <<EOF\nheld\nEOF\nrole $n", "role held ");
    script("up() { role dispatched; }\n\"$@\"", "role dispatched ");
    script("ssh host \"consul acl role create -name remote\"", "a.sh:2 role remote ");
    script("role $(printf '%s-%s' a b | sed 's/a/c/')", "role c-b ");
    script("role $(hostname)", "unread: this role depends on the output of hostname,");
    script("if ping x; then n=a; else n=b; fi; role $n", "unread: this role depends on the branch that sets n,");
}

#[test]
fn shell_patterns_take_ranges_and_negation() {
    for (pattern, expected) in [("[a-z]", "yes"), ("[!x]", "yes"), ("[^x]", "yes"), ("[!a-z]", "no"), ("[a-]", "no")] {
        script(&format!("case m-1 in {pattern}-?) role yes ;; *) role no ;; esac"), &format!("role {expected} "));
    }
}

#[test]
fn break_and_return_leave_a_loop_if_they_are_sure_to_be_reached() {
    script("for n in a b c; do [ $n = b ] && break; r=$n; done; role $r", "role a ");
    script("while read n; do r=$n; break; done <<EOF\na\nb\nEOF\nrole $r", "role a ");
    script("f() { for n in a b; do r=$n; return; done; r=after; }; f; role $r", "role a ");
    script("for n in a b; do ping x && break; r=$n; done; role $r", "role b ");
    script("r=before; f() { [ -z '' ] && return 0 || ping x; r=after; }; f; role $r", "role before ");
    script("for a in 1 2; do for b in x; do break 2; done; done", "unread: `break` with a count");
    for unsure in ["while ping x; do return; done", "for n in $(hosts); do return; done"] {
        script(&format!("f() {{ {unsure}; role after; }}; f"), "role after ");
    }
    for apart in ["echo a | while read n; do return; done", "(for n in a; do return; done)"] {
        script(&format!("f() {{ {apart}; role after; }}; f"), "role after ");
    }
}

#[test]
fn a_function_that_takes_arguments_is_not_dispatched_to() {
    for body in ["role ${1}", "role `echo $1`", "read n <<EOF\n$1\nEOF\nrole $n"] {
        script(&format!("one() {{ {body}; }}\nup() {{ echo '$1'; role dispatched; }}\n\"$@\""), "role dispatched ");
    }
}

#[test]
fn a_bind_name_that_the_shell_would_expand_is_named() {
    let line = r#"consul acl binding-rule create -method m -bind-type service -bind-name "${value.nomad_service}""#;
    check(&[("a.sh", line)], "unread: this binding rule depends on a shell expansion of value.nomad_service");
}

#[test]
fn make_functions() {
    let makefile = "define role\n\tconsul acl role create -name $(1);\nendef\nN := a b\nall:\n\t$(foreach n,$(N),$(call role,r-$(n)))\n";
    check(&[("Makefile", makefile)], "role r-b ");
    check(&[("Makefile", "all: role-web\nrole-%:\n\tconsul acl role create -name $*\n")], "Makefile:3 role web ");
}

#[test]
fn bodies_load_when_their_script_cannot_be_followed() {
    let rule = ("rule.json", r#"{"AUTHMETHOD": "m", "bindType": "role", "BindName": "r"}"#);
    check(&[("a.sh", "curl -X PUT -d @$(pick) $A/v1/acl/binding-rule"), rule], "rule.json:1 rule m [] role r");
    check(&[("a.sh", "curl -X PUT -d \"$(build)\" $A/v1/acl/binding-rule"), rule], "unread: this request depends on");
    assert_eq!(read(&[("a.sh", "curl -X PUT --data=@rule.json $A/v1/acl/binding-rule"), rule]).objects.len(), 1);
    check(&[("a.py", "put(url + '/v1/acl/binding-rule')"), rule], "a.py:0 unread: it manages Consul's ACLs");
}

#[test]
fn bare_files_take_the_names_that_lack_an_object() {
    let role = ("role.json", r#"{"Name": "r", "Policies": [{"Name": "kv"}]}"#);
    check(&[role, ("kv-policy.hcl", "key \"a\" { policy = \"read\" }")], "kv-policy.hcl:1 policy kv: key");
    check(&[("config.json", r#"{"JWKSURL": "http://n"}"#)], "method nomad-workloads {\"JWKSURL\"");
}

#[test]
fn a_listing_links_by_id() {
    let listing =
        r#"{"policies": [{"ID": "1", "Name": "p", "Rules": ""}], "roles": [{"Name": "r", "Policies": [{"ID": "1"}]}]}"#;
    check(&[("export.json", listing)], "role r [\"p\"]");
    let templated = r#"{"Name": "r", "TemplatedPolicies": [{"TemplateName": "builtin/dns"}]}"#;
    check(&[("role.json", templated)], "policy builtin-dns: node_prefix");
}

#[test]
fn a_gap_in_a_policy_counts_only_if_something_grants_it() {
    let policy =
        ("a.tf", "resource \"consul_acl_policy\" \"p\" {\n name = \"p\"\n rules = \"node ${aws_instance.a.id}\"\n}");
    assert_eq!(summary(&read(&[policy])), "");
    check(
        &[policy, ("r.json", r#"{"Name": "r", "Policies": [{"Name": "p"}]}"#)],
        "unread: policy `p` depends on aws_instance",
    );
}

#[test]
fn the_anonymous_token_gets_what_is_attached_to_it() {
    let attachment = "resource \"consul_acl_token_policy_attachment\" \"a\" {\n policy = \"anonymous\"\n \
        token_id = \"00000000-0000-0000-0000-000000000002\"\n}";
    check(&[("a.tf", attachment)], "anonymous [\"anonymous\"]");
    check(&[("a.sh", "consul acl token update -id anonymous -policy-name dns")], "anonymous [\"dns\"]");
}

#[test]
fn an_update_adds_or_overwrites_as_consul_does() {
    let role = "id=$(consul acl role create -name r -policy-name a)";
    let token = "consul acl token update -id anonymous";
    for (update, expected) in [
        ("consul acl role update -id $id -policy-name b", r#"role r ["a", "b"]"#),
        ("consul acl role update -id $id -name r -no-merge -policy-name b", r#"role r ["b"]"#),
        (r#"curl -X PUT -d '{"Name": "r"}' "$A/v1/acl/role/$id""#, "role r []"),
        (&format!("{token} -policy-name b"), r#"anonymous ["b"]"#),
        (&format!("{token} -merge-policies -policy-name b"), r#"anonymous ["a", "b"]"#),
        (&format!("{token} -append-policy-name b"), r#"anonymous ["a", "b"]"#),
    ] {
        script(&format!("{role}\n{token} -policy-name a\n{update}"), expected);
    }
}

#[test]
fn make_conditionals_and_inline_recipes() {
    let makefile = "ifneq ($(ENV),prod)\nR = test\nelse\nR = prod\nendif\nall: ; consul acl role create -name $(R)\n";
    check(&[("Makefile", makefile)], "Makefile:6 role test ");
    check(&[("Makefile", &format!("ENV := prod\n{makefile}"))], "role prod ");
}

#[test]
fn make_takes_one_branch_of_a_chain() {
    let chain = "ifeq ($(E),a)\nR += 1\nelse ifeq ($(E),b)\nR += 2\nelse\nR += 3\nendif\n";
    for (value, expected) in [("a", "role 1 ["), ("b", "role 2 ["), ("c", "role 3 [")] {
        check(&[("Makefile", &format!("E = {value}\n{chain}all: ; consul acl role create -name '$(R)'\n"))], expected);
    }
}

#[test]
fn the_usual_ways_to_send_a_listing_again() {
    let rules = ("rules.json", r#"[{"ID": "1", "AuthMethod": "m", "BindType": "role", "BindName": "r"}]"#);
    let send = "curl -X PUT -d @- $A/v1/acl/binding-rule";
    let each = format!("jq -c '.[] | del(.ID)' rules.json | while read -r r; do echo \"$r\" | {send}; done");
    check(&[("a.sh", &each), rules], "a.sh:1 rule m [] role r");
    let by_index = format!("for i in $(seq 0 $((n-1))); do jq \".[$i]\" rules.json | {send}; done");
    check(&[("a.sh", &by_index), rules], "rules.json:1 rule m [] role r");
    check(&[("a.sh", "ls | xargs -I{} curl -d @{} $A/v1/acl/binding-rule"), rules], "rules.json:1 rule m [] role r");
}

#[test]
fn a_script_whose_commands_are_out_of_reach_is_unread() {
    check(&[("a.sh", "up() {\n  consul acl role create -name r\n}")], "a.sh:2 unread: nothing in the files leads to");
}

#[test]
fn two_environments_are_not_mixed() {
    let role = |policy| format!(r#"{{"Name": "r", "Policies": [{{"Name": "{policy}"}}]}}"#);
    check(&[("dev/r.json", &role("a")), ("prod/r.json", &role("b"))], "unread: role `r` is defined otherwise");
}

#[test]
fn objects_are_told_apart_by_each_part_of_their_identity() {
    let role =
        |name, namespace| format!(r#"{{"Name": "{name}", "Namespace": "{namespace}", "Policies": [{{"Name": "p"}}]}}"#);
    let count = |one: String, other: String| read(&[("a.json", one), ("b.json", other)]).acl().roles.len();
    assert_eq!(count(role("web", "shop"), role("webshop", "")), 2);
    assert_eq!(count(role("default", "shop"), role("shop", "")), 2);
    assert_eq!(count(role("web", "default"), role("web", "")), 1);
}

#[test]
fn an_unknown_audience_or_service_name_is_unread() {
    let agent = "consul {\n  service_identity {\n    aud = [\"${audience}\"]\n  }\n}";
    check(&[("a.hcl", agent)], "a.hcl:2 unread: `service_identity` depends on the placeholder audience");
    check(
        &[("a.hcl", &agent.replace("${audience}", "_AUDIENCE"))],
        "unread: `service_identity` depends on the placeholder AUDIENCE",
    );
    check(&[("a.hcl", "consul {\n  ${identities}\n}")], "unread: `consul` depends on the placeholder identities");
    let job = "job \"j\" {\n  task \"t\" {\n    service {\n      name = var.name\n    }\n  }\n}";
    check(&[("j.nomad", job)], "j.nomad:3 unread: job `j` depends on var.name");
    check(
        &[("j.nomad", &job.replace("var.name", "\"a-${node.class}\""))],
        "unread: job `j` depends on the run-time variable",
    );
    let with_meta =
        job.replace("var.name", "\"a-${NOMAD_META_env}\"").replace("  task", "  meta { env = \"b\" }\n  task");
    check(&[("j.nomad", &with_meta)], r#""name":"a-b""#);
}

#[test]
fn look_alikes_and_unrelated_files_are_passed_over() {
    let files = [
        ("nomad-method.json", r#"{"Name": "sso", "Type": "OIDC", "Default": true, "Config": {"OIDCClientID": "x"}}"#),
        ("nomad-rule.json", r#"{"AuthMethod": "sso", "BindType": "role", "BindName": "admin"}"#),
        ("vault-role.json", r#"{"role_type": "jwt", "claim_mappings": {"a": "a"}}"#),
        ("tsconfig.json", "{ // not JSON\n}"),
        ("web.hcl", "service {\n  name = \"web\"\n}"),
        ("consul-template.hcl", "consul {\n  address = \"x\"\n}\ntemplate {}"),
        ("broken.sh", "if then ("),
        ("chart.yaml", "{{- if .Values.x }}\n: : ["),
        ("README.md", "consul acl binding-rule create -method x"),
    ];
    assert_eq!(summary(&read(&files)), "");
}

#[test]
fn one_file_is_read_without_its_neighbours() {
    let folder = folder(&[("a.json", r#"{"BindType": "role", "BindName": "a"}"#), ("b.sh", "nomad setup consul")]);
    assert_eq!(understudy_import::read(&folder.path().join("a.json")).unwrap().acl().rules.len(), 1);
    assert!(understudy_import::read(&folder.path().join("none")).unwrap_err().to_string().contains("none"));
}
