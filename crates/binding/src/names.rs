//! The names that Consul allows.

#[derive(Clone, Copy, Debug)]
pub(crate) enum Naming {
    /// Services and nodes.
    Identity,
    /// Roles, and policies at login.
    Role,
    Policy,
    /// Assumed from Consul Enterprise's documentation.
    Namespace,
}

impl Naming {
    pub fn allows(self, name: &str) -> bool {
        let made_of = |limit, punctuation: &str| {
            (1..=limit).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
        };
        let ends_well = || name.trim_matches(['-', '_']) == name;
        match self {
            Self::Identity => made_of(256, "-_") && ends_well() && !name.contains(|c: char| c.is_ascii_uppercase()),
            Self::Role => made_of(256, "-_"),
            Self::Policy => made_of(128, "-_"),
            Self::Namespace => made_of(64, "-") && ends_well(),
        }
    }

    pub fn requirement(self) -> &'static str {
        match self {
            Self::Identity => "1 to 256 of a-z, 0-9, `_` and `-`, with a letter or digit first and last",
            Self::Role => "1 to 256 of A-Z, a-z, 0-9, `_` and `-`",
            Self::Policy => "1 to 128 of A-Z, a-z, 0-9, `_` and `-`",
            Self::Namespace => "1 to 64 of A-Z, a-z, 0-9 and `-`, with a letter or digit first and last",
        }
    }
}
