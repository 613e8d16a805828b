use std::{fmt, sync::Arc};

use serde::Deserialize;

/// A secret that `Debug` hides and nothing serialises. The default is no token at all.
#[derive(Clone, Default, PartialEq, Eq, Hash, Deserialize)]
pub struct Token(Arc<str>);

impl Token {
    pub fn new(secret: impl Into<Arc<str>>) -> Self {
        Self(secret.into())
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
