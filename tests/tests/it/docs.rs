//! The manual stays true: generated pages are current, and its examples run.

use std::{fs, path::PathBuf};

use crate::{
    command_line::assert_parses,
    program::{PROGRAM, Sandbox, repository},
};

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([repository().join("README.md")]).collect()
}

#[test]
fn the_reference_and_the_schema_are_current() {
    for (file, args) in [("docs/reference.md", &["schema", "--steps"][..]), ("docs/scenario.schema.json", &["schema"])]
    {
        let generated = Sandbox::new().run(args).stdout;
        if std::env::var_os("UPDATE_DOCS").is_some() {
            fs::write(repository().join(file), &generated).unwrap();
        }
        assert!(
            fs::read_to_string(repository().join(file)).unwrap() == generated,
            "{file} is stale; set UPDATE_DOCS=1"
        );
    }
}

/// Each page runs in a folder of its own. A block that opens with `# file: NAME` is written there first, and a YAML
/// block with an `about` is played.
#[test]
fn the_examples_run() {
    // These have tests of their own: one example needs a set to read, the other a network namespace.
    let has_own_test = |page: &PathBuf| page.ends_with("check.md") || page.ends_with("azure-and-hcp.md");
    for page in pages().into_iter().filter(|page| !has_own_test(page)) {
        let (sandbox, text) = (Sandbox::new(), fs::read_to_string(&page).unwrap());
        for block in text.split("\n```").skip(1).step_by(2) {
            let (language, body) = block.split_once('\n').unwrap();
            if let Some(rest) = body.strip_prefix("# file: ") {
                sandbox.write(&format!("page.in/{}", rest.lines().next().unwrap()), body);
            }
            if language == "yaml" && body.contains("about:") {
                sandbox.play(body, &[]).assert(0, &["1 passed"]);
            }
        }
        let cases = trycmd::TestCases::new();
        cases.register_bin("understudy", PathBuf::from(PROGRAM)).env("UNDERSTUDY_RUNTIME", "process");
        sandbox.write("page.in/.keep", "");
        cases.case(sandbox.write("page.md", &text)).run();
    }
}

/// Most of these name a user's own files or hosts, so they cannot be run.
#[test]
fn every_other_command_parses() {
    let pattern = r"(?m)`understudy ([a-z][^`]*)`|^understudy (.*)|^(?:ExecStart=\S*/)?(jwks-sync -.*)";
    let (pattern, mut found) = (regex::Regex::new(pattern).unwrap(), 0);
    for page in pages() {
        for command in pattern.captures_iter(&fs::read_to_string(page).unwrap()) {
            assert_parses(command.iter().skip(1).flatten().next().unwrap().as_str());
            found += 1;
        }
    }
    assert!(found > 20, "only {found} commands were found");
}

#[test]
fn links_between_pages_lead_somewhere() {
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.is_empty() && !target.contains([':', ' '])) {
            assert!(page.with_file_name(target).exists(), "{} links to {target}", page.display());
        }
    }
}
