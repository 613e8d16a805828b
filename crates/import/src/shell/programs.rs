//! What the shell's built-ins and the usual text tools would print.

use std::path::Path;

use regex::Captures;
use serde_json::Value;

use super::{
    expand,
    follow::{Leaving, Output, Shell},
};
use crate::{Subject, document::Document, files::file_name, hcl::loose, unknown, values};

pub(super) fn unescape(text: &str) -> String {
    text.replace("\\n", "\n").replace("\\t", "\t").replace("\\\"", "\"")
}

fn operands(arguments: &[String]) -> Vec<&str> {
    arguments.iter().map(String::as_str).filter(|it| !it.starts_with('-') || *it == "-").collect()
}

impl Shell<'_, '_> {
    /// The text of a file, or a mark of why it is not known.
    pub fn contents(&mut self, name: &str) -> String {
        let text = match name {
            "-" | "/dev/stdin" => self.input.clone().unwrap_or_else(|| unknown::mark("standard input")),
            _ => self.open(name).map_or_else(|what| unknown::mark(&what), |file| file.text.to_string()),
        };
        if self.spend(text.len()) { text } else { String::new() }
    }

    pub fn open(&self, name: &str) -> Result<Document, String> {
        let written = self.written.get(name.trim_start_matches("./")).or(self.reader.installed.get(name)).cloned();
        written.iter().for_each(|file| self.reader.files.claim(&file.path));
        written.map_or_else(|| self.reader.files.follow(&self.folder, name), Ok)
    }

    pub fn write(&mut self, name: &str, text: &str, appends: bool) {
        let name = name.trim_start_matches("./");
        let earlier = self.written.get(name).filter(|_| appends).cloned();
        let file = earlier.map(|earlier| earlier.filled(&format!("{}{text}", earlier.text)));
        let file = file.unwrap_or_else(|| {
            Document::within(&self.at, &self.document.path.join(name.trim_start_matches('/')), text)
        });
        if name != "/dev/null" && self.spend(file.text.len()) {
            self.written.insert(name.to_owned(), file);
        }
    }

    pub fn program(&mut self, all: &[String]) -> Output {
        let [command, arguments @ ..] = all else { return Output::default() };
        let (name, words) = (file_name(Path::new(command)), operands(arguments));
        let status = |status| Output { text: String::new(), status };
        let text = match (if command == "." { "source" } else { name.as_str() }, words.as_slice()) {
            _ if self.functions.contains_key(command) => return self.call(command, Some(arguments.to_vec())),
            ("true" | ":" | "false", _) => return status(Some(name != "false")),
            ("[" | "[[" | "test", _) => return status(self.test(arguments)),
            ("read", names) => return status(self.read(arguments, names)),
            ("continue" | "break" | "return", count) => {
                if name != "return" && count.first().is_some_and(|count| *count != "1") {
                    let reason = format!("`{name}` with a count is followed as if it left one loop");
                    self.reader.unread(&self.at, Subject::Acl, reason);
                }
                self.leaving = Some(match name.as_str() {
                    "continue" => Leaving::Round,
                    "break" => Leaving::Loop,
                    _ => Leaving::Function,
                });
                Some(String::new())
            }
            ("shift", count) => {
                let count = count.first().and_then(|count| count.parse().ok()).unwrap_or(1);
                self.arguments.iter_mut().for_each(|all| _ = all.drain(..all.len().min(count)));
                Some(String::new())
            }
            ("cd" | "pushd", [folder]) => {
                self.folder =
                    self.reader.files.locate(&self.folder, folder, Path::is_dir).unwrap_or(self.folder.clone());
                return status(Some(true));
            }
            ("export" | "local" | "readonly" | "declare" | "set" | "unset" | "trap" | "mkdir" | "rm" | "chmod", _) => {
                Some(String::new())
            }
            ("pwd", _) => Some(self.folder.display().to_string()),
            ("dirname", [path]) => Some(path.rsplit_once('/').map_or(".", |(folder, _)| folder).to_owned()),
            ("basename", [path, suffix @ ..]) => {
                Some(file_name(Path::new(path.strip_suffix(&suffix.concat()).unwrap_or(path))))
            }
            ("realpath" | "readlink" | "ls", paths) => Some(paths.join("\n")),
            ("mktemp", _) => Some(format!("/tmp/{}-{}", self.at.line, self.written.len())),
            ("echo", _) => {
                let options = arguments.iter().take_while(|it| regex!("^-[neE]+$").is_match(it)).count();
                let text = arguments[options..].join(" ") + "\n";
                Some(if arguments[..options].concat().contains('e') { unescape(&text) } else { text })
            }
            ("printf", _) => arguments.split_first().map(|(format, values)| printf(format, values)),
            ("cat", []) => Some(self.contents("-")),
            ("cat", files) => Some(files.iter().map(|file| self.contents(file)).collect()),
            ("tee", files) => {
                let text = self.contents("-");
                files.iter().for_each(|file| self.write(file, &text, arguments.contains(&"-a".to_owned())));
                Some(text)
            }
            ("envsubst", only) => Some(self.substitute(&only.concat())),
            ("sed", _) if !arguments.iter().any(|it| it.starts_with("-i")) => self.sed(&words),
            ("jq", _) => self.jq(arguments),
            // These pick an id out of what `consul` printed.
            ("grep" | "awk" | "cut" | "head" | "tail" | "tr", _) => {
                self.input.clone().filter(|it| unknown::whole(&it.as_str().into()).is_some())
            }
            ("sudo" | "exec" | "command" | "time" | "env" | "nohup", [first, ..])
                if !first.contains('=') && *first == arguments[0] =>
            {
                return self.program(arguments);
            }
            ("source", [file, ..]) => self.open(file).ok().map(|script| self.enter(&script, self.arguments.clone())),
            _ => self.product(all).or_else(|| self.other(all)),
        };
        Output { text: text.unwrap_or_else(|| unknown::mark(&format!("the output of {name}"))), status: None }
    }

