//! Values that a file gives as one piece of text.

use std::{fmt, str::FromStr};

use jiff::SignedDuration;
use macro_rules_attribute::apply;
use schemars::JsonSchema;
use semver::{Version, VersionReq};
use serde::{Deserialize, Serialize};

const LONGEST_HOURS: i64 = 876_600;

/// A length of time in Go's units, such as `90s` or `360h`. At most a hundred years.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Duration(pub std::time::Duration);

impl Duration {
    pub const fn from_secs(seconds: u64) -> Self {
        Self(std::time::Duration::from_secs(seconds))
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = if text == "0" { Ok(SignedDuration::ZERO) } else { text.parse() };
        match parsed {
            Ok(duration) if duration.is_negative() => Err(format!("`{text}` is negative; time only moves forward")),
            Ok(duration) if duration.as_hours() > LONGEST_HOURS => Err(format!("`{text}` is over a hundred years")),
            Ok(duration) => Ok(Self(duration.unsigned_abs())),
            Err(_) => Err(format!("`{text}` is not a duration; write it in h, m, s or ms, such as 360h for 15 days")),
        }
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let duration = SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX);
        f.write_str(&format!("{duration:#}").replace(' ', ""))
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

/// A range of releases, such as `<1.18` or `>=1.7, <1.10`. A bare `1.9` means any 1.9.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Releases(VersionReq);

impl Releases {
    pub fn contains(&self, release: &Version) -> bool {
        self.0.matches(release)
    }

    /// The releases that the range's own bounds name.
    pub fn bounds(&self) -> impl Iterator<Item = Version> {
        self.0.comparators.iter().map(|it| Version::new(it.major, it.minor.unwrap_or(0), it.patch.unwrap_or(0)))
    }
}

impl TryFrom<String> for Releases {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // Cargo's reading of a bare version, "this or any later 1.x", would surprise an operator.
        let exact = |part: &str| if part.starts_with(|c: char| c.is_ascii_digit()) { "=" } else { "" };
        let parts: Vec<_> = text.split(',').map(str::trim).map(|part| format!("{}{part}", exact(part))).collect();
        let range = parts.join(",").parse();
        range.map(Self).map_err(|_| format!("`{text}` is not a range of releases, such as \">=1.7, <1.10\""))
    }
}

impl fmt::Display for Releases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Releases> for String {
    fn from(releases: Releases) -> Self {
        releases.to_string()
    }
}

/// The releases on which a scenario or step applies. On others it is skipped.
#[apply(record)]
pub struct Requires {
    pub consul: Option<Releases>,
    pub nomad: Option<Releases>,
}
