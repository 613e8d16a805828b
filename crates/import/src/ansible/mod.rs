//! Ansible: its variables, the tasks that talk to Consul, and Jinja templates.

mod jinja;
mod tasks;

use std::{cell::Cell, collections::BTreeMap, path::Path};

use jinja::{Filler, Variables};
use serde_json::Value;

use crate::{Subject, document::Document, files::file_name, reader::Reader, shell, unknown, values};

/// How much text one file's templates may go through.
const BUDGET: usize = 64 << 20;

/// Variables by rising precedence.
#[derive(Default)]
struct Inventory {
    defaults: Variables,
    all: Variables,
    groups: BTreeMap<String, Variables>,
    of_roles: Variables,
}

impl Inventory {
    /// The variables of a group. Without one, those of any group, unless two groups differ.
    fn variables(&self, group: Option<&str>, given: &BTreeMap<String, String>) -> Variables {
        let mut of_groups = Variables::new();
        let chosen = group.filter(|group| self.groups.contains_key(*group));
        let groups = self.groups.iter().filter(|(name, _)| chosen.is_none_or(|chosen| chosen == *name));
        for (name, value) in groups.flat_map(|(_, variables)| variables) {
            let known = of_groups.entry(name).or_insert(value.clone());
            if known != value {
                *known = unknown::value(&format!("the group whose {name} applies"));
            }
        }
        let layers = [self.defaults.clone(), self.all.clone(), of_groups, self.of_roles.clone()];
        layers.into_iter().flatten().chain(given.iter().map(|(name, it)| (name.clone(), it.as_str().into()))).collect()
    }
}

pub(crate) fn read(reader: &mut Reader, documents: &[&Document], others: &[&Document]) {
    let (mut inventory, mut task_files) = (Inventory::default(), Vec::new());
    let bare =
        reader.files.paths.iter().filter(|path| path.extension().is_none() && path.iter().any(|it| it == "group_vars"));
    let bare: Vec<_> = bare.filter_map(|path| reader.files.open(path).ok()).collect();
    for document in documents.iter().copied().chain(&bare) {
        let parts: Vec<_> = reader.files.relative(&document.path).iter().filter_map(|part| part.to_str()).collect();
        let group = parts.iter().skip_while(|part| !matches!(**part, "group_vars" | "host_vars")).nth(1);
        let layer = match (group.and_then(|group| group.split('.').next()), file_name(document.folder()).as_str()) {
            (Some("all"), _) => &mut inventory.all,
            (Some(group), _) => inventory.groups.entry(group.to_owned()).or_default(),
            (_, "defaults") => &mut inventory.defaults,
            (_, "vars") => &mut inventory.of_roles,
            _ => {
                task_files.push(document);
                continue;
            }
        };
        layer.extend(read_variables(reader, document));
    }
    // A task file that another includes gets its variables and its turn from that one.
    task_files.sort_by_key(|file| {
        (!regex!(r"(?m)^-? *hosts:").is_match(&file.text), !file_name(&file.path).starts_with("main."))
    });
    for file in task_files {
        let is_read = reader.followed.contains(&file.path) || tasks::read(reader, &inventory, file);
        if !is_read && shell::manages_acls(&file.text) {
            let reason = "it manages Consul's ACLs, and is not a list of Ansible tasks; use --from-consul";
            reader.unread(&file.at(0), Subject::Acl, reason);
        }
    }
    for template in others.iter().filter(|it| is_template(&it.path)) {
        if reader.files.renderings(&template.path).is_empty() && !reader.files.is_claimed(&template.path) {
            let groups = inventory.groups.keys().map(|group| Some(group.as_str()));
            for group in groups.chain(inventory.groups.is_empty().then_some(None)) {
                fill_template(reader, template, &inventory.variables(group, reader.variables));
            }
        }
    }
}

pub(crate) fn is_template(path: &Path) -> bool {
    regex!(r"\.(j2|jinja2?)$").is_match(&file_name(path))
}

fn read_variables(reader: &mut Reader, document: &Document) -> Variables {
    if document.text.starts_with("$ANSIBLE_VAULT") {
        return Variables::new();
    }
    let parsed = values::parse_yaml::<Option<Variables>>(&document.text);
    let parsed = parsed.inspect_err(|&(line, reason)| reader.unread(&document.at(line), Subject::Anything, reason));
    let unseal = |(name, value): (String, Value)| {
        let is_sealed = value.as_str().is_some_and(|text| text.starts_with("$ANSIBLE_VAULT"));
        (name.clone(), if is_sealed { unknown::value(&format!("the encrypted variable {name}")) } else { value })
    };
    parsed.ok().flatten().into_iter().flatten().map(unseal).collect()
}

/// The folder of the role or playbook that a file belongs to.
fn home(file: &Document) -> &Path {
    let is_part = |folder: &&Path| matches!(file_name(folder).as_str(), "tasks" | "templates" | "handlers");
    file.path.ancestors().find(is_part).and_then(Path::parent).unwrap_or(file.folder())
}

/// Where a condition is not known, both of its branches count.
fn fill_template(reader: &mut Reader, template: &Document, variables: &Variables) {
    let budget = Cell::new(BUDGET);
    let filler =
        Filler { files: reader.files, folder: home(template), variables, guess: true, depth: 0, budget: &budget };
    let texts = [filler.text(&template.text), Filler { guess: false, ..filler }.text(&template.text)];
    let identities = |text: &String| regex!("(service|task)_(identity|auth_method)").find_iter(text).count();
    if identities(&texts[0]) != identities(&texts[1]) {
        reader.assume(&template.at(0), "a condition here is not settled by the files, so both of its branches count");
    }
    texts.iter().for_each(|text| reader.files.rendered(&template.path, text));
}