    fn enter(&mut self, script: &Document, arguments: Option<Vec<String>>) -> String {
        self.reader.followed.insert(script.path.clone());
        let outer = std::mem::replace(&mut self.arguments, arguments);
        let text = self.follow_document(script).text;
        self.arguments = outer;
        text
    }

    /// A script of the folder, or commands handed to `ssh`, `sh -c` or `eval`.
    fn other(&mut self, all: &[String]) -> Option<String> {
        self.dispatches |= unknown::whole(&all[0].as_str().into()).is_some();
        let name = file_name(Path::new(&all[0]));
        let is_shell = regex!("^(bash|sh|ssh|eval|su|docker|kubectl|vagrant|podman)$").is_match(&name);
        let start = usize::from(name == "bash" || name == "sh");
        if let Some(file) = all.get(start).filter(|file| file.ends_with(".sh") || file.starts_with("./"))
            && let Ok(script) = self.open(file)
            && (file.ends_with(".sh") || regex!(r"^#!.*sh\b").is_match(&script.text))
        {
            let folder = self.folder.clone();
            let text = self.enter(&script, Some(all[start + 1..].to_vec()).filter(|it| !it.is_empty()));
            self.folder = folder;
            return Some(text);
        }
        let commands = all.iter().chain(&self.input).find(|text| is_shell && super::manages_acls(text))?;
        let origin = understudy_scenario::Position { line: self.at.line.saturating_sub(1), ..self.at.clone() };
        Some(self.follow_document(&Document::within(&origin, &self.document.path, commands)).text)
    }

    fn test(&self, arguments: &[String]) -> Option<bool> {
        let words: Vec<_> = arguments.iter().map(String::as_str).filter(|it| !matches!(*it, "]" | "]]")).collect();
        match words.as_slice() {
            _ if words.iter().any(|word| unknown::within(word).is_some()) => None,
            ["!", ..] => self.test(&arguments[1..]).map(|holds| !holds),
            ["-z", text] => Some(text.is_empty()),
            ["-n", text] | [text] => Some(!text.is_empty()),
            ["-f" | "-e" | "-r" | "-s", file] => {
                self.reader.files.locate(&self.folder, file, Path::is_file).map(|_| true)
            }
            [text, sign @ ("=" | "==" | "!="), pattern] => Some(expand::matches(pattern, text) != (*sign == "!=")),
            _ => None,
        }
    }

    fn read(&mut self, arguments: &[String], words: &[&str]) -> Option<bool> {
        let names: Vec<_> = words.iter().filter(|word| regex!(r"^\w+$").is_match(word)).collect();
        let Some(input) = self.input.take() else {
            names.iter().for_each(|name| self.set(name, &unknown::mark(&format!("what is typed for {name}"))));
            return None;
        };
        let (mut line, rest) = input
            .split_once('\n')
            .filter(|_| !arguments.iter().any(|it| it.ends_with('d') && it.starts_with('-')))
            .unwrap_or((&input, ""));
        let separators =
            self.variables.get("IFS").and_then(|it| it.first()).map_or(" \t".to_owned(), |it| it.1.clone());
        let is_known = unknown::whole(&line.into()).is_none();
        for (index, name) in names.iter().enumerate() {
            let cut =
                line.trim().split_once(|c| separators.contains(c)).filter(|_| is_known && index + 1 < names.len());
            let (field, after) = cut.unwrap_or((line.trim(), if is_known { "" } else { line }));
            self.set(name, field);
            line = after;
        }
        self.spend(rest.len() / 16);
        self.input = Some(rest.to_owned());
        Some(!input.is_empty())
    }

