//! The set-up of the rehearsal: Nomad's settings, the jobs, and what their templates should find.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::LazyLock,
};

use regex::Regex;
use serde_json::json;
use understudy_import::{Agents, Configuration, JobFile, Object, unknown};
use understudy_orchestrator::{DEFAULT_AUTH_METHOD, plain_read, validate_job};
use understudy_scenario::{
    Action, ClientSettings, ConsulSetup, Duration, Identity, Located, NomadSetup, Position, Read, Scenario,
    ServerSettings, Template, action::Request,
};

use crate::{Id, finding::Findings};

/// What planted keys, instances and nodes are called.
const PLANTED: &str = "understudy";
const MOST_NODES: usize = 8;

static RULE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"\b(key|node|agent)(?:_prefix)?"?[\s:{]*"([^"]+)""#).expect("the pattern is valid"));

pub(crate) struct Plan<'a> {
    pub configuration: &'a Configuration,
    /// It has no steps yet.
    pub scenario: Scenario,
    /// By their names in the scenario, with templates reduced to their reads.
    pub jobs: BTreeMap<String, JobFile>,
    /// Those that Nomad would not accept.
    pub refused_jobs: Vec<&'a JobFile>,
    pub servers: Agents,
    pub clients: Agents,
}

impl<'a> Plan<'a> {
    pub fn new(configuration: &'a Configuration, release: String, findings: &mut Findings) -> Self {
        let [servers, clients] = agents(configuration, findings);
        let value = |identity: &Option<Located<Identity>>| {
            identity.as_ref().map(|it| Identity { name: None, ..it.value.clone() })
        };
        let text = |setting: &Option<Located<String>>| setting.as_ref().map(|it| it.value.clone());
        let nomad = NomadSetup {
            release: Some(release),
            servers: Some(ServerSettings {
                service_identity: value(&servers.service_identity),
                task_identity: value(&servers.task_identity),
                oidc_issuer: text(&servers.oidc_issuer).filter(|issuer| unknown::within(issuer).is_none()),
                ..ServerSettings::default()
            }),
            clients: Some(ClientSettings {
                service_auth_method: text(&clients.service_auth_method),
                task_auth_method: text(&clients.task_auth_method),
                token_in_environment: clients.token_in_environment.then_some(true),
                use_client_consul_token: clients.use_client_consul_token.as_ref().map(|it| it.value),
                ..ClientSettings::default()
            }),
            issuers: Vec::new(),
        };
        let mut consul = ConsulSetup::default();
        if let Some(at) = &configuration.allows_by_default {
            findings.add(Id::Assumed.inferred(at, "Consul allows by default, so a missing grant does not show"));
            consul.config.insert("acl".to_owned(), json!({ "default_policy": "allow" }));
        }
        let (jobs, refused_jobs) = jobs(configuration, findings);
        let scenario = Scenario {
            name: "check".to_owned(),
            about: "A rehearsal that `understudy check` wrote. It expects what that check observed.".to_owned(),
            consul: consul.into(),
            nomad: nomad.into(),
            jobs: jobs.iter().map(|(name, file)| (name.clone(), file.job.clone())).collect(),
            ..Scenario::default()
        };
        Self { configuration, scenario, jobs, refused_jobs, servers, clients }
    }

    /// Whether Nomad's clients log in to the auth method of this name.
    pub fn logs_in_to(&self, method: &str) -> bool {
        let names = [&self.clients.service_auth_method, &self.clients.task_auth_method];
        names.iter().any(|name| name.as_ref().map_or(DEFAULT_AUTH_METHOD, |it| it).eq_ignore_ascii_case(method))
    }

    /// The keys, nodes or agents that some policy names.
    pub fn named_in_policies(&self, resource: &str) -> BTreeSet<&str> {
        let texts = self.configuration.objects.iter().filter_map(|object| match &object.value {
            Object::Policy(policy) => Some(policy.rules.as_str()),
            _ => None,
        });
        let rules = texts.flat_map(|text| RULE.captures_iter(text)).map(|rule| rule.extract().1);
        rules.filter(|[kind, _]| *kind == resource).map(|[_, name]| name).collect()
    }

