use std::{fs, path::Path};

use understudy_scenario::{Folder, Scenario};

use crate::EXPECTATION;

/// Writes the files, and loads the first.
fn load(root: &Path, files: &[(&str, &str)]) -> Result<Scenario, String> {
    for (name, text) in files {
        fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        fs::write(root.join(name), text).unwrap();
    }
    let built_in = Folder::of_files([("setup/usual.yaml", "roles: [{ Name: built-in }]")]);
    let (folder, path) = built_in.around(&root.join(files[0].0));
    Scenario::load(&folder, &path).map_err(|error| error.to_string())
}

fn including(names: &str) -> String {
    format!("include: [{names}]\nsteps:\n{EXPECTATION}")
}

#[test]
fn includes_come_first_once_each_and_are_overridden() {
    let story = including("a.yaml, setup/usual.yaml") + "nomad: { clients: { count: 3 } }\npolicies: [{ Name: p }]";
    let shared = "include: [setup/usual.yaml]\nnomad: { clients: { count: 2, token: none } }\nsteps: [stop: {}]";
    let scenario =
        load(tempfile::tempdir().unwrap().path(), &[("é é/story.yaml", &story), ("é é/a.yaml", shared)]).unwrap();
    let steps: Vec<_> = scenario.steps.iter().map(|step| step.to_string()).collect();
    assert_eq!(steps, ["save_policy p", "save_role built-in", "stop", "expect_login_tokens count: 0"]);
    let clients = scenario.nomad.clients.clone().unwrap();
    assert_eq!((clients.count, clients.token.as_deref()), (Some(3), Some("none")));
}

#[test]
fn an_include_cannot_leave_the_folder() {
    let root = tempfile::tempdir().unwrap();
    let outside = root.path().join("outside.yaml");
    fs::write(&outside, "about: outside").unwrap();
    fs::create_dir(root.path().join("in")).unwrap();
    std::os::unix::fs::symlink(&outside, root.path().join("in/link.yaml")).unwrap();
    for name in ["../outside.yaml", outside.to_str().unwrap(), "link.yaml"] {
        let error = load(root.path(), &[("in/story.yaml", &including(name))]).unwrap_err();
        assert!(error.contains("outside the scenario's folder") && error.contains("story.yaml:1"), "{error}");
    }
}

#[test]
fn a_cycle_a_huge_file_and_another_encoding_are_named() {
    let root = tempfile::tempdir().unwrap();
    let error = load(root.path(), &[("a.yaml", &including("b.yaml")), ("b.yaml", "include: [a.yaml]")]).unwrap_err();
    assert!(error.contains("includes this file in turn") && error.contains("b.yaml:1"), "{error}");

    fs::File::create(root.path().join("huge.yaml")).unwrap().set_len(200 << 20).unwrap();
    fs::write(root.path().join("utf-16.yaml"), b"\xff\xfea\0").unwrap();
    for (name, cause) in [("huge.yaml", "limit of 4 MiB"), ("utf-16.yaml", "save it as UTF-8")] {
        let error = load(root.path(), &[("a.yaml", &including(name))]).unwrap_err();
        assert!(error.contains(name) && error.contains(cause), "{error}");
    }
}
