//! Steps on the fake Azure VM and the fake HCP project, and on the one workload that uses them.

use std::collections::BTreeMap;

use macro_rules_attribute::apply;
use serde_json::Value;

use crate::Duration;

/// Only the members that are given change.
#[apply(record)]
pub struct ConfigureAzure {
    /// Moves the VM, its identities and the apps to this tenant. It is `$(azure.tenant_id)`.
    pub tenant_id: Option<String>,
    /// By default 24h.
    pub token_lifetime: Option<Duration>,
    /// Whether IMDS hands a token out again until near its expiry; by default it does.
    pub token_cache: Option<bool>,
    /// Answers 429 past 20 token requests, or 5 others, in a virtual second.
    pub rate_limits: Option<bool>,
    /// Uses the error codes in Microsoft's manual where transcripts show others.
    pub documented_errors: Option<bool>,
}

#[apply(record)]
pub struct ManagedIdentity {
    pub name: String,
    /// System-assigned instead of user-assigned.
    pub system: bool,
    /// By default drawn from the seed. It is `$(identity.<name>.client_id)`.
    pub client_id: Option<String>,
    /// The token's `sub`; by default drawn from the seed. It is `$(identity.<name>.object_id)`.
    pub object_id: Option<String>,
}

#[apply(record)]
pub struct AppRegistration {
    pub name: String,
    /// By default drawn from the seed. It is `$(app.<name>.id)`, and `api://<id>` names the app too.
    pub id: Option<String>,
    /// Application ID URIs; by default `api://<name>`.
    pub uris: Vec<String>,
    /// By default `v1`.
    pub token_version: Option<TokenVersion>,
    /// Only identities in `assignments` get tokens.
    pub assignment_required: bool,
    /// App roles, by identity name.
    pub assignments: BTreeMap<String, Vec<String>>,
    /// Adds this claim, which Azure is reported to issue only for its own resources.
    pub xms_mirid: bool,
    /// Adds this optional claim.
    pub idtyp: bool,
}

#[apply(choice)]
pub enum TokenVersion {
    V1,
    V2,
}

#[apply(record)]
pub struct AskImds {
    pub resource: String,
    pub client_id: Option<String>,
    pub object_id: Option<String>,
    /// Virtual waits before each retry of a 404, 410, 429 or 5xx; by default there is one attempt.
    pub retry_waits: Vec<Duration>,
    /// What a later `login`, or `$(jwt.<name>)`, calls the token.
    pub name: Option<String>,
    /// Claims that the token must have; `null` for one that it must lack.
    pub claims: BTreeMap<String, Value>,
}

/// Only the members that are given change.
#[apply(record)]
pub struct ConfigureHcp {
    /// By default drawn from the seed. It is `$(hcp.organization_id)`.
    pub organization_id: Option<String>,
    /// By default drawn from the seed. It is `$(hcp.project_id)`.
    pub project_id: Option<String>,
    /// Of HCP's own access tokens; by default 1h.
    pub token_lifetime: Option<Duration>,
    /// How far past its times a subject token is accepted; by default 1m.
    pub leeway: Option<Duration>,
    /// Issuers that differ only by a final slash count as one.
    pub lenient_issuer_slash: Option<bool>,
}

#[apply(record)]
pub struct ServicePrincipal {
    /// Its resource name is `$(principal.<name>)`.
    pub name: String,
    /// In the project; by default it has none.
    pub role: Option<ProjectRole>,
}

#[apply(choice)]
pub enum ProjectRole {
    Viewer,
    Contributor,
    Admin,
}

#[apply(record)]
pub struct IdentityProvider {
    /// Its resource name is `$(provider.<name>)`.
    pub name: String,
    /// The service principal that it signs in.
    pub principal: String,
    /// `$(azure.issuer)`, `$(azure.issuer_v2)`, or Nomad's `oidc_issuer`.
    pub issuer: String,
    /// With none, a token's audience must be the provider's resource name.
    pub audiences: Vec<String>,
    /// The conditional access statement, over `jwt_claims`.
    pub condition: String,
}

#[apply(record)]
pub struct PackerChannel {
    pub bucket: String,
    pub channel: String,
}

/// The flags of `create-cred-file`: `provider` and one source. Or `key_of` instead.
#[apply(record)]
pub struct WriteCredentialFile {
    pub provider: Option<String>,
    pub azure_resource: Option<String>,
    pub azure_client_id: Option<String>,
    pub source_url: Option<String>,
    pub source_headers: BTreeMap<String, String>,
    /// A path in the workload's folder.
    pub source_file: Option<String>,
    pub source_env: Option<String>,
    pub source_json_pointer: Option<String>,
    /// Signs in with this service principal's key, which is made on first use.
    pub key_of: Option<String>,
    /// Beside `key_of`: the file holds the right client id and a wrong secret.
    pub wrong_secret: bool,
}

#[apply(record)]
pub struct WriteFile {
    /// Relative to the workload's folder, where the credential file is `credentials.json`.
    pub path: String,
    pub text: String,
}

/// Only the members that are given change.
#[apply(record)]
pub struct ConfigureSdk {
    /// Variables, such as `HCP_GEOGRAPHY` or the one that an `env` source reads; `null` unsets one.
    pub env: BTreeMap<String, Option<String>>,
    /// Whether the token cache records the geography, as it does from SDK 0.154.0; by default it does.
    pub cache_knows_geography: Option<bool>,
}

#[apply(record)]
pub struct CallHcp {
    /// By default `GET`.
    pub method: Option<String>,
    /// By default the caller's identity.
    pub path: Option<String>,
    pub body: Option<Value>,
    /// With the default path: the service principal that HCP must take the workload for.
    pub principal: Option<String>,
    /// Values that the answer must have, by JSON pointer.
    pub json: BTreeMap<String, Value>,
}

#[apply(record)]
pub struct Exec {
    /// The program and its arguments. It starts in the workload's folder.
    pub command: Vec<String>,
    /// Beside `PATH` and the fakes' variables.
    pub env: BTreeMap<String, String>,
    /// Uses the workload's folder as `HOME`, and so keeps the token cache. By default `HOME` is fresh.
    pub keep_home: bool,
    /// The exit code that it must give; by default 0.
    pub exits: Option<i32>,
    /// A part of what it must print.
    pub prints: Option<String>,
}