    /// Steps that give every read something to find, so that an empty answer can only mean a missing grant. A policy
    /// may grant a part of what is read, so there is also something under each name that one mentions.
    pub fn plantings(&self) -> Vec<Action> {
        let tasks = self.jobs.values().flat_map(|file| file.job.groups.values()).flat_map(|group| group.tasks.values());
        let (mut keys, mut services, named) = (BTreeSet::new(), BTreeSet::new(), self.named_in_policies("key"));
        for read in tasks.flat_map(|task| task.reads()).collect::<BTreeSet<_>>() {
            match read {
                Read::Key(key) | Read::OptionalKey(key) => _ = keys.insert(key),
                Read::Prefix(prefix) => {
                    keys.extend(
                        named
                            .range(prefix.as_str()..)
                            .take_while(|key| key.starts_with(&prefix))
                            .map(|key| key.to_string()),
                    );
                    keys.insert(format!("{}/{PLANTED}", prefix.trim_end_matches('/')));
                }
                Read::Service(name) => _ = services.insert(name),
                Read::Services => _ = services.insert(PLANTED.to_owned()),
            }
        }
        let nodes: Vec<_> = [PLANTED].into_iter().chain(self.named_in_policies("node")).take(MOST_NODES).collect();
        let instances = services.iter().flat_map(|service| nodes.iter().map(move |node| (service, node)));
        let instances = instances.map(|(service, node)| {
            let body = Some(json!({ "Node": node, "Address": "127.0.0.1", "Service": { "Service": service } }));
            Action::Request(Request {
                method: Some("PUT".to_owned()),
                path: "/v1/catalog/register".to_owned(),
                body,
                ..Request::default()
            })
        });
        let keys: BTreeMap<_, _> = keys.into_iter().map(|key| (key, PLANTED.to_owned())).collect();
        (!keys.is_empty()).then_some(Action::PutKeys(keys)).into_iter().chain(instances).collect()
    }
}

/// The settings of servers and clients, with the usual ones for a kind that no file configures.
fn agents(configuration: &Configuration, findings: &mut Findings) -> [Agents; 2] {
    let (servers, clients) = (configuration.servers.clone(), configuration.clients.clone());
    let mut assume = |at: &Position, text: &str| findings.add(Id::Assumed.inferred(at, text));
    let servers = servers.unwrap_or_else(|| {
        let usual = Identity { name: None, aud: vec!["consul.io".to_owned()], ttl: Some(Duration::from_secs(3600)) };
        let of_clients = clients.clone().filter(|it| it.service_identity.is_some() || it.task_identity.is_some());
        let source = if of_clients.is_some() { "those in the clients' file" } else { "for consul.io and one hour" };
        if !configuration.jobs.is_empty() {
            assume(
                &Position::default(),
                &format!("no file configures a Nomad server; its default identities are taken to be {source}"),
            );
        }
        let (service_identity, task_identity) = (Some(usual.clone().into()), Some(usual.into()));
        of_clients.unwrap_or(Agents { service_identity, task_identity, ..Agents::default() })
    });
    let clients = clients.unwrap_or_else(|| {
        for method in [&servers.service_auth_method, &servers.task_auth_method].into_iter().flatten() {
            assume(
                &method.at,
                "only clients read this setting, and no file configures one; they are taken to have it too",
            );
        }
        Agents { token: configuration.client_token.clone(), ..servers.clone() }
    });
    [servers, clients]
}

fn jobs<'a>(
    configuration: &'a Configuration,
    findings: &mut Findings,
) -> (BTreeMap<String, JobFile>, Vec<&'a JobFile>) {
    let (mut jobs, mut refused, mut uses) = (BTreeMap::new(), Vec::new(), HashMap::<_, usize>::new());
    configuration.jobs.iter().for_each(|file| *uses.entry(&file.id).or_default() += 1);
    for original in &configuration.jobs {
        if let Err(reason) = validate_job(&original.id, &original.job) {
            findings.add(
                Id::JobRefused.inferred(&original.job.at, format!("Nomad refuses {reason}")).fix("correct the job"),
            );
            refused.push(original);
            continue;
        }
        let mut file = original.clone();
        for (name, task) in file.job.value.groups.values_mut().flat_map(|group| &mut group.tasks) {
            let reads = task.reads();
            let known: Vec<_> = reads
                .iter()
                .filter(|it| unknown::within(&it.to_string()).is_none() && !it.to_string().contains('$'))
                .collect();
            if known.len() < reads.len() || task.templates.iter().any(|it| !it.computed_reads().is_empty()) {
                let message =
                    format!("task `{}/{name}` reads something whose name is known only when it runs", file.id);
                findings.add(Id::NotCheckable.inferred(&file.job.at.at_word(&format!("\"{name}\"")), message));
            }
            // The rest of a template decides nothing, and may hold a secret.
            task.templates.truncate(1);
            task.templates.fill(Template(known.into_iter().map(|read| plain_read(read).to_string()).collect()));
        }
        let name = if uses[&file.id] == 1 { file.id.clone() } else { format!("{}/{}", file.job.namespace(), file.id) };
        file.job.value.id = Some(file.id.clone()).filter(|id| *id != name);
        jobs.insert(name, file);
    }
    (jobs, refused)
}
