//! The syntax tree. It has no spans, so a generated tree equals the one parsed from its printed form.

/// An expression. `Or` and `And` have two or more operands, except that an empty `And` is Consul's empty selector.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Or(Vec<Expr>),
    And(Vec<Expr>),
    Not(Box<Expr>),
    Test(Test),
    /// Later dialect only.
    Each(Box<Each>),
}

/// One operator applied to one path.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub path: Path,
    /// `!=`, `not in`, `is not empty` and so on.
    pub negated: bool,
    pub operator: Operator,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Equals(Text),
    /// `literal in path`, which means the same as `Contains`.
    In(Text),
    Contains(Text),
    Matches(Text),
    IsEmpty,
    /// Later dialect only.
    IsNil,
}

/// `any path as names { body }`, or the same with `all`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Each {
    pub quantifier: Quantifier,
    pub path: Path,
    pub names: Names,
    pub body: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Quantifier {
    Any,
    All,
}

/// The names after `as`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Names {
    /// Stands for a list's element, or an object's key.
    One(String),
    /// `key, value`. One of the two may be `_`.
    Pair(String, String),
}

/// The parts of a path, root first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Text>);

/// A Go string: bytes, which escapes can make invalid UTF-8. `Display` prints it quoted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Text(pub Vec<u8>);

impl Expr {
    /// Every test, from left to right.
    pub fn tests(&self) -> Vec<&Test> {
        match self {
            Self::Or(operands) | Self::And(operands) => operands.iter().flat_map(Self::tests).collect(),
            Self::Not(operand) => operand.tests(),
            Self::Test(test) => vec![test],
            Self::Each(each) => each.body.tests(),
        }
    }
}

impl Text {
    /// The text, if it is UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl<T: Into<Text>> FromIterator<T> for Path {
    fn from_iter<I: IntoIterator<Item = T>>(parts: I) -> Self {
        Self(parts.into_iter().map(Into::into).collect())
    }
}

impl Path {
    /// Splits a JSON pointer, given without its first slash.
    pub(crate) fn from_pointer(pointer: &str) -> Self {
        pointer.split('/').map(|part| Text(part.replace("~1", "/").replace("~0", "~").into())).collect()
    }
}
