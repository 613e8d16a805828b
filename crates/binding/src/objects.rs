//! The ACL objects, under the field names of Consul's HTTP API.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::pasted::{allow_bookkeeping, list_or_null};

/// The accessor of the token that Consul uses for a request without one.
pub const ANONYMOUS_ACCESSOR: &str = "00000000-0000-0000-0000-000000000002";

/// The ACL objects that decide a login.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Acl {
    pub methods: Vec<AuthMethod>,
    pub rules: Vec<BindingRule>,
    pub roles: Vec<Role>,
    pub policies: Vec<Policy>,
}

/// Tells Consul whose JWTs to trust and which of their claims the binding rules can see.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, remote = "Self")]
#[schemars(!remote, transform = allow_bookkeeping)]
pub struct AuthMethod {
    /// The name that logins and binding rules refer to. Consul ignores its case.
    pub name: String,
    /// The kind of method: `jwt` unless given.
    #[serde(rename = "Type", default = "jwt", skip_serializing_if = "String::is_empty")]
    pub kind: String,
    /// A name to show in Consul's UI.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub display_name: String,
    /// Free text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// How long a token from a login lives, from `1m` to `24h`. Unlimited unless given.
    #[serde(rename = "MaxTokenTTL", default, skip_serializing_if = "String::is_empty")]
    pub max_token_ttl: String,
    /// `local` (the default) or `global`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub token_locality: String,
    /// Settings such as `JWKSURL`, `BoundAudiences` and `ClaimMappings`, passed to Consul as they stand.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub config: Map<String, Value>,
    /// Consul Enterprise only: the first rule that matches chooses the token's namespace.
    #[serde(default, deserialize_with = "list_or_null", skip_serializing_if = "Vec::is_empty")]
    pub namespace_rules: Vec<NamespaceRule>,
}

/// Consul Enterprise only: chooses the namespace of a login's token.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct NamespaceRule {
    /// The logins that the rule applies to. An empty selector matches all.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub selector: String,
    /// The namespace, which may use `${value.NAME}`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bind_namespace: String,
}

/// Grants an identity, a role or a policy to the logins that its selector matches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, remote = "Self")]
#[schemars(!remote, transform = allow_bookkeeping)]
pub struct BindingRule {
    /// Free text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The name of the auth method that the rule belongs to.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub auth_method: String,
    /// The logins that the rule applies to. An empty selector matches all.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub selector: String,
    /// `service`, `role` or `node`; on a current Consul also `policy` or `templated-policy`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bind_type: String,
    /// The name to grant, which may use `${value.NAME}`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub bind_name: String,
    /// The variables of a `templated-policy`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bind_vars: Option<BindVars>,
}

/// The variables of a templated policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct BindVars {
    /// The name that fills the template, which may use `${value.NAME}`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// A named set of access rules.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, remote = "Self")]
#[schemars(!remote, transform = allow_bookkeeping)]
pub struct Policy {
    /// The name that roles and tokens refer to.
    pub name: String,
    /// Free text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The rules as HCL or JSON text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub rules: String,
    /// The datacenters where the policy applies. All unless given.
    #[serde(default, deserialize_with = "list_or_null", skip_serializing_if = "Vec::is_empty")]
    pub datacenters: Vec<String>,
}

/// A reference to a policy or a role.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, remote = "Self")]
#[schemars(!remote, transform = allow_bookkeeping)]
pub struct Link {
    /// The name of the policy or role.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// The rights that a service and its sidecar proxy need.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct ServiceIdentity {
    /// The name of the service.
    pub service_name: String,
    /// The datacenters where the identity applies. All unless given.
    #[serde(default, deserialize_with = "list_or_null", skip_serializing_if = "Vec::is_empty")]
    pub datacenters: Vec<String>,
}

/// The rights that an agent needs for its own node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
pub struct NodeIdentity {
    /// The name of the node.
    pub node_name: String,
    /// The datacenter where the identity applies.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub datacenter: String,
}

/// A named set of policies and identities.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "PascalCase", deny_unknown_fields, remote = "Self")]
#[schemars(!remote, transform = allow_bookkeeping)]
pub struct Role {
    /// The name that binding rules and tokens refer to. Consul ignores its case.
    pub name: String,
    /// Free text.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// The policies that the role grants.
    #[serde(default, deserialize_with = "list_or_null", skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<Link>,
    /// The service identities that the role grants.
    #[serde(default, deserialize_with = "list_or_null", skip_serializing_if = "Vec::is_empty")]
    pub service_identities: Vec<ServiceIdentity>,
    /// The node identities that the role grants.
    #[serde(default, deserialize_with = "list_or_null", skip_serializing_if = "Vec::is_empty")]
    pub node_identities: Vec<NodeIdentity>,
    /// Consul Enterprise only: the namespace that holds the role.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

fn jwt() -> String {
    "jwt".to_owned()
}

impl Default for AuthMethod {
    fn default() -> Self {
        Self {
            name: String::new(),
            kind: jwt(),
            display_name: String::new(),
            description: String::new(),
            max_token_ttl: String::new(),
            token_locality: String::new(),
            config: Map::new(),
            namespace_rules: Vec::new(),
        }
    }
}

impl Acl {
    /// Consul ignores the case of a method's name, and writing one is an upsert, so the last wins.
    pub fn method(&self, name: &str) -> Option<&AuthMethod> {
        self.methods.iter().rfind(|method| method.name.eq_ignore_ascii_case(name))
    }
}

impl AuthMethod {
    /// The `Config` entry called `key`. Like Consul, this prefers the exact spelling and otherwise ignores case.
    pub fn setting(&self, key: &str) -> Option<&Value> {
        let any_case = || self.config.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value);
        self.config.get(key).or_else(any_case)
    }

    /// The text of a setting that is one text or a list of them, unless it is empty.
    pub fn first_text(&self, key: &str) -> Option<&str> {
        let setting = self.setting(key)?;
        setting.get(0).unwrap_or(setting).as_str().filter(|text| !text.is_empty())
    }

    /// Removes every spelling of the `Config` entry called `key`, and returns the one that was in force.
    pub fn remove_setting(&mut self, key: &str) -> Option<Value> {
        let removed = self.setting(key).cloned();
        self.config.retain(|name, _| !name.eq_ignore_ascii_case(key));
        removed
    }
}
