//! What a step can do. The comments here become the step reference and the JSON Schema.

mod cloud;
mod consul;
mod expectation;
mod fake;
mod issuer;
mod nomad;

use std::{collections::BTreeMap, fmt};

pub use cloud::*;
pub use consul::*;
pub use expectation::*;
pub use fake::*;
pub use issuer::*;
pub use nomad::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use understudy_binding::{AuthMethod, BindingRule, Policy, Role};

use crate::{Actor, ClientSettings, ServerSettings, step::brief, suggest};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Submits a job, or submits it again. The servers' default identities are written into it now.
    Deploy(Deploy),
    /// Replaces allocations without submitting the job again, as `nomad alloc stop` does.
    Replace(Jobs),
    /// Stops a job, or all of them.
    Stop(Jobs),
    /// Lets a batch job's tasks exit by themselves.
    Finish(Jobs),
    /// Changes settings of the Nomad servers and restarts them.
    ConfigureServers(ServerSettings),
    /// Changes settings of the Nomad clients and restarts them.
    ConfigureClients(ClientSettings),
    /// Restarts the Nomad clients. Their allocations keep running.
    RestartClients(Nothing),
    /// Restarts every Nomad agent on a later release.
    Upgrade(Upgrade),

    /// Makes a new root key.
    RotateKey(RotateKey),
    /// Deletes a root key.
    RemoveKey(RemoveKey),
    /// Makes one Nomad server publish other keys than the rest.
    SkewServer(SkewServer),
    /// Chooses which Nomad server answers for the JWKS address.
    RouteJwks(RouteJwks),
    /// Copies today's JWKS to a static web host, at `$(copy.jwks_url)`.
    CopyJwks(Nothing),
    /// Starts `jwks-sync`, which makes its first pass at once.
    StartJwksSync(StartJwksSync),
    /// Stops `jwks-sync`.
    StopJwksSync(Nothing),
    /// Has Nomad sign a JWT, and keeps it under a name.
    Mint(Mint),
    /// Logs in to Consul with a JWT.
    Login(Login),
    /// Generates binding rules and claims from the run's seed, and expects the model of logins to agree with Consul.
    FuzzSelectors(FuzzSelectors),

    /// Moves the virtual clock forward.
    Advance(Advance),
    /// Lets real time pass.
    Wait(Wait),
    /// Plays steps several times.
    Repeat(Repeat),
    /// Makes a fake misbehave.
    Fault(Fault),
    /// Ends a fake's faults.
    Lift(Lift),
    /// Sends any request to Consul or a fake, checks the answer and captures values from it.
    Request(Request),

    /// Creates a policy, or replaces the one of that name.
    SavePolicy(Policy),
    /// Creates a role, or replaces the one of that name.
    SaveRole(Role),
    /// Creates an auth method, or replaces the one of that name.
    SaveAuthMethod(AuthMethod),
    /// Saves an auth method again, which empties Consul's key cache.
    UpdateAuthMethod(UpdateAuthMethod),
    /// Adds a binding rule, or replaces the one of its method that has the same `Description`.
    SaveBindingRule(BindingRule),
    /// Deletes one ACL object.
    Delete(Delete),
    /// Writes values to Consul's key-value store.
    PutKeys(BTreeMap<String, String>),
    /// Creates a token under a name.
    CreateToken(CreateToken),
    /// Clones a token under a new name.
    CloneToken(CloneToken),
    /// Destroys the step's token (`as`), which a login made.
    Logout(Nothing),
    /// Deletes the token that a workload holds, behind Nomad's back.
    Revoke(Actor),
    /// Asks for the first management token. It becomes `management`.
    Bootstrap(Nothing),
    /// Puts a token into one of the agent's slots, through the API.
    SetAgentToken(SetAgentToken),
    /// Registers a service with the agent. Registering it again applies a new token to it.
    RegisterService(RegisterService),
    /// Deregisters a service from the agent.
    DeregisterService(Named),
    /// Sets the status of a service's check.
    UpdateCheck(UpdateCheck),
    /// Saves a snapshot under a name.
    SaveSnapshot(Named),
    /// Restores a saved snapshot.
    RestoreSnapshot(Named),
    /// Runs the real `consul` command, with a subcommand from the allow-list.
    Consul(ConsulCommand),

    /// Kills a Consul agent.
    StopAgent(AgentName),
    /// Starts a stopped Consul agent.
    StartAgent(AgentName),
    /// Kills a Consul agent and starts it again on its data folder.
    RestartAgent(AgentName),
    /// Freezes a Consul agent.
    PauseAgent(AgentName),
    /// Lets a frozen Consul agent go on.
    ResumeAgent(AgentName),
    /// Has a Consul agent read its configuration again.
    ReloadAgent(AgentName),
    /// Makes another of three or more servers the leader.
    NewLeader(Nothing),
    /// Holds new entries back from one follower of three or more servers, and has the client agents ask that one.
    LagFollower(LagFollower),
    /// Lets the follower catch up.
    EndLag(Nothing),

    /// Changes settings of the fake Azure.
    ConfigureAzure(ConfigureAzure),
    /// Attaches a managed identity to the VM, or replaces the one of that name.
    AttachIdentity(ManagedIdentity),
    /// Takes a managed identity off the VM.
    DetachIdentity(Named),
    /// Registers an app in the tenant, or replaces the one of that name.
    RegisterApp(AppRegistration),
    /// Deletes an app.
    UnregisterApp(Named),
    /// Asks IMDS for a token, as one of Azure's SDKs does.
    AskImds(AskImds),
    /// Changes settings of the fake HCP.
    ConfigureHcp(ConfigureHcp),
    /// Creates a service principal, or sets its role.
    SavePrincipal(ServicePrincipal),
    /// Creates a workload identity provider, or replaces the one of that name.
    SaveProvider(IdentityProvider),
    /// Creates a Packer channel, and its bucket.
    CreateChannel(PackerChannel),
    /// Makes HCP refuse every access token issued so far.
    RevokeHcpTokens(Nothing),
    /// Writes the workload's HCP credential file.
    WriteCredentialFile(WriteCredentialFile),
    /// Writes a file in the workload's folder.
    WriteFile(WriteFile),
    /// Changes the workload's HCP SDK.
    ConfigureSdk(ConfigureSdk),
    /// Deletes the token cache of the workload's HCP SDK.
    DeleteTokenCache(Nothing),
    /// Calls HCP's API as the Go SDK does: with the cached token, or else one got through the credential file.
    CallHcp(CallHcp),
    /// Runs a program in a network namespace that holds only the fakes. It needs `--allow-exec`.
    Exec(Exec),

    /// How a workload's latest login ended.
    ExpectLogin(ExpectLogin),
    /// Which token a workload uses, or what a named token carries.
    ExpectToken(ExpectToken),
    /// What a token can and cannot do, settled by using it.
    ExpectAccess(ExpectAccess),
    /// What the catalog holds of a service.
    ExpectCatalog(ExpectCatalog),
    /// What a task's templates got from Consul.
    ExpectTemplate(ExpectTemplate),
    /// The state of a job's latest allocations.
    ExpectAllocation(ExpectAllocation),
    /// How many tokens made by login exist.
    ExpectLoginTokens(Count),
    /// What the audit finds now. The closing audit then lets exactly these pass.
    ExpectLeaks(ExpectLeaks),
    /// Nomad's calls to Consul since the last step that was no expectation.
    ExpectCalls(ExpectCalls),
    /// The requests that a fake received since the last step that was no expectation. A closed port receives none.
    ExpectRequests(ExpectRequests),
    /// The state of Nomad's keyring.
    ExpectKeys(ExpectKeys),
    /// What the agent's DNS interface answers.
    ExpectDns(ExpectDns),
    /// A line in the Consul agent's log.
    ExpectLog(ExpectLog),
}

