//! What a stranger's scenario may ask of Consul: nothing that runs a program, reads a file or leaves loopback.

use std::collections::BTreeMap;

use serde_json::Value;
use understudy_binding::{BindingRule, hazard};
use url::{Host, Url};

use crate::{Action, Diagnostic, Position, action::Request, placeholders, suggest};

/// An entry also allows everything below it.
pub(crate) const AGENT_CONFIG: &[&str] = &[
    "acl.default_policy",
    "acl.down_policy",
    "acl.enable_key_list_policy",
    "acl.enable_token_persistence",
    "acl.policy_ttl",
    "acl.role_ttl",
    "acl.token_ttl",
    "check_update_interval",
    "connect.enabled",
    "discard_check_output",
    "dns_config.allow_stale",
    "dns_config.node_ttl",
    "dns_config.only_passing",
    "dns_config.service_ttl",
    "enable_central_service_config",
    "limits",
    "log_level",
    "node_meta",
    "performance.rpc_hold_timeout",
];

pub(crate) const SUBCOMMANDS: &[&str] = &[
    "acl auth-method delete",
    "acl auth-method list",
    "acl auth-method read",
    "acl binding-rule delete",
    "acl binding-rule list",
    "acl binding-rule read",
    "acl policy",
    "acl role",
    "acl set-agent-token",
    "acl token",
    "catalog",
    "config delete",
    "config list",
    "config read",
    "info",
    "intention check",
    "intention delete",
    "intention get",
    "kv delete",
    "kv get",
    "kv put",
    "logout",
    "members",
    "operator raft list-peers",
    "version",
];

pub(crate) const FLAGS: &[&str] = &[
    "accessor-id",
    "datacenter",
    "description",
    "detailed",
    "expires-ttl",
    "format",
    "id",
    "keys",
    "kind",
    "local",
    "merge-policies",
    "merge-roles",
    "meta",
    "method",
    "name",
    "node",
    "node-identity",
    "policy-id",
    "policy-name",
    "recurse",
    "role-id",
    "role-name",
    "rules",
    "self",
    "service",
    "service-identity",
    "stale",
    "tags",
    "wan",
];

/// Paths under `/v1/` that take any method. Every path under `/v1/` may be read, except [`UNREADABLE`].
pub(crate) const WRITABLE: &[&str] = &[
    "acl/",
    "agent/check/",
    "agent/connect/authorize",
    "agent/maintenance",
    "agent/reload",
    "agent/service/",
    "agent/token/",
    "catalog/",
    "config",
    "connect/intentions",
    "internal/acl/authorize",
    "kv/",
    "query",
    "session/",
    "txn",
];
const UNREADABLE: &[&str] = &["agent/host", "agent/monitor", "internal/ui/metrics-proxy", "snapshot"];

/// Members of a body that make Consul run something or connect somewhere, in lower case and without `_`.
const FORBIDDEN_MEMBERS: &[&str] = &[
    "args",
    "dockercontainerid",
    "grpc",
    "h2ping",
    "host",
    "http",
    "jsonwebkeyset",
    "osservice",
    "script",
    "scriptargs",
    "shell",
    "stsendpoint",
    "iamendpoint",
    "tcp",
    "udp",
];
const ADDRESS_MEMBERS: &[&str] = &["address", "localserviceaddress"];
const URL_MEMBERS: &[&str] = &["jwksurl", "oidcdiscoveryurl", "jwksuri"];

