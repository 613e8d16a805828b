//! Follows a script's control flow. Where a condition is not known, it takes every branch.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
    rc::Rc,
};

use understudy_scenario::Position;

use super::{
    expand, parse,
    syntax::{Action, Command, Function, Input, Part, Piece, Script, Word},
};
use crate::{Subject, acl::Origin, document::Document, reader::Reader, unknown};

const BUDGET_MIB: usize = 64;
const DEEPEST_CALL: usize = 200;

/// A variable's values by key. A plain one has the key `0`.
pub(super) type Entries = Vec<(String, String)>;

/// What a command prints, and whether it succeeds, if that is known.
#[derive(Default)]
pub(super) struct Output {
    pub text: String,
    pub status: Option<bool>,
}

/// What `continue`, `break` and `return` leave.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leaving {
    Round,
    Loop,
    Function,
}

pub(super) struct Shell<'a, 'b> {
    pub reader: &'a mut Reader<'b>,
    pub origin: Origin,
    pub document: Document,
    pub at: Position,
    pub folder: PathBuf,
    pub variables: BTreeMap<String, Entries>,
    /// `None` outside a call, where they are the user's.
    pub arguments: Option<Vec<String>>,
    pub input: Option<String>,
    /// The files that the script has written, by the name it gave.
    pub written: BTreeMap<String, Document>,
    pub functions: BTreeMap<String, Rc<(Document, Function)>>,
    pub called: HashSet<String>,
    /// A command's name was not known, so any function may have been meant.
    pub dispatches: bool,
    /// While this is set, commands are passed over.
    pub leaving: Option<Leaving>,
    spent: usize,
    depth: usize,
}

impl<'a, 'b> Shell<'a, 'b> {
    pub fn new(reader: &'a mut Reader<'b>, document: &Document, origin: Origin) -> Self {
        let given = reader.variables.iter().map(|(name, value)| (name.clone(), vec![("0".to_owned(), value.clone())]));
        let (variables, folder, document) = (given.collect(), document.folder().to_owned(), document.clone());
        let at = document.at(0);
        let (arguments, input, written, functions, called, dispatches, leaving, spent, depth) = Default::default();
        Self {
            reader,
            origin,
            document,
            at,
            folder,
            variables,
            arguments,
            input,
            written,
            functions,
            called,
            dispatches,
            leaving,
            spent,
            depth,
        }
    }

    pub fn finish(mut self) {
        for name in self.functions.keys().filter(|_| self.dispatches).cloned().collect::<Vec<_>>() {
            if !self.called.contains(&name) && !self.functions[&name].1.takes_arguments {
                self.call(&name, None);
            }
        }
        self.reader.written.extend(self.written.into_values());
    }

    /// Whether the script is still within its limits.
    pub fn spend(&mut self, bytes: usize) -> bool {
        let was_within = self.spent <= BUDGET_MIB << 20;
        self.spent = if self.depth > DEEPEST_CALL { usize::MAX } else { self.spent.saturating_add(bytes) };
        if was_within && self.spent > BUDGET_MIB << 20 {
            let reason = format!("following it passes the limit of {BUDGET_MIB} MiB or {DEEPEST_CALL} nested commands");
            self.reader.unread(&self.at, Subject::Acl, reason);
        }
        self.spent <= BUDGET_MIB << 20
    }

    pub fn follow_document(&mut self, document: &Document) -> Output {
        if !self.spend(document.text.len()) {
            return Output::default();
        }
        match parse::parse(&document.text) {
            Ok(script) => self.follow_in(document, &script),
            Err((offset, reason)) => {
                self.reader.unparsed(
                    document,
                    document.line_of(offset),
                    &format!("this script does not parse: {reason}"),
                );
                Output::default()
            }
        }
    }

    fn follow_in(&mut self, document: &Document, script: &Script) -> Output {
        let outer = std::mem::replace(&mut self.document, document.clone());
        let output = self.follow(script);
        (self.document, self.leaving) = (outer, None);
        output
    }

