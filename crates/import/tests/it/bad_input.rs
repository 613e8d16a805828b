//! Files that are broken, huge or endless.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

use crate::{folder, read, sets::files_of_sets, summary};

#[track_caller]
fn refused(name: &str, text: impl AsRef<[u8]>, cause: &str) {
    let found = summary(&read(&[(name, text)]));
    assert!(
        found.lines().any(|line| line.starts_with(name) && line.contains("unread") && line.contains(cause)),
        "{found}"
    );
}

#[test]
fn a_huge_file_is_refused_by_name() {
    let folder = folder(&[("a.tf", "")]);
    std::fs::File::create(folder.path().join("big.json")).unwrap().set_len(200 << 20).unwrap();
    let found = summary(&understudy_import::read(folder.path()).unwrap());
    assert!(found.starts_with("big.json:0 unread: it is larger than the limit of 8 MiB"), "{found}");
}

#[test]
fn deep_nesting_is_refused() {
    let brackets = "[".repeat(100_000);
    refused("a.tf", format!("locals {{\n a = {brackets}"), "nest");
    refused("a.nomad", format!("job \"a\" {{\n a = {brackets}"), "nest");
    refused("a.hcl", format!("a = {brackets}"), "nest");
    refused("a.json", &brackets, "recursion limit");
    refused("a.yml", &brackets, "limit of nesting");
    refused("a.sh", "a;".repeat(200_000), "limit of 200000 words");
    refused("a.sh", "$(".repeat(100_000), "nest");
    refused("Makefile", format!("all:\n\techo {}\n", "$(".repeat(100_000)), "never closed");
}

#[test]
fn cycles_and_explosions_end() {
    let role = "resource \"consul_acl_role\" \"r\" {\n name = local.a0\n}\n";
    refused("a.tf", format!("locals {{\n a0 = local.b\n b = local.a0\n}}\n{role}"), "refers to itself");
    let doubling: String = (0..60).map(|n| format!("a{n} = \"${{local.a{0}}}${{local.a{0}}}\"\n", n + 1)).collect();
    refused("a.tf", format!("locals {{\n{doubling}a60 = \"x\"\n}}\n{role}"), "limit");
    refused("a.tf", "module \"consul\" {\n source = \"./\"\n}", "nests too deep");
    refused("a.sh", "source a.sh", "limit");
    refused("a.sh", "f() { x=$x$x; f; f; }; x=a; f", "limit");
    refused("Makefile", "A = $(A)$(A)\nall:\n\techo $(A)", "limit");
    refused("a.yml", "- include_tasks: a.yml\n- include_tasks: a.yml", "includes nest");
}

#[test]
fn a_huge_indent_is_refused_even_for_no_text() {
    refused("a.tf", "resource \"consul_acl_role\" \"r\" {\n name = indent(1000000000000000000, \"\")\n}", "limit");
}

#[test]
fn nested_lists_of_objects_in_a_jq_filter_end() {
    let nested = (0..30).fold("{}".to_owned(), |inner, _| format!("{{a: [{{}}, {{}}, {inner}]}}"));
    let script = format!("jq -n '{nested}'\nconsul acl role create -name after");
    assert_eq!(summary(&read(&[("a.sh", script)])), "a.sh:2 role after []\n");
}

#[test]
fn unknown_variables_of_a_template_can_be_compared() {
    let template = "server {\n enabled = true\n a = \"{{ one < other }} {{ one == other }} {{ [one] }}\"\n}";
    assert!(read(&[("nomad.hcl.j2", template)]).servers.is_some());
}

#[test]
fn a_broken_file_is_named_without_being_quoted() {
    let secret = "5f2b8c1e-aaaa-4bbb-8ccc-0123456789ab";
    for (name, text) in [
        ("a.hcl", format!("consul {{\n token = \"{secret}\n}}")),
        ("a.tf", format!("provider \"consul\" {{\n token = {secret} \"\n}}")),
        ("a.json", format!("{{\"BindType\": \"role\",\n // {secret}\n}}")),
    ] {
        let found = summary(&read(&[(name, &text), ("b.txt", &text)]));
        assert!(found.starts_with(&format!("{name}:2 unread")) && !found.contains(secret), "{found}");
    }
    refused("a.tf", b"\xff\xfea\0", "UTF-8");
}