pub(crate) fn check_agent_config(config: &BTreeMap<String, Value>, at: &Position) -> Result<(), Diagnostic> {
    fn check(path: &str, value: &Value, at: &Position) -> Result<(), Diagnostic> {
        let leads_on = AGENT_CONFIG.iter().any(|entry| entry.starts_with(&format!("{path}.")));
        match value {
            _ if AGENT_CONFIG.contains(&path) => Ok(()),
            Value::Object(members) if leads_on => {
                members.iter().try_for_each(|(key, value)| check(&format!("{path}.{key}"), value, at))
            }
            _ => Err(at
                .at_word(path.rsplit('.').next().unwrap_or(path))
                .error(format!("the agent setting `{path}` is not on the allow-list"))
                .help(suggest(path, AGENT_CONFIG.iter().copied()))),
        }
    }
    let inner = config.values().filter_map(Value::as_object).flat_map(|members| members.keys());
    if let Some(dotted) = config.keys().chain(inner).find(|key| key.contains('.')) {
        let nested = dotted.replace('.', ": { ") + ": …" + &" }".repeat(dotted.matches('.').count());
        return Err(at.at_word(dotted).error("Consul takes no dotted setting").help(format!("write `{nested}`")));
    }
    config.iter().try_for_each(|(key, value)| check(key, value, at))
}

/// Refuses an action that oversteps. The runner asks again once placeholders are filled in.
pub fn check_action(action: &Action, at: &Position) -> Result<(), Diagnostic> {
    match action {
        Action::SaveAuthMethod(_) | Action::UpdateAuthMethod(_) => check_auth_method(&action.to_entry().1, at),
        Action::SaveBindingRule(rule) => check_rule(rule, at),
        Action::Request(request) => check_request(request, at),
        _ if action.is_cloud() => crate::cloud::check_members(action, at),
        Action::Consul(command) => check_command(&command.args, at),
        Action::Fault(fault) => {
            fault.to.iter().filter(|to| !is_local_path(to)).try_for_each(|to| check_url(to, at))?;
            // A discovery document in a fault's body could send Consul elsewhere for its keys.
            let body = fault.body.as_deref().and_then(|body| serde_json::from_str(body).ok());
            body.iter().try_for_each(|body| check_members(body, at))
        }
        _ => Ok(()),
    }
}

fn is_local_path(path: &str) -> bool {
    path.starts_with('/') && !path.starts_with("//") && !path.contains(['\\', '\t', '\r', '\n'])
}

fn check_url(text: &str, at: &Position) -> Result<(), Diagnostic> {
    let is_loopback = Url::parse(text).is_ok_and(|url| url.host().is_some_and(|host| is_loopback(&host)));
    let is_filled_in_later = text.starts_with("$(") && !placeholders(&text).is_empty();
    // Parsers disagree about where the host ends in these.
    if (is_loopback || is_filled_in_later || text.is_empty()) && !text.contains(['\\', '@']) {
        return Ok(());
    }
    let help = "write `$(nomad.jwks_url)` or `$(nomad.url)` for the fake Nomad";
    Err(at.at_word(text).error(format!("`{text}` is not a loopback address")).help(help))
}

