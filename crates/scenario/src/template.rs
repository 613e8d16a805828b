//! What a task's template asks of Consul.

use std::{fmt, sync::LazyLock};

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The text of a `template` block. It is never run: only the Consul reads in it matter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Template(pub String);

/// One query of a template.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Read {
    /// `key`: the task waits until the key exists.
    Key(String),
    /// `keyOrDefault` and `keyExists`.
    OptionalKey(String),
    /// `ls` and `tree`.
    Prefix(String),
    /// `service`, as `[tag.]name[@datacenter]`.
    Service(String),
    Services,
}

static ACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{(.*?)\}\}").expect("valid"));
/// Either a call with its first argument, if that is a literal, or a string to step over.
static CALL: LazyLock<Regex> = LazyLock::new(|| {
    let functions = "keyOrDefault|keyExists|key|safeLs|safeTree|ls|tree|services|service";
    let literal = r#"(?:"([^"]*)"|`([^`]*)`)"#;
    let piped = format!(r"(?:{literal}\s*\|\s*)?");
    Regex::new(&format!(r#"(?:^|[\s(|]){piped}({functions})(?-u:\b)(?:\s+{literal})?|"(?:[^"\\]|\\.)*"|`[^`]*`"#))
        .expect("valid")
});

impl Template {
    /// The reads whose argument is written out.
    pub fn reads(&self) -> Vec<Read> {
        self.calls().filter_map(Result::ok).collect()
    }

    /// The actions that read Consul with an argument known only when the template runs.
    pub fn computed_reads(&self) -> Vec<&str> {
        self.calls().filter_map(Result::err).collect()
    }

    fn calls(&self) -> impl Iterator<Item = Result<Read, &str>> {
        let actions = ACTION.captures_iter(&self.0).map(|action| action.extract::<1>());
        let actions = actions.filter(|(_, [body])| !body.trim_start_matches(['-', ' ']).starts_with("/*"));
        actions.flat_map(|(whole, [body])| {
            CALL.captures_iter(body).filter_map(move |call| {
                let argument = [4, 5, 1, 2].into_iter().find_map(|group| call.get(group));
                let argument = argument.map(|text| text.as_str().trim_start_matches('/').to_owned()).ok_or(whole);
                Some(match call.get(3)?.as_str() {
                    "services" => Ok(Read::Services),
                    "service" => argument.map(Read::Service),
                    "key" => argument.map(Read::Key),
                    "keyOrDefault" | "keyExists" => argument.map(Read::OptionalKey),
                    _ => argument.map(Read::Prefix),
                })
            })
        })
    }
}

/// The read as a template of its own. JSON's string literals are Go's too, so the argument stays text.
impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Key(key) => write!(f, "{{{{ key {} }}}}", json!(key)),
            Self::OptionalKey(key) => write!(f, "{{{{ keyOrDefault {} \"\" }}}}", json!(key)),
            Self::Prefix(prefix) => write!(f, "{{{{ ls {} }}}}", json!(prefix)),
            Self::Service(query) => write!(f, "{{{{ service {} }}}}", json!(query)),
            Self::Services => f.write_str("{{ services }}"),
        }
    }
}
