//! The files that a run writes beside what it prints.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use understudy_events::Run;
use understudy_report::{html, junit};

use crate::{catalog::is_yaml, exit::Exit};

#[derive(clap::Args)]
pub struct ReportFlags {
    /// Also write a self-contained page, with diagrams of each scenario
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Also write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

type View = fn(&Run) -> String;

pub struct Reports<'a>(Vec<(&'a Path, File, View)>);

impl ReportFlags {
    /// Creates the files now, so that a wrong path does not cost a whole run, and no earlier report outlives this one.
    pub fn create(&self) -> Result<Reports<'_>, Exit> {
        if let Some(path) = self.html.iter().chain(&self.junit).find(|path| is_yaml(path)) {
            let remedy = "--html and --junit take the report's own file, such as report.html";
            return Err(Exit::bad_input(format!("a report would replace the scenario {}; {remedy}", path.display())));
        }
        let mut reports = Vec::new();
        for (path, view) in [(&self.html, html::page as View), (&self.junit, junit::document)] {
            let Some(path) = path.as_deref() else { continue };
            let remedy = "name a file in a folder that exists and can be written";
            let refuse = |error| Exit::bad_input(format!("{}; {remedy}", cannot_write(path, &error)));
            reports.push((path, File::create(path).map_err(refuse)?, view));
        }
        if let [(html, ..), (junit, ..)] = reports[..]
            && html.canonicalize().ok() == junit.canonicalize().ok()
        {
            return Err(Exit::bad_input(format!("--html and --junit both name {}; give each a file", html.display())));
        }
        Ok(Reports(reports))
    }
}

impl Reports<'_> {
    pub fn write(self, run: &Run) -> Result<(), Exit> {
        self.0.into_iter().try_for_each(|(path, mut file, view)| {
            file.write_all(view(run).as_bytes()).map_err(|error| Exit::harness(cannot_write(path, &error)))
        })
    }
}

fn cannot_write(path: &Path, error: &std::io::Error) -> String {
    format!("cannot write the report {}: {error}", path.display())
}
