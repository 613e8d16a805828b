//! Parses the commands of POSIX shell and the common parts of bash.

use std::ops::Range;

use super::syntax::{Action, Command, Function, Input, Script, Word};

const DEEPEST_NESTING: usize = 64;

/// Where the text stops making sense, and why.
pub(super) type Parsed<T> = Result<T, (usize, String)>;

pub(super) struct Parser<'a> {
    pub text: &'a str,
    pub offset: usize,
    pub depth: usize,
    pub words: usize,
    /// How often `$1` has occurred.
    pub first_arguments: usize,
    /// The end of a line that opened here-documents, and where they end.
    skip: Option<(usize, usize)>,
}

pub(super) fn parse(text: &str) -> Parsed<Script> {
    Parser::new(text, 0, 0).script(&[])
}

impl<'a> Parser<'a> {
    fn new(text: &'a str, offset: usize, depth: usize) -> Self {
        Self { text, offset, depth, words: 0, first_arguments: 0, skip: None }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    pub fn eat(&mut self, wanted: &str) -> bool {
        self.rest().starts_with(wanted).then(|| self.offset += wanted.len()).is_some()
    }

    pub fn eat_match(&mut self, pattern: &regex::Regex) -> Option<regex::Captures<'a>> {
        pattern.captures(self.rest()).inspect(|found| self.offset += found[0].len())
    }

    pub fn error<T>(&self, reason: impl Into<String>) -> Parsed<T> {
        Err((self.offset, reason.into()))
    }

    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST_NESTING {
            return self.error(format!("it nests over {DEEPEST_NESTING} deep"));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    /// Parses a stretch of the text by itself.
    pub fn within<T>(&mut self, span: Range<usize>, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let mut inner = Self::new(&self.text[..span.end], span.start, self.depth);
        parse(&mut inner).inspect(|_| self.first_arguments += inner.first_arguments)
    }

    fn skip_spaces(&mut self) {
        self.eat_match(regex!(r"^(?:[ \t\r]|\\\n)*(?:#[^\n]*)?"));
    }

    pub fn skip_lines(&mut self) {
        self.skip_spaces();
        while self.eat("\n") {
            if let Some((_, resume)) = self.skip.take_if(|(line_end, _)| *line_end < self.offset) {
                self.offset = resume.max(self.offset);
            }
            self.skip_spaces();
        }
    }

    fn sees(&self, keyword: &str) -> bool {
        let ends = |next: char| next.is_whitespace() || ";&|()<>".contains(next);
        let is_sign = keyword.starts_with([')', ';']);
        self.rest().strip_prefix(keyword).is_some_and(|after| is_sign || after.chars().next().is_none_or(ends))
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        self.sees(keyword) && self.eat(keyword)
    }

    /// Commands up to one of `ends`, which is left unread.
    pub fn script(&mut self, ends: &[&str]) -> Parsed<Script> {
        let (start, mut script) = (self.offset, Vec::new());
        loop {
            self.skip_lines();
            if ends.iter().any(|end| self.sees(end)) || (ends.is_empty() && self.rest().is_empty()) {
                return Ok(script);
            } else if self.rest().is_empty() {
                return Err((start, format!("`{}` is missing after this", ends[0])));
            } else if !self.eat(";") && !self.eat("&") {
                script.push(self.nested(Self::chain)?);
            }
        }
    }

    pub fn script_through(&mut self, end: &str) -> Parsed<Script> {
        self.script(&[end]).inspect(|_| _ = self.eat(end))
    }

    fn plain(offset: usize, action: Action) -> Command {
        Command { offset, action, input: None, output: None }
    }

    fn chain(&mut self) -> Parsed<Command> {
        let (offset, mut links) = (self.offset, vec![(true, self.pipeline()?)]);
        while let Some(sign) = self.eat_match(regex!(r"^(?:&&|\|\|)")) {
            self.skip_lines();
            links.push((&sign[0] == "&&", self.pipeline()?));
        }
        Ok(if links.len() == 1 { links.remove(0).1 } else { Self::plain(offset, Action::Chain(links)) })
    }

    fn pipeline(&mut self) -> Parsed<Command> {
        let (offset, is_negated) = (self.offset, self.keyword("!"));
        let mut stages = vec![self.command()?];
        while !self.rest().starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines();
            stages.push(self.command()?);
        }
        let command = if stages.len() == 1 { stages.remove(0) } else { Self::plain(offset, Action::Pipeline(stages)) };
        Ok(if is_negated { Self::plain(offset, Action::Not(vec![command])) } else { command })
    }

    fn command(&mut self) -> Parsed<Command> {
        self.skip_spaces();
        let offset = self.offset;
        let compound = self.compound()?;
        let (mut words, mut command) = (Vec::new(), Self::plain(offset, Action::Group(Vec::new())));
        let is_test = self.sees("[[");
        loop {
            self.skip_spaces();
            if is_test
                && !self.text[..self.offset].trim_end().ends_with("]]")
                && let Some(sign) = self.eat_match(regex!(r"^[&|()<>]+"))
            {
                words.push(super::words::literal(&sign[0]));
            } else if !self.redirection(&mut command)? {
                let Some(word) = self.word()? else { break };
                words.push(word);
            }
        }
        if self.offset == offset {
            return self.error("a command is missing here");
        }
        Ok(Command { action: compound.unwrap_or(Action::Simple(words)), ..command })
    }

