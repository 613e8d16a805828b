//! Follows plays and tasks, with their loops, conditions and includes.

use std::{cell::Cell, path::Path};

use serde_json::{Value, json};
use understudy_scenario::Position;

use super::{
    BUDGET, Inventory,
    jinja::{self, Filler, Variables},
};
use crate::{
    Subject,
    acl::{self, Kind, Origin},
    document::Document,
    reader::Reader,
    shell, unknown,
    values::{self, items, text},
};

const DEEPEST_INCLUDE: usize = 16;

struct Play<'a, 'b> {
    reader: &'a mut Reader<'b>,
    inventory: &'a Inventory,
    variables: Variables,
    origin: Origin,
    budget: Cell<usize>,
    depth: usize,
}

/// A file, and how far its tasks have been found in its text.
struct Cursor<'a> {
    file: &'a Document,
    offset: usize,
}

/// Whether the file is a list of tasks or plays.
pub(super) fn read(reader: &mut Reader, inventory: &Inventory, file: &Document) -> bool {
    let (origin, variables) = (reader.drafts.new_sequence(), inventory.variables(None, reader.variables));
    Play { reader, inventory, variables, origin, budget: Cell::new(BUDGET), depth: 0 }.follow_file(file)
}

impl Cursor<'_> {
    /// The next line on which `key` stands as a key.
    fn find(&mut self, key: &str) -> Position {
        let rest = &self.file.text[self.offset..];
        let starts_line =
            |at: &usize| rest[..*at].rsplit('\n').next().is_some_and(|it| it.trim_matches([' ', '-']).is_empty());
        let found = rest.match_indices(&format!("{key}:")).map(|(at, _)| at).find(starts_line);
        self.offset += found.map_or(0, |at| at + key.len());
        self.file.at(self.file.line_of(self.offset))
    }
}

impl Play<'_, '_> {
    fn filler<'a>(&'a self, file: &'a Document, guess: bool) -> Filler<'a> {
        let (files, variables, budget) = (self.reader.files, &self.variables, &self.budget);
        Filler { files, folder: super::home(file), variables, guess, depth: 0, budget }
    }

    fn follow_file(&mut self, file: &Document) -> bool {
        self.reader.followed.insert(file.path.clone());
        self.budget.update(|left| left.saturating_sub(file.text.len() + (64 << 10)));
        if self.depth > DEEPEST_INCLUDE || self.budget.get() == 0 {
            self.reader.unread(
                &file.at(0),
                Subject::Acl,
                format!("includes nest over {DEEPEST_INCLUDE} deep, or repeat too often"),
            );
            return true;
        }
        match values::parse_yaml(&file.text) {
            Ok(Value::Array(list)) => {
                self.depth += 1;
                self.follow(&mut Cursor { file, offset: 0 }, &list);
                self.depth -= 1;
            }
            Ok(_) => return false,
            Err((line, reason)) => self.reader.unparsed(file, line, reason),
        }
        true
    }

    fn include(&mut self, file: &Document, name: &str) {
        let found = self.reader.files.locate(file.folder(), name, Path::is_file);
        found.and_then(|path| self.reader.files.open(&path).ok()).map(|included| self.follow_file(&included));
    }

    fn follow(&mut self, cursor: &mut Cursor, list: &[Value]) {
        for task in list.iter().filter(|task| task.is_object()) {
            if let Some(hosts) = task.get("hosts") {
                self.variables = self.inventory.variables(hosts.as_str(), self.reader.variables);
                for name in items(&task["vars_files"]) {
                    if let Ok(file) = self.reader.files.follow(cursor.file.folder(), &text(name)) {
                        self.variables.extend(super::read_variables(self.reader, &file));
                    }
                }
            }
            let own = values::members(&task["vars"]);
            let outer: Vec<_> =
                own.into_iter().map(|(name, it)| (name.clone(), self.variables.insert(name, it))).collect();
            if task.get("hosts").is_some() {
                self.follow(cursor, items(&task["pre_tasks"]));
                items(&task["roles"]).iter().for_each(|role| self.role(cursor.file, role));
                self.follow(cursor, &[items(&task["tasks"]), items(&task["post_tasks"])].concat());
            } else if task.get("block").is_none() {
                self.task(cursor, task);
            } else if self.may_run(cursor.file, task) {
                self.follow(cursor, &[items(&task["block"]), items(&task["always"])].concat());
            }
            for (name, value) in outer {
                self.variables.remove(&name);
                self.variables.extend(value.map(|value| (name, value)));
            }
        }
    }

    fn role(&mut self, file: &Document, role: &Value) {
        let name = text(role.get("role").or(role.get("name")).unwrap_or(role));
        self.variables.extend(values::members(&role["vars"]));
        ["yml", "yaml"]
            .iter()
            .for_each(|extension| self.include(file, &format!("roles/{name}/tasks/main.{extension}")));
    }

