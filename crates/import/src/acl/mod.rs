//! Consul's ACL objects. Every form hands in a body under the API's names; they become objects once all are known.

mod bodies;
mod merge;
mod objects;
mod order;
pub mod stock;

pub(crate) use bodies::{is_policy, mentions_policy_rule, read_bare_policy, read_bodies, read_listing};
pub(crate) use merge::finish;
use serde_json::{Map, Value};
use understudy_scenario::{Located, Position};

use crate::{
    unknown,
    values::{self, member, same_key},
};

/// The lists of what a role or token grants, as a draft spells them.
pub(crate) const GRANTS: [&str; 5] = ["policies", "roles", "serviceidentities", "nodeidentities", "templatedpolicies"];

/// In the order in which objects can be created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Kind {
    Policy,
    Role,
    Token,
    Method,
    Rule,
}

impl Kind {
    pub fn word(self) -> &'static str {
        ["policy", "role", "token", "auth method", "binding rule"][self as usize]
    }

    /// From its name in a command, a path, a resource or a module.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Policy, Self::Role, Self::Token, Self::Method, Self::Rule];
        all.into_iter().find(|kind| same_key(&kind.word().replace(' ', ""), name))
    }

    fn fields(self) -> &'static str {
        match self {
            Self::Policy => "id name rules",
            Self::Role => "id name namespace policies service_identities node_identities templated_policies",
            Self::Token => {
                "id name accessor_id secret_id description policies roles service_identities node_identities \
                templated_policies"
            }
            Self::Method => "name type max_token_ttl token_locality config namespace_rules",
            Self::Rule => "description auth_method selector bind_type bind_name bind_vars",
        }
    }
}

/// What is known of when an object is created.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    /// By Terraform, which works the order out.
    Declared,
    /// By this script or task list, in its order.
    Sequence(usize),
    /// From a file that may only repeat what another form creates.
    Standalone,
}

#[derive(Clone, Debug)]
struct Draft {
    kind: Kind,
    /// An object whose keys are in lower case, without separators.
    body: Value,
    at: Position,
    origin: Origin,
    is_update: bool,
    /// The [`GRANTS`] that an update overwrites. It adds to the others.
    overwrites: Vec<&'static str>,
}

impl Draft {
    fn new(kind: Kind, body: &Value, at: &Position, origin: Origin) -> Self {
        Self { kind, body: plain_keys(body), at: at.clone(), origin, is_update: false, overwrites: Vec::new() }
    }
}

#[derive(Default)]
pub(crate) struct Drafts {
    all: Vec<Draft>,
    sequences: usize,
    /// Settings of an auth method, and rules of a policy, in files that nothing names; each with the file's stem.
    bare_configs: Vec<(String, Located<Value>)>,
    bare_policies: Vec<(String, Located<String>)>,
    /// Auth methods of Nomad's own ACLs.
    foreign_methods: Vec<String>,
    /// Requests whose body could not be followed, each with what it depends on.
    pub unfollowed: Vec<(Option<Kind>, Located<String>)>,
    /// The names of tokens by their secrets, so that an agent's token can be recognised.
    pub token_names: Vec<(String, String)>,
}

impl Drafts {
    pub fn new_sequence(&mut self) -> Origin {
        self.sequences += 1;
        Origin::Sequence(self.sequences)
    }

    pub fn create(&mut self, kind: Kind, body: &Value, at: &Position, origin: Origin) {
        self.all.push(Draft::new(kind, body, at, origin));
    }

    /// Changes the object of that name or id.
    pub fn update(&mut self, kind: Kind, body: &Value, overwrites: &[&'static str], at: &Position, origin: Origin) {
        self.all.push(Draft { is_update: true, overwrites: overwrites.to_vec(), ..Draft::new(kind, body, at, origin) });
    }

    /// What the binding rules from the `start`th draft on are, to tell whether two branches differ.
    pub fn bindings_since(&self, start: usize) -> Vec<Value> {
        let rules = self.all[start..].iter().filter(|draft| !draft.is_update && draft.kind == Kind::Rule);
        rules.map(|draft| draft.body.clone()).collect()
    }

    pub fn places(&self) -> impl Iterator<Item = &Position> {
        self.all.iter().map(|draft| &draft.at)
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }
}

/// Stands for the id that Consul will give to the object of that name.
pub(crate) fn id_of(kind: Kind, name: &str) -> String {
    unknown::mark(&format!("the id of {} {name}", kind.word()))
}

/// A body from the settings of a Terraform resource or an Ansible task, which hold more than Consul is sent.
pub(crate) fn from_settings(kind: Kind, settings: &Value) -> Value {
    let mut body: Value = kind.fields().split(' ').map(|field| (field, member(settings, field).clone())).collect();
    if kind == Kind::Method && body["namespace_rules"].is_null() {
        body["namespace_rules"] = member(settings, "namespace_rule").clone();
    }
    if kind == Kind::Rule {
        body["bind_vars"] = values::items(&body["bind_vars"]).first().cloned().unwrap_or_default();
    }
    body
}

fn plain_keys(value: &Value) -> Value {
    let plain = |(key, member): (&String, &Value)| {
        let key = key.to_ascii_lowercase().replace(['_', '-'], "");
        let member = if key == "config" { member.clone() } else { plain_keys(member) };
        (key, member)
    };
    match value {
        Value::Array(items) => items.iter().map(plain_keys).collect(),
        Value::Object(members) => {
            members.iter().filter(|(_, it)| !it.is_null() && *it != "").map(plain).collect::<Map<_, _>>().into()
        }
        other => other.clone(),
    }
}
