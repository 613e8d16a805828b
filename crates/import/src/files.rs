//! The user's files: listing them, reading each once, and finding the one that another names.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap, HashSet},
    ffi::OsString,
    fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use understudy_scenario::{Diagnostic, Position, Source};
use walkdir::WalkDir;

use crate::{document::Document, unknown};

/// A tree of HCL or shell takes up to 200 times its text. Plans in JSON are larger, and cheaper.
const LARGEST_FILE_MIB: u64 = 2;
const LARGEST_JSON_MIB: u64 = 8;
const LARGEST_SKIMMED_MIB: u64 = 32;
const MOST_FILES: usize = 100_000;
const SKIPPED_FOLDERS: [&str; 4] = ["node_modules", "__pycache__", "venv", "site-packages"];

#[derive(Default)]
pub(crate) struct Files {
    root: PathBuf,
    /// The root as the user wrote it.
    shown: PathBuf,
    pub paths: Vec<PathBuf>,
    by_name: HashMap<OsString, Vec<PathBuf>>,
    sources: RefCell<HashMap<PathBuf, Result<Arc<Source>, String>>>,
    /// Files that another has named, and so given a meaning.
    claimed: RefCell<HashSet<PathBuf>>,
    /// The texts that templates were filled to.
    renderings: RefCell<BTreeMap<PathBuf, Vec<String>>>,
    /// What opening took out of each file's text.
    pub with_mark: RefCell<HashSet<PathBuf>>,
    pub with_crlf: RefCell<HashSet<PathBuf>>,
}

