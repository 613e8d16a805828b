//! What was read, as data.

use std::collections::BTreeMap;

use understudy_binding::{Acl, AuthMethod, BindingRule, Policy, Role};
use understudy_scenario::{Identity, Job, Located, Position, action::CreateToken};

use crate::unknown;

/// Everything in a folder that bears on workload identity.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Configuration {
    /// In the order of their creation: a script's own, and otherwise each after those that it names.
    pub objects: Vec<Located<Object>>,
    /// `None` if no file configures a Nomad server.
    pub servers: Option<Agents>,
    /// `None` if no file configures a Nomad client.
    pub clients: Option<Agents>,
    /// The name of the [`Token`] that is evidently the clients', whether or not a file configures them.
    pub client_token: Option<String>,
    /// Where Consul's own configuration sets `default_policy = "allow"`.
    pub allows_by_default: Option<Position>,
    /// Consul's agents have a `default` token, which stands in for requests without one.
    pub has_default_token: bool,
    pub jobs: Vec<JobFile>,
    /// The Nomad release that the files name.
    pub release: Option<Located<String>>,
    pub unread: Vec<Unread>,
    /// What was taken for granted where the files are silent.
    pub assumptions: Vec<Located<String>>,
    /// Files that were read, but whose own program would stumble over how they are saved.
    pub misencoded: Vec<Located<Encoding>>,
    /// The given variables that no file names.
    pub unused_variables: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    JsonWithMark,
    ScriptWithMark,
    ScriptWithCrlf,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Policy(Policy),
    Role(Role),
    Token(Token),
    Method(AuthMethod),
    Rule(BindingRule),
}

/// A token that the files create. Its secret is never kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Token {
    /// Named `anonymous`, or `token-N` in the order of reading.
    pub grants: CreateToken,
    /// Its description, and whatever the files call it.
    pub label: String,
}

/// The merged settings of one kind of Nomad agent, including those that only the other kind reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agents {
    pub at: Position,
    pub service_identity: Option<Located<Identity>>,
    pub task_identity: Option<Located<Identity>>,
    pub service_auth_method: Option<Located<String>>,
    pub task_auth_method: Option<Located<String>>,
    pub use_client_consul_token: Option<Located<bool>>,
    pub oidc_issuer: Option<Located<String>>,
    /// The name of the [`Token`] that is evidently theirs.
    pub token: Option<String>,
    /// Their service's environment sets `CONSUL_HTTP_TOKEN`.
    pub token_in_environment: bool,
    /// `tls.http`
    pub https: Option<Located<bool>>,
    pub verify_https_client: Option<Located<bool>>,
    pub ca_file: Option<Located<String>>,
}

/// A job, and where its parts stand.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobFile {
    pub id: String,
    pub job: Located<Job>,
    pub places: BTreeMap<Place, Position>,
}

/// A task, or a service of a group or task.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub group: String,
    pub task: Option<String>,
    /// The service's index in its group or task.
    pub service: Option<usize>,
}

/// A file or value that may decide a binding and could not be read.
#[derive(Clone, Debug, PartialEq)]
pub struct Unread {
    pub at: Position,
    pub subject: Subject,
    /// The cause, and the remedy if there is one.
    pub reason: String,
}

/// What an [`Unread`] leaves in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Acl,
    Agents,
    Job,
    Anything,
}

impl Configuration {
    /// The objects that decide a login. A `BoundIssuer` that is not known offline is left out.
    pub fn acl(&self) -> Acl {
        let mut acl = Acl::default();
        for object in &self.objects {
            match object.value.clone() {
                Object::Policy(policy) => acl.policies.push(policy),
                Object::Role(role) => acl.roles.push(role),
                Object::Rule(rule) => acl.rules.push(rule),
                Object::Method(mut method) => {
                    if method.setting("BoundIssuer").and_then(unknown::first).is_some() {
                        method.remove_setting("BoundIssuer");
                    }
                    acl.methods.push(method);
                }
                Object::Token(_) => {}
            }
        }
        acl
    }

    /// Whether something unread leaves `subject` in doubt.
    pub fn doubts(&self, subject: Subject) -> bool {
        self.unread.iter().any(|unread| unread.subject == subject || unread.subject == Subject::Anything)
    }
}

impl std::fmt::Display for Unread {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.at, self.reason)
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Policy(policy) => write!(f, "policy `{}`", policy.name),
            Self::Role(role) => write!(f, "role `{}`", role.name),
            Self::Token(_) => f.write_str("a token"),
            Self::Method(method) => write!(f, "auth method `{}`", method.name),
            Self::Rule(rule) => write!(f, "the rule that binds {} `{}`", rule.bind_type, rule.bind_name),
        }
    }
}
