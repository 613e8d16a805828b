//! Merges a file and its includes into one scenario.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    Action, Diagnostic, Document, Folder, Located, Position, Scenario, Source, Step,
    document::FORMAT,
    overlay,
    validate::{MOST_STEPS, too_long},
    yaml,
};

const MOST_INCLUDES: usize = 64;
const MOST_TEXT_MIB: usize = 8;

impl Scenario {
    /// Reads and validates the scenario at `path` within `folder`.
    pub fn load(folder: &Folder, path: &Path) -> Result<Self, Diagnostic> {
        let scenario = Self::load_setup(folder, path)?;
        if !scenario.all_steps().iter().any(|step| step.expects()) {
            let at = scenario.steps.last().filter(|step| !step.is_setup).map_or(&scenario.at, |step| &step.at);
            let help = "add a step such as `- expect_catalog: { service: web, instances: 1 }`";
            return Err(at.error("this scenario has no expectation, so it could never fail").help(help));
        }
        Ok(scenario)
    }

    /// Like [`Scenario::load`], for a file that need not expect anything.
    pub fn load_setup(folder: &Folder, path: &Path) -> Result<Self, Diagnostic> {
        let source = folder.open(path).map_err(|error| {
            Position::new(&Source::new(folder.display(path), ""), 0).error(format!("cannot read the file: {error}"))
        })?;
        let mut loader = Loader { folder, open: Vec::new(), seen: Vec::new(), bytes: 0, steps: 0, setup: Vec::new() };
        let mut scenario = Scenario {
            name: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            at: Position::new(&source, 1),
            ..Scenario::default()
        };
        loader.merge(&mut scenario, path.to_owned(), &source)?;
        // Whichever file they stand in, objects come before those that refer to them.
        loader.setup.sort_by_key(|(rank, _)| *rank);
        scenario.steps.splice(..0, loader.setup.into_iter().map(|(_, step)| step));
        scenario.validate()?;
        Ok(scenario)
    }
}

struct Loader<'a> {
    folder: &'a Folder,
    /// The chain of includes that led to the present file.
    open: Vec<PathBuf>,
    seen: Vec<PathBuf>,
    bytes: usize,
    steps: usize,
    setup: Vec<(usize, Located<Step>)>,
}

impl Loader<'_> {
    fn merge(&mut self, scenario: &mut Scenario, path: PathBuf, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let document: Document = yaml::parse(source)?;
        if let Some(format) = document.format.filter(|format| *format > FORMAT) {
            let at = Position::new(source, 1).at_word("format");
            return Err(at.error(format!("format {format} is newer than this release")).help("upgrade understudy"));
        }
        self.bytes += source.text.len();
        self.steps += document.most_steps();
        if self.steps as u64 > MOST_STEPS {
            return Err(too_long(&Position::new(source, 1)));
        }
        self.seen.push(path.clone());
        self.open.push(path.clone());
        for include in &document.include {
            self.include(scenario, &path, &placed(include.clone(), source))?;
        }
        self.open.pop();

        if self.open.is_empty() {
            scenario.about = document.about.unwrap_or_default().trim().to_owned();
            (scenario.links, scenario.tags) = (document.links, document.tags);
        }
        scenario.requires = overlay(&scenario.requires, &document.requires.unwrap_or_default());
        if let Some(Located { value, at }) = document.consul.map(|it| placed(it, source)) {
            scenario.consul = Located { value: overlay(&scenario.consul.value, &value), at };
        }
        if let Some(Located { value, at }) = document.nomad.map(|it| placed(it, source)) {
            scenario.nomad = Located { value: scenario.nomad.overlaid_by(&value), at };
        }
        scenario.jobs.extend(document.jobs.into_iter().map(|(name, job)| (name, placed(job, source))));

        let sections = [
            setup_steps(document.policies, Action::SavePolicy),
            setup_steps(document.roles, Action::SaveRole),
            setup_steps(document.tokens, Action::CreateToken),
            setup_steps(document.keys, Action::PutKeys),
            setup_steps(document.auth_methods, Action::SaveAuthMethod),
            setup_steps(document.binding_rules, Action::SaveBindingRule),
        ];
        let cloud = crate::cloud::sections(document.azure.unwrap_or_default(), document.hcp.unwrap_or_default());
        for (rank, steps) in cloud.into_iter().chain(sections).enumerate() {
            self.setup.extend(placed_steps(steps, source).into_iter().map(|step| (rank, step)));
        }
        scenario.steps.extend(placed_steps(document.steps, source));
        Ok(())
    }

    fn include(&mut self, scenario: &mut Scenario, from: &Path, name: &Located<String>) -> Result<(), Diagnostic> {
        let refuse = |reason: String| name.at.error(format!("cannot include `{}`: {reason}", name.value));
        let (path, source) = self.folder.include(from, name).map_err(|error| {
            let shared = self.folder.built_in_paths().filter(|path| path.starts_with("setup"));
            let nearest = crate::suggest(name, shared.filter_map(Path::to_str));
            refuse(error.to_string()).help(format!("name a file in this folder, or a built-in one: {nearest}"))
        })?;
        if self.open.contains(&path) {
            return Err(refuse("it includes this file in turn".to_owned()).help("remove one of the two includes"));
        }
        if self.seen.len() > MOST_INCLUDES || self.bytes > MOST_TEXT_MIB << 20 {
            return Err(refuse(format!("the limit is {MOST_INCLUDES} files and {MOST_TEXT_MIB} MiB")));
        }
        if self.seen.contains(&path) { Ok(()) } else { self.merge(scenario, path, &source) }
    }
}

pub(crate) fn setup_steps<T>(
    objects: impl IntoIterator<Item = Located<T>>,
    action: fn(T) -> Action,
) -> Vec<Located<Step>> {
    let step = |value| Step { is_setup: true, ..Step::new(action(value)) };
    objects.into_iter().map(|Located { value, at }| Located { value: step(value), at }).collect()
}

/// The parser knows lines but not files.
fn placed<T>(located: Located<T>, source: &Arc<Source>) -> Located<T> {
    Located { at: Position::new(source, located.at.line), ..located }
}

fn placed_steps(steps: Vec<Located<Step>>, source: &Arc<Source>) -> Vec<Located<Step>> {
    let place = |mut step: Located<Step>| {
        if let Action::Repeat(repeat) = &mut step.value.action {
            repeat.steps = placed_steps(std::mem::take(&mut repeat.steps), source);
        }
        placed(step, source)
    };
    steps.into_iter().map(place).collect()
}
