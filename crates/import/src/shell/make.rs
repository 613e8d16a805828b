//! Makefiles: variables are expanded as `make` would, and each recipe is followed after its prerequisites.

use std::collections::{HashMap, HashSet};

use super::follow::Shell;
use crate::{document::Document, reader::Reader, unknown};

const DEEPEST_EXPANSION: usize = 32;
const LONGEST_EXPANSION: usize = 1 << 20;
const UNCLOSED: &str = "a reference that is never closed";

#[derive(Default)]
struct Target {
    names: String,
    prerequisites: String,
    /// The line before the recipe.
    line: usize,
    recipe: String,
}

/// Where the text stands in one open conditional.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Branch {
    Sought,
    Taken,
    Past,
}

struct Make<'a, 'b, 'c> {
    shell: &'a mut Shell<'b, 'c>,
    variables: HashMap<String, String>,
    depth: usize,
}

pub(super) fn read(reader: &mut Reader, makefile: &Document) {
    let origin = reader.drafts.new_sequence();
    let mut shell = Shell::new(reader, makefile, origin);
    let mut make = Make { shell: &mut shell, variables: HashMap::new(), depth: 0 };
    let targets = make.parse(&makefile.text);
    make.variables.extend(make.shell.reader.variables.clone());
    for name in make.variables.keys().cloned().collect::<Vec<_>>() {
        let value = make.reference(&name);
        make.shell.set(&name, &value);
    }
    let mut named = Vec::new();
    for target in &targets {
        named.extend(make.expand(&target.names).split_whitespace().map(|name| (name.to_owned(), target)));
    }
    let (mut done, by_name) = (HashSet::new(), named.iter().cloned().collect());
    // `.PHONY` lists targets in no meaningful order, and a pattern has no name to build.
    for (name, _) in named.iter().filter(|(name, _)| !name.starts_with('.')) {
        make.build(makefile, name, &by_name, &mut done);
    }
    shell.finish();
}