    /// A task is left out only if a condition is known to be false.
    fn may_run(&self, file: &Document, task: &Value) -> bool {
        items(&task["when"]).iter().all(|condition| {
            let condition = text(condition);
            let names = regex!(r#"'[^']*'|"[^"]*"|[|.]\s*\w+|(\b[A-Za-z_]\w*)"#).captures_iter(&condition);
            let mut names = names.filter_map(|found| Some(found.get(1)?.as_str()));
            let is_word = |name| regex!("^(?i:not|and|or|in|is|defined|undefined|true|false|none)$").is_match(name);
            let is_settled = names
                .all(|name| is_word(name) || self.variables.get(name).is_some_and(|it| unknown::first(it).is_none()));
            !is_settled || self.filler(file, true).text(&format!("{{{{ 'yes' if ({condition}) else 'no' }}}}")) != "no"
        })
    }

    fn task(&mut self, cursor: &mut Cursor, task: &Value) {
        let known = regex!(concat!(
            r"^(?:\w+\.\w+\.)?(consul_(?:auth_method|binding_rule|policy|role|token)|shell|command|raw|uri|set_fact",
            r"|template|copy|(?:include|import)_(?:tasks|role|playbook))$"
        ));
        let mut keys = task.as_object().into_iter().flat_map(|members| members.keys());
        let Some(module) = keys.find_map(|key| known.captures(key)) else { return };
        let (file, at) = (cursor.file, cursor.find(&module[0]));
        let filler = self.filler(file, true);
        let list = match ["loop", "with_items", "with_list", "with_dict", "with_fileglob"]
            .iter()
            .find(|it| task.get(it).is_some())
        {
            Some(&"with_dict") => jinja::pairs(&filler.value(&task["with_dict"])),
            Some(&"with_fileglob") => {
                let patterns = filler.value(&task["with_fileglob"]);
                let found =
                    items(&patterns).iter().flat_map(|it| filler.files.glob(&filler.folder.join("files"), &text(it)));
                found.map(|path| path.display().to_string()).collect()
            }
            Some(key) => filler.value(&task[key]),
            None => json!([null]),
        };
        for item in items(&list) {
            if !item.is_null() {
                self.variables
                    .insert(task["loop_control"]["loop_var"].as_str().unwrap_or("item").to_owned(), item.clone());
            }
            if self.may_run(file, task) {
                let arguments = self.filler(file, true).value(&task[&module[0]]);
                let result = self.module(file, &module[1], &arguments, task, &at);
                self.variables.extend(task["register"].as_str().map(|name| (name.to_owned(), result)));
            }
        }
    }

    /// The result is what `register` would keep.
    fn module(&mut self, file: &Document, module: &str, arguments: &Value, task: &Value, at: &Position) -> Value {
        let main = |key: &str| text(arguments.get(key).unwrap_or(arguments));
        let mut id = None;
        match module {
            "set_fact" => self.variables.extend(values::members(arguments)),
            "include_role" | "import_role" => self.role(file, arguments),
            "include_tasks" | "import_tasks" | "import_playbook" => self.include(file, &main("file")),
            "template" => {
                let found = self.reader.files.find(&super::home(file).join("templates"), &main("src"));
                if let Some(template) = found.and_then(|path| self.reader.files.open(&path).ok()) {
                    let text = self.filler(file, true).text(&template.text);
                    // A template that differs between groups is filled for each of them later.
                    if !text.contains("the group whose") {
                        super::fill_template(self.reader, &template, &self.variables);
                    }
                    self.reader.installed.insert(main("dest"), template.filled(&text));
                }
            }
            "copy" => {
                let written = arguments
                    .get("content")
                    .map(|it| Document::within(at, &file.path.join(main("dest").trim_start_matches('/')), &text(it)));
                self.reader.written.extend(written.clone());
                let copied = self.reader.files.find(&super::home(file).join("files"), &main("src"));
                let copied = copied.and_then(|path| self.reader.files.open(&path).ok());
                self.reader.installed.extend(written.or(copied).map(|text| (main("dest"), text)));
            }
            "shell" | "command" | "raw" => {
                let quoted = |word: &Value| format!("'{}' ", text(word).replace('\'', r"'\''"));
                let line =
                    arguments.get("argv").map_or_else(|| main("cmd"), |argv| items(argv).iter().map(quoted).collect());
                // Without a shell, nothing expands `${value.x}`.
                let line = if module == "command" {
                    regex!(r#""([^"']*\$\{value[^"']*)""#).replace_all(&line, "'$1'").into_owned()
                } else {
                    line
                };
                let origin = Position { line: at.line.saturating_sub(1), ..at.clone() };
                shell::read_in_sequence(self.reader, &Document::within(&origin, &file.path, &line), self.origin);
            }
            "uri" if !main("url").contains(":4646") && arguments["headers"].get("X-Nomad-Token").is_none() => {
                let source = arguments.get("src").map(|name| self.filler(file, true).file("file", &text(name)));
                let body = source.or(arguments.get("body").map(text));
                id = body.and_then(|body| shell::define_request(self.reader, &main("url"), &body, at, self.origin));
            }
            _ => id = self.consul_module(module, arguments, task, at),
        }
        let Some(id) = id else { return unknown::value("the result of a task") };
        let object = json!({ "ID": id, "Name": arguments["name"], "AccessorID": id });
        json!({ "json": object, module.trim_start_matches("consul_"): object, "changed": unknown::value("a result") })
    }

    fn consul_module(&mut self, module: &str, arguments: &Value, task: &Value, at: &Position) -> Option<String> {
        let kind = Kind::named(module.strip_prefix("consul_")?).filter(|_| arguments["state"] != "absent")?;
        if !arguments.is_object() {
            self.reader.unread(at, Subject::Acl, "arguments written as key=value are not read; write them as a map");
            return None;
        }
        let mut body = acl::from_settings(kind, arguments);
        if let Some(config) = body["config"].as_object() {
            // The module turns `jwks_url` into `JwksUrl`.
            body["config"] = config.iter().map(|(key, value)| (key.replace('_', ""), value.clone())).collect();
        }
        if kind == Kind::Token {
            body["name"] = task["name"].clone();
        }
        self.reader.drafts.create(kind, &body, at, self.origin);
        Some(acl::id_of(kind, &text(&body["name"])))
    }
}