impl Files {
    pub fn list(path: &Path) -> Result<Self, Diagnostic> {
        let at = Position::new(&Source::new(path.display().to_string(), ""), 0);
        let unusable = |error| at.error(format!("cannot read it: {error}")).help("name a folder or one file");
        let full = path.canonicalize().map_err(unusable)?;
        let parent = |path: &Path| path.parent().unwrap_or(path).to_owned();
        let (root, shown) = if full.is_dir() { (full.clone(), path.to_owned()) } else { (parent(&full), parent(path)) };
        let wanted = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let skipped = name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name);
            entry.depth() == 0 || !(entry.file_type().is_dir() && skipped)
        };
        let (mut paths, mut by_name) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for entry in WalkDir::new(&full).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted) {
            let entry = match entry {
                // What a loop leads to has been listed, and a dangling link leads to nothing.
                Err(error) if error.loop_ancestor().is_some() || error.path().is_some_and(|it| !it.exists()) => {
                    continue;
                }
                other => other.map_err(|error| unusable(error.into()))?,
            };
            // A link to a folder within this one would have its files read twice.
            let real = || entry.path().with_file_name("").canonicalize().map(|it| it.join(entry.file_name()));
            if real().is_ok_and(|real| real != entry.path() && real.starts_with(&full)) {
                continue;
            }
            if paths.len() == MOST_FILES {
                return Err(at.error(format!("it holds over {MOST_FILES} files")).help("name a smaller folder"));
            }
            if !entry.path().is_dir() {
                by_name.entry(entry.file_name().to_owned()).or_default().push(entry.path().to_owned());
                paths.push(entry.into_path());
            }
        }
        let (sources, claimed, renderings, with_mark, with_crlf) = Default::default();
        Ok(Self { root, shown: normalise(&shown), paths, by_name, sources, claimed, renderings, with_mark, with_crlf })
    }

    /// The path below the folder that the user named.
    pub fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.root).unwrap_or(path)
    }

    fn name(&self, path: &Path) -> String {
        self.shown.join(self.relative(path)).display().to_string()
    }

    pub fn position(&self, path: &Path) -> Position {
        Position::new(&Source::new(self.name(path), ""), 0)
    }

    pub fn open(&self, path: &Path) -> Result<Document, String> {
        let read = || {
            let text = read_limited(path)?;
            self.with_mark.borrow_mut().extend(text.starts_with('\u{feff}').then(|| path.to_owned()));
            self.with_crlf.borrow_mut().extend(text.contains("\r\n").then(|| path.to_owned()));
            Ok(Source::new(self.name(path), &text.replace("\r\n", "\n").replace('\r', "\n")))
        };
        let source = self.sources.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()?;
        Ok(Document::of_file(path, &source))
    }

    /// Opens the file that another in `folder` calls `name`, and claims it.
    pub fn follow(&self, folder: &Path, name: &str) -> Result<Document, String> {
        let missing = || match unknown::within(name) {
            Some(what) => format!("a file named by {what}"),
            None if name.contains("{}") => "a file named by find or xargs".to_owned(),
            None => {
                format!("the missing file {}", name.strip_prefix(&format!("{}/", folder.display())).unwrap_or(name))
            }
        };
        let path = self.find(folder, name).ok_or_else(missing)?;
        self.claim(&path);
        self.open(&path).map_err(|reason| format!("{}, where {reason}", self.name(&path)))
    }

    /// Where a tool is run from is not written down, so this tries `folder` and those above it. A path on some host,
    /// or with an unknown start, means the one file here whose path ends most like it.
    pub fn find(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        self.locate(folder, name, Path::is_file).or_else(|| {
            let name = Path::new(name);
            let likeness = |path: &Path| path.iter().rev().zip(name.iter().rev()).take_while(|(a, b)| a == b).count();
            let candidates = self.by_name.get(name.file_name()?)?;
            let best = candidates.iter().map(|path| likeness(path)).max()?;
            let mut nearest = candidates.iter().filter(|path| likeness(path) == best);
            nearest.next().filter(|_| nearest.next().is_none()).cloned()
        })
    }

    pub fn locate(&self, folder: &Path, name: &str, fits: impl Fn(&Path) -> bool) -> Option<PathBuf> {
        if Path::new(name).is_absolute() && !Path::new(name).starts_with(&self.root) {
            return None;
        }
        let above = folder.ancestors().skip(1).take_while(|above| above.starts_with(&self.root));
        let found = std::iter::once(folder).chain(above).map(|from| from.join(name)).find(|path| fits(path))?;
        // A path that leaves the root keeps its `..`, so that it still starts with the root.
        Some(Some(normalise(&found)).filter(|path| path.starts_with(&self.root)).unwrap_or(found))
    }

    /// The files directly in `folder`, which may lie outside the root.
    pub fn in_folder(folder: &Path) -> Vec<PathBuf> {
        let entries = WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name().into_iter().flatten();
        entries.map(walkdir::DirEntry::into_path).filter(|path| !path.is_dir()).collect()
    }

    /// The files that match a pattern with `*`, `**` and `?`, seen from `folder` or else from a folder above.
    pub fn glob(&self, folder: &Path, pattern: &str) -> Vec<PathBuf> {
        let matching = |from: &Path| {
            let escaped = regex::escape(&normalise(&from.join(pattern)).to_string_lossy());
            let stars = escaped.replace(r"\*\*/", "(?:.+/)?").replace(r"\*\*", ".+").replace(r"\*", "[^/]*");
            let pattern = regex::Regex::new(&format!("^{}$", stars.replace(r"\?", "[^/]"))).ok()?;
            let found = self.paths.iter().filter(|path| pattern.is_match(&path.to_string_lossy()));
            Some(found.cloned().collect::<Vec<_>>()).filter(|found| !found.is_empty())
        };
        folder.ancestors().take_while(|from| from.starts_with(&self.root)).find_map(matching).unwrap_or_default()
    }

    /// Whether a file that has been opened holds `word`.
    pub fn mention(&self, word: &str) -> bool {
        let pattern = regex::Regex::new(&format!(r"(?-u:\b){}(?-u:\b)", regex::escape(word)));
        pattern.is_ok_and(|it| self.sources.borrow().values().flatten().any(|source| it.is_match(&source.text)))
    }

    pub fn claim(&self, path: &Path) {
        self.claimed.borrow_mut().insert(path.to_owned());
    }

    pub fn is_claimed(&self, path: &Path) -> bool {
        self.claimed.borrow().contains(path)
    }

    pub fn rendered(&self, path: &Path, text: &str) {
        let mut renderings = self.renderings.borrow_mut();
        let texts = renderings.entry(path.to_owned()).or_default();
        if !texts.iter().any(|known| known == text) {
            texts.push(text.to_owned());
        }
    }

    pub fn renderings(&self, path: &Path) -> Vec<String> {
        self.renderings.borrow().get(path).cloned().unwrap_or_default()
    }
}

pub(crate) fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn normalise(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut clean, component| {
        match component {
            Component::ParentDir if clean.file_name().is_some() => _ = clean.pop(),
            Component::CurDir => {}
            other => clean.push(other),
        }
        clean
    })
}

/// The bytes of a file that could not be opened as text, for a look at what it speaks of.
pub(crate) fn skim(path: &Path) -> Option<Vec<u8>> {
    let is_small = fs::metadata(path).is_ok_and(|it| it.is_file() && it.len() <= LARGEST_SKIMMED_MIB << 20);
    is_small.then(|| fs::read(path).ok()).flatten()
}

fn read_limited(path: &Path) -> Result<String, String> {
    let cannot = |error| format!("it cannot be read: {error}");
    let metadata = fs::metadata(path).map_err(cannot)?;
    if !metadata.is_file() {
        return Err("it is not a regular file".to_owned());
    }
    let limit = if path.extension().is_some_and(|it| it == "json") { LARGEST_JSON_MIB } else { LARGEST_FILE_MIB };
    match understudy_input::read_file(path, limit) {
        Ok(text) if text.contains('\0') => Err("it is not UTF-8 text; save it as UTF-8".to_owned()),
        Ok(text) => Ok(text),
        Err(error) if error.raw_os_error().is_some() => Err(cannot(error)),
        Err(error) => Err(error.to_string()),
    }
}
