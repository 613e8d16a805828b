//! A text to read, and the way back from its lines to the user's file.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use understudy_scenario::{Position, Source};

/// How far filling a template is taken to move a line.
const FARTHEST_DRIFT: usize = 200;

/// A file, a filled template, or a text that another file holds.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    /// The file, or where the text is written to.
    pub path: PathBuf,
    pub text: Arc<str>,
    /// The line before the text's first.
    origin: Position,
    line_ends: Arc<[usize]>,
    is_verbatim: bool,
}

impl Document {
    pub fn of_file(path: &Path, source: &Arc<Source>) -> Self {
        Self { is_verbatim: true, ..Self::within(&Position::new(source, 0), path, &source.text) }
    }

    /// A text that starts below `origin`.
    pub fn within(origin: &Position, path: &Path, text: &str) -> Self {
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { path: path.to_owned(), text: text.into(), origin: origin.clone(), line_ends, is_verbatim: false }
    }

    pub fn filled(&self, text: &str) -> Self {
        if *self.text == *text { self.clone() } else { Self::within(&self.origin, &self.path, text) }
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn line_of(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    pub fn at(&self, line: usize) -> Position {
        Position { source: self.origin.source.clone(), line: self.origin.line + line }
    }

    /// Like [`Self::at`], but in a filled template the nearest line that holds `word`.
    pub fn at_word(&self, line: usize, word: &str) -> Position {
        let around = (0..FARTHEST_DRIFT).flat_map(|drift| [line + drift, line.saturating_sub(drift)]);
        let mut candidates = around.take_while(|_| !self.is_verbatim).map(|line| self.at(line));
        candidates.find(|at| at.line_text().is_some_and(|text| text.contains(word))).unwrap_or_else(|| self.at(line))
    }
}