    fn substitute(&mut self, only: &str) -> String {
        let input = self.contents("-");
        let fill = |found: &Captures| {
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            let text = match self.variables.get(name).and_then(|entries| entries.first()) {
                _ if !only.is_empty() && !only.contains(name) => found[0].to_owned(),
                Some((_, value)) => value.clone(),
                None => unknown::mark(&format!("the variable {name}")),
            };
            if self.spend(text.len()) { text } else { String::new() }
        };
        regex!(r"\$\{(\w+)\}|\$([A-Za-z_]\w*)").replace_all(&input, fill).into_owned()
    }

    /// Only substitutions of plain text.
    fn sed(&mut self, words: &[&str]) -> Option<String> {
        let (edits, files): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| regex!("^s[/|#@,!]").is_match(word));
        let mut text = self.contents(files.first().filter(|_| !edits.is_empty()).unwrap_or(&"-"));
        for edit in edits.iter().flat_map(|edit| edit.split(';')).map(str::trim) {
            let [_, old, new, _] = edit.split(edit.chars().nth(1)?).collect::<Vec<_>>()[..] else { return None };
            let old = old.replace('\\', "");
            (text.contains(&old) || !old.contains(['*', '[', '^', '('])).then_some(())?;
            self.spend(text.matches(&old).count() * new.len()).then_some(())?;
            text = text.replace(&old, &new.replace("\\/", "/"));
        }
        (!edits.is_empty()).then_some(text)
    }

    /// Only paths, `.[]`, and objects built from arguments.
    fn jq(&mut self, arguments: &[String]) -> Option<String> {
        let (mut rest, mut options, mut words, mut named) = (arguments.iter(), String::new(), Vec::new(), Vec::new());
        while let Some(argument) = rest.next() {
            match argument.as_str() {
                "--arg" => named.push((rest.next()?, Value::from(rest.next()?.as_str()))),
                "--argjson" => named.push((rest.next()?, unknown::parse_json(rest.next()?).ok()?)),
                "--rawfile" => named.push((rest.next()?, self.contents(rest.next()?).into())),
                option if option.starts_with('-') => {
                    options += option.get(..3).filter(|_| option.starts_with("--")).unwrap_or(option)
                }
                word => words.push(word),
            }
        }
        let filter = words.first().map_or(".", |filter| filter.trim());
        if filter.starts_with('{') && options.contains('n') {
            let fill =
                |it: &Captures| named.iter().find(|(name, _)| **name == it[2]).map(|(_, value)| format!(":{value}"));
            let filled = regex!(r"(:\s*)\$(\w+)").replace_all(filter, |it: &Captures| fill(it).unwrap_or_default());
            let listed = regex!(r"(?i)^(policies|roles|serviceidentities)$");
            let mut value = values::members(&loose::to_json(&loose::parse(&filled).ok()?));
            value.iter_mut().filter(|(key, _)| listed.is_match(key)).for_each(|(_, it)| *it = values::items(it).into());
            return Some(Value::from(value).to_string());
        }
        // What is deleted before a body is sent again is Consul's bookkeeping, which is dropped anyway.
        let filter = &*regex!(r"\s*\|\s*del\([.\w, ]*\)$|^del\([.\w, ]*\)$").replace(filter, "");
        let input = self.contents(words.get(1).unwrap_or(&"-"));
        // jq drops a byte-order mark, so Consul never sees it.
        if let Some(file) = words.get(1).and_then(|name| self.open(name).ok()) {
            self.reader.files.with_mark.borrow_mut().remove(&file.path);
        }
        if unknown::whole(&input.as_str().into()).is_some() {
            return Some(input);
        }
        if regex!(r"^\.\[⟦[^⟧]*⟧\]$").is_match(filter) {
            return Some(unknown::mark("a body in a file named by a loop"));
        }
        let mut results = vec![if options.contains('R') { input.into() } else { unknown::parse_json(&input).ok()? }];
        regex!(r"^(\.\w*|\[\])*$").is_match(filter).then_some(())?;
        for step in regex!(r"\w+|\[\]").find_iter(filter).map(|step| step.as_str()) {
            let next =
                |value: &Value| if step == "[]" { values::items(value).to_vec() } else { vec![value[step].clone()] };
            results = results.iter().flat_map(next).collect();
        }
        Some(
            results
                .iter()
                .map(|it| if options.contains('r') { values::text(it) } else { it.to_string() } + "\n")
                .collect(),
        )
    }
}

fn printf(format: &str, values: &[String]) -> String {
    let (format, verb) = (unescape(format), regex!("%[sdb]"));
    let rounds = values.chunks(verb.find_iter(&format).count().max(1)).map(|round| {
        let mut round = round.iter();
        verb.replace_all(&format, |_: &Captures| round.next().cloned().unwrap_or_default()).into_owned()
    });
    if values.is_empty() { format.clone() } else { rounds.collect() }
}