    pub fn call(&mut self, name: &str, arguments: Option<Vec<String>>) -> Output {
        let function = self.functions[name].clone();
        self.called.insert(name.to_owned());
        let outer = std::mem::replace(&mut self.arguments, arguments);
        let text = self.follow_in(&function.0, &function.1.body).text;
        self.arguments = outer;
        Output { text, status: None }
    }

    fn follow(&mut self, script: &[Command]) -> Output {
        let mut all = Output::default();
        for command in script {
            if self.leaving.is_none() {
                let output = self.command(command);
                all = Output { text: all.text + &output.text, status: output.status };
            }
        }
        all
    }

    pub fn subshell(&mut self, script: &[Command]) -> Output {
        let outer = (self.copy_variables(), self.folder.clone(), self.at.clone(), self.leaving);
        let output = self.follow(script);
        (self.variables, self.folder, self.at, self.leaving) = outer;
        output
    }

    fn copy_variables(&mut self) -> BTreeMap<String, Entries> {
        self.spend(self.variables.values().flatten().map(|(_, value)| 8 + value.len() / 8).sum());
        self.variables.clone()
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_owned(), vec![("0".to_owned(), value.to_owned())]);
    }

    fn command(&mut self, command: &Command) -> Output {
        self.at = self.document.at(self.document.line_of(command.offset));
        if !self.spend(256) {
            return Output::default();
        }
        self.depth += 1;
        let outer = command.input.as_ref().map(|input| {
            let (Input::File(word) | Input::Text(word)) = input;
            let text = self.expand(word);
            let text = if matches!(input, Input::File(_)) { self.contents(&text) } else { text };
            self.input.replace(text)
        });
        let mut output = self.act(&command.action);
        if let Some((file, appends)) = &command.output {
            let file = self.expand(file);
            self.write(&file, &std::mem::take(&mut output.text), *appends);
        }
        if let Some(outer) = outer {
            self.input = outer;
        }
        self.depth -= 1;
        output
    }

    fn act(&mut self, action: &Action) -> Output {
        match action {
            Action::Simple(words) => self.simple(words),
            Action::Group(script) => self.follow(script),
            Action::Subshell(script) => self.subshell(script),
            Action::Not(script) => Output { status: self.follow(script).status.map(|it| !it), text: String::new() },
            Action::Pipeline(stages) => stages[1..].iter().fold(self.command(&stages[0]), |before, stage| {
                let outer = self.input.replace(before.text);
                // A stage is a shell of its own, so its `return` ends nothing else.
                self.leaving = None;
                let output = self.command(stage);
                (self.input, self.leaving) = (outer, None);
                output
            }),
            Action::Chain(links) => {
                links.iter().fold(Output { text: String::new(), status: Some(true) }, |before, (runs_on, link)| {
                    let after = match before.status {
                        _ if self.leaving.is_some() => return before,
                        Some(status) if status != *runs_on => return before,
                        Some(_) => self.command(link),
                        // What `|| echo fallback` prints is no part of the expected output.
                        None if !runs_on => {
                            Output { text: String::new(), ..self.either(&[std::slice::from_ref(link), &[]]) }
                        }
                        None => self.either(&[std::slice::from_ref(link), &[]]),
                    };
                    Output { text: before.text + &after.text, status: after.status }
                })
            }
            Action::If(condition, then, otherwise) => match self.follow(condition).status {
                Some(holds) => self.follow(if holds { then } else { otherwise }),
                None => self.either(&[then, otherwise]),
            },
            Action::Case(subject, arms) => {
                let subject = self.expand(subject);
                if unknown::within(&subject).is_some() {
                    return self.either(&arms.iter().map(|(_, arm)| &arm[..]).collect::<Vec<_>>());
                }
                let arm = arms.iter().find(|(all, _)| all.iter().any(|it| expand::matches(&self.expand(it), &subject)));
                arm.map(|(_, arm)| self.follow(arm)).unwrap_or_default()
            }
            Action::For(name, words, body) => {
                let values: Vec<_> = words.iter().flat_map(|word| self.fields(word)).collect();
                let mut text = String::new();
                for value in &values {
                    self.set(name, value);
                    text +=
                        &if unknown::within(value).is_some() { self.either(&[body]) } else { self.follow(body) }.text;
                    if self.leaves_loop() {
                        break;
                    }
                }
                Output { text, status: None }
            }
            // Only a loop over its input repeats. Any other waits for something, and one round shows what it does.
            Action::While(condition, body) => {
                let mut text = String::new();
                loop {
                    let (left, holds) = (self.input.as_ref().map(String::len), self.follow(condition).status);
                    let has_read = self.input.as_ref().map(String::len) != left;
                    if holds.is_none() {
                        text += &self.either(&[body]).text;
                    } else if has_read || holds == Some(true) {
                        text += &self.follow(body).text;
                    }
                    if self.leaves_loop() || !has_read {
                        return Output { text, status: None };
                    }
                }
            }
            Action::Function(name, function) => {
                self.functions.insert(name.clone(), Rc::new((self.document.clone(), function.clone())));
                Output::default()
            }
        }
    }

    /// Ends a round. Only a `return` reaches past the loop.
    fn leaves_loop(&mut self) -> bool {
        let leaves = matches!(self.leaving, Some(Leaving::Loop | Leaving::Function));
        self.leaving.take_if(|it| *it != Leaving::Function);
        leaves
    }

    /// Follows each branch. A variable that they leave with different values is no longer known.
    fn either(&mut self, branches: &[&[Command]]) -> Output {
        let (at, before) = (self.at.clone(), self.copy_variables());
        let (mut after, mut text, mut created) = (BTreeMap::<String, Entries>::new(), String::new(), HashSet::new());
        for branch in branches {
            (self.variables, self.leaving) = (before.clone(), None);
            let drafts = self.reader.drafts.len();
            text += &self.follow(branch).text;
            created.extend(Some(self.reader.drafts.bindings_since(drafts)).filter(|bindings| !bindings.is_empty()));
            for (name, value) in std::mem::take(&mut self.variables) {
                let differs = after.get(&name).is_some_and(|other| *other != value);
                let open = || vec![("0".to_owned(), unknown::mark(&format!("the branch that sets {name}")))];
                after.insert(name.clone(), if differs { open() } else { value });
            }
        }
        if created.len() > 1 && branches.len() == 2 {
            self.reader.depends(&at, Subject::Acl, "the choice between these rules", "a condition");
        }
        (self.variables, self.leaving) = (if branches.is_empty() { before } else { after }, None);
        Output { text, status: None }
    }

    fn simple(&mut self, words: &[Word]) -> Output {
        let (at, mut arguments) = (self.at.clone(), Vec::<String>::new());
        for word in words {
            let declares = ["export", "local", "readonly", "declare", "typeset"];
            if !(arguments.first().is_none_or(|first| declares.contains(&first.as_str())) && self.assign(word)) {
                arguments.extend(self.fields(word));
            }
        }
        self.at = at;
        match arguments.as_slice() {
            // `$(<file)`
            [] if words.is_empty() => Output { text: self.input.clone().unwrap_or_default(), status: None },
            [] => Output::default(),
            all => self.program(all),
        }
    }

    fn assign(&mut self, word: &Word) -> bool {
        let Some(Part { piece: Piece::Text(start), is_quoted: false }) = word.first() else { return false };
        let Some(name) = regex!(r"^([A-Za-z_]\w*)(\+?=|\[)").captures(start) else { return false };
        let mut entries = self.variables.get(&name[1]).filter(|_| &name[2] != "=").cloned().unwrap_or_default();
        if let Some(Piece::List(words)) = word.last().map(|part| &part.piece) {
            entries.extend(self.entries(words));
        } else {
            let whole = self.expand(word);
            let (target, value) = whole.split_once('=').unwrap_or_default();
            let key = target.split(['[', ']']).nth(1).unwrap_or("0");
            let earlier: String = entries.extract_if(.., |it| it.0 == key).map(|it| it.1).collect();
            entries.push((key.to_owned(), if target.ends_with('+') { earlier + value } else { value.to_owned() }));
        }
        self.variables.insert(name[1].to_owned(), entries);
        true
    }
}
