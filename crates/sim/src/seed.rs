use std::fmt;

use aws_lc_rs::digest::{Context, SHA256};

/// A node in the tree of randomness that descends from a run's seed.
///
/// Each part derives its own branch by label, so adding a fake does not change another's keys.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Seed([u8; 32]);

impl Seed {
    pub fn new(number: u64) -> Self {
        Self([0; 32]).nth(number)
    }

    /// A seed that nobody can replay, for secrets.
    pub fn random() -> Self {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).expect("the system has a source of randomness");
        Self(bytes)
    }

    pub fn derive(&self, label: &str) -> Self {
        self.child(b'/', label.as_bytes())
    }

    pub fn nth(&self, index: u64) -> Self {
        self.child(b'#', &index.to_be_bytes())
    }

    fn child(&self, kind: u8, name: &[u8]) -> Self {
        let mut hash = Context::new(&SHA256);
        hash.update(&self.0);
        hash.update(&[kind]);
        hash.update(name);
        Self(hash.finish().as_ref().try_into().expect("SHA-256 gives 32 bytes"))
    }

    pub fn bytes(&self) -> [u8; 32] {
        self.0
    }

    pub fn number(&self) -> u64 {
        u64::from_be_bytes(self.0[..8].try_into().expect("eight bytes"))
    }

    /// Uniform in `0.0..1.0`.
    pub fn fraction(&self) -> f64 {
        (self.number() >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Random hex in 8-4-4-4-12 form. Like Nomad's and Consul's ids, it has no version bits.
    pub fn uuid(&self) -> String {
        hyphenated(&self.0[..16])
    }
}

impl fmt::Debug for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Seed(..)")
    }
}

pub(crate) fn hyphenated(bytes: &[u8]) -> String {
    let hex = hex::encode(bytes);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}
