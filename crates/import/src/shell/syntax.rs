//! The tree of a shell script.

pub(super) type Script = Vec<Command>;
pub(super) type Word = Vec<Part>;

#[derive(Clone, Debug)]
pub(super) struct Part {
    pub piece: Piece,
    pub is_quoted: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Piece {
    Text(String),
    Variable(Variable),
    /// `$(…)` and backquotes.
    Output(Script),
    /// `<(…)`
    OutputFile(Script),
    /// The `(…)` of `name=(…)`.
    List(Vec<Word>),
}

/// `${!name[index]operator argument}`
#[derive(Clone, Debug, Default)]
pub(super) struct Variable {
    pub name: String,
    pub wants_keys: bool,
    pub index: Option<Word>,
    pub operator: String,
    pub argument: Word,
}

#[derive(Clone, Debug)]
pub(super) struct Command {
    pub offset: usize,
    pub action: Action,
    pub input: Option<Input>,
    /// The file, and whether it is appended to.
    pub output: Option<(Word, bool)>,
}

#[derive(Clone, Debug)]
pub(super) enum Input {
    File(Word),
    Text(Word),
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Simple(Vec<Word>),
    Pipeline(Script),
    Group(Script),
    Subshell(Script),
    Not(Script),
    /// Commands joined by `&&` and `||`, each with the status on which it runs.
    Chain(Vec<(bool, Command)>),
    If(Script, Script, Script),
    For(String, Vec<Word>, Script),
    While(Script, Script),
    Case(Word, Vec<(Vec<Word>, Script)>),
    Function(String, Function),
}

#[derive(Clone, Debug)]
pub(super) struct Function {
    pub body: Script,
    /// `$1` occurs in it.
    pub takes_arguments: bool,
}