impl Make<'_, '_, '_> {
    fn parse(&mut self, text: &str) -> Vec<Target> {
        let (mut targets, mut in_recipe) = (Vec::<Target>::new(), false);
        let (mut lines, mut number) = (regex!(r"(?:\\\n|[^\n])*\n?").find_iter(text).map(|line| line.as_str()), 0);
        let mut conditions = Vec::new();
        while let Some(line) = lines.next() {
            number += line.matches('\n').count();
            let joined = regex!(r"\s*\\\n\s*").replace_all(line, " ");
            let plain = joined.split('#').next().unwrap_or_default().trim();
            if !line.starts_with('\t') && self.conditional(plain, &mut conditions)
                || conditions.iter().any(|it| *it != Branch::Taken)
            {
                // The recipe keeps its lines' numbers.
                targets.last_mut().into_iter().for_each(|it| it.recipe += &"\n".repeat(line.matches('\n').count()));
            } else if let Some(target) =
                targets.last_mut().filter(|_| in_recipe && (line.starts_with('\t') || plain.is_empty()))
            {
                target.recipe += line.trim_start_matches(['\t', '@', '-', '+']);
            } else if let Some(found) = regex!(r"^(?:export +)?define +([\w.-]+)").captures(plain) {
                let body: String = lines.by_ref().take_while(|line| line.trim() != "endef").collect();
                number += body.matches('\n').count() + 1;
                self.variables
                    .insert(found[1].to_owned(), regex!(r"(?m)^\t*@").replace_all(body.trim_end(), "").into_owned());
            } else if let Some(found) =
                regex!(r"^(?:(?:export|override) +)?([\w.-]+)\s*(:*|\?|\+)=\s*(.*)").captures(plain)
            {
                let (earlier, value) = (self.variables.get(&found[1]).cloned(), found[3].to_owned());
                let value = match (&found[2], earlier) {
                    ("?", Some(earlier)) => earlier,
                    ("+", Some(earlier)) => format!("{earlier} {value}"),
                    (":" | "::", _) => self.expand(&value).replace('$', "$$"),
                    _ => value,
                };
                self.variables.insert(found[1].to_owned(), value);
                in_recipe = false;
            } else if let Some((names, prerequisites)) = plain.split_once(':') {
                let (prerequisites, inline) = prerequisites.split_once(';').unwrap_or((prerequisites, ""));
                let (names, prerequisites) = (names.to_owned(), prerequisites.to_owned());
                let recipe = format!("{}\n", inline.trim_start_matches([' ', '@', '-']));
                targets.push(Target { names, prerequisites, line: number.saturating_sub(1), recipe });
                in_recipe = true;
            }
        }
        targets
    }

    /// Follows `ifeq` and its kin. Whether the line was one of them.
    fn conditional(&mut self, line: &str, open: &mut Vec<Branch>) -> bool {
        match line.split_once(' ').unwrap_or((line, "")) {
            ("else", test) => open.last_mut().into_iter().for_each(|branch| {
                *branch = match branch {
                    Branch::Sought => self.branch(test.trim()).unwrap_or(Branch::Taken),
                    _ => Branch::Past,
                }
            }),
            ("endif", _) => _ = open.pop(),
            _ => return self.branch(line).map(|branch| open.push(branch)).is_some(),
        }
        true
    }

    /// What a test such as `ifeq` opens, with a variable that nothing sets as empty.
    fn branch(&mut self, test: &str) -> Option<Branch> {
        let (word, rest) = test.split_once(' ').unwrap_or((test, ""));
        let mut value = |text: &str| regex!("⟦[^⟧]*⟧").replace_all(&self.expand(text), "").trim().to_owned();
        let holds = match word {
            "ifdef" | "ifndef" => value(&format!("$({})", rest.trim())).is_empty() == (word == "ifndef"),
            "ifeq" | "ifneq" => {
                let inner = rest.trim().strip_prefix('(').and_then(|it| it.strip_suffix(')')).unwrap_or(rest);
                let comma = outside_brackets(inner).find(|(_, c)| *c == ',').map_or(inner.len(), |(at, _)| at);
                let (left, right) = inner.split_at(comma);
                (value(left) == value(right.trim_start_matches(','))) == (word == "ifeq")
            }
            _ => return None,
        };
        Some(if holds { Branch::Taken } else { Branch::Sought })
    }

    fn build(
        &mut self,
        makefile: &Document,
        name: &str,
        targets: &HashMap<String, &Target>,
        done: &mut HashSet<String>,
    ) {
        let stem = |pattern: &str| pattern.split_once('%').and_then(|(a, b)| name.strip_prefix(a)?.strip_suffix(b));
        let by_pattern = || targets.iter().filter_map(|(it, target)| Some((stem(it)?, target))).min_by_key(|it| it.0);
        let Some((stem, target)) = targets.get(name).map(|it| ("", it)).or_else(by_pattern) else { return };
        if name.contains('%') || self.depth > DEEPEST_EXPANSION / 2 || !done.insert(name.to_owned()) {
            return;
        }
        let prerequisites = self.expand(&target.prerequisites).replace('%', stem);
        self.depth += 1;
        prerequisites.split_whitespace().for_each(|earlier| self.build(makefile, earlier, targets, done));
        self.depth -= 1;
        let first = prerequisites.split_whitespace().next().unwrap_or_default();
        let automatic = [("@", name), ("*", stem), ("<", first), ("^", prerequisites.trim())];
        self.variables.extend(automatic.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let recipe = self.expand(&target.recipe);
        if recipe.ends_with(&unknown::mark(UNCLOSED)) {
            self.shell.reader.unparsed(makefile, target.line + 1, &format!("make refuses this recipe for {UNCLOSED}"));
        }
        self.shell.folder = makefile.folder().to_owned();
        self.shell.follow_document(&Document::within(&makefile.at(target.line), &makefile.path, &recipe));
    }

    fn expand(&mut self, mut text: &str) -> String {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once('$') {
            expanded += before;
            let Some((name, rest)) = split_reference(after) else { return expanded + &unknown::mark(UNCLOSED) };
            expanded += &if name == "$" { name.to_owned() } else { self.reference(name) };
            text = rest;
        }
        expanded + text
    }

    fn reference(&mut self, inner: &str) -> String {
        if self.depth > DEEPEST_EXPANSION || !self.shell.spend(inner.len() + 256) {
            return unknown::mark("an endless expansion");
        }
        self.depth += 1;
        let text = match inner.split_once([' ', '\t']) {
            Some((function, arguments)) => self.function(function, arguments),
            None if inner == "CURDIR" => Some(self.shell.document.folder().display().to_string()),
            None => {
                let name = self.expand(inner);
                self.variables.get(&name).cloned().map(|value| self.expand(&value))
            }
        };
        self.depth -= 1;
        let text = text.filter(|text| text.len() <= LONGEST_EXPANSION && self.shell.spend(text.len()));
        text.unwrap_or_else(|| {
            unknown::mark(&format!("the make variable or function {}", inner.split(' ').next().unwrap_or_default()))
        })
    }

    fn function(&mut self, name: &str, arguments: &str) -> Option<String> {
        let commas = outside_brackets(arguments).filter(|(_, c)| *c == ',').map(|(at, _)| at).chain([arguments.len()]);
        let parts: Vec<_> =
            commas.scan(0, |start, end| Some(&arguments[std::mem::replace(start, end + 1)..end])).collect();
        let each = |list: String, change: &mut dyn FnMut(&str) -> String| {
            list.split_whitespace().map(change).collect::<Vec<_>>().join(" ")
        };
        Some(match (name, parts.as_slice()) {
            // Left for the shell to follow, where the variable is used.
            ("shell", _) => format!("$({})", self.expand(arguments)),
            ("strip" | "abspath" | "realpath", [text]) => self.expand(text).trim().to_owned(),
            ("notdir", [list]) => each(self.expand(list), &mut |it| it.rsplit('/').next().unwrap_or(it).to_owned()),
            ("basename", [list]) => {
                each(self.expand(list), &mut |it| it.rsplit_once('.').map_or(it, |it| it.0).to_owned())
            }
            ("addprefix", [prefix, list]) => each(self.expand(list), &mut |it| self.expand(prefix) + it),
            ("wildcard", [pattern]) => {
                let (pattern, folder) = (self.expand(pattern), self.shell.document.folder());
                let found = self.shell.reader.files.glob(folder, pattern.trim());
                found.iter().filter_map(|path| path.strip_prefix(folder).ok()?.to_str()).collect::<Vec<_>>().join(" ")
            }
            ("foreach", [variable, list, ..]) => each(self.expand(list), &mut |item| {
                self.variables.insert(variable.trim().to_owned(), item.to_owned());
                self.expand(&parts[2..].join(","))
            }),
            ("call", [variable, values @ ..]) => {
                let values: Vec<_> = values.iter().map(|value| self.expand(value).replace('$', "$$")).collect();
                self.variables.extend(values.into_iter().enumerate().map(|(index, it)| ((index + 1).to_string(), it)));
                self.reference(variable.trim())
            }
            _ => return None,
        })
    }
}

/// What a `$` before `text` refers to, and the rest. Like make, this counts only brackets of the opening kind.
fn split_reference(text: &str) -> Option<(&str, &str)> {
    let Some([open, close]) = [['(', ')'], ['{', '}']].into_iter().find(|[open, _]| text.starts_with(*open)) else {
        return Some(text.split_at(text.ceil_char_boundary(1)));
    };
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == open) - i32::from(c == close);
        depth == 0
    })?;
    Some((&text[1..end], &text[end + 1..]))
}

/// The characters after which no bracket is open.
fn outside_brackets(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut depth = 0_usize;
    text.char_indices().filter(move |(_, c)| {
        depth = (depth + usize::from("({".contains(*c))).saturating_sub(usize::from(")}".contains(*c)));
        depth == 0
    })
}
