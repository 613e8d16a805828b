//! Terraform: root modules with their variable files, and the local modules that they call.

mod resources;
mod shown;

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use serde_json::{Map, Value};
pub(crate) use shown::read_shown;

use crate::{
    Subject,
    document::Document,
    files::{Files, file_name},
    hcl::{Dialect, Module, Parsed, Shared},
    json,
    reader::Reader,
    unknown, values,
};

const DIALECT: Dialect = Dialect::Terraform(resources::attributes);

pub(crate) fn read(reader: &mut Reader, documents: &[&Document]) {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    documents.iter().for_each(|document| folders.entry(document.folder()).or_default().push(*document));
    let mut called = HashSet::new();
    for document in documents {
        let sources = regex!(r#"(?m)^[^#/\n]*\bsource\s*=\s*"(\.[^"]*)""#).captures_iter(&document.text);
        let found = sources.filter_map(|source| reader.files.locate(document.folder(), &source[1], Path::is_dir));
        // A module's own `examples` folder does not make it a child.
        called.extend(found.filter(|folder| !document.folder().starts_with(folder)));
    }
    for (folder, documents) in folders.into_iter().filter(|(folder, _)| !called.contains(*folder)) {
        let is_override =
            |document: &&Document| regex!(r"(^|_)override\.(tf|tofu)$").is_match(&file_name(&document.path));
        let (overrides, documents): (Vec<_>, Vec<_>) = documents.into_iter().partition(is_override);
        let may_matter =
            |it: &&Document| regex!(r"consul_acl_|nomad_job|(?m)^\s*(variable|locals|module)\b").is_match(&it.text);
        if documents.iter().any(|document| regex!("consul|nomad_job").is_match(&document.text)) {
            let reason = "override files are not merged; check the output of `terraform show -json` instead";
            overrides.into_iter().filter(may_matter).for_each(|it| reader.unread(&it.at(0), Subject::Acl, reason));
        }
        let shared = Shared::new(reader.files);
        let files = parse_all(&shared, documents.into_iter().cloned());
        let inputs = inputs(reader, &Module::new(&shared, DIALECT, &files, Map::new()), folder);
        Module::new(&shared, DIALECT, &files, inputs).outputs();
        for (document, error) in shared.failures.take() {
            let subject = if document.text.contains("nomad_job") { Subject::Anything } else { Subject::Acl };
            match regex!("consul|nomad_job").is_match(&document.text) {
                true => reader.unread(&document.at(error.line), subject, error.reason),
                false => reader.unparsed(&document, error.line, &error.reason),
            }
        }
        match shared.exhausted_by.take() {
            Some(reason) => reader.unread(&reason.at, Subject::Anything, reason.value),
            None => shared.instances.take().iter().for_each(|instance| resources::read(reader, &shared, instance)),
        }
    }
}

fn parse_all(shared: &Shared, documents: impl Iterator<Item = Document>) -> Vec<Parsed> {
    let parse = |document| Parsed::new(&document).map_err(|it| shared.failures.borrow_mut().push((document, it))).ok();
    documents.filter_map(parse).collect()
}

/// The outputs of the module in a local folder.
fn call(caller: &Module, source: &str, inputs: Map<String, Value>) -> Option<Value> {
    let shared = caller.shared;
    let folder = shared.files.locate(&caller.folder, source, Path::is_dir)?;
    let paths = Files::in_folder(&folder).into_iter().filter(|path| path.extension().is_some_and(|it| it == "tf"));
    let documents = paths.map(|path| shared.files.open(&path).ok()).collect::<Option<Vec<_>>>()?;
    let files = parse_all(shared, documents.into_iter());
    shared.nested(|| Module::new(shared, DIALECT, &files, inputs).outputs())
}

/// The variable files that Terraform loads by itself. Others only fill variables that would have no value.
fn inputs(reader: &mut Reader, module: &Module, folder: &Path) -> Map<String, Value> {
    let is_values = |path: &&PathBuf| regex!(r"\.tfvars(\.json)?$").is_match(&file_name(path));
    let beside = Files::in_folder(folder);
    let loads_itself = |path: &&PathBuf| regex!(r"^terraform\.tfvars|\.auto\.tfvars").is_match(&file_name(path));
    let mut automatic: Vec<_> = beside.iter().filter(is_values).filter(loads_itself).collect();
    automatic.sort_by_key(|path| file_name(path).contains(".auto."));
    let mut inputs: Map<_, _> = automatic.iter().flat_map(|path| read_values(reader, path)).collect();
    inputs.extend(reader.variables.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
    let mut offered = Map::new();
    let others = reader.files.paths.iter().filter(|path| path.starts_with(folder) && is_values(path));
    for path in others.filter(|path| !loads_itself(path)) {
        let mut assumption = "Terraform reads this file only with -var-file, so it is left out; use --var".to_owned();
        for (name, value) in read_values(reader, path) {
            if module.needs_input(&name) && !inputs.contains_key(&name) {
                assumption = "this file is taken to fill the variables that have no other value".to_owned();
                let known = offered.entry(&name).or_insert(value.clone());
                if *known != value {
                    *known = unknown::value(&format!("the choice between several tfvars files for var.{name}"));
                }
            }
        }
        reader.assume(&reader.files.position(path), assumption);
    }
    inputs.extend(offered);
    inputs
}

/// The values in a variable file of Terraform or Nomad.
pub(crate) fn read_values(reader: &mut Reader, path: &Path) -> Map<String, Value> {
    let files = reader.files;
    let read = files.open(path).map_err(|reason| (files.position(path), reason)).and_then(|document| {
        if file_name(path).ends_with(".json") {
            let invalid =
                |error: serde_json::Error| (document.at(error.line()), format!("it cannot be read as JSON: {error}"));
            return json::parse(&document.text).map_err(invalid);
        }
        let parsed = [Parsed::new(&document).map_err(|error| (document.at(error.line), error.reason))?];
        let shared = Shared::new(files);
        Ok(Module::new(&shared, DIALECT, &parsed, Map::new()).evaluate(&document, &parsed[0].body).to_value())
    });
    read.map(|it| values::members(&it)).unwrap_or_else(|(at, reason)| {
        reader.unread(&at, Subject::Anything, reason);
        Map::new()
    })
}
