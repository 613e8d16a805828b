//! Reads an operator's folder as it is: Terraform, scripts, Makefiles, Ansible, JSON bodies, policies, Nomad agent
//! files and jobs.
//!
//! Nothing is run, fetched or written, and the environment is not consulted. Whatever may decide a binding and cannot
//! be known from the files is named in [`Configuration::unread`], never guessed in silence.
//!
//! ```
//! let folder = tempfile::tempdir()?;
//! std::fs::write(folder.path().join("setup.sh"), "nomad setup consul -y -jwks-url $URL")?;
//! let configuration = understudy_import::read(folder.path())?;
//! assert_eq!(configuration.acl().rules.len(), 2);
//! assert!(configuration.unread.is_empty());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

/// A pattern that is compiled once.
macro_rules! regex {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the pattern is valid"));
        &*PATTERN
    }};
}

mod acl;
mod ansible;
mod configuration;
mod document;
mod files;
mod hcl;
mod nomad;
mod reader;
mod shell;
mod terraform;
pub mod unknown;
mod values;

use std::{collections::BTreeMap, path::Path};

pub use configuration::{Agents, Configuration, JobFile, Object, Place, Subject, Token, Unread};
use understudy_scenario::Diagnostic;

/// Enough for the deepest nesting that the parsers and evaluators allow, in an unoptimised build too.
const STACK_BYTES: usize = 128 << 20;

/// Reads a folder, or one file. [`Configuration::acl`] then gives the objects that decide a login.
pub fn read(path: &Path) -> Result<Configuration, Diagnostic> {
    read_with(path, &BTreeMap::new())
}

/// Like [`read`], with values for variables of Terraform, jobs, scripts and Ansible that the files leave open.
pub fn read_with(path: &Path, variables: &BTreeMap<String, String>) -> Result<Configuration, Diagnostic> {
    let read = || files::Files::list(path).map(|files| reader::Reader::new(&files, variables).read());
    std::thread::scope(|scope| {
        let reading = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read);
        let cannot_start = |error| understudy_scenario::Position::default().error(format!("cannot read: {error}"));
        reading.map_err(cannot_start)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
