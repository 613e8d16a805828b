//! Finds scenarios by name or path. A name is a file's stem, and `scenarios/` here wins over what is built in.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use include_dir::{Dir, include_dir};
use understudy_scenario::{Diagnostic, Folder, Position, Scenario, suggest};
use walkdir::WalkDir;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");
pub const LOCAL: &str = "scenarios";
/// Folders with this name hold what scenarios include, and no scenarios.
const SHARED: &str = "setup";

/// A scenario file that has not been read.
#[derive(Clone)]
pub struct Entry {
    /// What a command line calls it: its name, or the path that was given.
    pub handle: String,
    folder: Folder,
    path: PathBuf,
}

pub struct Catalog {
    built_in: Folder,
}

impl Entry {
    pub fn load(&self) -> Result<Scenario, Diagnostic> {
        Scenario::load(&self.folder, &self.path).and_then(checked)
    }

    /// For a file that need not expect anything.
    pub fn load_setup(&self) -> Result<Scenario, Diagnostic> {
        Scenario::load_setup(&self.folder, &self.path).and_then(checked)
    }

    pub fn is_shared_setup(&self) -> bool {
        !is_scenario(&self.path) && self.path.starts_with(SHARED)
    }
}

fn checked(scenario: Scenario) -> Result<Scenario, Diagnostic> {
    understudy_runner::preflight(&scenario).map(|()| scenario)
}

impl Catalog {
    pub fn new() -> Self {
        fn files(folder: &'static Dir) -> Vec<(&'static Path, &'static str)> {
            let own = folder.files().filter_map(|file| Some((file.path(), file.contents_utf8()?)));
            own.chain(folder.dirs().flat_map(files)).collect()
        }
        Self { built_in: Folder::of_files(files(&BUILT_IN)) }
    }

    /// Every scenario that has a name, in order.
    pub fn all(&self) -> Result<Vec<Entry>, Diagnostic> {
        Ok(self.by_name()?.into_values().collect())
    }

    /// A name, a file, or a folder of files.
    pub fn find(&self, wanted: &str) -> Result<Vec<Entry>, Diagnostic> {
        let path = Path::new(wanted);
        let looks_like_a_path = wanted.contains('/') || is_yaml(path);
        let mut named = if looks_like_a_path { BTreeMap::new() } else { self.by_name()? };
        if let Some(entry) = named.remove(wanted) {
            return Ok(vec![entry]);
        }
        if path.is_dir() {
            let files: Vec<_> = scenario_files(path).map(|file| self.file(&file)).collect();
            let none = || Position::default().error(format!("{wanted} holds no .yaml scenario"));
            return if files.is_empty() { Err(none()) } else { Ok(files) };
        }
        if path.exists() || looks_like_a_path {
            return Ok(vec![self.file(path)]);
        }
        let help = format!("{} (`understudy list` shows them all)", suggest(wanted, named.keys().map(String::as_str)));
        Err(Position::default().error(format!("unknown scenario `{wanted}`")).help(help))
    }

    pub fn find_all(&self, wanted: &[String]) -> Result<Vec<Entry>, Diagnostic> {
        Ok(wanted.iter().map(|wanted| self.find(wanted)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub fn file(&self, path: &Path) -> Entry {
        let (folder, within) = self.built_in.around(path);
        Entry { handle: path.display().to_string(), folder, path: within }
    }

    pub fn built_in(&self, path: &str) -> Entry {
        Entry { handle: path.to_owned(), folder: self.built_in.clone(), path: path.into() }
    }

    fn by_name(&self) -> Result<BTreeMap<String, Entry>, Diagnostic> {
        let mut named = BTreeMap::new();
        for file in scenario_files(Path::new(LOCAL)) {
            if let Some(twin) = named.insert(stem(&file), Entry { handle: stem(&file), ..self.file(&file) }) {
                let message = format!("{} and {LOCAL}/{} have the same name", file.display(), twin.path.display());
                return Err(Position::default().error(message).help("rename one of them"));
            }
        }
        for path in self.built_in.built_in_paths().filter(|path| is_scenario(path)) {
            let entry = || Entry { handle: stem(path), folder: self.built_in.clone(), path: path.to_owned() };
            named.entry(stem(path)).or_insert_with(entry);
        }
        Ok(named)
    }
}

fn scenario_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let files = WalkDir::new(folder).sort_by_file_name().into_iter().flatten().map(walkdir::DirEntry::into_path);
    files.filter(move |file| file.is_file() && file.strip_prefix(folder).is_ok_and(is_scenario))
}

fn is_scenario(path: &Path) -> bool {
    is_yaml(path) && !path.iter().any(|part| part == SHARED || part.to_string_lossy().starts_with('.'))
}

pub fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"))
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}
