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
mod json;
mod nomad;
mod reader;
mod shell;
mod terraform;
pub mod unknown;
mod values;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

pub use configuration::{Agents, Configuration, Encoding, JobFile, Object, Place, Subject, Token, Unread};
use understudy_scenario::Diagnostic;

/// Enough for the deepest nesting that the parsers and evaluators allow, in an unoptimised build too.
const STACK_BYTES: usize = 128 << 20;

/// What to read.
#[derive(Clone, Debug, Default)]
pub struct Input {
    /// A folder, or one file.
    pub path: Option<PathBuf>,
    /// Values for variables of Terraform, jobs, scripts and Ansible.
    pub variables: BTreeMap<String, String>,
    /// It takes the place of the files' auth methods, rules, roles and policies.
    pub listing: Option<Listing>,
}

/// The ACL objects that a running Consul holds.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    pub address: String,
    /// Bodies of the API, each after its endpoint's name, such as `binding-rule`.
    pub bodies: Vec<(&'static str, serde_json::Value)>,
}

/// Reads a folder, or one file. [`Configuration::acl`] then gives the objects that decide a login.
pub fn read(path: &Path) -> Result<Configuration, Diagnostic> {
    read_input(&Input { path: Some(path.to_owned()), ..Input::default() })
}

pub fn read_input(input: &Input) -> Result<Configuration, Diagnostic> {
    let read = || {
        let files = input.path.as_deref().map(files::Files::list).transpose()?.unwrap_or_default();
        Ok(reader::Reader::new(&files, &input.variables).read(input.listing.as_ref()))
    };
    std::thread::scope(|scope| {
        let reading = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read);
        let cannot_start = |error| understudy_scenario::Position::default().error(format!("cannot read: {error}"));
        reading.map_err(cannot_start)?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