fn is_loopback<S: AsRef<str>>(host: &Host<S>) -> bool {
    match host {
        Host::Domain(name) => name.as_ref() == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

fn check_rule(rule: &BindingRule, at: &Position) -> Result<(), Diagnostic> {
    hazard(rule).map_or(Ok(()), |hazard| Err(at.error("this rule would harm Consul").help(hazard.to_string())))
}

fn check_auth_method(body: &Value, at: &Position) -> Result<(), Diagnostic> {
    let kinds = body.as_object().into_iter().flatten().filter(|(key, _)| key.eq_ignore_ascii_case("type"));
    if let Some(kind) = kinds.filter_map(|(_, kind)| kind.as_str()).find(|kind| !["jwt", ""].contains(kind)) {
        let message = format!("an auth method of type `{kind}` would contact another system");
        return Err(at.at_word(kind).error(message).help("use `Type: jwt`"));
    }
    check_members(body, at)
}

fn check_members(body: &Value, at: &Position) -> Result<(), Diagnostic> {
    match body {
        Value::Array(items) => items.iter().try_for_each(|item| check_members(item, at)),
        Value::Object(members) => members.iter().try_for_each(|(key, value)| {
            // Go's JSON decoder folds these two letters into ASCII as well.
            let plain = key.to_lowercase().replace('_', "").replace('ſ', "s");
            // Consul turns a list of one into its text, so anything but text is checked as it prints.
            let text = &*value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            match plain.as_str() {
                "claimmappings" | "listclaimmappings" | "meta" => Ok(()),
                _ if value.is_null() => Ok(()),
                // A route or an intention matches on HTTP with a map. A check gives its address as text.
                "http" if value.is_object() => check_members(value, at),
                name if FORBIDDEN_MEMBERS.contains(&name) => Err(at
                    .at_word(key)
                    .error(format!("`{key}` would make Consul run a program or open a connection"))
                    .help("use a TTL check")),
                name if URL_MEMBERS.contains(&name) => check_url(text, at),
                name if ADDRESS_MEMBERS.contains(&name) && !text.is_empty() => check_url(&format!("tcp://{text}"), at)
                    .or_else(|error| text.parse().ok().filter(std::net::IpAddr::is_loopback).map(drop).ok_or(error)),
                _ => check_members(value, at),
            }
        }),
        _ => Ok(()),
    }
}

fn check_request(request: &Request, at: &Position) -> Result<(), Diagnostic> {
    let refuse = |message: &str, help: &str| Err(at.at_word(&request.path).error(message).help(help));
    if !is_local_path(&request.path) {
        return refuse("a request's path must start with one slash", "choose the host with `to` or `agent`");
    }
    if !request.goes_to_consul() {
        return Ok(());
    }
    let url = Url::parse(&format!("http://localhost{}", request.path)).expect("any path parses");
    let path = url.path().strip_prefix("/v1/").unwrap_or_default();
    let among = |prefixes: &[&str]| prefixes.iter().any(|prefix| path.starts_with(prefix));
    // An escaped letter or a doubled slash could spell a forbidden path.
    let is_key = path.starts_with("kv/") && !path.to_lowercase().replace("%2e", ".").contains("..");
    let is_plain = is_key || !(path.is_empty() || path.contains('%') || url.path().contains("//"));
    if !is_plain || among(UNREADABLE) || (request.method() != "GET" && !among(WRITABLE)) {
        let help = format!("a scenario may read under /v1/, and write under `{}`", WRITABLE.join("`, `"));
        return refuse(&format!("`{} {}` is not on the allow-list", request.method(), url.path()), &help);
    }
    match &request.body {
        None => Ok(()),
        Some(_) if path.starts_with("kv/") => Ok(()),
        Some(Value::String(_)) => refuse("this body must be a map or a list", "write the JSON as YAML, not as text"),
        Some(body) if path.starts_with("acl/auth-method") => check_auth_method(body, at),
        Some(body) if path.starts_with("acl/binding-rule") => match BindingRule::from_api(body) {
            Ok(rule) => check_rule(&rule, at),
            Err(error) => refuse(&error.to_string(), "use the fields of a binding rule"),
        },
        Some(body) => check_members(body, at),
    }
}

fn check_command(args: &[String], at: &Position) -> Result<(), Diagnostic> {
    let words = |subcommand: &&str| subcommand.split(' ').eq(args.iter().take(subcommand.split(' ').count()));
    if !SUBCOMMANDS.iter().any(words) {
        let given = args.iter().take_while(|arg| !arg.starts_with('-')).take(3).cloned().collect::<Vec<_>>().join(" ");
        let help = suggest(&given, SUBCOMMANDS.iter().copied());
        return Err(at.error(format!("`consul {given}` is not on the allow-list")).help(help));
    }
    for arg in args {
        let (name, value) = arg.split_once('=').filter(|_| arg.starts_with('-')).unwrap_or((arg, arg));
        if value.starts_with('@') {
            return Err(at.at_word(arg).error(format!("`{arg}` would read a file")).help("write the value itself"));
        }
        if name.starts_with('-') && !FLAGS.contains(&name.trim_start_matches('-')) {
            let help = suggest(name.trim_start_matches('-'), FLAGS.iter().copied());
            return Err(at.at_word(arg).error(format!("the flag `{name}` is not on the allow-list")).help(help));
        }
    }
    Ok(())
}