    fn compound(&mut self) -> Parsed<Option<Action>> {
        let function = regex!(r"^(?:function +([\w:.-]+)(?: *\(\))?|([\w:.-]+) *\( *\))");
        Ok(Some(if self.keyword("if") {
            self.conditional()?
        } else if self.keyword("for") {
            self.skip_spaces();
            let counter = self.eat_match(regex!(r"^\(\( *(\w*).*\)\)"));
            let name = counter
                .as_ref()
                .map(|it| it[1].to_owned())
                .or_else(|| Some(self.eat_match(regex!(r"^\w+"))?[0].to_owned()));
            self.skip_lines();
            let open = || vec![super::words::literal(&crate::unknown::mark("the values of a loop"))];
            let values = if self.keyword("in") { self.words()? } else { open() };
            self.script_through("do")?;
            Action::For(name.unwrap_or_default(), values, self.script_through("done")?)
        } else if self.keyword("while") || self.keyword("until") {
            Action::While(self.script_through("do")?, self.script_through("done")?)
        } else if self.keyword("case") {
            self.case()?
        } else if self.keyword("{") {
            Action::Group(self.script_through("}")?)
        } else if self.eat_match(regex!(r"^\(\([^\n]*?\)\)")).is_some() {
            Action::Simple(vec![super::words::literal("let")])
        } else if self.eat("(") {
            Action::Subshell(self.script_through(")")?)
        } else if let Some(found) = self.eat_match(function) {
            self.skip_lines();
            let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
            let (before, body) = (self.first_arguments, vec![self.nested(Self::command)?]);
            Action::Function(name.to_owned(), Function { body, takes_arguments: self.first_arguments > before })
        } else {
            return Ok(None);
        }))
    }

    fn conditional(&mut self) -> Parsed<Action> {
        let (condition, then) = (self.script_through("then")?, self.script(&["fi", "elif", "else"])?);
        let otherwise = if self.keyword("elif") {
            vec![Self::plain(self.offset, self.nested(Self::conditional)?)]
        } else {
            self.keyword("else");
            self.script_through("fi")?
        };
        Ok(Action::If(condition, then, otherwise))
    }

    fn case(&mut self) -> Parsed<Action> {
        self.skip_spaces();
        let (subject, mut arms) = (self.word()?.unwrap_or_default(), Vec::new());
        self.skip_lines();
        self.keyword("in");
        loop {
            self.skip_lines();
            if self.keyword("esac") {
                return Ok(Action::Case(subject, arms));
            }
            self.eat("(");
            let mut patterns = self.words()?;
            while self.eat("|") {
                patterns.extend(self.words()?);
            }
            if !self.eat(")") {
                return self.error("`)` is missing after a pattern");
            }
            arms.push((patterns, self.script(&["esac", ";;"])?));
            self.eat(";;");
        }
    }

    fn words(&mut self) -> Parsed<Vec<Word>> {
        std::iter::from_fn(|| {
            self.skip_spaces();
            self.word().transpose()
        })
        .collect()
    }

    fn redirection(&mut self, command: &mut Command) -> Parsed<bool> {
        if self.rest().starts_with("<(") || self.rest().starts_with(">(") {
            return Ok(false);
        }
        let Some(found) = self.eat_match(regex!(r"^([0-9]|&)?(<<<|<<-?|<&?|>>|>[&|]?) *")) else { return Ok(false) };
        if found[2].starts_with("<<") && &found[2] != "<<<" {
            command.input = Some(Input::Text(self.here_document()?));
            return Ok(true);
        }
        let Some(target) = self.word()? else { return self.error("a file's name is missing here") };
        match (found.get(1).map(|stream| stream.as_str()), &found[2]) {
            (_, "<<<") => command.input = Some(Input::Text([target, super::words::literal("\n")].concat())),
            (None, "<") => command.input = Some(Input::File(target)),
            (None | Some("1" | "&"), ">&") => command.output = Some((super::words::literal("/dev/null"), false)),
            (None | Some("1" | "&"), sign @ (">" | ">>" | ">|")) => command.output = Some((target, sign == ">>")),
            _ => {}
        }
        Ok(true)
    }

    fn here_document(&mut self) -> Parsed<Word> {
        let Some(found) = self.eat_match(regex!(r#"^(['"\\])?([\w.-]+)['"]?"#)) else {
            return self.error("a here-document has no delimiter");
        };
        let line = regex!(r"^(?:\\\n|[^\n])*").find(self.rest()).map_or(0, |line| line.end());
        let (line_end, start) =
            self.skip.unwrap_or((self.offset + line, (self.offset + line + 1).min(self.text.len())));
        let lines = self.text[start..].split_inclusive('\n');
        let end = start + lines.take_while(|line| line.trim() != &found[2]).map(str::len).sum::<usize>();
        let Some(closing) = self.text[end..].split_inclusive('\n').next() else {
            return self.error("a here-document is never closed");
        };
        self.skip = Some((line_end, end + closing.len()));
        match found.get(1) {
            Some(_) => Ok(super::words::literal(&self.text[start..end])),
            None => self.within(start..end, |inner| inner.quoted(None)),
        }
    }
}
