//! Where scenario files come from, and the wall around them.

use std::{
    collections::BTreeMap,
    io,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use crate::Source;

const LARGEST_FILE_MIB: u64 = 4;

/// The files that a scenario may read.
#[derive(Clone, Debug, Default)]
pub struct Folder {
    root: Option<PathBuf>,
    /// Stands behind the folder on disk, so that any scenario can include the built-in set-up.
    built_in: Arc<BTreeMap<PathBuf, String>>,
}

impl Folder {
    pub fn of_files<P: Into<PathBuf>, T: Into<String>>(files: impl IntoIterator<Item = (P, T)>) -> Self {
        let files = files.into_iter().map(|(path, text)| (path.into(), text.into())).collect();
        Self { root: None, built_in: Arc::new(files) }
    }

    /// The folder of the scenario file at `path`, with these files behind it, and the file's path within it. That is
    /// the nearest folder above named `scenarios`, or else the file's own.
    pub fn around(&self, path: &Path) -> (Self, PathBuf) {
        let named = path.ancestors().skip(1).find(|folder| folder.file_name().is_some_and(|name| name == "scenarios"));
        let within = |root: &&Path| path.strip_prefix(root).is_ok_and(|rest| normalise(rest).is_some());
        let root = named.filter(within).or(path.parent()).unwrap_or(Path::new(""));
        let folder = Self { root: Some(root.to_owned()), built_in: self.built_in.clone() };
        (folder, path.strip_prefix(root).unwrap_or(path).to_owned())
    }

    /// The name by which messages call the file at `path`.
    pub(crate) fn display(&self, path: &Path) -> String {
        self.root.as_deref().unwrap_or(Path::new("scenarios")).join(path).display().to_string()
    }

    /// Reads the scenario itself, which the user chose, wherever a link leads.
    pub(crate) fn open(&self, path: &Path) -> io::Result<Arc<Source>> {
        match &self.root {
            Some(root) => {
                Ok(Source::new(self.display(path), &understudy_input::read_file(&root.join(path), LARGEST_FILE_MIB)?))
            }
            None => self.open_built_in(path),
        }
    }

    /// Finds `include` beside the file `from`, at the top of the folder, or among the built-in files.
    pub(crate) fn include(&self, from: &Path, include: &str) -> io::Result<(PathBuf, Arc<Source>)> {
        let outside = || io::Error::other("it is outside the scenario's folder");
        let beside = normalise(&from.with_file_name(include)).ok_or_else(outside)?;
        let candidates: Vec<_> = std::iter::once(beside).chain(normalise(Path::new(include))).collect();
        if let Some(root) = self.root.as_ref().map(|root| Path::new(".").join(root))
            && let Some(path) = candidates.iter().find(|path| root.join(path).exists())
        {
            if !root.join(path).canonicalize()?.starts_with(root.canonicalize()?) {
                return Err(outside());
            }
            return Ok((path.clone(), self.open(path)?));
        }
        let path = candidates.iter().find(|path| self.built_in.contains_key(*path)).unwrap_or(&candidates[0]);
        Ok((path.clone(), self.open_built_in(path)?))
    }

    fn open_built_in(&self, path: &Path) -> io::Result<Arc<Source>> {
        let text = self.built_in.get(path).ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "no such file"))?;
        Ok(Source::new(Self::default().display(path), text))
    }

    pub fn built_in_paths(&self) -> impl Iterator<Item = &Path> {
        self.built_in.keys().map(PathBuf::as_path)
    }
}

/// The path without `.` and `..`; `None` if it leaves the folder.
fn normalise(path: &Path) -> Option<PathBuf> {
    path.components().try_fold(PathBuf::new(), |mut inside, component| match component {
        Component::Normal(name) => Some(inside.join(name)),
        Component::CurDir => Some(inside),
        Component::ParentDir => inside.pop().then_some(inside),
        Component::RootDir | Component::Prefix(_) => None,
    })
}
