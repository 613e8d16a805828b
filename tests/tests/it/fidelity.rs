//! Every row of `docs/fidelity.md` says what it rests on, and names witnesses that exist.

use std::{collections::HashSet, fs, path::Path};

use crate::program::repository;

/// The names of tests, of scenarios, and after `conformance/` of its scenarios and parts.
fn witnesses() -> HashSet<String> {
    let mut names = HashSet::new();
    let files =
        ["ci", "crates", "scenarios", "tests"].into_iter().flat_map(|it| walkdir::WalkDir::new(repository().join(it)));
    for path in files.flatten().map(walkdir::DirEntry::into_path) {
        let (stem, text) = (path.file_stem().unwrap().display(), fs::read_to_string(&path).unwrap_or_default());
        let lies_in = |folder: &str| path.strip_prefix(repository()).unwrap().starts_with(Path::new(folder));
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("yaml") if lies_in("scenarios") && !lies_in("scenarios/setup") => names.extend([stem.to_string()]),
            Some("yaml") if lies_in("ci/conformance") => names.extend([format!("conformance/{stem}")]),
            Some("rs") if lies_in("ci/src/conformance/mod.rs") => {
                let parts = text.split("(\"").skip(1).filter_map(|rest| rest.split_once("\", "));
                names.extend(parts.map(|(part, _)| format!("conformance/{part}")));
            }
            Some("rs") => {
                let tests =
                    text.split("#[").filter(|rest| rest.starts_with("test]") || rest.starts_with("tokio::test"));
                names.extend(tests.filter_map(|rest| Some(rest.split_once("fn ")?.1.split_once('(')?.0.to_owned())));
            }
            _ => {}
        }
    }
    names
}

#[test]
fn every_behaviour_has_a_basis_and_witnesses_that_exist() {
    let (page, known) = (fs::read_to_string(repository().join("docs/fidelity.md")).unwrap(), witnesses());
    let tables = page.split("| Behaviour | Basis | Witness |\n|---|---|---|\n").skip(1);
    let rows: Vec<_> = tables.flat_map(|table| table.lines().take_while(|line| line.starts_with('|'))).collect();
    assert!(rows.len() > 50, "only {} rows were found", rows.len());
    let is_sound = |row: &&str| {
        let [_, _, basis, witnesses, _] = row.split('|').collect::<Vec<_>>()[..] else { return false };
        let names: Vec<_> = witnesses.split('`').skip(1).step_by(2).collect();
        ["seen", "read", "assumed", "unlike"].iter().any(|word| basis.trim().starts_with(word))
            && !names.is_empty()
            && names.iter().all(|name| known.contains(*name))
    };
    let unsound: Vec<_> = rows.into_iter().filter(|row| !is_sound(row)).collect();
    assert!(unsound.is_empty(), "{}", unsound.join("\n"));
}
