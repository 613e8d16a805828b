//! Whole folders. `NAME.txt` beside each says what it holds; `UPDATE_EXPECT=1` writes those files again.

use std::{fs, path::PathBuf};

use crate::{folder, summary};

fn sets() -> Vec<PathBuf> {
    let all = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sets")).unwrap();
    let sets: Vec<_> = all.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(sets.len() >= 11);
    sets
}

pub fn files_of_sets() -> Vec<Vec<(String, String)>> {
    let files = |set: PathBuf| {
        let paths = walkdir::WalkDir::new(&set).sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
        let named = |path: PathBuf| {
            (path.strip_prefix(&set).unwrap().display().to_string(), fs::read_to_string(&path).unwrap())
        };
        paths.filter(|path| path.is_file()).map(named).collect()
    };
    sets().into_iter().map(files).collect()
}

#[test]
fn each_set_is_read_as_recorded() {
    for set in sets() {
        let (found, expected) = (summary(&understudy_import::read(&set).unwrap()), set.with_extension("txt"));
        if std::env::var_os("UPDATE_EXPECT").is_some() {
            fs::write(&expected, &found).unwrap();
        }
        assert_eq!(found, fs::read_to_string(expected).unwrap(), "{}", set.display());
    }
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    for (set, files) in sets().iter().zip(files_of_sets()) {
        let saved: Vec<_> =
            files.iter().map(|(name, text)| (&**name, format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")))).collect();
        let plain: Vec<_> = files.iter().map(|(name, text)| (&**name, format!("{text}\n"))).collect();
        let read = |files| summary(&understudy_import::read(folder(files).path()).unwrap());
        assert_eq!(read(&saved), read(&plain), "{}", set.display());
    }
}