#[test]
fn a_file_in_utf_16_is_named_whatever_it_says() {
    for text in [r#"{"BindType": "role"}"#, "{}"] {
        let bytes: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let found = summary(&read(&[("a.json", bytes), ("b.tf", Vec::new())]));
        assert!(found.starts_with("a.json:0 unread: it is not UTF-8"), "{text}: {found}");
    }
}

#[test]
fn dense_json_is_refused_unless_it_is_unrelated() {
    let list = |item: &str, count| format!("[{}0]", format!("{item},").repeat(count));
    let method = |list| format!(r#"{{"Name": "a", "Type": "jwt", "Config": {{"ClaimMappings": {list}}}}}"#);
    refused("a.json", method(list("0", 500_000)), "limit of 500000 values");
    refused("a.json", method(list(r#"{"a":0}"#, 100_000)), "limit of 100000 objects");
    refused("a.json", "{\"a\":0}\n".repeat(100_001), "limit of 100000 objects");
    assert_eq!(summary(&read(&[("a.json", list("[0]", 500_000)), ("b.tf", String::new())])), "");
}

#[test]
fn too_many_workloads_are_refused() {
    let job = |id: &str, groups: usize, services: usize| {
        let service = format!("dynamic \"service\" {{\n for_each = range({services})\n content {{}}\n}}");
        let group = format!("for_each = range({groups})\n labels = [group.key]\n content {{\n{service}\n}}");
        format!("job \"{id}\" {{\n dynamic \"group\" {{\n{group}\n}}\n}}")
    };
    assert_eq!(read(&[("a.nomad", job("a", 100, 100))]).jobs.len(), 1);
    let found =
        summary(&read(&[("a.nomad", job("a", 100, 100)), ("b.nomad", job("b", 1, 1)), ("c.nomad", job("c", 1, 1))]));
    assert!(found.starts_with("b.nomad:1 unread") && found.contains("limit of 10000 tasks and services"), "{found}");
    assert_eq!(found.lines().count(), 1);
    refused("a.nomad", job("a", 1000, 200), "limit of 128 MiB");
}

#[test]
fn a_policy_past_a_limit_is_named_though_nothing_holds_it() {
    let task = |rules: &str| format!("- consul_policy:\n    name: a\n    rules: {rules}");
    refused("a.yml", task(&format!("'{{{{ {} }}}}'", "(".repeat(100_000))), "Jinja past the limit");
    refused(
        "a.yml",
        task("'{% for a in range(999) %}{% for b in range(999) %}x{% endfor %}{% endfor %}'"),
        "Jinja past the limit",
    );
    let laughs: String = (1..12).map(|n| format!(", &a{n} [{}]", format!("*a{},", n - 1).repeat(9))).collect();
    refused("a.yml", task(&format!("[&a0 x{laughs}]")), "aliases");
    refused("a.tf", "resource \"consul_acl_policy\" \"a\" {\n count = 4000000000\n}", "a count past the limit");
}

#[test]
fn the_definition_that_uses_the_budget_up_is_blamed() {
    let found = summary(&read(&[
        ("extra.tf", "locals {\n small = 1\n large = indent(200000000, \"\")\n}"),
        ("identity.tf", "resource \"consul_acl_role\" \"r\" {\n name = \"r\"\n}"),
    ]));
    assert_eq!(found, "extra.tf:3 unread: working out local.large passes the limit of 128 MiB of values\n");
}

#[test]
fn a_long_address_ends() {
    let role = format!("resource \"consul_acl_role\" \"r\" {{\n name = a{}\n}}", ".a".repeat(100_000));
    refused("a.tf", role, "depends on a.a.a.a");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_sets_are_read_or_named(set: Index, edits in prop::collection::vec((any::<[Index; 2]>(), 0..12_usize, r#"[\[\]{}()"'`$%<|\\\n#é⟦⟧=-]{0,3}"#), 1..12)) {
        let mut files = set.get(&files_of_sets()).clone();
        for ([file, place], length, inserted) in edits {
            let text = &mut file.get_mut(&mut files).1;
            let start = text.floor_char_boundary(place.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), &inserted);
        }
        let found = read(&files.iter().map(|(name, text)| (&**name, text)).collect::<Vec<_>>());
        prop_assert!(found.unread.iter().all(|unread| files.iter().any(|(name, _)| unread.at.file().ends_with(name))));
    }
}
