//! The ACL endpoints that several callers share.

use serde::Deserialize;
use serde_json::{Value, json};
use understudy_binding::{Acl, AuthMethod, BindingRule, NodeIdentity, Policy, Role, ServiceIdentity};

use crate::{Answer, Consul, Refused, Request, Token};

/// A token as Consul describes it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct AclToken {
    #[serde(rename = "AccessorID")]
    pub accessor: String,
    /// Empty in listings.
    #[serde(rename = "SecretID")]
    pub secret: Token,
    pub description: String,
    /// Empty unless a login made the token.
    pub auth_method: String,
    pub local: bool,
    pub create_time: String,
    pub expiration_time: Option<String>,
    policies: Option<Vec<Identified>>,
    roles: Option<Vec<Identified>>,
    service_identities: Option<Vec<ServiceIdentity>>,
    node_identities: Option<Vec<NodeIdentity>>,
}

/// The members by which ACL objects are found.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Identified {
    #[serde(rename = "ID")]
    pub id: String,
    pub name: String,
    pub description: String,
    pub auth_method: String,
}

impl AclToken {
    pub fn policies(&self) -> Vec<&str> {
        sorted(&self.policies, |link| &link.name)
    }

    pub fn roles(&self) -> Vec<&str> {
        sorted(&self.roles, |link| &link.name)
    }

    pub fn service_identities(&self) -> Vec<&str> {
        sorted(&self.service_identities, |identity| &identity.service_name)
    }

    pub fn node_identities(&self) -> Vec<&str> {
        sorted(&self.node_identities, |identity| &identity.node_name)
    }

    /// What the token carries, in words.
    pub fn grants(&self) -> String {
        let kinds = [
            ("service identity", self.service_identities()),
            ("role", self.roles()),
            ("policy", self.policies()),
            ("node identity", self.node_identities()),
        ];
        let all: Vec<_> =
            kinds.iter().flat_map(|(kind, names)| names.iter().map(move |it| format!("{kind} {it}"))).collect();
        if all.is_empty() { "nothing".to_owned() } else { all.join(", ") }
    }
}

fn sorted<T>(items: &Option<Vec<T>>, name: fn(&T) -> &str) -> Vec<&str> {
    let mut names: Vec<_> = items.iter().flatten().map(name).collect();
    names.sort_unstable();
    names
}

impl Consul {
    pub fn login(&self, method: &str, jwt: &str, meta: Value) -> Request {
        self.post("acl/login").json(&json!({ "AuthMethod": method, "BearerToken": jwt, "Meta": meta }))
    }

    /// The method as Consul stores it, with members that our own type would drop.
    pub async fn auth_method(&self, name: &str) -> Result<Value, Refused> {
        self.get("acl/auth-method").named(name).send().await.json()
    }

    /// Replaces the whole method, and with that empties the key cache of every method.
    pub async fn save_auth_method(&self, method: &impl serde::Serialize) -> Answer {
        self.put("acl/auth-method").json(method).send().await
    }

    /// The methods, rules and roles that decide logins, and the names of the policies. It only reads.
    pub async fn login_objects(&self) -> Result<Acl, Refused> {
        let mut methods = Vec::new();
        for listed in self.get("acl/auth-methods").send().await.json::<Vec<Identified>>()? {
            methods.push(read(&self.auth_method(&listed.name).await?, AuthMethod::from_api)?);
        }
        let rules = self.list("acl/binding-rules", BindingRule::from_api).await?;
        let roles = self.list("acl/roles", Role::from_api).await?;
        Ok(Acl { methods, rules, roles, policies: self.list("acl/policies", Policy::from_api).await? })
    }

    async fn list<T, E: ToString>(&self, endpoint: &str, from: fn(&Value) -> Result<T, E>) -> Result<Vec<T>, Refused> {
        self.get(endpoint).send().await.json::<Vec<Value>>()?.iter().map(|body| read(body, from)).collect()
    }
}

fn read<T, E: ToString>(body: &Value, from: fn(&Value) -> Result<T, E>) -> Result<T, Refused> {
    from(body).map_err(|error| Refused(Answer::new(0, error.to_string()).into()))
}