impl Action {
    /// A step from its key and its body as JSON, where no body stands for `{}`.
    pub fn from_json(name: &str, body: &str) -> Result<Self, String> {
        let body = if body.trim().is_empty() { Ok(serde_json::json!({})) } else { understudy_input::json(body) };
        let body: Value = body.map_err(|error| format!("the body is not JSON: {error}"))?;
        serde_json::from_value(Value::Object([(name.to_owned(), body)].into_iter().collect())).map_err(|error| {
            let error = error.to_string();
            match error.strip_prefix(&format!("unknown variant `{name}`, expected one of `")) {
                Some(known) => {
                    format!("unknown step `{name}`; {}", suggest(name, known.trim_end_matches('`').split("`, `")))
                }
                None => format!("{error}; `understudy schema --steps` describes the body of `{name}`"),
            }
        })
    }

    /// The step's key and its body.
    pub fn to_entry(&self) -> (String, Value) {
        let entry = match serde_json::to_value(self) {
            Ok(Value::Object(entry)) => entry.into_iter().next(),
            _ => None,
        };
        entry.expect("an action is a map with one key")
    }

    pub fn name(&self) -> String {
        self.to_entry().0
    }

    /// Whether the action only looks, and so changes nothing.
    pub fn is_expectation(&self) -> bool {
        self.name().starts_with("expect_")
    }

    /// Whether the action concerns Azure or HCP, and so neither Consul nor Nomad.
    pub fn is_cloud(&self) -> bool {
        matches!(
            self,
            Self::ConfigureAzure(_)
                | Self::AttachIdentity(_)
                | Self::DetachIdentity(_)
                | Self::RegisterApp(_)
                | Self::UnregisterApp(_)
                | Self::AskImds(_)
                | Self::ConfigureHcp(_)
                | Self::SavePrincipal(_)
                | Self::SaveProvider(_)
                | Self::CreateChannel(_)
                | Self::RevokeHcpTokens(_)
                | Self::WriteCredentialFile(_)
                | Self::WriteFile(_)
                | Self::ConfigureSdk(_)
                | Self::DeleteTokenCache(_)
                | Self::CallHcp(_)
                | Self::Exec(_)
        )
    }

    pub(crate) fn expects(&self) -> bool {
        match self {
            Self::Request(request) => request.expect.is_some(),
            Self::Login(login) => login.gets.is_some(),
            Self::FuzzSelectors(_) => true,
            Self::Consul(command) => command.prints.is_some(),
            Self::AskImds(ask) => !ask.claims.is_empty(),
            Self::CallHcp(_) | Self::Exec(_) => true,
            _ => self.is_expectation(),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, body) = self.to_entry();
        let body = match self {
            Self::SavePolicy(Policy { name, .. })
            | Self::SaveRole(Role { name, .. })
            | Self::SaveAuthMethod(AuthMethod { name, .. }) => name.clone(),
            Self::SaveBindingRule(BindingRule { bind_type, bind_name, selector, .. }) => {
                let selector = if selector.is_empty() { "always".to_owned() } else { brief(&selector.as_str().into()) };
                format!("{bind_type} {bind_name} when {selector}")
            }
            Self::PutKeys(keys) => keys.keys().take(8).cloned().collect::<Vec<_>>().join(", "),
            Self::Repeat(repeat) => format!("{} times", repeat.times),
            _ => brief(&body).strip_prefix('{').and_then(|it| it.strip_suffix('}')).unwrap_or_default().to_owned(),
        };
        f.write_str(format!("{name} {body}").trim_end())
    }
}
